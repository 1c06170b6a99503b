//! `rescue`: brings back the objects that a harmful rule hid.

mod answer;
mod period;
mod records;

use std::{path::PathBuf, rc::Rc};

use anyhow::{Result, bail, ensure};
use clap::Args;
use jiff::Timestamp;

use self::{answer::RescueAnswer, period::period, records::Files};
use super::{
    Exit, Format, Login, bucket_name, deployment::Stack, incidents::Dossier, output,
    survey::rules_and_state, time::DayOrTime,
};
use crate::{
    aws::Aws,
    domain::model::{
        Bucket, HarmfulRules, Incident, IncidentKind, Versioning,
        text::{quoted, shell_word},
        time::Seconds,
    },
    domain::wording::put_versioning,
    files,
    tools::objects::rescue::{self, Choice, Stop, former_rules},
    watcher::ports::Buckets,
};

#[derive(Args)]
pub struct RescueCommand {
    #[arg(value_parser = bucket_name)]
    bucket: String,
    /// Remove the delete markers. Without it, nothing is changed
    #[arg(long)]
    apply: bool,
    /// Also take the objects that a person may have deleted
    #[arg(long)]
    doubtful: bool,
    /// Only keys that start with this
    #[arg(long, default_value = "", hide_default_value = true)]
    prefix: String,
    /// Write every object found to this file, as lines of JSON
    #[arg(long, value_name = "FILE")]
    list: Option<PathBuf>,
    /// Write the objects that are held back to this file, as a manifest for an S3 Batch Operations copy
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// Where the journal of removed markers goes
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    journal: PathBuf,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    stack: Stack,
    /// Take the incidents from this file, as `incidents --format json` prints it, in place of the deployment
    #[arg(long, value_name = "FILE", conflicts_with = "stack")]
    from: Option<PathBuf>,
    /// Take this incident, in place of all that nobody wanted. May be repeated
    #[arg(long, value_name = "ID")]
    incident: Vec<String>,
    #[command(flatten)]
    by_hand: ByHand,
}

#[derive(Args)]
#[command(next_help_heading = "Without a deployment")]
#[group(requires_all = ["before", "harmful", "since"], conflicts_with_all = ["stack", "from", "incident"])]
struct ByHand {
    /// The rules that were meant, as `aws s3api get-bucket-lifecycle-configuration` prints them
    #[arg(long, value_name = "FILE")]
    before: Option<PathBuf>,
    /// The rules that did the harm
    #[arg(long, value_name = "FILE")]
    harmful: Option<PathBuf>,
    /// When they were put: a day in UTC, or a time with its offset
    #[arg(long, value_name = "TIME", value_parser = DayOrTime::parse)]
    since: Option<DayOrTime>,
    /// When they were removed or disabled [default: now]
    #[arg(long, value_name = "TIME", value_parser = DayOrTime::parse)]
    until: Option<DayOrTime>,
}

impl RescueCommand {
    pub async fn run(self, login: &Login) -> Result<Exit> {
        self.refuse_to_overwrite()?;
        let now = Timestamp::now().whole_second();
        let (aws, dossier) = self.dossier(login, now).await?;
        let (taken, left_out) = dossier.select(&self.incident)?;
        let (bucket, snapshot) = aws.read(&dossier.bucket).await;
        if bucket.account != aws.caller()?.account
            && snapshot.reads().is_some_and(|reads| reads.all_refused())
        {
            bail!(
                "{name} is in the account {}, and closed to you. Run `bucketwatch incidents {name} --format json > \
                 incidents.json` here, and `bucketwatch rescue {name} --from incidents.json` with a profile of that \
                 account",
                bucket.account,
                name = bucket.name
            );
        }
        let (rules, versioning) = rules_and_state(&bucket.name, &snapshot)?;
        self.check_versioning(&bucket, versioning)?;

        let mut former = former_rules(&dossier.incidents);
        former.extend(dossier.recent_rules.iter().cloned());
        let choice = Choice::new(&taken, &rules, &former, now);
        let rescue = rescue::Rescue {
            prefixes: self.prefixes(&choice)?,
            choice,
            rules,
            takes_doubtful: self.doubtful,
            applies: self.apply,
        };
        let mut files = Files::create(
            &bucket.name,
            &self.journal,
            self.list.as_deref(),
            self.manifest.as_deref(),
        )?;
        let mut report = rescue
            .run(&aws.objects(&bucket).await, &mut files, interrupt())
            .await;
        let journal = files.journal_path();
        if let Err(error) = files.close() {
            report
                .stopped
                .get_or_insert(Stop::Unrecorded(format!("{error:#}")));
        }

        let answer = RescueAnswer {
            bucket,
            versioning,
            time: now,
            taken,
            left_out,
            rescue,
            report,
            journal,
            manifest: self.manifest.as_deref().map(files::shown),
            command: this_command(),
        };
        match self.format {
            Format::Json => output::print_json(&answer.json())?,
            Format::Text => output::print(&answer.text())?,
        }
        Ok(answer.exit())
    }

