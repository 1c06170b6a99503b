//! Plans that prove less, or more, than they seem to.

use serde_json::{Value, json};

use super::shapes::{
    GUARDED, RULES, change, create, existing, expiring, judged, new_bucket, plan, referring,
    unlinked,
};
use crate::domain::model::Severity;
use crate::tools::plan::{
    Fallback,
    terraform::forecast,
    testing::{only_policy, summary, verdicts},
};

const ALL: &str =
    "versioning: {protect: true}, lifecycle: {protect: true}, tags: {protect: {DataClass: {}}}";

fn update(address: &str, before: Value, after: Value) -> Value {
    change(address, &["update"], before, after, json!({}))
}

fn whole(mut document: Value, account: Option<&str>, policy: &str) -> Vec<String> {
    document["format_version"] = json!("1.2");
    let plan = forecast(
        document.to_string(),
        Fallback {
            account,
            ..Fallback::default()
        },
    );
    summary(&plan.unwrap(), &only_policy(policy))
}

fn filtered(filter: Value) -> Value {
    let mut rules = expiring(3);
    rules["rule"][0]["id"] = json!("r");
    rules["rule"][0]["filter"] = json!([filter]);
    rules
}

#[test]
fn a_dynamic_inline_block_is_judged_if_known_and_never_passed_if_not() {
    let standing = existing(json!([{"enabled": true, "expiration": [{"days": 3}]}]));
    assert_eq!(
        judged(&[standing], GUARDED),
        ["b: expires-too-soon ?lifecycle"]
    );
    for (block, expected) in [
        ("lifecycle_rule", "b: !lifecycle"),
        ("versioning", "b: !versioning-changed"),
    ] {
        let before =
            json!({"bucket": "b", "versioning": [{"enabled": true}], "lifecycle_rule": []});
        let open = change(
            "aws_s3_bucket.b",
            &["update"],
            before.clone(),
            before,
            json!({block: true}),
        );
        assert_eq!(judged(&[open], ALL), [expected]);
    }
}

#[test]
fn a_prefix_beside_an_empty_filter_may_not_be_sent() {
    let mut beside = filtered(json!({}));
    beside["rule"][0]["prefix"] = json!("tmp/");
    let changes = [update(
        &format!("{RULES}.b"),
        filtered(json!({"prefix": "tmp/"})),
        beside,
    )];
    assert_eq!(judged(&changes, ALL), ["b: !lifecycle-widened"]);
    assert_eq!(
        judged(&changes, "lifecycle: {keep: {days: 7}}"),
        ["b: expires-too-soon"]
    );
}

#[test]
fn computed_size_bounds_do_not_hide_what_else_changes() {
    let from_to = |before: Value, after: Value| {
        let unknown = json!({"rule": [{"filter": [{"object_size_greater_than": true, "object_size_less_than": true}]}]});
        judged(
            &[change(
                &format!("{RULES}.b"),
                &["update"],
                filtered(before),
                filtered(after),
                unknown,
            )],
            ALL,
        )
        .concat()
    };
    assert_eq!(
        from_to(json!({"prefix": "tmp/"}), json!({"prefix": "tmp/"})),
        ""
    );
    assert_eq!(
        from_to(json!({"prefix": "tmp/"}), json!({"prefix": ""})),
        "b: lifecycle-widened"
    );
    assert_eq!(
        from_to(json!({"object_size_less_than": 9}), json!({})),
        "b: !lifecycle-widened"
    );
}

