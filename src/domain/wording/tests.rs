//! The words of each finding.

mod judging;

use serde_json::{Value, json};

use super::{Voice, finding};
use crate::domain::{
    checks::{Listing, bucket_deleted, judge, unlistable, unreadable},
    lifecycle::testing::{now, rules},
    model::{
        Bucket, Check, Finding, Read, Reads, Settings,
        Versioning::{self, *},
    },
    policy::{Policy, Scope},
};

fn state(versioning: Versioning, lifecycle: Value, tags: Value) -> Settings {
    Settings {
        versioning: Some(versioning),
        lifecycle: Some(rules(lifecycle)),
        tags: serde_json::from_value(tags).unwrap(),
    }
}

fn with_rules(versioning: Versioning, lifecycle: Value) -> Settings {
    state(versioning, lifecycle, json!({}))
}

fn with_tags(tags: Value) -> Settings {
    state(Enabled, json!([]), tags)
}

fn scope<'a>(policy: &'a Policy, present: &Settings, accepted: &Settings) -> Scope<'a> {
    policy.scope(
        &Bucket::new("data", "111122223333", "eu-west-1"),
        present.tags.as_ref(),
        accepted.tags.as_ref(),
        now(),
    )
}

fn findings(section: &str, accepted: &Settings, present: &Settings) -> Vec<Finding> {
    let policy = Policy::of(&format!("[{{name: p, {section}}}]"));
    let judgement = judge(&scope(&policy, present, accepted), present, accepted);
    super::findings(&judgement.violations, now())
}

fn titles(section: &str, accepted: &Settings, present: &Settings) -> Vec<String> {
    findings(section, accepted, present)
        .iter()
        .map(Finding::title)
        .collect()
}

fn expiry(prefix: &str, days: u32) -> Value {
    json!({"Prefix": prefix, "Expiration": {"Days": days}})
}

fn purge(prefix: &str, days: u32) -> Value {
    json!({"Prefix": prefix, "NoncurrentVersionExpiration": {"NoncurrentDays": days}})
}

fn in_words(finding: &Finding) -> String {
    let Value::Object(fields) = json!(finding) else {
        panic!()
    };
    let shown = fields
        .iter()
        .filter(|(name, _)| !["id", "evidence", "policy"].contains(&name.as_str()));
    let line = |(name, value): (&String, &Value)| {
        format!(
            "{name}: {}\n",
            value.as_str().map_or(value.to_string(), String::from)
        )
    };
    shown.map(line).collect::<String>() + "\n"
}

#[test]
fn every_finding_in_words() {
    let none = Settings::default();
    let glacier = |days| json!({"Transitions": [{"Days": days, "StorageClass": "GLACIER"}]});
    let (floor, protect) = (
        "lifecycle: {keep: {days: 30, old_version_days: forever}}",
        "lifecycle: {protect: true}",
    );
    let cases = [
        (
            "versioning: {allow: unversioned}",
            &none,
            with_rules(Enabled, json!([])),
        ),
        (
            "versioning: {allow: unversioned}",
            &none,
            with_rules(Suspended, json!([])),
        ),
        (
            "versioning: {allow: [suspended, enabled]}",
            &none,
            with_rules(Unversioned, json!([])),
        ),
        (
            "versioning: {protect: true}",
            &with_rules(Enabled, json!([])),
            with_rules(Suspended, json!([expiry("a/", 3)])),
        ),
        (
            "versioning: {protect: true}",
            &with_rules(Unversioned, json!([])),
            with_rules(Suspended, json!([expiry("", 3)])),
        ),
        (
            floor,
            &none,
            with_rules(Unversioned, json!([expiry("", 3), purge("", 1)])),
        ),
        (
            floor,
            &none,
            with_rules(Suspended, json!([expiry("", 3), purge("", 1)])),
        ),
        (
            floor,
            &none,
            with_rules(Enabled, json!([expiry("", 3), purge("", 1)])),
        ),
        (floor, &none, with_rules(Enabled, json!([expiry("", 3)]))),
        (
            floor,
            &none,
            Settings {
                versioning: None,
                ..with_rules(Enabled, json!([expiry("", 3)]))
            },
        ),
        (
            "lifecycle: {keep: {days: 30}}",
            &none,
            with_rules(Enabled, json!([expiry("a", 3), purge("a", 9)])),
        ),
        (
            "lifecycle: {keep: {days: 30}}",
            &none,
            with_rules(
                Enabled,
                json!([expiry("a", 3), purge("a", 9), purge("b", 2)]),
            ),
        ),
        (
            "lifecycle: {keep: {days: 30}}",
            &none,
            with_rules(Enabled, json!([expiry("a", 3), purge("b", 2)])),
        ),
        (
            "lifecycle: {expire: {prefix: l/, within_days: 9}}",
            &none,
            with_rules(Unversioned, json!([expiry("", 10)])),
        ),
        (
            "lifecycle: {expire: {within_days: 9}}",
            &none,
            with_rules(Suspended, json!([expiry("", 1)])),
        ),
        (
            "lifecycle: {expire: {old_versions_within_days: 9}}",
            &none,
            with_rules(Enabled, json!([purge("", 10)])),
        ),
        (
            "lifecycle: {abort_uploads_within_days: 7}",
            &none,
            with_rules(Enabled, json!([])),
        ),
        (
            protect,
            &with_rules(Enabled, json!([expiry("a/", 3), expiry("b/", 3)])),
            with_rules(Enabled, json!([expiry("a", 3), purge("", 1), glacier(0)])),
        ),
        (
            protect,
            &with_rules(Enabled, json!([glacier(1)])),
            with_rules(Enabled, json!([glacier(2)])),
        ),
        (
            protect,
            &with_rules(Enabled, json!([])),
            with_rules(
                Enabled,
                json!([{"AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 1}}]),
            ),
        ),
        (
            "tags: {require: {A: '*', B: [x, 'y*'], C: z}}",
            &none,
            with_tags(json!({"A": ""})),
        ),
        (
            "tags: {protect: {A: {value: x}, B: {}, C: {owners: '*'}}}",
            &with_tags(json!({"B": "1"})),
            with_tags(json!({"C": "2"})),
        ),
        (
            "match: {tags: {Env: prod}}",
            &with_tags(json!({"Env": "prod"})),
            with_tags(json!({"Env": "dev"})),
        ),
    ];
    let mut text = String::new();
    for (section, accepted, present) in cases {
        text += &format!("# {section}\n");
        text.extend(findings(section, accepted, &present).iter().map(in_words));
    }
    insta::assert_snapshot!(text);
}

#[test]
fn what_is_not_there_in_words() {
    let (policy, none) = (
        Policy::of("{name: p, tags: {protect: {A: {}}}}"),
        Settings::default(),
    );
    let scope = scope(&policy, &none, &none);
    let reads = Reads {
        versioning: Read::Value(Enabled),
        lifecycle: Read::Failed("SlowDown".into()),
        tags: Read::Refused("AccessDenied".into()),
        mfa_delete: false,
    };
    let account = unlistable(Listing::Buckets, "AccessDenied");
    let findings = unreadable(&scope, &reads)
        .into_iter()
        .chain(bucket_deleted(&scope))
        .chain([account]);
    insta::assert_snapshot!(
        findings
            .map(|violation| in_words(&finding(&violation, Voice::Happened, now())))
            .collect::<String>()
    );
}
