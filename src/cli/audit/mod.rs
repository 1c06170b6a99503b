//! `audit`: was each bucket watched, and in order, for a whole period?
//!
//! It answers from what the function recorded at the time. It reads no bucket and no policy file.

mod answer;
mod bucket;
mod episodes;
mod period;
mod sheet;
mod spells;
#[cfg(test)]
mod tests;
mod words;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use jiff::Timestamp;

use self::{
    answer::{Audit, Question},
    period::Period,
};
use super::{
    Exit, Login,
    archive::Archive,
    bucket_name,
    deployment::{Deployment, Stack},
    html, output, progress,
    selection::Selection,
    time::DayOrTime,
};
use crate::watcher::handler::store;

#[derive(Args)]
pub struct AuditCommand {
    /// Only these, in place of every bucket that the deployment knows
    #[arg(value_name = "BUCKET", value_parser = bucket_name)]
    buckets: Vec<String>,
    /// The period's first day in UTC, such as 2026-10-01, or a time [default: as far back as the history goes]
    #[arg(long, value_name = "DATE", value_parser = DayOrTime::parse)]
    from: Option<DayOrTime>,
    /// Its last day, or a time [default: now]
    #[arg(long, value_name = "DATE", value_parser = DayOrTime::parse)]
    to: Option<DayOrTime>,
    #[command(flatten)]
    selection: Selection,
    #[arg(long, value_enum, default_value_t)]
    format: AuditFormat,
    #[command(flatten)]
    stack: Stack,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum AuditFormat {
    #[default]
    Text,
    Json,
    Csv,
    Html,
}

impl AuditCommand {
    pub async fn run(self, login: &Login) -> Result<Exit> {
        let deployment = self.stack.find(login).await?;
        let period = Period::new(
            self.from.map(|from| from.first),
            self.to.map(|to| to.last),
            deployment.history_days,
            Timestamp::now(),
        )?;
        let archive = self.read(&deployment, period.now).await?;
        let question = Question {
            period,
            buckets: &self.buckets,
            selection: &self.selection,
        };
        let audit = Audit::of(&archive, &question);
        match self.format {
            AuditFormat::Text => output::print(&audit.text())?,
            AuditFormat::Json => output::print_json(&audit)?,
            AuditFormat::Csv => output::print_raw(&sheet::csv(&audit))?,
            AuditFormat::Html => {
                let page = html::page(&audit.report(&deployment.flags), period.now);
                output::print_raw(&page)?;
            }
        }
        Ok(audit.exit())
    }

    async fn read(&self, deployment: &Deployment, now: Timestamp) -> Result<Archive> {
        let aws = &deployment.aws;
        let mut archive = Archive::new(now);
        if self.buckets.is_empty() {
            let progress = progress::bar("Reading the table", None);
            let take = async |items: Vec<_>| {
                progress.inc(items.len() as u64);
                archive.take(aws, items).await;
            };
            aws.each_page(take).await.context("cannot read the table")?;
            return Ok(archive);
        }
        let progress = progress::bar("Reading histories", Some(self.buckets.len()));
        for name in &self.buckets {
            let file = archive.fetch(aws, &store::bucket_partition(name)).await?;
            ensure!(
                !file.is_empty(),
                "the deployment does not know a bucket {name}, so it is unwatched: it is misspelled, or not yet swept"
            );
            if let Some(account) = file.bucket().map(|bucket| bucket.account.clone()) {
                archive
                    .fetch(aws, &store::account_partition(&account))
                    .await?;
            }
            progress.inc(1);
        }
        Ok(archive)
    }
}
