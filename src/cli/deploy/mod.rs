//! `deploy`: creates or updates the stack and its member stacks, with no compiler.

mod home;
mod members;
mod preview;

use std::{
    collections::BTreeSet,
    fs::File,
    io::{BufRead, BufReader},
    path::PathBuf,
};

use annotate_snippets::Renderer;
use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde_json::json;

use super::{
    Exit, Login,
    access::Access,
    account,
    deployment::{DEFAULT_STACK, Deployment},
    doctor::{self, function::ProbeAnswer},
    output, region,
};
use crate::{
    aws::{Aws, operate::Invoked},
    domain::{
        model::text::{inline, shell_word, some_of, visible},
        policy::{Policy, Scrutiny},
    },
    files,
    tools::deploy::{
        members::{Members, Place, stack_name as member_stack_name},
        package::Package,
        parameters::{self, Values},
    },
    watcher::{
        ports::{Buckets, Table},
        probe::{Probe, RELEASE},
    },
};

/// It goes into the names of the stack's rules, which EventBridge limits.
const MAX_STACK_NAME_LENGTH: usize = 54;

#[derive(Args)]
pub struct DeployCommand {
    #[arg(long, value_name = "FILE", default_value = "policy.yaml")]
    policy: PathBuf,
    /// The CloudFormation stack to create or update
    #[arg(long, value_name = "NAME", default_value = DEFAULT_STACK, value_parser = stack_name)]
    stack: String,
    /// Who gets notices and alarms
    #[arg(long, value_name = "ADDRESS")]
    email: Option<String>,
    /// The further regions that have buckets. Without a member stack there, changes wait for a sweep
    #[arg(long, value_name = "REGION", value_delimiter = ',', value_parser = region)]
    regions: Vec<String>,
    /// The further accounts to watch
    #[arg(long, value_name = "ID", value_delimiter = ',', value_parser = account)]
    accounts: Vec<String>,
    /// Watch every account of the organization, from its management account or a delegated administrator
    #[arg(long, conflicts_with = "accounts")]
    organization: bool,
    /// Any parameter of the stack. Those that are not given keep their values
    #[arg(long, short, value_name = "NAME=VALUE", value_parser = parameters::assignment)]
    parameter: Vec<(String, String)>,
    /// Give a new stack the table that a deleted one left
    #[arg(long, value_name = "NAME", conflicts_with = "dry_run")]
    adopt_table: Option<String>,
    /// Do not ask. It creates no trail, unless CreateTrail=true is given
    #[arg(long, short)]
    yes: bool,
    /// Show what would be done, and do none of it
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    /// Skip the trial of the policy, which reads each known bucket's record
    #[arg(long)]
    no_preview: bool,
    /// Leave the member stacks alone, as where another tool deploys them
    #[arg(long)]
    no_members: bool,
    /// The function's zip [default: the one that came with this program]
    #[arg(long, value_name = "ZIP")]
    function: Option<PathBuf>,
    /// Your bucket for the function's package [default: bucketwatch-artifacts-ACCOUNT-REGION]
    #[arg(long, value_name = "NAME", value_parser = super::bucket_name)]
    artifact_bucket: Option<String>,
    #[command(flatten)]
    access: Access,
}

fn stack_name(text: &str) -> Result<String, String> {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    if is_plain && text.len() <= MAX_STACK_NAME_LENGTH {
        return Ok(text.to_owned());
    }
    Err(format!(
        "it must be a letter, then letters, digits and hyphens, {MAX_STACK_NAME_LENGTH} at most"
    ))
}

