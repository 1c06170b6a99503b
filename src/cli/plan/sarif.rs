//! The report in SARIF 2.1.0, with all that GitHub's code scanning requires.

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use strum::VariantArray;

use super::{location::Location, markdown, report::PlanReport};
use crate::{
    domain::model::{Check, Fingerprint, Severity, Status, text::visible},
    tools::plan::{NotJudged, Origin, PlanFinding, Verdict},
    watcher::notify::text,
};

/// GitHub refuses a run with more. The worst come first.
const MAX_RESULTS: usize = 25_000;
const NOT_JUDGED: &str = "not-judged";

#[derive(Serialize)]
pub struct Log {
    #[serde(rename = "$schema")]
    schema: &'static str,
    version: &'static str,
    runs: [Run; 1],
}

#[derive(Serialize)]
struct Run {
    tool: Value,
    invocations: Value,
    results: Vec<Alert>,
}

/// One result. It becomes a tree only while it is written, since 25,000 trees would take hundreds of megabytes.
struct Alert {
    rule: String,
    level: &'static str,
    said: String,
    address: String,
    location: Location,
    id: Fingerprint,
}

impl Serialize for Alert {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let Location { uri, line } = &self.location;
        let result = json!({
            "ruleId": self.rule,
            "level": self.level,
            "message": message(&self.said),
            "locations": [{
                "physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}},
                "logicalLocations": [{"fullyQualifiedName": visible(&self.address), "kind": "resource"}],
            }],
            "partialFingerprints": {"bucketwatch/v1": self.id},
        });
        result.serialize(output)
    }
}

/// Exempted findings are left out, since code scanning would show them as open.
fn alerts(verdict: &Verdict, locate: &mut impl FnMut(&Origin) -> Location) -> Vec<Alert> {
    let name = visible(&verdict.name);
    let mut alerts = Vec::new();
    for PlanFinding {
        finding, source, ..
    } in &verdict.findings
    {
        let details = text::details(finding).into_iter();
        let details =
            details.map(|(label, line)| format!("{label}: {}.", line.trim_end_matches('.')));
        let said: Vec<String> = text::sentences(finding).cloned().chain(details).collect();
        alerts.push(Alert {
            rule: finding.check.to_string(),
            level: match (finding.status, finding.severity) {
                (Status::Open, Severity::Critical | Severity::High) => "error",
                (Status::Open, Severity::Medium) => "warning",
                _ => "note",
            },
            said: format!("{name}: {}", said.join(" ")),
            address: source.address.clone(),
            location: locate(&source.origin),
            id: finding.id.clone(),
        });
    }
    for NotJudged {
        subject,
        reason,
        source,
        changed,
        ..
    } in &verdict.not_judged
    {
        alerts.push(Alert {
            rule: NOT_JUDGED.to_owned(),
            level: if *changed { "warning" } else { "note" },
            said: format!("{name}: Not judged ({subject}). {reason}"),
            address: source.address.clone(),
            location: locate(&source.origin),
            id: Fingerprint::of(&(&verdict.name, subject, reason)),
        });
    }
    alerts
}

pub fn log(report: &PlanReport, mut locate: impl FnMut(&Origin) -> Location) -> Log {
    let results = report
        .buckets
        .iter()
        .flat_map(|bucket| alerts(&bucket.verdict, &mut locate));
    let checks = Check::VARIANTS
        .iter()
        // A plan reads no bucket, so no read of its can be refused.
        .filter(|check| **check != Check::Unreadable)
        .map(|check| check.descriptor())
        .map(|check| rule(check.name, check.meaning, &check.page()));
    let rules: Vec<Value> = checks
        .chain([rule(
            NOT_JUDGED,
            "The plan does not show enough to judge this",
            "docs/plans.md",
        )])
        .collect();
    let notes: Vec<Value> = report
        .notes
        .iter()
        .map(|note| json!({"level": "note", "message": message(note)}))
        .collect();
    let driver = json!({"name": "bucketwatch", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": rules});
    Log {
        schema: "https://json.schemastore.org/sarif-2.1.0.json",
        version: "2.1.0",
        runs: [Run {
            tool: json!({"driver": driver}),
            invocations: json!([{"executionSuccessful": true, "toolExecutionNotifications": notes}]),
            results: results.take(MAX_RESULTS).collect(),
        }],
    }
}

/// Even in SARIF's plain text, brackets make links and braces make placeholders.
fn message(said: &str) -> Value {
    let plain = said
        .replace('\\', "\\\\")
        .replace('[', "\\[")
        .replace(']', "\\]");
    let [text, markdown] =
        [plain, markdown::escaped(said)].map(|it| it.replace('{', "{{").replace('}', "}}"));
    json!({"text": text, "markdown": markdown})
}

fn rule(id: &str, meaning: &str, page: &str) -> Value {
    json!({
        "id": id,
        "shortDescription": {"text": meaning},
        "fullDescription": {"text": format!("{meaning}.")},
        "help": {"text": format!("{meaning}. The alert's message says what to do, and {page} in bucketwatch's manual says why.")},
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_has_no_links_or_placeholders() {
        let expected = json!({"text": r"\[a\](1) {{0}} <b>", "markdown": r"\[a\](1) {{0}} \<b\>"});
        assert_eq!(message("[a](1) {0} <b>"), expected);
    }
}
