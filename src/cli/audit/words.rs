//! An audit in words: the labelled lines that the text, the spreadsheet and the page share.

use jiff::Timestamp;
use strum::VariantArray;

use super::{
    answer::{AccountAudit, Audit},
    bucket::{BucketAudit, Decision, Verdict},
    episodes::Episode,
};
use crate::{
    cli::{
        history::{calls, differences},
        output,
        report::{AccountReport, BucketReport, Report},
    },
    domain::{
        model::{
            Bucket, Finding, Settings, Status,
            text::{capitalized, counted, grouped, inline, visible},
        },
        wording,
    },
    watcher::{
        notify::text::table,
        record::{Entry, Gap},
    },
};

/// The kinds of line, in the order in which a reader meets them.
pub const LABELS: [&str; 8] = [
    "Unwatched",
    "Remark",
    "Policy",
    "Finding",
    "Change",
    "Decision",
    "Exemption",
    "Exempted",
];

fn span(from: Timestamp, until: Option<Timestamp>) -> String {
    match until {
        None => format!("since {from:.0}"),
        Some(until) if until == from => format!("at {from:.0}"),
        Some(until) => format!("from {from:.0} to {until:.0}"),
    }
}

fn gap(gap: &Gap) -> String {
    format!("{}: {}", span(gap.from, gap.until), gap.why)
}

fn finding(episode: &Episode) -> String {
    let Episode {
        finding,
        from,
        until,
        changed_by,
    } = episode;
    let mut line = format!(
        "{}: {} {}",
        span(*from, *until),
        finding.severity,
        finding.title()
    );
    match (finding.resolution, finding.status) {
        (Some(resolution), _) => line += &format!(", {resolution}"),
        (None, Status::Open) => {}
        (None, status) => line += &format!(", {status}"),
    }
    line += &format!(". {}", finding.summary);
    line.extend(
        finding
            .brake
            .iter()
            .map(|it| format!(" {}", wording::brake::headline(it))),
    );
    line.extend(
        changed_by
            .iter()
            .map(|by| format!(" Changed by {}.", by.who())),
    );
    line
}

fn change(entry: &Entry) -> Option<String> {
    let Entry::Change {
        time,
        setting,
        removed,
        added,
        by,
        exemptions,
        exempted,
    } = entry
    else {
        return None;
    };
    let what = differences(removed, added).join("; ");
    let mut line = format!("at {time:.0}: {setting}, {}: {what}.", calls(by));
    for terms in exemptions {
        line += &format!(
            " Under the exemption ({}): {}",
            terms.end(),
            terms.whole_reason()
        );
    }
    line.extend(
        exempted
            .iter()
            .map(|summary| format!(" (Not reported: {summary})")),
    );
    Some(line)
}

fn decision(Decision { entry, accepted }: &Decision) -> Option<String> {
    let (by, what) = match entry {
        Entry::Acceptance {
            by, fingerprint, ..
        } if accepted.is_empty() => (by, format!("accepted the state {fingerprint}.")),
        Entry::Acceptance { by, .. } => (by, format!("accepted: {}", accepted.join(" "))),
        Entry::Revocation { by, .. } => (by, "took the approval back.".to_owned()),
        Entry::Approval {
            by, until, changes, ..
        } => (
            by,
            format!(
                "approved, until {until:.0}: {}",
                visible(&changes.join(" "))
            ),
        ),
        _ => return None,
    };
    let reason = visible(by.reason.as_deref().unwrap_or_default());
    Some(format!(
        "at {:.0}: {} {what} Reason: {reason}",
        entry.time(),
        by.who()
    ))
}

impl BucketAudit {
    /// The lines under each of [`LABELS`]. They are safe to print.
    pub fn lines(&self) -> [Vec<String>; LABELS.len()] {
        let policies = self.policies.iter();
        let exemptions = self.exemptions.iter().map(|during| {
            let terms = &during.what.exemption;
            let span = span(during.from, during.until);
            format!(
                "{span}: of {}, {}: {}",
                terms.hidden(),
                terms.end(),
                terms.whole_reason()
            )
        });
        let exempted = self.exempted.iter();
        let mut remarks = self.remarks.clone();
        remarks.extend(
            self.deleted_at
                .map(|time| format!("It was found deleted at {time:.0}.")),
        );
        [
            self.gaps.iter().map(gap).collect(),
            remarks,
            policies
                .map(|it| format!("{}: {}", span(it.from, it.until), inline(&it.what.name)))
                .collect(),
            self.findings.iter().map(finding).collect(),
            self.changes.iter().filter_map(change).collect(),
            self.decisions.iter().filter_map(decision).collect(),
            exemptions.collect(),
            exempted
                .map(|it| format!("{}: {}", span(it.from, it.until), it.what.name))
                .collect(),
        ]
    }

    fn story(&self) -> Vec<(&'static str, String)> {
        let watched = self
            .watched_since
            .map(|since| ("Watched", span(since, self.deleted_at)));
        let lines = LABELS.into_iter().zip(self.lines());
        let lines =
            lines.flat_map(|(label, lines)| lines.into_iter().map(move |line| (label, line)));
        watched.into_iter().chain(lines).collect()
    }