impl DeployCommand {
    pub async fn run(self, login: &Login) -> Result<Exit> {
        // Read once, so that what is deployed is what was checked.
        let text = files::read_text(&self.policy, Policy::MAX_FILE_BYTES)?;
        let (policy, doubts) = Policy::examine(&files::shown(&self.policy), &text, Scrutiny::Use)?;
        if !doubts.is_empty() {
            output::aside(&doubts.render(&Renderer::styled()));
        }
        let aws = login.aws().await?;
        let accounts = self.access.sign_in(&aws).await?;
        let home = Place {
            account: aws.caller()?.account.clone(),
            region: aws.region.clone(),
        };
        output::print(&format!(
            "Release {RELEASE} with {}, as the stack {} in {home}.\n",
            files::shown(&self.policy),
            output::bold(&self.stack)
        ))?;

        let found = self.find(&aws).await?;
        let mut given = self.given(&aws).await?;
        if found.parameters.is_empty() {
            // The template's default is for older stacks, which must not lose their dashboard.
            given
                .entry("DetailedMetrics".into())
                .or_insert("false".into());
        }
        let mut wanted = found.parameters.clone();
        wanted.extend(given.clone());
        // The function would not start with a list that it cannot use.
        parameters::brake(&wanted)?;
        let package = self.package(&wanted, &text)?;
        let members = Members::of(home, &wanted);
        if let Some(table) = &found.table {
            let mut with_table = aws.in_region(&aws.region)?;
            with_table.resources.table.clone_from(table);
            // An import does not check that the table is like the template's.
            let index = with_table.indexed(&members.home.account, None).await;
            index
                .with_context(|| format!("cannot read {} as bucketwatch's table", inline(table)))?;
            if !self.no_preview {
                let shown = preview::show(&with_table, policy, &wanted).await;
                shown.context(
                    "cannot try the policy on the known buckets, which --no-preview skips",
                )?;
            }
        }
        let mut warnings = Vec::from_iter(unforwarded(&aws, &members).await);
        warnings.extend(
            self.offer_trail(&aws, &members, &mut given, &wanted)
                .await?,
        );

        if !self
            .deploy_home(&aws, &found, &given, &package, &members)
            .await?
        {
            warn(&warnings)?;
            output::print("Nothing was deployed.\n")?;
            return Ok(if self.dry_run {
                Exit::Clean
            } else {
                Exit::CouldNotTell
            });
        }
        let deployment = Deployment::of_stack(&self.stack, login).await?;
        let mut exit = Exit::Clean;
        if !self.no_members {
            exit = members::deploy(&deployment, &self.stack, &accounts).await?;
            warnings.extend(left_behind(&self.stack, &members, &found.parameters));
        }
        start(&deployment).await?;
        warnings.extend(match doctor::delivery::subscribers(&deployment).await {
            Ok(subscribers) => subscribers.trouble(),
            Err(cause) => Some(format!(
                "Could not tell whether anyone gets the notices: {cause:#}"
            )),
        });
        warn(&warnings)?;
        output::print(&format!(
            "Prove that it works: bucketwatch drill{}\n",
            deployment.flags
        ))?;
        Ok(exit)
    }

    /// The parameters that this run sets.
    async fn given(&self, aws: &Aws) -> Result<Values> {
        let mut short = Vec::new();
        short.extend(
            self.email
                .as_ref()
                .map(|address| ("NotificationEmail", address.trim().to_owned())),
        );
        if !self.regions.is_empty() {
            short.push(("MemberRegions", self.regions.join(",")));
        }
        if !self.accounts.is_empty() {
            short.push(("MemberAccounts", self.accounts.join(",")));
            short.push(("OrganizationId", String::new()));
        }
        if self.organization {
            let organization = aws
                .organization()
                .await
                .context("cannot find this account's organization")?;
            short.push(("OrganizationId", organization.id));
            short.push(("MemberAccounts", String::new()));
        }
        let mut given = Values::new();
        let short = short
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value));
        for (name, value) in short.chain(self.parameter.clone()) {
            let earlier = given.insert(name.clone(), value.clone());
            ensure!(
                earlier.is_none_or(|earlier| earlier == value),
                "{name} is given two values"
            );
        }
        Ok(given)
    }

    fn package(&self, wanted: &Values, policy: &str) -> Result<Package> {
        let architecture = wanted.get("Architecture").map_or("x86_64", String::as_str);
        let path = match &self.function {
            Some(path) => path.clone(),
            None => {
                let program = std::env::current_exe().and_then(std::fs::canonicalize);
                let program = program.context("cannot tell where this program is")?;
                program.with_file_name(format!("bucketwatch-lambda-{architecture}.zip"))
            }
        };
        let function = File::open(&path).with_context(|| {
            format!(
                "the function for {} must be at {}. A release's wheel has it, and `scripts/release` builds one for --function",
                inline(architecture),
                files::shown(&path)
            )
        })?;
        let name = self
            .policy
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        Package::new(BufReader::new(function), architecture, &name, policy)
            .with_context(|| format!("cannot deploy {}", files::shown(&path)))
    }

    /// Returns a warning if the stack will get no event, or may not.
    async fn offer_trail(
        &self,
        aws: &Aws,
        members: &Members,
        given: &mut Values,
        wanted: &Values,
    ) -> Result<Option<String>> {
        if parameters::is_true(wanted, "CreateTrail") {
            return Ok(None);
        }
        let (summary, fix) = match doctor::events::trails(aws, members.regions.clone()).await {
            Ok(doctor::Diagnosis::Ok { .. }) => return Ok(None),
            Ok(doctor::Diagnosis::Problem { summary, fix }) => (summary, fix),
            Ok(doctor::Diagnosis::Unknown { summary }) => {
                return Ok(Some(format!("No event comes without a trail. {summary}")));
            }
            Err(cause) => {
                return Ok(Some(format!(
                    "No event comes without a trail, and {}.",
                    visible(&format!("{cause:#}"))
                )));
            }
        };
        let may_ask = !(self.yes || self.dry_run || given.contains_key("CreateTrail"));
        if may_ask
            && ask(&format!(
                "{summary} Create a trail of write events for all regions?"
            ))?
        {
            given.insert("CreateTrail".into(), "true".into());
            return Ok(None);
        }
        Ok(Some(format!("{summary} {fix}")))
    }

    fn confirm(&self, question: &str) -> Result<bool> {
        Ok(!self.dry_run && (self.yes || ask(question)?))
    }
}