#[test]
fn an_index_counts_only_if_the_plan_proves_it() {
    let by = |index: &[&str]| {
        let changes = [
            new_bucket("aws_s3_bucket.b[0]", "zero"),
            new_bucket("aws_s3_bucket.b[1]", "one"),
            unlinked(&format!("{RULES}.r[0]")),
        ];
        let block = referring(
            &format!("{RULES}.r"),
            &[&["aws_s3_bucket.b"], index].concat(),
        );
        let variables =
            json!({"which": {"value": 1}, "list": {"value": [1]}, "flag": {"value": true}});
        let document = json!({"resource_changes": changes, "variables": variables, "configuration": {"root_module": {"resources": [block]}}});
        whole(document, None, GUARDED).remove(0)
    };
    assert_eq!(by(&["count.index"]), "zero: expires-too-soon");
    assert_eq!(by(&["var.flag", "count.index"]), "zero: expires-too-soon");
    assert_eq!(by(&["var.which"]), "one: expires-too-soon");
    for open in [
        &["var.list", "count.index"][..],
        &["local.order", "count.index"],
        &["local.which"],
    ] {
        assert_eq!(by(open), "one: !lifecycle", "{open:?}");
    }
}

#[test]
fn a_for_each_over_some_of_the_buckets_keeps_their_keys() {
    let changes = [
        new_bucket(r#"aws_s3_bucket.b["x"]"#, "x"),
        new_bucket(r#"aws_s3_bucket.b["y"]"#, "y"),
        unlinked(&format!(r#"{RULES}.r["y"]"#)),
    ];
    let mut block = referring(&format!("{RULES}.r"), &["each.value.id", "each.value"]);
    block["for_each_expression"] = json!({"references": ["aws_s3_bucket.b", "var.expiring"]});
    let root = json!({"root_module": {"resources": [block]}});
    assert_eq!(
        summary(&plan(&changes, root), &only_policy(GUARDED)),
        ["y: expires-too-soon"]
    );
}

#[test]
fn a_local_leads_to_the_only_new_bucket() {
    let address = format!("{RULES}.r");
    let changes = [
        new_bucket("aws_s3_bucket.a", "a"),
        existing(json!([])),
        unlinked(&address),
    ];
    let root = json!({"root_module": {"resources": [referring(&address, &["local.id"])]}});
    assert_eq!(
        summary(&plan(&changes, root), &only_policy(GUARDED)),
        ["a: expires-too-soon"]
    );
}

#[test]
fn a_tag_that_was_listed_is_not_ignored() {
    let tagged = |tags: Value| json!({"bucket": "b", "tags": tags, "tags_all": tags});
    let changes = [update(
        "aws_s3_bucket.b",
        tagged(json!({"DataClass": "secret"})),
        tagged(json!({})),
    )];
    for (keys, expected) in [
        ("var.ignored", "b: tag-changed tag-required"),
        ("local.ignored", "b: tag-changed !tag-required"),
    ] {
        let provider = json!({"name": "aws", "expressions": {"ignore_tags": [{"keys": {"references": [keys]}}]}});
        let document = json!({
            "resource_changes": changes, "variables": {"ignored": {"value": ["Other"]}},
            "configuration": {"provider_config": {"aws": provider}},
        });
        assert_eq!(
            whole(
                document,
                None,
                "tags: {protect: {DataClass: {}}, require: {Owner: '*'}}"
            ),
            [expected]
        );
    }
}

#[test]
fn the_account_flag_does_not_speak_for_a_provider_with_other_credentials() {
    let policy = "match: {accounts: '444455556666'}, versioning: {allow: enabled, protect: true}";
    let under = |arguments: Value, resource: Value| {
        let providers = json!({"aws": {"name": "aws"}, "aws.other": {"name": "aws", "alias": "other", "expressions": arguments}});
        let blocks = [json!({"address": "aws_s3_bucket.b", "provider_config_key": "aws.other"})];
        let document = json!({
            "resource_changes": [resource], "variables": {"ids": {"value": {"prod": "444455556666"}}},
            "configuration": {"provider_config": providers, "root_module": {"resources": blocks}},
        });
        whole(document, Some("111122223333"), policy).concat()
    };
    let new = || new_bucket("aws_s3_bucket.b", "b");
    let role =
        |references: &[&str]| json!({"assume_role": [{"role_arn": {"references": references}}]});
    assert_eq!(
        under(json!({"region": {"constant_value": "eu-west-1"}}), new()),
        ""
    );
    assert_eq!(under(role(&["local.arn"]), new()), "b: !policy");
    assert_eq!(
        under(role(&["var.ids.prod", "var.ids"]), new()),
        "b: versioning-state"
    );
    let deleted = change(
        "aws_s3_bucket.gone",
        &["delete"],
        json!({"bucket": "b"}),
        Value::Null,
        json!({}),
    );
    assert_eq!(
        under(role(&["var.ids.prod", "var.ids"]), deleted),
        "b: !policy"
    );
}

#[test]
fn drift_excuses_a_repair_but_no_widening_or_suspension() {
    let undoing = |address: &str, ours: Value, theirs: Value| {
        let document = json!({
            "resource_drift": [update(address, ours.clone(), theirs.clone())],
            "resource_changes": [update(address, theirs, ours)],
        });
        whole(document, None, ALL).concat()
    };
    let rules = format!("{RULES}.b");
    assert_eq!(undoing(&rules, expiring(90), expiring(3)), "");
    assert_eq!(
        undoing(&rules, expiring(3), expiring(90)),
        "b: lifecycle-widened"
    );
    let state = |status| json!({"bucket": "b", "versioning_configuration": [{"status": status}]});
    assert_eq!(
        undoing(
            "aws_s3_bucket_versioning.b",
            state("Enabled"),
            state("Suspended")
        ),
        ""
    );
    assert_eq!(
        undoing(
            "aws_s3_bucket_versioning.b",
            state("Suspended"),
            state("Enabled")
        ),
        "b: versioning-changed"
    );
    let tagged = |tags: Value| json!({"bucket": "b", "tags": tags});
    assert_eq!(
        undoing(
            "aws_s3_bucket.b",
            tagged(json!({"DataClass": "secret"})),
            tagged(json!({"DataClass": "x"}))
        ),
        ""
    );
    assert_eq!(
        undoing(
            "aws_s3_bucket.b",
            tagged(json!({})),
            tagged(json!({"DataClass": "x"}))
        ),
        "b: tag-changed"
    );

    let further = json!({
        "resource_drift": [update(&rules, expiring(90), expiring(3))],
        "resource_changes": [update(&rules, expiring(3), expiring(400))],
    });
    assert_eq!(whole(further, None, ALL), ["b: lifecycle-relaxed"]);
}

#[test]
fn a_bucket_in_another_kind_of_resource_is_still_a_bucket() {
    let rules = json!({"Rules": [{"Status": "Enabled", "ExpirationInDays": {"Ref": "Days"}}]});
    let bucket = json!({"Type": "AWS::S3::Bucket", "Properties": {"BucketName": "b", "LifecycleConfiguration": rules}});
    let body =
        json!({"Parameters": {"Days": {"Type": "Number"}}, "Resources": {"B": bucket}}).to_string();
    let stack = |days| json!({"template_body": body, "parameters": {"Days": days}});
    let address = "aws_cloudformation_stack.s";
    assert_eq!(
        judged(&[update(address, stack("90"), stack("30"))], GUARDED),
        ["b: lifecycle-widened"]
    );
    assert_eq!(
        judged(
            &[change(
                address,
                &["delete"],
                stack("90"),
                Value::Null,
                json!({})
            )],
            GUARDED
        ),
        ["b: bucket-deleted"]
    );
    assert_eq!(
        judged(
            &[change(
                address,
                &["forget"],
                stack("90"),
                Value::Null,
                json!({})
            )],
            GUARDED
        ),
        [""; 0]
    );
    let by_url = json!({"template_url": "https://example.com/t"});
    assert_eq!(
        judged(
            &[create(
                address,
                by_url.clone(),
                json!({"template_body": true})
            )],
            GUARDED
        ),
        [format!("{address}: !resources")]
    );
    assert_eq!(
        judged(
            &[change(
                address,
                &["no-op"],
                by_url.clone(),
                by_url,
                json!({})
            )],
            GUARDED
        ),
        [format!("{address}: ?resources")]
    );

    let awscc = |days| json!({"bucket_name": "b", "lifecycle_configuration": {"rules": [{"status": "Enabled", "expiration_in_days": days}]}});
    assert_eq!(
        judged(&[update("awscc_s3_bucket.b", awscc(90), awscc(3))], GUARDED),
        ["b: lifecycle-widened expires-too-soon"]
    );
    let computed = json!({"lifecycle_configuration": {"rules": [{"prefix": true}]}, "tags": true});
    let new = [create("awscc_s3_bucket.b", awscc(3), computed)];
    assert_eq!(judged(&new, GUARDED), ["b: !lifecycle"]);
    let written =
        json!({"lifecycle_configuration": {"constant_value": awscc(3)["lifecycle_configuration"]}});
    let root = json!({"root_module": {"resources": [{"address": "awscc_s3_bucket.b", "expressions": written}]}});
    assert_eq!(
        summary(&plan(&new, root), &only_policy(GUARDED)),
        ["b: expires-too-soon"]
    );
}

#[test]
fn a_clean_up_that_comes_with_versioning_is_critical_only_if_there_may_be_old_versions() {
    let enabled = json!({"bucket": "b", "versioning_configuration": [{"status": "Enabled"}]});
    let cleanup = json!({"bucket": "b", "rule": [{"status": "Enabled", "noncurrent_version_expiration": [{"noncurrent_days": 30}]}]});
    let with = |versioning: Value| {
        let changes = [
            existing(json!([])),
            versioning,
            create(&format!("{RULES}.b"), cleanup.clone(), json!({})),
        ];
        let verdict = verdicts(
            &plan(&changes, json!({})),
            &only_policy("lifecycle: {protect: true}"),
        )
        .remove(0);
        (
            verdict.findings[0].finding.severity,
            verdict.remarks.concat(),
        )
    };
    let from = |status| {
        let before = json!({"bucket": "b", "versioning_configuration": [{"status": status}]});
        with(update(
            "aws_s3_bucket_versioning.b",
            before,
            enabled.clone(),
        ))
    };
    assert_eq!(from("Disabled"), (Severity::Medium, String::new()));
    assert_eq!(from("Suspended"), (Severity::Critical, String::new()));
    let (severity, remark) = with(create(
        "aws_s3_bucket_versioning.b",
        enabled.clone(),
        json!({}),
    ));
    assert!(
        severity == Severity::Medium
            && remark.contains("critical if versioning goes from suspended"),
        "{remark}"
    );
}

#[test]
fn mending_a_floor_is_no_relaxation() {
    assert_eq!(
        judged(
            &[update(&format!("{RULES}.b"), expiring(3), expiring(7))],
            GUARDED
        ),
        [""; 0]
    );
}

#[test]
fn only_the_source_shows_a_dynamic_block_of_a_new_bucket() {
    let folder = tempfile::tempdir().unwrap();
    let source = r#"
resource "aws_s3_bucket" "plain" {
  # dynamic "lifecycle_rule" {
  dynamic "cors_rule" {
  }
}
resource "aws_s3_bucket" "rules" {
  dynamic "lifecycle_rule" {
  }
}
resource aws_s3_bucket versions {
  dynamic versioning {
  }
}"#;
    std::fs::write(folder.path().join("main.tf"), source).unwrap();
    let buckets = ["plain", "rules", "versions"]
        .map(|name| new_bucket(&format!("aws_s3_bucket.{name}"), name));
    let document = json!({"format_version": "1.2", "resource_changes": buckets});
    let fallback = Fallback {
        source: Some(folder.path()),
        ..Fallback::default()
    };
    let plan = forecast(document.to_string(), fallback).unwrap();
    let policy = only_policy("versioning: {allow: unversioned}, lifecycle: {keep: {days: 7}}");
    assert_eq!(
        summary(&plan, &policy),
        ["rules: !lifecycle", "versions: !versioning-state"]
    );
}

#[test]
fn version_3_of_the_provider_has_unknown_rules_only_where_a_block_is_dynamic() {
    let after = json!({"bucket": "b", "cors_rule": []});
    let bucket = create(
        "aws_s3_bucket.b",
        after,
        json!({"lifecycle_rule": true, "versioning": true}),
    );
    assert_eq!(judged(&[bucket], GUARDED), ["b: !lifecycle"]);
}
