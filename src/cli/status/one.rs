//! `status BUCKET`: its findings, and its accepted state beside its present one.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::json;
use strum::VariantArray;

use super::{StatusCommand, fleet::Fleet};
use crate::{
    cli::{
        Exit,
        deployment::Deployment,
        output,
        report::{BucketReport, ReportFormat},
    },
    domain::{
        model::{Bucket, Setting, Settings, text::capitalized},
        wording,
    },
    watcher::record::Record,
};

impl StatusCommand {
    pub(super) async fn one(
        &self,
        deployment: &Deployment,
        bucket: &Bucket,
        record: &Record,
    ) -> Result<Exit> {
        let fleet = Fleet::around(deployment, record).await;
        let mut notes = Vec::new();
        let mut only = self.bucket_report(&fleet, bucket, record);
        match deployment.present(bucket, record).await {
            Ok((present, true)) => {
                only.fingerprint = Some(present.fingerprint());
                only.present = present;
            }
            Ok((_, false)) => notes.push(format!(
                "You may not read that account's buckets, so {}.",
                as_last_read(&only)
            )),
            Err(cause) => {
                only.error = Some(format!(
                    "It cannot be read now, so {}: {cause:#}.",
                    as_last_read(&only)
                ));
                only.fingerprint = None;
            }
        }
        let accepted = record.accepted();
        let present = only.present.clone();
        // `accept` takes braked rules as their author wrote them, so that is what must stand beside the fingerprint.
        let mut authored = present.clone();
        if let Some(braked) = record.braked_in(&present) {
            authored.lifecycle = Some(braked.read().clone());
        }
        let comparison = compared(&accepted, &authored, &present, Timestamp::now());
        let mut text = only.text() + &comparison + "\n";
        if let Some(fingerprint) = &only.fingerprint {
            text += &format!("Fingerprint {fingerprint}\n");
            let mut acceptable = authored.clone();
            if record.has_forbidden_rules() {
                notes.push(
                    "Nobody can accept these rules: they newly break a floor with `brake`."
                        .to_owned(),
                );
                acceptable.lifecycle = accepted.lifecycle.clone();
            }
            if accepted != acceptable {
                let braked = match acceptable.lifecycle == authored.lifecycle && authored != present
                {
                    true => ", with what the brake switched off",
                    false => "",
                };
                notes.push(format!(
                    "To accept the present state{braked}:\n  bucketwatch accept {} --fingerprint {fingerprint}{} --reason 'WHY'",
                    bucket.name, deployment.flags
                ));
            }
        }

        let mut report = self.report(&fleet, vec![only]);
        report.notes.extend(notes);
        match self.format {
            ReportFormat::Text => output::print(&(text + &report.closing()))?,
            ReportFormat::Json => {
                let mut whole = json!(report);
                if let Some(only) = whole
                    .pointer_mut("/buckets/0")
                    .and_then(|it| it.as_object_mut())
                {
                    only.insert("accepted".into(), json!(accepted));
                    only.insert("present".into(), json!(present));
                    if authored != present {
                        only.insert("present_without_brake".into(), json!(authored));
                    }
                }
                output::print_json(&whole)?;
            }
            ReportFormat::Html => return report.print(self.format),
        }
        Ok(report.exit())
    }
}

fn as_last_read(report: &BucketReport) -> String {
    let when = report.last_checked.map(|time| format!(", at {time:.0}"));
    format!(
        "the present state is as the function last read it{}",
        when.unwrap_or_default()
    )
}

pub fn print_accepted_lifecycle(record: &Record) -> Result<Exit> {
    let accepted = record
        .accepted()
        .lifecycle
        .context("the bucket has no accepted lifecycle yet: its first read has not settled")?;
    output::print_rules(&accepted)?;
    Ok(Exit::Clean)
}

/// Each setting in words, as a diff from the accepted state to the present one as its author wrote it.
fn compared(
    accepted: &Settings,
    authored: &Settings,
    present: &Settings,
    now: Timestamp,
) -> String {
    let mut text = format!(
        "{} and {}\n",
        output::bad("- accepted"),
        output::good("+ present")
    );
    for &setting in Setting::VARIANTS {
        let [before, after, in_force] =
            [accepted, authored, present].map(|it| in_words(setting, it, now));
        text += &format!("{}\n", output::bold(&capitalized(&setting.to_string())));
        for line in before.union(&after) {
            let sign = match (before.contains(line), after.contains(line)) {
                (true, true) => " ".to_owned(),
                (true, false) => output::bad("-"),
                (false, _) => output::good("+"),
            };
            let remark = match after.contains(line) && !in_force.contains(line) {
                true => " (switched off by the brake)",
                false => "",
            };
            text += &format!("{sign} {line}{remark}\n");
        }
    }
    text
}

fn in_words(setting: Setting, settings: &Settings, now: Timestamp) -> BTreeSet<String> {
    match wording::setting_lines(setting, settings, now) {
        None => ["(not known)".to_owned()].into(),
        Some(lines) if lines.is_empty() => ["(none)".to_owned()].into(),
        Some(lines) => lines,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::lifecycle::{
        Disarmed,
        testing::{now, rules},
    };

    #[test]
    fn a_braked_rule_is_shown_since_accepting_takes_it() {
        let logs = json!({"Prefix": "logs/", "Expiration": {"Days": 30}});
        let harmful = rules(json!([logs, {"Expiration": {"Days": 1}}]));
        let braked = Disarmed::new(harmful.clone(), [1]).written();
        let [accepted, authored, present] =
            [rules(json!([logs])), harmful, braked].map(|rules| Settings {
                lifecycle: Some(rules),
                ..Settings::default()
            });
        let text = compared(&accepted, &authored, &present, now());
        let braked = " all objects expire after 1 day (switched off by the brake)\n";
        assert!(text.contains(braked), "{text}");
        assert!(text.contains("\n  objects under \"logs/\" expire after 30 days\n"));
    }
}
