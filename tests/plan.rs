//! `bucketwatch plan` as a user runs it.
#![cfg(test)]
#![cfg(feature = "cli")]

use std::{fs, path::Path, process::Command};

use serde_json::{Value, json};

/// The exit status, and all that was printed.
fn run_in(directory: &Path, arguments: &[&str]) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bucketwatch"));
    let done = command
        .current_dir(directory)
        .env_clear()
        .args(arguments)
        .output()
        .unwrap();
    (
        done.status.code().unwrap(),
        String::from_utf8([done.stdout, done.stderr].concat()).unwrap(),
    )
}

fn plan_in(directory: &Path, arguments: &[&str]) -> (i32, String) {
    run_in(directory, &[&["plan"], arguments].concat())
}

fn plan(arguments: &[&str]) -> (i32, String) {
    plan_in(
        Path::new("tests/fixtures/plans"),
        &[&["--policy", "policy.yaml"], arguments].concat(),
    )
}

#[test]
fn the_text_and_the_markdown_read_as_pinned() {
    insta::assert_snapshot!("text", plan(&["changes-6.json"]).1);
    insta::assert_snapshot!(
        "markdown",
        plan(&["rules-6.json", "--format", "markdown"]).1
    );
}

#[test]
fn only_an_unjudged_change_outranks_findings_unless_asked() {
    let status = |file, which| plan(&[file, "--fail-unjudged", which]).0;
    assert_eq!(
        ["none", "changed", "all"].map(|which| status("inline-6.json", which)),
        [1, 1, 2]
    );
    assert_eq!(
        ["none", "changed", "all"].map(|which| status("new-6.json", which)),
        [1, 2, 2]
    );
}

#[test]
fn sarif_points_at_the_block_or_else_at_the_plan() {
    let places = |extra: &[&str]| {
        let log: Value =
            serde_json::from_str(&plan(&[&["new-6.json", "--format", "sarif"], extra].concat()).1)
                .unwrap();
        let (run, mut places) = (&log["runs"][0], Vec::new());
        for result in run["results"].as_array().unwrap() {
            assert!(
                run["tool"]["driver"]["rules"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .any(|rule| rule["id"] == result["ruleId"])
            );
            let place = &result["locations"][0]["physicalLocation"];
            places.push(format!(
                "{}:{}",
                place["artifactLocation"]["uri"].as_str().unwrap(),
                place["region"]["startLine"]
            ));
        }
        places
    };
    let found = places(&["--source", "new"]);
    assert!(
        ["new/store/main.tf:9", "new/after.tf:26"]
            .iter()
            .all(|place| found.contains(&place.to_string())),
        "{found:?}"
    );
    assert_eq!(places(&[]), vec!["new-6.json:1"; found.len()]);
}

#[test]
fn other_peoples_text_stays_text_in_every_format() {
    let (directory, evil) = (
        tempfile::tempdir().unwrap(),
        "<img>[x](y)`\u{1b}[2J\n# @all",
    );
    let rule =
        json!({"status": "Enabled", "filter": [{"prefix": evil}], "expiration": [{"days": 1}]});
    let change = json!({"actions": ["create"], "after": {"bucket": "b", "rule": [rule]}});
    let kind = "aws_s3_bucket_lifecycle_configuration";
    let changes =
        [json!({"address": format!("{kind}.a[\"`\u{1b}\n\"]"), "type": kind, "change": change})];
    let file = directory.path().join("plan.json");
    fs::write(
        &file,
        json!({"format_version": "1.2", "resource_changes": changes}).to_string(),
    )
    .unwrap();
    let printed = |format| plan(&[file.to_str().unwrap(), "--format", format]).1;
    for format in ["text", "markdown", "sarif"] {
        let text = printed(format);
        assert!(
            text.contains("img") && !text.contains('\u{1b}') && !text.contains("\n# "),
            "{text}"
        );
        assert!(format == "text" || !text.contains("[x](y)"), "{text}");
    }
    assert!(
        ["<img>", "@all"]
            .iter()
            .all(|live| !printed("markdown").contains(live))
    );
}

#[test]
fn a_binary_plan_gets_the_command_that_converts_it() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(
        directory.path().join("my plan"),
        b"PK\x03\x04\x14\0\x08\0\xff",
    )
    .unwrap();
    fs::copy(
        "tests/fixtures/plans/policy.yaml",
        directory.path().join("policy.yaml"),
    )
    .unwrap();
    let (status, said) = plan_in(directory.path(), &["--policy", "policy.yaml", "my plan"]);
    assert!(
        status == 2 && said.contains("terraform show -json 'my plan' > plan.json"),
        "{said}"
    );
}

