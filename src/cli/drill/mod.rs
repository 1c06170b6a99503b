//! `drill`: does harm to an empty bucket, and follows each change all the way to its notice.

mod canary;
mod diagnose;
mod report;
mod steps;

use std::{
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use jiff::Timestamp;
use serde_json::json;
use tokio::time::Instant;

use self::{report::DrillReport, steps::Run};
use super::{
    Exit, Format, Login,
    access::Access,
    account,
    deployment::{DEFAULT_STACK, Deployment},
    doctor::function::{self, ProbeAnswer},
    output, region,
};
use crate::{
    aws::Aws,
    domain::{
        model::{
            Tags,
            text::{counted, visible},
            time::Seconds,
        },
        policy::{tag_key_fault, tag_value_fault},
    },
    files,
    tools::{
        deploy::members::{Members, Place},
        drill::{Link, records::Secrets},
    },
    watcher::{handler::canary::Mark, probe::Probe},
};

/// CloudTrail is asked from a little earlier, in case this machine's clock is ahead.
const CLOCK_SKEW_SECONDS: i64 = 300;

#[derive(Args)]
pub struct DrillCommand {
    /// The deployment's CloudFormation stack
    #[arg(long, value_name = "NAME", default_value = DEFAULT_STACK)]
    stack: String,
    /// The watched account in which to create the canary bucket [default: the deployment's]
    #[arg(long, value_name = "ID", value_parser = account)]
    account: Option<String>,
    /// Its region [default: the deployment's]
    #[arg(long, value_name = "REGION", value_parser = region)]
    bucket_region: Option<String>,
    /// A tag that your organization demands of a new bucket. May be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = tag)]
    tag: Vec<(String, String)>,
    /// How long to wait for each event and its notice
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = clap::value_parser!(u64).range(1..=3_600))]
    timeout: u64,
    /// Write the drill's CloudTrail records to a new file, with ids replaced, for a bug report
    #[arg(long, value_name = "FILE")]
    save_records: Option<PathBuf>,
    /// Only delete the canaries that killed drills have left
    #[arg(long, conflicts_with_all = ["account", "bucket_region", "tag", "save_records", "format"])]
    clean_up: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    access: Access,
}

fn tag(text: &str) -> Result<(String, String), String> {
    let (key, value) = super::key_and_value(text)?;
    match tag_key_fault(&key).or_else(|| tag_value_fault(&value)) {
        Some(fault) => Err(format!("S3 would reject it: {fault}")),
        None => Ok((key, value)),
    }
}

impl DrillCommand {
    pub async fn run(self, login: &Login) -> Result<Exit> {
        if let Some(path) = &self.save_records {
            ensure!(!path.exists(), "{} exists already", files::shown(path));
        }
        let deployment = Deployment::of_stack(&self.stack, login).await?;
        let accounts = self.access.sign_in(&deployment.aws).await?;
        let is_tidy = canary::remove_leftovers(&deployment.aws, &accounts).await?;
        if self.clean_up {
            return Ok(if is_tidy {
                Exit::Clean
            } else {
                Exit::CouldNotTell
            });
        }
        let place = self.place(&deployment)?;
        let mut report = DrillReport::new(self.format);
        let answer = ProbeAnswer::ask(&deployment, Probe::default()).await;
        if let Some(trouble) = function::runs(&deployment, &answer).trouble() {
            report.broken("ask the function", Link::Function.broken(trouble))?;
            return report.finish();
        }
        // A function that knows no drills would page for this one.
        if let Err(cause) = answer.health() {
            bail!("cannot tell whether the function knows drills: {cause}");
        }
        let there = accounts.enter(&place.account, &place.region).await?;

        // From here on, Ctrl-C waits for the canary to be created, so that it can be deleted.
        let mut interrupt = tokio::spawn(interrupted());
        let since = Timestamp::now().plus(-CLOCK_SKEW_SECONDS);
        let tags = Tags::from_iter(self.tag.clone());
        let mark = canary::create(&deployment, &there, place, &tags).await?;
        let run = Run {
            deployment: &deployment,
            there: &there,
            mark: &mark,
            tags,
            timeout: Duration::from_secs(self.timeout),
            since,
        };
        let ran = tokio::select! {
            ran = run.all(&mut report) => ran,
            never = canary::stay_alive(&deployment.aws, &mark) => match never {},
            _ = &mut interrupt => Err(anyhow!("interrupted")),
        };
        let removed = canary::remove(&deployment.aws, &there, mark.clone()).await;
        let again = format!(
            "bucketwatch drill --clean-up{}{}",
            deployment.flags,
            self.access.flags()
        );
        let removed = removed.with_context(|| {
            format!(
                "the canary {} stays. In a minute, try `{again}`",
                mark.bucket.name
            )
        });
        if let (Err(cause), Err(_)) = (&ran, &removed) {
            output::aside(&visible(&format!("{cause:#}")));
        }
        removed?;
        ran?;
        let exit = report.finish()?;
        if let Some(path) = &self.save_records {
            tokio::select! {
                saved = self.save(&there, &mark, since, &report.calls, path) => saved?,
                _ = interrupt => bail!("interrupted, and no records were saved"),
            }
        }
        Ok(exit)
    }

    fn place(&self, deployment: &Deployment) -> Result<Place> {
        let home = deployment.home()?;
        let place = Place {
            account: self.account.clone().unwrap_or(home.account.clone()),
            region: self.bucket_region.clone().unwrap_or(home.region.clone()),
        };
        ensure!(
            Members::of(home, &deployment.described).watches(&place.account),
            "the stack does not watch the account {}. Deploy with --accounts or --organization",
            place.account
        );
        Ok(place)
    }

    /// Waits for a record of each of the `calls`, and at the time-out saves those that there are.
    async fn save(
        &self,
        there: &Aws,
        mark: &Mark,
        since: Timestamp,
        calls: &[&str],
        path: &Path,
    ) -> Result<()> {
        output::aside("Waiting for CloudTrail's records, which can be some minutes late.");
        let deadline = Instant::now() + Duration::from_secs(self.timeout);
        let mut kinds = calls.to_vec();
        kinds.sort_unstable();
        kinds.dedup();
        let mut records = Vec::new();
        for kind in kinds {
            let made = calls.iter().filter(|call| **call == kind).count();
            let found = loop {
                let found = there.logged_calls(kind, &mark.bucket.name, since).await;
                let found = found.context("cannot look up CloudTrail's records")?;
                if found.len() >= made || Instant::now() >= deadline {
                    break found;
                }
                tokio::time::sleep(Duration::from_secs(5)).await;
            };
            if found.len() < made {
                output::aside(&format!(
                    "CloudTrail has {} of {made} records of {kind}.",
                    found.len()
                ));
            }
            records.extend(found);
        }
        records.sort_by_key(|record| record.get("eventTime").map(ToString::to_string));
        let secrets = Secrets {
            bucket: &mark.bucket.name,
            account: &mark.bucket.account,
            tag_values: self.tag.iter().map(|(_, value)| value.as_str()).collect(),
        };
        secrets.replace_in(&mut records);

        let text = serde_json::to_string_pretty(&json!({"Records": records}))? + "\n";
        std::fs::File::create_new(path)
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {}", files::shown(path)))?;
        let count = counted(records.len() as u64, "record");
        output::aside(&format!(
            "Wrote {count} to {}. Read it before you share it.",
            files::shown(path)
        ));
        Ok(())
    }
}

/// Never ends where signals cannot be heard. The next drill then does the cleaning up.
async fn interrupted() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending::<()>().await;
    }
}
