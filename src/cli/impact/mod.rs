//! `impact`: how many real objects a change of rules deletes or archives sooner.

mod answer;

use std::{
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::{Context, Result};
use clap::Args;
use jiff::Timestamp;

use self::answer::{ImpactAnswer, Past};
pub use self::answer::{amount, coverage};
use super::{
    Exit, Format, Login, bucket_name,
    deployment::{Deployment, Stack},
    incidents::Dossier,
    output,
    progress::WalkProgress,
    survey::rules_and_state,
};
use crate::{
    aws::Aws,
    domain::model::{Bucket, IncidentKind, Lifecycle, Settings, text::grouped, time::Seconds},
    files,
    tools::objects::{
        impact::{self, Stakes},
        rescue::Choice,
    },
    watcher::ports::{Buckets, Failure},
};

#[derive(Args)]
pub struct ImpactCommand {
    #[arg(value_parser = bucket_name)]
    bucket: String,
    /// Judge these rules, in place of the bucket's present ones
    #[arg(long, value_name = "FILE")]
    lifecycle: Option<PathBuf>,
    /// Compare with these rules, in place of the deployment's accepted ones
    #[arg(long, value_name = "FILE", conflicts_with = "stack")]
    before: Option<PathBuf>,
    #[command(flatten)]
    stack: Stack,
    /// Stop after so many versions and delete markers
    #[arg(long, value_name = "COUNT", default_value_t = 5_000_000, value_parser = clap::value_parser!(u64).range(1..))]
    limit: u64,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// Rules, and what the answer calls them.
#[derive(Clone)]
struct NamedRules {
    rules: Rc<Lifecycle>,
    name: String,
}

/// Where no deployment is asked, nothing is known to be accepted, and there is no past.
struct Located {
    aws: Aws,
    bucket: Bucket,
    accepted: Settings,
    past: Past,
}

impl NamedRules {
    fn load(path: &Path) -> Result<Self> {
        Ok(Self {
            rules: Rc::new(files::read_lifecycle(path)?),
            name: files::shown(path),
        })
    }
}

impl ImpactCommand {
    pub async fn run(self, login: &Login) -> Result<Exit> {
        let before = self.before.as_deref().map(NamedRules::load).transpose()?;
        let after = self
            .lifecycle
            .as_deref()
            .map(NamedRules::load)
            .transpose()?;
        let now = Timestamp::now().whole_second();
        let Located {
            aws,
            bucket,
            accepted,
            past,
        } = self.locate(login, now).await?;
        let (bucket, snapshot) = aws.read(&bucket).await;
        let (rules, versioning) = rules_and_state(&bucket.name, &snapshot)?;
        let present = NamedRules {
            rules,
            name: "the present rules".to_owned(),
        };
        let accepted_rules = accepted.lifecycle.map(|rules| NamedRules {
            rules,
            name: "the accepted rules".to_owned(),
        });
        let before = before.or(accepted_rules).unwrap_or_else(|| present.clone());
        let after = after.unwrap_or_else(|| present.clone());

        let mut stakes = Stakes::new(
            (&before.rules, accepted.versioning.unwrap_or(versioning)),
            (&after.rules, versioning),
            after.rules == present.rules,
            now,
        );
        if versioning.has_versions() {
            stakes = stakes.with_incidents(Choice::new(&past.incidents, &present.rules, &[], now));
        }
        let mut progress = WalkProgress::start();
        let show = move |so_far: &impact::Impact| {
            progress.show(&so_far.coverage, || {
                let most = so_far
                    .outcomes
                    .values()
                    .map(|tally| tally.all.objects)
                    .max();
                format!("At least {} worse off.", grouped(most.unwrap_or(0)))
            });
        };
        let impact = impact::count(&aws.objects(&bucket).await, &stakes, self.limit, show).await;

        let answer = ImpactAnswer {
            bucket,
            versioning,
            before: before.name,
            after: after.name,
            time: now,
            lower_bound: impact.coverage.is_partial(),
            impact,
            past,
        };
        match self.format {
            Format::Json => output::print_json(&answer)?,
            Format::Text => output::print(&answer.text())?,
        }
        Ok(answer.exit())
    }

    async fn locate(&self, login: &Login, now: Timestamp) -> Result<Located> {
        let is_against_present = self.lifecycle.is_some() && !self.stack.is_named();
        if self.before.is_some() || is_against_present {
            let aws = login.aws().await?;
            let bucket = Bucket::new(&self.bucket, &aws.caller()?.account, &aws.region);
            return Ok(Located {
                aws,
                bucket,
                accepted: Settings::default(),
                past: Past::default(),
            });
        }
        let deployment = self
            .stack
            .find_or_advise(login, "--before FILE or --lifecycle FILE")
            .await?;
        let (bucket, stored) = deployment.known(&self.bucket).await?;
        let accepted = stored.record.accepted();
        accepted
            .lifecycle
            .as_ref()
            .context("the bucket has no accepted lifecycle yet; give --before FILE")?;
        // Rules in a file are a question about the future.
        let past = match self.lifecycle {
            Some(_) => Past::default(),
            None => self.past(&deployment, now).await?,
        };
        Ok(Located {
            aws: deployment.aws,
            bucket,
            accepted,
            past,
        })
    }

    async fn past(&self, deployment: &Deployment, now: Timestamp) -> Result<Past> {
        match Dossier::fetch(deployment, &self.bucket, now).await {
            Ok(Dossier { mut incidents, .. }) => {
                incidents.retain(|incident| incident.kind == IncidentKind::Unwanted);
                let rescue = format!("bucketwatch rescue {}{}", self.bucket, deployment.flags);
                Ok(Past {
                    incidents,
                    incidents_unread: None,
                    rescue,
                })
            }
            // The right to read the record is enough to judge the present rules.
            Err(error) if matches!(error.downcast_ref(), Some(Failure::Refused(_))) => Ok(Past {
                incidents_unread: Some(format!("{error:#}")),
                ..Past::default()
            }),
            Err(error) => Err(error),
        }
    }
}