#[test]
fn a_template_takes_parameters_for_each_side_and_sarif_points_at_the_property() {
    let folder = tempfile::tempdir().unwrap();
    let template = "\u{feff}Parameters:\r\n  Days: {Type: Number}\r\nResources:\r\n  Logs:\r\n    Type: AWS::S3::Bucket\r\n    \
                    Properties:\r\n      LifecycleConfiguration:\r\n        Rules: [{Status: Enabled, ExpirationInDays: !Ref Days}]\r\n      \
                    BucketName: logs";
    fs::write(folder.path().join("app.txt"), template).unwrap();
    fs::copy(
        "tests/fixtures/plans/policy.yaml",
        folder.path().join("policy.yaml"),
    )
    .unwrap();
    let judge = |extra: &[&str]| {
        let common = ["--policy", "policy.yaml", "app.txt", "--before", "app.txt"];
        plan_in(folder.path(), &[&common, extra].concat())
    };
    assert_eq!(judge(&["--parameter", "Days=30"]).0, 0);
    let (status, said) = judge(&["--parameter", "days=30"]);
    assert!(
        status == 2 && said.contains("the nearest is \"Days\""),
        "{said}"
    );

    let (status, said) = judge(&[
        "--parameter",
        "Days=30",
        "--before-parameter",
        "Days=90",
        "--format",
        "sarif",
    ]);
    let log: Value = serde_json::from_str(&said).unwrap();
    let result = &log["runs"][0]["results"][0];
    assert_eq!(
        (status, &result["ruleId"]),
        (1, &json!("lifecycle-widened"))
    );
    let expected = json!({"artifactLocation": {"uri": "app.txt"}, "region": {"startLine": 7}});
    assert_eq!(result["locations"][0]["physicalLocation"], expected);
}

#[test]
fn the_given_tags_of_a_stack_replace_those_that_it_had() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    let bucket = json!({"Type": "AWS::S3::Bucket", "Properties": {"BucketName": "logs"}});
    write("app.json", &json!({"Resources": {"B": bucket}}).to_string());
    let properties = json!({"templateFile": "app.json", "tags": {"backup": "daily", "team": "a"}});
    let stack = json!({"type": "aws:cloudformation:stack", "properties": properties});
    let manifest = json!({"version": "36.0.0", "artifacts": {"App": stack}});
    write("manifest.json", &manifest.to_string());
    write(
        "policy.yaml",
        "version: 1\npolicies: [{name: p, tags: {protect: {backup: {}}}}]",
    );
    let judge = |file: &str, tags: &[&str]| {
        let mut arguments = vec!["--policy", "policy.yaml", file, "--before", file];
        arguments.extend(tags.iter().flat_map(|tag| ["--stack-tag", tag]));
        plan_in(folder.path(), &arguments)
    };
    assert_eq!(judge(".", &["team=b", "backup=daily"]).0, 0);
    for tags in [&["team=a"][..], &["team=a", "backup=never"]] {
        let (status, said) = judge(".", tags);
        assert!(status == 1 && said.contains("tag-changed"), "{said}");
    }
    let (status, said) = judge("app.json", &["backup=never"]);
    assert!(status == 0 && said.contains("the same before"), "{said}");
}

