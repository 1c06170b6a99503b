//! `status`: what a deployment holds open.

pub mod fleet;
mod one;

use anyhow::Result;
use clap::Args;

use self::fleet::Fleet;
use super::{
    Exit, Login, bucket_name, changes,
    deployment::{Deployment, Stack},
    report::{AccountReport, Basis, BucketReport, Counts, Report, ReportFormat},
    selection::Selection,
};
use crate::{
    domain::model::{
        About, Bucket, Check, Finding, Severity,
        text::{counted, inline},
    },
    watcher::{
        handler::store::ORGANIZATION_PARTITION,
        record::{Blind, Record},
    },
};

#[derive(Args)]
pub struct StatusCommand {
    #[arg(value_parser = bucket_name, conflicts_with_all = ["account", "team", "all"])]
    bucket: Option<String>,
    /// Print the accepted rules, as `aws s3api put-bucket-lifecycle-configuration` takes them
    #[arg(long, requires = "bucket")]
    accepted_lifecycle: bool,
    /// Group open findings by the change that made them, for `accept --change`
    #[arg(long, conflicts_with_all = ["bucket", "all"])]
    by_change: bool,
    #[command(flatten)]
    selection: Selection,
    /// Only findings of this severity or worse: low, medium, high or critical
    #[arg(long)]
    severity: Option<Severity>,
    /// Only these checks, such as lifecycle-widened
    #[arg(long, value_delimiter = ',')]
    check: Vec<Check>,
    /// Print every bucket that has findings, and not only the worst twenty
    #[arg(long)]
    all: bool,
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
    #[command(flatten)]
    stack: Stack,
}

impl StatusCommand {
    pub async fn run(self, login: &Login) -> Result<Exit> {
        let deployment = self.stack.find(login).await?;
        if self.by_change {
            let is_wanted = |finding: &Finding| self.is_wanted(finding);
            return changes::status::show(&deployment, &self.selection, is_wanted, self.format)
                .await;
        }
        let Some(name) = &self.bucket else {
            return self.many(&deployment).await;
        };
        let (bucket, stored) = deployment.known(name).await?;
        if self.accepted_lifecycle {
            one::print_accepted_lifecycle(&stored.record)
        } else {
            self.one(&deployment, &bucket, &stored.record).await
        }
    }

    async fn many(&self, deployment: &Deployment) -> Result<Exit> {
        let fleet = Fleet::load(deployment, &self.selection).await?;
        let mut buckets = Vec::new();
        for record in &fleet.buckets {
            let report = record
                .bucket()
                .map(|it| self.bucket_report(&fleet, it, record));
            // An account that is unwatched says so once, for all its buckets that have nothing else to show.
            let is_own_news = |it: &BucketReport| {
                !(it.findings.is_empty() && it.exempted.is_empty())
                    || (it.unwatched.is_some() && fleet.why_unwatched(&it.bucket.account).is_none())
            };
            buckets.extend(report.filter(is_own_news));
        }
        let mut report = self.report(&fleet, buckets);
        report.accounts = self.account_reports(&fleet);
        report.counts = Some(Counts::of(&report.buckets));
        if !self.all {
            let filters: String = self.filters().iter().map(|it| format!(" {it}")).collect();
            let command = format!("bucketwatch status --all{filters}{}", deployment.flags);
            report.command_for_all = Some(command);
        }
        let exit = report.print(self.format)?;
        if fleet.unknown_teams.is_empty() {
            Ok(exit)
        } else {
            Ok(Exit::CouldNotTell)
        }
    }

    fn filters(&self) -> Vec<String> {
        let mut filters = Vec::from_iter(self.bucket.clone());
        filters.extend(self.selection.flags());
        filters.extend(self.severity.map(|least| format!("--severity {least}")));
        filters.extend(self.check.iter().map(|check| format!("--check {check}")));
        filters
    }

    fn wanted(&self, record: &Record) -> Vec<Finding> {
        let mut findings = record.open_findings();
        findings.extend_from_slice(&record.exempted);
        findings.retain(|finding| self.is_wanted(finding));
        findings
    }

