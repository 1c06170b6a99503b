//! The command line as a person runs it, on the files that ship with it. What needs AWS is in `tests/e2e`.
#![cfg(test)]
#![cfg(feature = "cli")]

use std::{fs, path::PathBuf, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

struct Ran {
    status: i32,
    output: String,
    errors: String,
}

impl Ran {
    fn json(&self) -> Value {
        serde_json::from_str(&self.output)
            .unwrap_or_else(|_| panic!("{}{}", self.output, self.errors))
    }
}

/// In a directory that holds only `files`, and with no way to AWS.
fn run(arguments: &str, files: &[(&str, &str)]) -> Ran {
    let directory = TempDir::new().unwrap();
    files
        .iter()
        .for_each(|(name, text)| fs::write(directory.path().join(name), text).unwrap());
    let shipped = |word: &str| {
        word.strip_prefix('@').map_or(word.into(), |path| {
            PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(path)
        })
    };
    let done = Command::new(env!("CARGO_BIN_EXE_bucketwatch"))
        .args(arguments.split(' ').map(shipped))
        .current_dir(&directory)
        .env_clear()
        .envs([
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_ENDPOINT_URL", "http://127.0.0.1:1"),
        ])
        .envs([
            ("AWS_CONFIG_FILE", "aws-config"),
            ("AWS_SHARED_CREDENTIALS_FILE", "aws-credentials"),
            ("AWS_ACCESS_KEY_ID", "test"),
            ("AWS_SECRET_ACCESS_KEY", "test"),
        ])
        .output()
        .unwrap();
    let [output, errors] =
        [done.stdout, done.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran {
        status: done.status.code().unwrap(),
        output,
        errors,
    }
}

fn each<'a>(list: &'a Value, pointer: &str) -> Vec<&'a str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item.pointer(pointer).and_then(Value::as_str).unwrap_or(""))
        .collect()
}

const INVOKE: &str = "invoke --policy @demo/policy.yaml --sandbox @demo/sandbox.json";
const DROPPED: &str = include_str!("../events/3-filter-dropped.json");

#[test]
fn the_demo_tells_four_stories_and_the_readme_quotes_it() {
    let demo = run("demo", &[]);
    assert_eq!(demo.status, 0);
    insta::assert_snapshot!(demo.output);
    let quoted = include_str!("../README.md")
        .split("```text")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    quoted
        .lines()
        .for_each(|line| assert!(demo.output.contains(line.trim_end_matches('…')), "{line}"));
}

#[test]
fn invoke_brakes_only_when_asked() {
    let brake = |flag: &str| {
        let command = format!("{INVOKE} --format json {flag} @events/3-filter-dropped.json");
        run(&command, &[]).json()["notices"][0]["findings"][0]["brake"]["state"].clone()
    };
    assert!(brake("--restore").is_null());
    assert_eq!(brake("--brake"), "applied");
}

#[test]
fn invoke_plays_events_in_the_order_of_their_times() {
    let ran = run(
        &format!(
            "{INVOKE} --format json @events/4-tag-overwritten.json @events/2-versioning-suspended.json"
        ),
        &[],
    );
    let notices = &ran.json()["notices"];
    assert_eq!(
        (ran.status, each(notices, "/findings/0/check")),
        (1, vec!["versioning-changed", "tag-changed"])
    );
    assert_eq!(notices[1]["findings"][0]["would_restore"], "promoted");
}

#[test]
fn invoke_says_what_it_could_not_play() {
    let record = &serde_json::from_str::<Value>(DROPPED).unwrap()["detail"];
    let (mut failed, mut cut) = (record.clone(), record.clone());
    (failed["errorCode"], cut["requestParameters"]) = (json!("AccessDenied"), Value::Null);
    let ran = run(
        &format!("{INVOKE} log.json"),
        &[("log.json", &json!({"Records": [failed, cut]}).to_string())],
    );
    assert_eq!(ran.status, 0);
    assert!(
        ran.output.contains("failed with AccessDenied")
            && ran.output.contains("does not say all that it wrote"),
        "{}",
        ran.output
    );
}

#[test]
fn a_bucket_that_the_sandbox_lacks_was_empty() {
    let ran = run(
        "invoke --policy @policy.yaml --format json @events/3-filter-dropped.json",
        &[],
    );
    assert_eq!(
        each(&ran.json()["notices"], "/findings/0/before"),
        ["no rule expires these objects"]
    );
}

