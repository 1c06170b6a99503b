//! On plans that OpenTofu made. `tests/fixtures/plans` has their sources.

mod doubts;
mod shapes;

use std::{collections::BTreeMap, fs, path::Path};

use serde_json::{Value, json};

use super::*;
use crate::{
    domain::{
        lifecycle::Effects,
        model::{Lifecycle, Tags},
    },
    tools::plan::testing::{only_policy, summary, verdicts},
};

fn fixture(name: &str) -> String {
    fs::read_to_string(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests/fixtures/plans")
            .join(name),
    )
    .unwrap()
}

fn plan(case: &str) -> Plan {
    forecast(fixture(&format!("{case}.json")), Fallback::default()).unwrap()
}

#[test]
fn what_is_read_from_a_plan_is_what_its_apply_did() {
    let mut compared = 0;
    for case in [
        "rules-4",
        "rules-5",
        "rules-6",
        "inline-3",
        "inline-6",
        "new-6",
        "changes-6",
    ] {
        let mut applied = fixture(&format!("{case}.applied.json"));
        if case == "rules-4" || case.starts_with("inline") {
            // The emulator adds this bound, which these providers do not send.
            applied = applied.replace(r#", "ObjectSizeGreaterThan": 0"#, "");
        }
        let applied: Value = serde_json::from_str(&applied).unwrap();
        for bucket in plan(case).buckets {
            let Some(name) = bucket.name.known() else {
                continue;
            };
            let real = &applied["buckets"][name];
            assert_eq!(
                real.is_null(),
                bucket.action == Action::Deleted,
                "{case} {name}"
            );
            if real.is_null() {
                continue;
            }
            let state = real["Versioning"]["Status"]
                .as_str()
                .map_or(Versioning::Unversioned, |it| it.parse().unwrap());
            assert!(
                bucket.versioning.after.values().contains(&state),
                "{case} {name}"
            );
            if let Some(planned) = bucket.lifecycle.after.known() {
                let real: Option<Lifecycle> =
                    serde_json::from_value(real["Lifecycle"].clone()).unwrap();
                let effects = |rules: &Lifecycle| Effects::of(rules, Versioning::Enabled);
                assert_eq!(
                    effects(planned),
                    effects(&real.unwrap_or_default()),
                    "{case} {name}"
                );
                compared += planned.rules.len();
            }
            if let Some(planned) = bucket.tags.after.known() {
                let text = |value: &Value| value.as_str().unwrap().to_owned();
                let real = real["Tagging"]["TagSet"].as_array().into_iter().flatten();
                assert_eq!(
                    *planned,
                    real.map(|tag| (text(&tag["Key"]), text(&tag["Value"])))
                        .collect::<Tags>()
                );
            }
        }
    }
    assert_eq!(compared, 24);
}

#[test]
fn a_dropped_filter_is_found_under_every_provider() {
    for case in ["rules-4", "rules-5", "rules-6"] {
        let lines = summary(&plan(case), &fixture("policy.yaml"));
        assert_eq!(
            lines[0], "blobs: lifecycle-widened expires-too-soon",
            "{case}"
        );
    }
    let verdict = verdicts(&plan("rules-6"), &fixture("policy.yaml")).remove(0);
    let [widened, floor] = &verdict.findings[..] else {
        panic!("{verdict:?}")
    };
    assert_eq!(
        widened.source.address,
        "aws_s3_bucket_lifecycle_configuration.blobs"
    );
    assert_eq!((widened.approvable, floor.approvable), (true, false));
    assert_eq!(
        widened.finding.permanent,
        Some(true),
        "unversioned or suspended"
    );
}

#[test]
fn inline_blocks_are_read() {
    let policy = only_policy("versioning: {protect: true}, lifecycle: {protect: true}");
    let fresh = "fresh: expires-everything";
    let old = "old: lifecycle-widened versioning-changed";
    assert_eq!(
        summary(&plan("inline-3"), &policy),
        ["bare: lifecycle-relaxed", fresh, old]
    );
    assert_eq!(summary(&plan("inline-6"), &policy), [fresh, old]);
}

#[test]
fn new_buckets_are_linked_through_modules_count_and_for_each() {
    let expected = [
        "counted-1: versioning-state",
        "each-b: versioning-state",
        "store-short: expires-too-soon versioning-state",
        "aws_s3_bucket.unnamed: expires-too-soon !lifecycle !tags",
    ];
    assert_eq!(summary(&plan("new-6"), &fixture("policy.yaml")), expected);
}

#[test]
fn deletions_are_told_from_moves_imports_and_removals() {
    let expected = [
        "deleted: bucket-deleted",
        "foreign: ?lifecycle !versioning-changed",
        "replaced: bucket-deleted",
        "retagged: tag-changed",
        "suspended: versioning-changed",
    ];
    assert_eq!(
        summary(&plan("changes-6"), &fixture("policy.yaml")),
        expected
    );
}

#[test]
fn a_policy_that_may_match_is_not_judged() {
    let unnamed = |by: &str| {
        let lines = summary(
            &plan("new-6"),
            &only_policy(&format!("match: {by}, versioning: {{allow: enabled}}")),
        );
        lines
            .iter()
            .find_map(|line| Some(line.strip_prefix("aws_s3_bucket.unnamed: ")?.to_owned()))
            .unwrap_or_default()
    };
    for sure in [
        "{names: 'scr*'}",
        "{regions: eu-west-1}",
        "{accounts: '111122223333'}",
    ] {
        assert_eq!(unnamed(sure), "versioning-state", "{sure}");
    }
    for open in [
        "{names: '*-prod'}",
        "{names: scratch-1}",
        "{names: 'scratch-1*'}",
    ] {
        assert_eq!(unnamed(open), "!policy", "{open}");
    }
    assert_eq!(unnamed("{tags: {Env: prod}}"), "!tags !policy");
    for other in [
        "{names: 'logs-*'}",
        "{names: scr}",
        "{names: '*-prod', regions: us-east-1}",
    ] {
        assert_eq!(unnamed(other), "", "{other}");
    }
}

#[test]
fn an_account_that_the_plan_does_not_show_comes_from_the_caller() {
    let floor = "lifecycle: {keep: [{days: 7}]}";
    let policy = only_policy(&format!(
        "match: {{names: blobs, accounts: '111122223333'}}, {floor}"
    ));
    let exemption = "exemptions: [{match: {accounts: '111122223333'}, reason: r}]";
    let exempting = only_policy(&format!("match: {{names: blobs}}, {floor}")) + exemption;
    assert_eq!(summary(&plan("rules-6"), &policy), ["blobs: !policy"]);
    assert_eq!(
        summary(&plan("rules-6"), &exempting),
        ["blobs: expires-too-soon ?exemption"]
    );

    let place = Fallback {
        account: Some("111122223333"),
        region: Some("eu-north-1"),
        source: None,
    };
    let placed = forecast(fixture("rules-6.json"), place).unwrap();
    assert_eq!(summary(&placed, &policy), ["blobs: expires-too-soon"]);
    assert_eq!(summary(&placed, &exempting), [""; 0]);
    assert_eq!(placed.buckets[0].place.region.as_deref(), Some("us-east-1"));
}

#[test]
fn a_sensitive_tag_is_judged_and_not_shown() {
    let verdicts = verdicts(
        &plan("new-6"),
        &only_policy("match: {names: each-a}, tags: {require: {Owner: storage}}"),
    );
    let report = json!(verdicts).to_string();
    assert!(
        report.contains("tag-required") && !report.contains("hush"),
        "{report}"
    );
}

#[test]
fn only_what_a_plan_surely_changes_is_approved() {
    let judged = verdicts(&plan("changes-6"), &fixture("policy.yaml"));
    let approved: BTreeMap<_, _> = judged
        .into_iter()
        .filter_map(|verdict| verdict.approval)
        .collect();
    let part = |name: &str| json!(approved[name]);
    assert_eq!(
        Vec::from_iter(approved.keys()),
        ["deleted", "imported", "replaced", "retagged", "suspended"]
    );
    assert_eq!(
        part("deleted"),
        json!({"versioning": null, "lifecycle": null, "tags": {}, "deleted": true})
    );
    assert_eq!(
        part("suspended"),
        json!({"versioning": "suspended", "lifecycle": null, "tags": {}, "deleted": false})
    );
    assert_eq!(part("retagged")["tags"], json!({"DataClass": "public"}));
    assert_eq!(
        (
            &part("replaced")["versioning"],
            &part("replaced")["deleted"]
        ),
        (&json!("enabled"), &json!(true))
    );
}

#[test]
fn a_wrong_file_is_told_what_it_is() {
    let cases = [
        (
            r#"{"version": 4, "lineage": "x", "resources": []}"#,
            "it is a state",
        ),
        (
            r#"{"format_version": "1.0", "values": {}}"#,
            "it is a state",
        ),
        (
            "{\"@level\": \"info\"}\n{\"@level\": \"info\"}",
            "log of `terraform plan -json`",
        ),
        (r#"{"meta": {}, "encrypted_data": "AA=="}"#, "encrypted"),
        (
            r#"{"format_version": "2.0", "planned_values": {}}"#,
            "format_version is \"2.0\"",
        ),
        (
            r#"{"format_version": "1.2", "errored": true}"#,
            "planning failed",
        ),
        (
            "Terraform will perform the following actions:",
            "terraform show -json",
        ),
        (r#"{"Rules": []}"#, "no format_version"),
        ("", "terraform show -json"),
    ];
    for (text, cause) in cases {
        let error = forecast(text.to_owned(), Fallback::default())
            .err()
            .unwrap()
            .to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
    let deep = format!(
        r#"{{"variables": {{"a": {{"value": {}"#,
        "[".repeat(100_000)
    );
    assert!(
        forecast(deep, Fallback::default())
            .err()
            .unwrap()
            .to_string()
            .contains("recursion limit")
    );
}