#[test]
fn a_flag_for_templates_is_refused_beside_a_terraform_plan() {
    let (status, said) = plan(&["rules-6.json", "--before", "rules-5.json"]);
    assert!(status == 2 && said.contains("are for templates"), "{said}");
}

#[test]
fn a_new_bucket_that_expires_everything_is_shown_and_passes() {
    let folder = tempfile::tempdir().unwrap();
    let rules = "LifecycleConfiguration: {Rules: [{Status: Enabled, ExpirationInDays: 7}]}";
    let template =
        format!("Resources: {{B: {{Type: 'AWS::S3::Bucket', Properties: {{{rules}}}}}}}");
    fs::write(folder.path().join("t.yaml"), template).unwrap();
    let policy = "version: 1\npolicies: [{name: p, lifecycle: {protect: true}}]";
    fs::write(folder.path().join("policy.yaml"), policy).unwrap();
    let (status, said) = plan_in(folder.path(), &["--policy", "policy.yaml", "t.yaml"]);
    assert!(status == 0 && said.contains("expires-everything"), "{said}");
}

#[test]
fn a_deletion_speaks_of_force_destroy_only_where_it_is_set() {
    let folder = tempfile::tempdir().unwrap();
    let policy = "version: 1\npolicies: [{name: p, versioning: {protect: true}}]";
    fs::write(folder.path().join("policy.yaml"), policy).unwrap();
    for is_set in [true, false] {
        let before = json!({"id": "data", "bucket": "data", "force_destroy": is_set});
        let deletion = json!({
            "address": "aws_s3_bucket.data", "mode": "managed", "type": "aws_s3_bucket", "name": "data",
            "change": {"actions": ["delete"], "before": before, "after": null},
        });
        let plan =
            json!({"format_version": "1.2", "planned_values": {}, "resource_changes": [deletion]});
        fs::write(folder.path().join("plan.json"), plan.to_string()).unwrap();
        let (status, said) = plan_in(folder.path(), &["--policy", "policy.yaml", "plan.json"]);
        assert!(status == 1 && said.contains("bucket-deleted"), "{said}");
        assert_eq!(said.contains("force_destroy"), is_set, "{said}");
    }
}

#[test]
fn a_new_rule_that_can_never_act_gets_a_remark_from_plan_and_diff_and_fails_neither() {
    let folder = tempfile::tempdir().unwrap();
    let write =
        |name: &str, file: Value| fs::write(folder.path().join(name), file.to_string()).unwrap();
    write(
        "policy.yaml",
        json!({"version": 1, "policies": {"name": "p", "lifecycle": {"protect": true}}}),
    );
    for (name, rules) in [
        ("old", &[("", 30)][..]),
        ("new", &[("", 30), ("keep/", 730)]),
    ] {
        let for_s3 = |(prefix, days): &_| json!({"Status": "Enabled", "Prefix": prefix, "Expiration": {"Days": days}});
        write(
            &format!("{name}.json"),
            json!({"Rules": rules.iter().map(for_s3).collect::<Vec<_>>()}),
        );
        let for_a_template = |(prefix, days): &_| json!({"Status": "Enabled", "Prefix": prefix, "ExpirationInDays": days});
        let rules: Vec<_> = rules.iter().map(for_a_template).collect();
        let properties = json!({"BucketName": "data", "LifecycleConfiguration": {"Rules": rules}});
        let bucket = json!({"Type": "AWS::S3::Bucket", "Properties": properties});
        write(name, json!({"Resources": {"B": bucket}}));
    }
    for arguments in [
        &["plan", "new", "--before", "old", "--policy", "policy.yaml"][..],
        &["diff", "old.json", "new.json"],
    ] {
        let (status, said) = run_in(folder.path(), arguments);
        assert!(status == 0 && said.contains("never acts"), "{said}");
    }
}