#[test]
fn scan_puts_the_worst_first_and_names_idle_exemptions() {
    let policy = "
version: 1
policies: {name: p, versioning: {allow: enabled}, lifecycle: {keep: {days: 10}}}
exemptions:
  - {match: {names: ci-*}, reason: Scratch space}
  - {match: {names: old-*}, reason: Moving out}
  - {match: {names: app-*}, reason: Long ago, until: 2020-01-01}";
    let scan = |rest: &str| {
        run(
            &format!("scan --policy p.yaml --sandbox @demo/sandbox.json{rest}"),
            &[("p.yaml", policy)],
        )
    };
    insta::assert_snapshot!(scan("").output);
    assert_eq!(
        each(&scan(" --format json").json()["buckets"], "/name"),
        ["nexus-blobs", "app-releases", "audit-trail", "ci-cache"]
    );
    assert_eq!(
        ["", " ci-cache", " s3://nexus-blobs/ misspelled"].map(|names| scan(names).status),
        [1, 0, 2]
    );
}

#[test]
fn diff_ignores_spelling_and_minds_versioning() {
    let rules = |rule: &str| format!(r#"{{"Rules": [{{"Status": "Enabled", {rule}}}]}}"#);
    let legacy = rules(r#""Prefix": "a/", "NoncurrentVersionExpiration": {"NoncurrentDays": 9}"#);
    let (filtered, wider) = (
        legacy.replace(r#""Prefix": "a/""#, r#""Filter": {"Prefix": "a/"}"#),
        legacy.replace("a/", "a"),
    );
    let diff = |rest: &str| {
        run(
            &format!("diff old.json {rest}"),
            &[
                ("old.json", &legacy),
                ("same.json", &filtered),
                ("wider.json", &wider),
            ],
        )
    };
    assert_eq!(
        [
            "same.json",
            "wider.json",
            "wider.json --versioning unversioned"
        ]
        .map(|rest| diff(rest).status),
        [0, 1, 0]
    );
    assert_eq!(
        each(
            &diff("wider.json --format json").json()["findings"],
            "/subject"
        ),
        ["old-version-deleted"]
    );
}

#[test]
fn wrong_input_names_its_cause_and_exits_with_2() {
    let files = [
        (
            "bad.yaml",
            "version: 1\npolicies: {name: p, versionning: {}}",
        ),
        ("event.json", DROPPED),
    ];
    let cases = [
        ("validate bad.yaml", "did you mean `versioning`?"),
        ("validate absent.yaml", "cannot read absent.yaml"),
        (
            "diff event.json event.json",
            "event.json is not what `aws s3api get-bucket-lifecycle-configuration` prints",
        ),
        (
            "invoke --policy @policy.yaml --sandbox event.json event.json",
            "event.json is not a sandbox",
        ),
        (
            "invoke --policy @policy.yaml @demo/sandbox.json",
            "is not an event",
        ),
        ("accept data --fingerprint f --reason=", "say why"),
    ];
    for (arguments, cause) in cases {
        let ran = run(arguments, &files);
        assert!(
            ran.status == 2 && ran.output.is_empty() && ran.errors.contains(cause),
            "{arguments}: {}",
            ran.errors
        );
    }
}

#[test]
fn the_schema_and_completions_come_from_the_program() {
    assert_eq!(
        run("schema", &[]).json()["required"],
        json!(["version", "policies"])
    );
    assert!(
        run("completions bash", &[])
            .output
            .contains("--accepted-lifecycle")
    );
}

#[test]
fn a_profile_that_is_not_there_is_named() {
    let ran = run(
        "scan --policy @policy.yaml --profile nope",
        &[("aws-config", "[profile work]\n")],
    );
    assert_eq!(ran.status, 2);
    assert!(
        ran.errors.contains("no such profile as \"nope\"")
            && ran.errors.contains("It has \"work\""),
        "{}",
        ran.errors
    );
}

#[test]
fn what_validate_refuses_is_a_warning_to_other_commands() {
    let policy = "version: 1\npolicies: {name: p, match: {regions: us-east-1a}}";
    let ran = |command| run(command, &[("p.yaml", policy)]);
    assert_eq!(ran("validate p.yaml").status, 2);
    let scan = ran("scan --policy p.yaml --sandbox @demo/sandbox.json --format json");
    assert!(
        scan.errors
            .contains("warning: \"us-east-1a\" is not shaped like a region"),
        "{}",
        scan.errors
    );
    assert!(scan.json()["buckets"].is_array());
}