    async fn dossier(&self, login: &Login, now: Timestamp) -> Result<(Aws, Dossier)> {
        if let Some(incident) = self.by_hand.incident(now)? {
            let aws = login.aws().await?;
            let dossier = Dossier {
                bucket: Bucket::new(&self.bucket, &aws.caller()?.account, &aws.region),
                incidents: vec![incident],
                recent_rules: Vec::new(),
            };
            return Ok((aws, dossier));
        }
        if let Some(path) = &self.from {
            let dossier = Dossier::read(path, &self.bucket)?;
            return Ok((login.aws().await?, dossier));
        }
        let other_ways = "or --from FILE, or --before FILE --harmful FILE --since TIME";
        let deployment = self.stack.find_or_advise(login, other_ways).await?;
        let dossier = Dossier::fetch(&deployment, &self.bucket, now).await?;
        Ok((deployment.aws, dossier))
    }

    fn check_versioning(&self, bucket: &Bucket, versioning: Versioning) -> Result<()> {
        match versioning {
            Versioning::Unversioned => bail!(
                "{} was never versioned, so an expiry destroyed its objects and hid none. Only a backup or a replica \
                 can bring them back",
                self.bucket
            ),
            Versioning::Suspended if self.apply => bail!(
                "versioning is suspended, so nothing was changed. Enable it, wait 15 minutes, and run this again: {}",
                put_versioning(bucket, "Enabled")
            ),
            _ => Ok(()),
        }
    }

    fn prefixes(&self, choice: &Choice) -> Result<Vec<String>> {
        ensure!(
            !choice.prefixes("").is_empty(),
            "the harmful rules hide nothing sooner than the accepted ones, so there is no delete marker to look for. \
             What a rule deleted as an old version cannot be brought back{}",
            if self.by_hand.before.is_some() {
                ". Are --before and --harmful the right way round?"
            } else {
                ""
            }
        );
        let prefixes = choice.prefixes(&self.prefix);
        ensure!(
            !prefixes.is_empty(),
            "the harmful rules hide nothing sooner under the prefix {}",
            quoted(&self.prefix)
        );
        Ok(prefixes)
    }

    /// The rules that did the harm may exist nowhere else than in their file.
    fn refuse_to_overwrite(&self) -> Result<()> {
        let real = |path: &PathBuf| {
            path.canonicalize()
                .or_else(|_| std::path::absolute(path))
                .ok()
        };
        let inputs = [&self.from, &self.by_hand.before, &self.by_hand.harmful];
        let mut named: Vec<_> = inputs.into_iter().flatten().map(real).collect();
        for path in self.list.iter().chain(&self.manifest) {
            ensure!(
                !named.contains(&real(path)),
                "{} is named twice, and would be overwritten",
                files::shown(path)
            );
            named.push(real(path));
        }
        Ok(())
    }
}

impl ByHand {
    fn incident(&self, now: Timestamp) -> Result<Option<Incident>> {
        let (Some(before), Some(harmful), Some(since)) = (&self.before, &self.harmful, self.since)
        else {
            return Ok(None);
        };
        let (since, until) = period(since, self.until, now)?;
        Ok(Some(Incident {
            id: files::shown(harmful),
            kind: IncidentKind::Unwanted,
            accepted: Rc::new(files::read_lifecycle(before)?),
            harmful: vec![HarmfulRules {
                rules: Rc::new(files::read_lifecycle(harmful)?),
                since,
                until,
            }],
        }))
    }
}

/// Ends at the first Ctrl-C. A second one ends the process, which is safe too: the journal is ahead of the deletes.
async fn interrupt() {
    if tokio::signal::ctrl_c().await.is_err() {
        return std::future::pending().await;
    }
    output::aside(
        "Stopping once the calls under way are answered. Press Ctrl-C again to stop at once.",
    );
    tokio::spawn(async {
        if tokio::signal::ctrl_c().await.is_ok() {
            std::process::exit(Exit::CouldNotTell as i32);
        }
    });
}

/// As it can be pasted.
fn this_command() -> String {
    let words = std::env::args_os()
        .skip(1)
        .map(|word| format!(" {}", shell_word(&word.to_string_lossy())));
    format!("bucketwatch{}", words.collect::<String>())
}