    /// What a finding advised may be long out of date, so it points to `status`.
    fn report(&self, flags: &str) -> BucketReport {
        let findings = self.findings.iter().map(|episode| Finding {
            fix: format!(
                "{}: {}. For what stands now, run: bucketwatch status {}{flags}",
                if episode.until.is_some() {
                    "Over"
                } else {
                    "Open"
                },
                span(episode.from, episode.until),
                self.name
            ),
            ..episode.finding.clone()
        });
        let bucket = Bucket::new(&self.name, &self.account, &self.region);
        BucketReport {
            team: self.team.clone(),
            // The page needs only to know that there were none.
            policies: (self.verdict == Verdict::NoPolicy).then(Vec::new),
            unwatched: self.gaps.first().map(|first| capitalized(&gap(first))),
            last_checked: self.last_checked,
            story: self.story(),
            had_exempted: !self.exempted.is_empty(),
            ..BucketReport::new(bucket, Settings::default(), findings.collect())
        }
    }

    fn text(&self) -> String {
        let paint = match self.verdict {
            Verdict::Unwatched | Verdict::NoPolicy => output::doubtful,
            Verdict::Findings => output::bad,
            Verdict::Clean => output::good,
        };
        let report = self.report("");
        format!(
            "{} {} {}\n{}\n",
            paint(&self.verdict.to_string().to_uppercase()),
            output::bold(&visible(&self.name)),
            output::faint(&format!("({})", report.facts().join(", "))),
            table(&report.story, "  ")
        )
    }
}

impl AccountAudit {
    fn gaps_in_words(&self) -> Option<String> {
        let gaps: Vec<String> = self.gaps.iter().map(gap).collect();
        (!gaps.is_empty()).then(|| format!("Not listed {}", gaps.join(" And ")))
    }
}

impl Audit {
    /// "40 buckets: 1 unwatched, 2 findings, 0 no-policy, 37 clean."
    fn summary(&self) -> String {
        let count = |verdict: &Verdict| {
            let count = self
                .buckets
                .iter()
                .filter(|it| it.verdict == *verdict)
                .count();
            let words = match verdict {
                Verdict::Unwatched => "unwatched",
                Verdict::Findings => "with findings",
                Verdict::NoPolicy => "without a policy",
                Verdict::Clean => "clean",
            };
            format!("{} {words}", grouped(count as u64))
        };
        let counts: Vec<String> = Verdict::VARIANTS.iter().map(count).collect();
        format!(
            "{}: {}.",
            counted(self.buckets.len() as u64, "bucket"),
            counts.join(", ")
        )
    }

    /// What holds for the audit as a whole, as sentences that are safe to print.
    pub fn remarks(&self) -> Vec<String> {
        let accounts = self.accounts.iter().filter_map(|account| {
            Some(format!(
                "Account {}: {}",
                inline(&account.account),
                account.gaps_in_words()?
            ))
        });
        let skipped = self.skipped.iter().map(|skipped| skipped.sentence());
        self.notes
            .iter()
            .cloned()
            .chain(skipped)
            .chain(accounts)
            .collect()
    }

    pub fn text(&self) -> String {
        let summary = output::bold(&self.summary());
        let mut text = format!("Audit of {}\n{summary}\n", self.period.in_words());
        let sentences = self.basis.sentences().into_iter().chain(self.remarks());
        text.extend(sentences.map(|sentence| sentence + "\n"));
        text += "\n";
        text.extend(self.buckets.iter().map(BucketAudit::text));
        if !self.exemptions.is_empty() {
            text += &format!("{}\n", output::bold("Exemptions"));
            for listed in &self.exemptions {
                let terms = &listed.terms;
                let covered = counted(listed.buckets.len() as u64, "bucket");
                text += &format!(
                    "  Of {}, {}, on {covered}: {}\n",
                    terms.hidden(),
                    terms.end(),
                    terms.whole_reason()
                );
            }
            text += "\n";
        }
        text + &summary + "\n"
    }

    /// For the page. `flags` lets an offered command find the deployment.
    pub fn report(&self, flags: &str) -> Report {
        let mut buckets: Vec<BucketReport> =
            self.buckets.iter().map(|it| it.report(flags)).collect();
        buckets.sort_by_cached_key(BucketReport::rank);
        let account = |account: &AccountAudit| {
            Some(AccountReport {
                account: account.account.clone(),
                findings: Vec::new(),
                unwatched: Some(account.gaps_in_words()?),
            })
        };
        Report {
            total: buckets.len(),
            buckets,
            accounts: self.accounts.iter().filter_map(account).collect(),
            notes: self.notes.clone(),
            basis: self.basis.clone(),
            exemptions: self.exemptions.clone(),
            skipped: self.skipped.clone(),
            audit: Some((self.period.in_words(), self.summary())),
            ..Report::default()
        }
    }
}
