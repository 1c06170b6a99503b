//! A report for the terminal.

use super::{AccountReport, BucketReport, Report, Skipped};
use crate::{
    cli::output,
    domain::model::text::{counted, visible},
};

/// With more than these, nobody reads on, and the counts at the top scroll away.
const MAX_SHOWN: usize = 20;

fn doubt(label: &str, cause: &Option<String>) -> String {
    let line = |cause: &String| format!("{} {}\n", output::doubtful(label), visible(cause));
    cause.as_ref().map(line).unwrap_or_default()
}

fn lines(sentences: impl IntoIterator<Item = String>) -> String {
    sentences.into_iter().map(|line| line + "\n").collect()
}

impl BucketReport {
    pub fn text(&self) -> String {
        let facts = output::faint(&format!("({})", self.facts().join(", ")));
        let mut text = format!("{} {facts}\n", output::bold(&self.bucket.name));
        text += &doubt("UNWATCHED", &self.unwatched);
        text += &doubt("NOT JUDGED", &self.error);
        if self.has_no_policy() {
            text += "No policy matches this bucket.\n";
        }
        let findings = self.findings.iter().chain(&self.exempted);
        text.extend(findings.map(output::finding));
        text + "\n"
    }
}

impl AccountReport {
    fn text(&self) -> String {
        let mut text = output::bold(&format!("account {}", self.account)) + "\n";
        text += &doubt("UNWATCHED", &self.unwatched);
        text.extend(self.findings.iter().map(output::finding));
        text + "\n"
    }
}

impl Report {
    pub(super) fn text(&self) -> String {
        let summary = output::bold(&self.summary()) + "\n";
        let mut text = String::new();
        if let Some(counts) = self.counts.as_ref().filter(|counts| !counts.is_empty()) {
            text += &format!("{summary}{}\n", counts.text());
        }
        text += &self.worst(self.accounts.iter(), AccountReport::text, "more account");
        let buckets = self.buckets.iter().filter(|bucket| bucket.has_news());
        text += &self.worst(buckets, BucketReport::text, "more bucket");
        text + &summary + &self.closing()
    }

    /// The first of `items`, and how to see the rest.
    fn worst<'a, T: 'a>(
        &self,
        mut items: impl Iterator<Item = &'a T>,
        text: fn(&T) -> String,
        noun: &str,
    ) -> String {
        let Some(command) = &self.command_for_all else {
            return items.map(text).collect();
        };
        let shown: String = items.by_ref().take(MAX_SHOWN).map(text).collect();
        match items.count() {
            0 => shown,
            rest => format!(
                "{shown}And {}, none of them worse. Narrow them with --severity, --check, --team or --account, or see all:\n  {command}\n\n",
                counted(rest as u64, noun)
            ),
        }
    }

    /// What was skipped, what judged, and the notes.
    pub fn closing(&self) -> String {
        lines(self.skipped.iter().map(Skipped::sentence))
            + &lines(self.basis.sentences())
            + &lines(self.notes.iter().cloned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        cli::report::Counts,
        domain::model::{Bucket, Check, Finding, Settings, Severity},
    };

    fn fleet_of_thirty(command_for_all: Option<&str>) -> String {
        let bucket = |number| {
            let bucket = Bucket::new(&format!("data-{number}"), "111122223333", "eu-west-1");
            let finding = Finding::new(Check::TagRequired, "Owner".to_owned(), Severity::Low, "p");
            BucketReport::new(bucket, Settings::default(), vec![finding])
        };
        let buckets: Vec<_> = (0..30).map(bucket).collect();
        let report = Report {
            counts: Some(Counts::of(&buckets)),
            command_for_all: command_for_all.map(str::to_owned),
            total: buckets.len(),
            buckets,
            ..Report::default()
        };
        report.text()
    }

    #[test]
    fn a_fleet_leads_with_its_counts_and_says_how_to_see_the_rest() {
        let text = fleet_of_thirty(Some("bucketwatch status --all"));
        let (lead, _) = text.split_once("data-0").unwrap();
        for count in ["low 30", "tag-required 30", "none 30", "111122223333 30"] {
            assert!(lead.contains(count), "{lead}");
        }
        assert_eq!(text.matches("data-").count(), MAX_SHOWN);
        assert!(
            text.contains("And 10 more buckets") && text.contains("\n  bucketwatch status --all\n")
        );
        assert_eq!(fleet_of_thirty(None).matches("data-").count(), 30);
    }
}