    fn is_wanted(&self, finding: &Finding) -> bool {
        Some(finding.severity) >= self.severity
            && (self.check.is_empty() || self.check.contains(&finding.check))
    }

    fn report(&self, fleet: &Fleet, buckets: Vec<BucketReport>) -> Report {
        let is_whole = self.bucket.is_none() && !self.selection.has_teams();
        let mut notes = fleet.unknown_teams.clone();
        if fleet.total() == 0 && notes.is_empty() {
            notes.push("The deployment knows no such bucket, so it vouches for none.".to_owned());
        }
        if is_whole && fleet.accounts.is_empty() {
            notes.push(
                "No sweep has finished, so buckets may be missing. The first takes a few minutes after a deploy."
                    .to_owned(),
            );
        }
        notes.extend(
            fleet
                .release()
                .map(|release| format!("The deployment runs release {}.", inline(release))),
        );
        Report {
            buckets,
            total: fleet.total(),
            notes,
            skipped: fleet.skipped.clone(),
            basis: Basis::new(self.filters(), fleet.policy_files()),
            exemptions: fleet.exemptions(is_whole),
            ..Report::default()
        }
    }

    /// As the function last read it.
    fn bucket_report(&self, fleet: &Fleet, bucket: &Bucket, record: &Record) -> BucketReport {
        let present = record.last_read();
        let watching = &record.watching;
        let account = fleet.account(&bucket.account).map(|it| &it.watching);
        // Whoever exempts a refusal, or gives the bucket no policy, has no use for an alarm that it cannot be read.
        let is_exempt = record
            .exempted
            .iter()
            .any(|it| it.check == Check::Unreadable);
        let own = watching
            .coverage()
            .and_then(|coverage| match &coverage.blind {
                Some(Blind::Refused { .. }) if is_exempt || coverage.policies.is_empty() => None,
                blind => blind.as_ref(),
            });
        let unwatched = fleet
            .why_unwatched(&bucket.account)
            .or(own.map(|blind| blind.sentence("bucket")));
        let coverage = watching
            .coverage()
            .filter(|it| it.blind != Some(Blind::Left));
        // An earlier release noted only when it wrote the record, which it did after a read.
        let last_checked = match watching.spell {
            Some(_) => watching.last_checked(account),
            None => record.written_at,
        };
        BucketReport {
            team: watching.team().map(str::to_owned),
            policies: coverage.map(|coverage| coverage.policies.clone()),
            unwatched,
            last_checked,
            fingerprint: Some(present.fingerprint()),
            accepted: Some(record.accepted()),
            ..BucketReport::new(bucket.clone(), present, self.wanted(record))
        }
    }

    /// No filter of findings hides that an account is unwatched.
    fn account_reports(&self, fleet: &Fleet) -> Vec<AccountReport> {
        let unknown = |account: &String| AccountReport {
            account: account.clone(),
            findings: Vec::new(),
            unwatched: Some(
                "The deployment has never swept it, and knows none of its buckets.".to_owned(),
            ),
        };
        let mut reports: Vec<_> = fleet.unknown_accounts.iter().map(unknown).collect();
        for (partition, record) in &fleet.accounts {
            let About::Account { account } = &record.about else {
                continue;
            };
            let buckets = match partition.as_str() {
                ORGANIZATION_PARTITION => 0,
                _ => fleet.buckets_in(account),
            };
            // A closed account may have buckets that nobody knows of, and those have no team.
            let is_told = !record.open.is_empty() && self.selection.has_team(None);
            let gap = record.watching.account_gap(fleet.now);
            if is_told || (gap.is_some() && buckets > 0) {
                let why = gap.map_or("It cannot be listed.".to_owned(), |gap| {
                    format!("{} That has been so since {:.0}.", gap.why, gap.from)
                });
                let known = match buckets {
                    0 => String::new(),
                    _ => format!(" It has {}.", counted(buckets as u64, "known bucket")),
                };
                reports.push(AccountReport {
                    account: account.clone(),
                    findings: self.wanted(record),
                    unwatched: Some(why + &known),
                });
            }
        }
        reports
    }
}