fn ask(question: &str) -> Result<bool> {
    output::aside(&format!("{} [y/N]", output::bold(question)));
    let Some(answer) = std::io::stdin().lock().lines().next() else {
        bail!("nobody answers. To deploy without being asked, give --yes")
    };
    let answer = answer.context("cannot read the answer")?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

fn warn(warnings: &[String]) -> Result<()> {
    let line = |warning| format!("{} {warning}\n", output::doubtful("WARNING"));
    output::print(&warnings.iter().map(line).collect::<String>())
}

/// Only a hint, so it is left out if the user may not list buckets.
async fn unforwarded(aws: &Aws, members: &Members) -> Option<String> {
    let buckets = aws
        .list(&members.home.account, None, None)
        .await
        .ok()?
        .items;
    let mut all: BTreeSet<String> = buckets.into_iter().map(|bucket| bucket.region).collect();
    let missing: Vec<String> = all.difference(&members.regions).cloned().collect();
    if missing.is_empty() {
        return None;
    }
    all.extend(members.regions.clone());
    all.remove(&members.home.region);
    Some(format!(
        "This account also has buckets in {}, where a change waits for the next sweep unless member.yaml is there. Add --regions {}",
        some_of(missing),
        Vec::from_iter(all).join(",")
    ))
}

fn left_behind(stack: &str, members: &Members, before: &Values) -> Option<String> {
    let dropped = members.dropped_since(&Members::of(members.home.clone(), before));
    (!dropped.is_empty()).then(|| {
        let name = member_stack_name(stack);
        format!(
            "No longer listed: {}. Delete {} there, which is left as it was.",
            some_of(dropped),
            shell_word(&name)
        )
    })
}

/// CloudFormation's success does not show that the function runs. The sweep gives every bucket an accepted state, and
/// enters the accounts whose roles were made after the stack's own sweep.
async fn start(deployment: &Deployment) -> Result<()> {
    let answer = ProbeAnswer::ask(deployment, Probe::default()).await;
    if let Some(trouble) = doctor::function::runs(deployment, &answer).trouble() {
        bail!("the stack is deployed, but it is not watching. {trouble}");
    }
    let sweep = json!({"source": "aws.events", "detail-type": "Scheduled Event", "detail": {}});
    let started = deployment
        .aws
        .invoke(deployment.output("FunctionName")?, &sweep)
        .await;
    match started.context("the stack is deployed, but no sweep was started")? {
        Invoked::Failed(cause) => bail!("the stack is deployed, but its sweep failed: {cause}"),
        Invoked::Answered(_) => output::print(&format!(
            "{} A sweep has started.\n",
            output::good("Deployed.")
        )),
    }
}
