//! Finding a deployment, and what the commands that use one have in common.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use jiff::Timestamp;

use super::Login;
use crate::{
    aws::Aws,
    domain::model::{
        Bucket, Settings, Snapshot, Trigger,
        text::{quoted, shell_word},
        time::Seconds,
    },
    tools::deploy::members::Place,
    watcher::{
        handler::{
            store::{self, Stored},
            variables::Variables,
        },
        ports::Buckets,
        record::Record,
    },
};

pub const DEFAULT_STACK: &str = "bucketwatch";
const MAX_REASON_LENGTH: usize = 1_000;

#[derive(Args)]
pub struct Stack {
    /// The deployment's CloudFormation stack [default: bucketwatch, unless STATE_TABLE and QUEUE_URL are set]
    #[arg(long, value_name = "NAME")]
    pub stack: Option<String>,
}

pub struct Deployment {
    pub aws: Aws,
    pub history_days: i64,
    /// The stack's outputs and parameters. Empty where it was found by variables.
    pub described: BTreeMap<String, String>,
    /// What an offered command needs to find it again.
    pub flags: String,
    profile: Option<String>,
}

impl Stack {
    pub fn is_named(&self) -> bool {
        self.stack.is_some() || Variables::of_process().get("STATE_TABLE").is_some()
    }

    pub async fn find(&self, login: &Login) -> Result<Deployment> {
        self.find_or_advise(login, "or set STATE_TABLE and QUEUE_URL")
            .await
    }

    /// If no stack was named and the default one is not found, the error ends with the command's `other_ways`.
    pub async fn find_or_advise(&self, login: &Login, other_ways: &str) -> Result<Deployment> {
        let mut variables = Variables::of_process();
        let name = match self.is_named() {
            true => self.stack.as_deref(),
            false => Some(DEFAULT_STACK),
        };
        let advised = |cause: anyhow::Error| match self.is_named() {
            true => cause,
            false => anyhow!("{cause:#}. Give --stack NAME, {other_ways}"),
        };
        let mut aws = login.aws().await.map_err(advised)?;
        let mut described = BTreeMap::new();
        if let Some(name) = name {
            let found = aws.stack(name).await.with_context(|| {
                format!("cannot find the stack {} in {}", quoted(name), aws.region)
            });
            described = found.map_err(advised)?;
            let names = [
                ("STATE_TABLE", "StateTable"),
                ("QUEUE_URL", "QueueUrl"),
                ("HISTORY_DAYS", "HistoryDays"),
            ];
            variables = names
                .into_iter()
                .filter_map(|(variable, output)| Some((variable, described.get(output)?)))
                .collect();
        }
        aws.resources.table = variables
            .get("STATE_TABLE")
            .context("that stack is not a finished bucketwatch: it has no output StateTable")?
            .into();
        aws.resources.queue_url = variables.get("QUEUE_URL").unwrap_or_default().into();
        let flags = [
            ("stack", &self.stack),
            ("profile", &login.profile),
            ("region", &login.region),
        ];
        let flags = flags
            .iter()
            .filter_map(|(flag, value)| Some(format!(" --{flag} {}", shell_word(value.as_ref()?))))
            .collect();
        Ok(Deployment {
            aws,
            history_days: variables.history_days()?,
            described,
            flags,
            profile: login.profile.clone(),
        })
    }
}

impl Deployment {
    pub async fn of_stack(name: &str, login: &Login) -> Result<Self> {
        let stack = Some(name.to_owned());
        Stack { stack }.find(login).await
    }

    /// An output or parameter of the stack.
    pub fn output(&self, name: &str) -> Result<&str> {
        let value = self.described.get(name).map(String::as_str);
        value.with_context(|| format!("the stack has no output {name}"))
    }

    pub fn home(&self) -> Result<Place> {
        Ok(Place {
            account: self.aws.caller()?.account.clone(),
            region: self.aws.region.clone(),
        })
    }

    /// A command of the AWS CLI, for the deployment's account and region.
    pub fn aws_command(&self, arguments: &str) -> String {
        let profile = self
            .profile
            .iter()
            .map(|name| format!(" --profile {}", shell_word(name)));
        format!(
            "aws {arguments} --region {}{}",
            self.aws.region,
            profile.collect::<String>()
        )
    }

    pub async fn known(&self, name: &str) -> Result<(Bucket, Stored)> {
        let stored = Stored::load(&self.aws, &store::bucket_partition(name)).await?;
        let known = stored.and_then(|stored| Some((stored.record.known_bucket()?.clone(), stored)));
        known.with_context(|| {
            format!("the deployment does not know a bucket {name}: it is misspelled, deleted, or not yet swept")
        })
    }

    /// Reads a bucket now. One in another account may be closed to the user, and then it is as the function last read
    /// it; the flag tells.
    pub async fn present(&self, bucket: &Bucket, record: &Record) -> Result<(Settings, bool)> {
        let Snapshot::Present(reads) = self.aws.read(bucket).await.1 else {
            bail!("the bucket {} no longer exists", bucket.name)
        };
        if let Some(cause) = reads.transient_failure() {
            bail!("a failure in {cause}");
        }
        match reads.all_refused() {
            false => Ok((reads.settings(), true)),
            true if bucket.account != self.aws.caller()?.account => Ok((record.last_read(), false)),
            true => bail!(
                "you may not read the versioning, lifecycle or tags of {}",
                bucket.name
            ),
        }
    }

    /// The user, deciding something now for this reason.
    pub fn decider(&self, reason: &str) -> Result<Trigger> {
        let (actor, time) = (
            Some(self.aws.caller()?.arn.clone()),
            Some(Timestamp::now().whole_second()),
        );
        Ok(Trigger {
            actor,
            time,
            reason: Some(reason.to_owned()),
            ..Trigger::manual()
        })
    }
}

pub fn reason(text: &str) -> Result<String, String> {
    match text.trim().chars().count() {
        0 => Err("say why, for whoever reads the history".into()),
        1..=MAX_REASON_LENGTH => Ok(text.trim().to_owned()),
        _ => Err(format!(
            "a reason has at most {MAX_REASON_LENGTH} characters"
        )),
    }
}
