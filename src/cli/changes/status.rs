//! `status --by-change`.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::Serialize;

use super::{BucketChange, Difference, FORBIDDEN, Group, GroupId, groups};
use crate::{
    cli::{
        Exit,
        deployment::Deployment,
        output,
        report::{ReportFormat, Skipped},
        selection::Selection,
        status::fleet::Fleet,
    },
    domain::model::{About, Check, Finding, Setting, Severity, Status, text::counted},
    watcher::record::Record,
};

#[derive(Serialize)]
struct Report<'a> {
    changes: Vec<Change<'a>>,
    /// Open findings that no change which waits to be accepted is behind.
    other_findings: usize,
    /// Accounts and records that could not be read, whose buckets may be missing.
    unread: usize,
    /// Sentences that name the records that were skipped, and the teams that are unknown.
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Change<'a> {
    fingerprint: GroupId,
    setting: Setting,
    severity: Option<Severity>,
    buckets: Vec<&'a str>,
    before: Vec<String>,
    after: Vec<String>,
    findings: Vec<Shared<'a>>,
    /// `None` if nobody can accept it.
    accept: Option<String>,
}

/// What the buckets' findings have in common.
#[derive(Serialize)]
struct Shared<'a> {
    check: Check,
    subject: &'a str,
    severity: Severity,
    permanent: Option<bool>,
    can_be_accepted: bool,
    #[serde(skip)]
    title: String,
}

/// A change is shown if `is_wanted` takes any of its findings.
pub async fn show(
    deployment: &Deployment,
    selection: &Selection,
    is_wanted: impl Fn(&Finding) -> bool,
    format: ReportFormat,
) -> Result<Exit> {
    ensure!(
        !matches!(format, ReportFormat::Html),
        "--by-change prints text or JSON"
    );
    let fleet = Fleet::load(deployment, selection).await?;
    let flags = selection.arguments() + &deployment.flags;
    let mut groups = groups(&fleet.buckets);
    groups.retain(|group| group.first.findings().any(&is_wanted));

    let open = fleet.buckets.iter().flat_map(|record| &record.open);
    let open = open.filter(|open| is_wanted(&open.finding)).count();
    let changes = fleet.buckets.iter().flat_map(BucketChange::all_of);
    let grouped: usize = changes
        .map(|change| change.findings().filter(|it| is_wanted(it)).count())
        .sum();
    let is_unwatched = |record: &&Record| match &record.about {
        About::Account { account } => {
            !record.open.is_empty() || fleet.why_unwatched(account).is_some()
        }
        About::Bucket { .. } => false,
    };
    let skipped = fleet.skipped.iter().map(Skipped::sentence);
    let report = Report {
        changes: groups
            .iter()
            .map(|group| Change::of(group, &flags))
            .collect(),
        other_findings: open.saturating_sub(grouped),
        unread: fleet.skipped.len()
            + fleet.unknown_accounts.len()
            + fleet.accounts.values().filter(is_unwatched).count(),
        notes: skipped.chain(fleet.unknown_teams.clone()).collect(),
    };
    match format {
        ReportFormat::Json => output::print_json(&report)?,
        _ => output::print(&report.text(&flags))?,
    }
    Ok(if report.unread > 0 || !report.notes.is_empty() {
        Exit::CouldNotTell
    } else {
        Exit::found(open > 0)
    })
}

/// The difference as lines of a diff, each indented.
pub fn as_diff(difference: &Difference) -> String {
    let [before, after] = difference.in_words(Timestamp::now());
    diff_lines(&before, &after)
}

fn diff_lines(before: &[String], after: &[String]) -> String {
    let gone = before
        .iter()
        .map(|line| format!("  {} {line}\n", output::bad("-")));
    let come = after
        .iter()
        .map(|line| format!("  {} {line}\n", output::good("+")));
    gone.chain(come).collect()
}

impl<'a> Change<'a> {
    fn of(group: &Group<'a>, flags: &str) -> Self {
        let [before, after] = group.first.difference.in_words(Timestamp::now());
        let findings = group.first.open.iter().map(|open| Shared {
            check: open.finding.check,
            subject: &open.finding.subject,
            severity: open.finding.severity,
            permanent: open.finding.permanent,
            can_be_accepted: open.can_be_accepted,
            title: open.finding.title(),
        });
        Self {
            fingerprint: group.id.clone(),
            setting: group.setting(),
            severity: group.severity(),
            buckets: group
                .buckets
                .iter()
                .map(|bucket| bucket.name.as_str())
                .collect(),
            before,
            after,
            findings: findings.collect(),
            accept: (!group.first.is_forbidden).then(|| {
                format!(
                    "bucketwatch accept --change {}{flags} --reason 'WHY'",
                    group.id.as_str()
                )
            }),
        }
    }

    fn text(&self) -> String {
        let heading = format!(
            "The {} of {} changed",
            self.setting,
            counted(self.buckets.len() as u64, "bucket")
        );
        let mut text = format!(
            "{}\n{}",
            output::bold(&heading),
            diff_lines(&self.before, &self.after)
        );
        for finding in &self.findings {
            let loss = if finding.permanent == Some(true) {
                ": objects are lost for good"
            } else {
                ""
            };
            let fate = if finding.can_be_accepted {
                ""
            } else {
                ". It stays open, since the policy itself forbids it"
            };
            text += &format!(
                "  {} {}{loss}{fate}\n",
                output::badge(finding.severity, Status::Open),
                finding.title
            );
        }
        let way_on = match &self.accept {
            Some(command) => format!("If it is meant: {command}"),
            None => format!("{FORBIDDEN}."),
        };
        text + &format!("  Buckets: {}\n  {way_on}\n\n", self.buckets.join(", "))
    }
}

impl Report<'_> {
    fn text(&self, flags: &str) -> String {
        let mut text: String = self.changes.iter().map(Change::text).collect();
        text += &output::bold(&format!(
            "{} to accept or undo.",
            counted(self.changes.len() as u64, "change")
        ));
        text += "\n";
        if self.other_findings > 0 {
            let others = counted(self.other_findings as u64, "other finding");
            text += &format!(
                "{others} cannot be accepted, or will resolve soon: bucketwatch status{flags}\n"
            );
        }
        if self.unread > 0 {
            text += &format!(
                "Some accounts or records are unwatched or cannot be read, so buckets may be missing: bucketwatch status{flags}\n"
            );
        }
        text.extend(self.notes.iter().map(|note| format!("{note}\n")));
        text
    }
}
