use std::collections::BTreeSet;

use super::*;
use crate::domain::{
    lifecycle::testing::now,
    model::{Bucket, Finding, Setting, Severity, Trigger, time::Seconds},
};

const EVERY_KEY: &str = "
version: 1
team_tag: Team
policies:
  - name: all
    match: {names: 'a*', tags: {Env: [prod]}, accounts: 012345678901, regions: EU-West-1, except: {names: az}}
    versioning: {allow: Enabled, protect: yes, restore: true}
    lifecycle:
      keep: [{prefix: '', days: forever, old_version_days: 30, online_days: 9, except: {prefix: logs/}}]
      expire: {prefix: logs/, tags: {t: 1.10}, larger_than: 1, smaller_than: 9, within_days: 90, old_versions_within_days: 9}
      abort_uploads_within_days: 7
      protect: {owners: '*/deploy'}
      brake: true
    tags:
      require: {Owner: '*'}
      protect: {Pin: {value: 007, restore: true}, Plain: }
exemptions:
  - {match: {names: ab}, checks: tag-required, subjects: Owner, reason: moving, until: 2026-12-25}
";

impl Policy {
    /// The text after `policies:`.
    pub(crate) fn of(policies: &str) -> Self {
        Self::parse("policy.yaml", &format!("version: 1\npolicies: {policies}"))
            .unwrap_or_else(|error| panic!("{error}"))
    }
}

fn refusal(text: &str) -> String {
    Policy::parse("policy.yaml", text).unwrap_err().to_string()
}

fn tags(key: &str, value: &str) -> Tags {
    [(key.into(), value.into())].into()
}

#[test]
fn bare_scalars_are_text_as_typed() {
    let policy = Policy::parse("p", EVERY_KEY).unwrap();
    let entry = &policy.policies[0];
    assert_eq!(entry.applies_to.location.accounts, ["012345678901"]);
    assert_eq!(entry.lifecycle.expire[0].objects.tags, tags("t", "1.10"));
    assert_eq!(entry.tags.protect["Pin"].value.as_deref(), Some("007"));
    assert_eq!(entry.lifecycle.keep[0].days, Some(Age::FOREVER));
}

#[test]
fn the_schema_has_exactly_the_keys_that_the_reader_takes() {
    fn properties(schema: &serde_json::Value, found: &mut BTreeSet<String>) {
        found.extend(
            schema["properties"]
                .as_object()
                .into_iter()
                .flat_map(|keys| keys.keys().cloned()),
        );
        let children = schema.as_object().into_iter().flat_map(|map| map.values());
        children
            .chain(schema.as_array().into_iter().flatten())
            .for_each(|child| properties(child, found));
    }
    let mut in_schema = BTreeSet::new();
    properties(schemars::schema_for!(Policy).as_value(), &mut in_schema);
    let words = EVERY_KEY
        .split([' ', '{', '\n'])
        .filter_map(|word| word.strip_suffix(':'));
    let in_use = words
        .filter(|key| key.len() > 1 && key.starts_with(char::is_lowercase))
        .map(String::from)
        .collect();
    assert_eq!(in_schema, in_use);
}

#[test]
fn one_run_shows_every_mistake() {
    insta::assert_snapshot!(refusal(
        "version: 2
policies:
  - name: a
    versionning: {allow: enabled}
    match: {accounts: 123, names: [], regions: }
    lifecycle:
      keep: [{days: 90}, {prefix: x}, {days: 1 year}, {days: 1, larger_than: 5, smaller_than: 6}]
      expire: [{prefix: logs/, within_days: 30}]
  - name: a
    versioning: {allow: [false], protect: maybe}
    tags:
      require: {Owner: a, Owner: b}
      protect:
        'aws:x': {}
        Both: {value: a, owners: '*'}
        Odd: {value: 'a;b'}
        Bare: 4711
exemptions:
  - {match: {tags: {skip: yes}}, checks: tag-requird, until: 01/03/2027}
"
    ));
}

#[test]
fn a_file_that_is_no_policy_says_why() {
    let cases = [
        ("", "the file is empty"),
        ("version: 1\npolicies: []", "no policies"),
        ("version: 1", "`policies` is missing"),
        ("version: 1\npolicies: [{name: a}", "not valid YAML"),
        ("version: 1\n---\nversion: 1", "one YAML document"),
        ("version: !Ref Version", "YAML tags"),
        ("a: &a [*a]", "its own anchor"),
        ("[a]: b", "a key must be text"),
        ("<<: 1", "merges maps"),
        ("```yaml\nversion: 1\n```", "line 1 is a code fence"),
        ("// ours\n{\"version\": 1}", "line 1 is a `//` comment"),
        (
            "policies: {lifecycle: {keep: {days: 1.000}}}",
            "a whole number of days",
        ),
        (
            "---\nversion:\u{a0}1\npolicies: []",
            "line 2 has a no-break space",
        ),
        (
            "policies: {match: {names: 's3://logs'}}",
            "a bucket's name alone",
        ),
        ("policies: {match: {names: a b}}", "a bucket's name alone"),
        (
            "policies: {match: {except: {names: a, tags: {k: v}}}}",
            "cannot go by `tags`",
        ),
        ("policies: {match: {except: {}}}", "`regions` is missing"),
    ];
    for (text, cause) in cases {
        assert!(refusal(text).contains(cause), "{text}: {}", refusal(text));
    }
}

#[test]
fn s3s_limits_on_a_tag_hold_to_the_character() {
    let pinned = |key: usize, value: usize| {
        let key = "ä".repeat(key);
        let value = "ä".repeat(value);
        Policy::parse(
            "p",
            &format!("version: 1\npolicies: {{name: a, tags: {{protect: {{'{key}': {{value: '{value}'}}}}}}}}"),
        )
        .is_ok()
    };
    assert_eq!(
        [
            pinned(128, 256),
            pinned(1, 0),
            pinned(129, 1),
            pinned(0, 1),
            pinned(1, 257)
        ],
        [true, true, false, false, false]
    );
}

#[test]
fn a_floor_may_equal_a_ceiling_or_spare_its_objects() {
    Policy::of("{name: a, lifecycle: {keep: {days: 30}, expire: {within_days: 30}}}");
    Policy::of(
        "{name: a, lifecycle: {keep: {days: 90, except: {prefix: l}}, expire: {prefix: logs/, within_days: 30}}}",
    );
    let old = "version: 1\npolicies: {name: a, lifecycle: {keep: {old_version_days: 2}, expire: {old_versions_within_days: 1}}}";
    assert!(refusal(old).contains("keeps all objects for 2 days"));
}

#[test]
fn anchors_and_merges_are_written_out() {
    let policy = Policy::of(
        "[&first {name: a, versioning: {allow: enabled}}, {name: b, <<: *first}]\n---\n",
    );
    assert_eq!(
        (
            policy.policies[1].name.as_str(),
            &policy.policies[1].versioning.allow
        ),
        ("b", &vec![Versioning::Enabled])
    );
}

#[test]
fn json_is_read_however_a_program_wrote_it() {
    let json = "{\r\n\t\"version\":1,\r\n\t\"policies\"\t:\t[{\"name\":\t\"a\\/\\u00fc\\ud83d\\ude00\"}]\r\n}";
    assert_eq!(Policy::parse("p", json).unwrap().policies[0].name, "a/ü😀");
}

#[test]
fn bombs_are_refused() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    let bomb: String = ["a0: &a0 x\n".to_owned()]
        .into_iter()
        .chain((1..40).map(level))
        .collect();
    assert!(refusal(&bomb).contains("aliases written out"));
    assert!(refusal(&format!("{}{}", "[".repeat(33), "]".repeat(33))).contains("32 levels deep"));
    assert!(
        refusal(&format!("version: 1\npolicies: [{}]", "a,".repeat(5001)))
            .contains("at most 5000 items")
    );
}

#[test]
fn a_mistake_far_along_a_line_keeps_its_column() {
    let said = refusal(&format!(
        "{{policies: {{name: {}}}, version: 2, exemptions: []}}",
        "ä".repeat(5000)
    ));
    assert!(
        said.contains("policy.yaml:1:5031") && said.contains("version: 2") && said.len() < 1000,
        "{said}"
    );
}

#[test]
fn a_mistake_cannot_write_to_the_terminal() {
    assert!(!refusal("\"a\\e[2J\": 1\nb\u{202e}: 2").contains(['\u{1b}', '\u{202e}']));
}

#[test]
fn a_policy_applies_by_present_or_accepted_tags() {
    let policy = Policy::parse("p", EVERY_KEY).unwrap();
    let bucket = Bucket::new("ab", "012345678901", "eu-west-1");
    let prod = tags("Env", "prod");
    let dev = tags("Env", "dev");
    let counts = |bucket: &Bucket, present, accepted| {
        let scope = policy.scope(bucket, present, accepted, now());
        (
            scope.policies.len(),
            scope.undecided.len(),
            scope.needs(Setting::Tags).is_some(),
        )
    };
    assert_eq!(counts(&bucket, Some(&prod), Some(&dev)), (1, 0, true));
    assert_eq!(counts(&bucket, Some(&dev), Some(&prod)), (1, 0, true));
    assert_eq!(counts(&bucket, Some(&dev), None), (0, 0, false));
    assert_eq!(counts(&bucket, None, Some(&dev)), (0, 1, true));
    for elsewhere in [
        ("ba", "012345678901", "eu-west-1"),
        ("az", "012345678901", "eu-west-1"),
        ("ab", "112345678901", "eu-west-1"),
        ("ab", "012345678901", "us-east-1"),
    ] {
        assert_eq!(
            counts(
                &Bucket::new(elsewhere.0, elsewhere.1, elsewhere.2),
                Some(&prod),
                None
            ),
            (0, 0, false)
        );
    }
}

#[test]
fn an_exemption_holds_through_its_last_day() {
    let policy = Policy::parse("p", EVERY_KEY).unwrap();
    let reason = |check, subject: &str, hours: i64| {
        policy
            .scope(
                &Bucket::new("ab", "", ""),
                None,
                None,
                now().plus(hours * 3600),
            )
            .exemption(check, subject)
    };
    assert_eq!(
        reason(Check::TagRequired, "Owner", 13).unwrap(),
        "moving (until 2026-12-25)"
    );
    assert_eq!(reason(Check::TagRequired, "Owner", 14), None);
    assert_eq!(reason(Check::TagRequired, "Team", 0), None);
    assert_eq!(reason(Check::TagChanged, "Owner", 0), None);
}

#[test]
fn only_an_exemption_of_a_whole_account_hides_that_it_is_closed() {
    let exempts = |exemption: &str| {
        let policy = Policy::of(&format!(
            "{{name: a}}\nexemptions: {{reason: r, {exemption}}}"
        ));
        policy.exempts_account(
            "111122223333",
            &Finding::new(Check::Unreadable, "account", Severity::High, ""),
            now(),
        )
    };
    assert!(exempts("match: {accounts: 111122223333}"));
    assert!(exempts("checks: unreadable, subjects: account"));
    let narrower = [
        "names: a}",
        "except: {names: a}}",
        "regions: eu-west-1}",
        "}, checks: tag-required",
        "}, until: 2020-01-01",
    ];
    assert!(
        !narrower
            .iter()
            .any(|rest| exempts(&format!("match: {{accounts: 111122223333, {rest}")))
    );
    assert!(!exempts("match: {accounts: 999922223333}"));
}

#[test]
fn an_owner_is_whoever_every_policy_accepts() {
    let is_owner = |first: &str, second: &str| {
        let policy = Policy::of(&format!(
            "[{{name: a, lifecycle: {{protect: {first}}}}}, {{name: b, lifecycle: {{protect: {second}}}}}]"
        ));
        let guard = policy
            .scope(&Bucket::new("b", "", ""), None, None, now())
            .lifecycle_guard()
            .unwrap();
        let trigger = Trigger {
            actor: Some("arn:aws:iam::111122223333:role/ci/deploy".into()),
            ..Trigger::default()
        };
        assert_eq!(guard.policy, "a");
        (guard.has_owners(), guard.is_owner(&trigger))
    };
    assert_eq!(
        is_owner("{owners: '*:role/deploy'}", "{owners: [x, '*/ci/*']}"),
        (true, true)
    );
    assert_eq!(
        is_owner("{owners: '*:role/deploy'}", "{owners: '*:role/deplo?'}"),
        (true, false)
    );
    assert_eq!(is_owner("{owners: '*'}", "true"), (false, false));
    assert_eq!(is_owner("{owners: '*'}", "false"), (true, true));
}

#[test]
fn limits_hold_to_the_item() {
    let listing = |count: usize| {
        format!(
            "version: 1\npolicies: {{name: a, match: {{names: [{}]}}}}",
            "a,".repeat(count)
        )
    };
    assert!(Policy::parse("p", &listing(5000)).is_ok());
    // What stands before an anchor is no part of its weight.
    let aliased = |count: usize| {
        format!(
            "a: {0}\nb: &b {0}\nc: [{1}]",
            "x".repeat(1 << 14),
            "*b,".repeat(count)
        )
    };
    assert_eq!(
        [1000, 1030].map(|count| refusal(&aliased(count)).contains("aliases written out")),
        [false, true]
    );
}

#[test]
fn only_a_bare_null_is_nothing_and_few_keys_may_be_left_so() {
    let policy = Policy::of(
        "{name: 'null', <<: [{tags: {protect: {a b: {value: 'c d'}}}}]}\nexemptions: {reason: r, until: null}",
    );
    assert_eq!(
        (policy.policies[0].name.as_str(), policy.exemptions[0].until),
        ("null", None)
    );
    assert_eq!(
        policy.policies[0].tags.protect["a b"].value.as_deref(),
        Some("c d")
    );
    assert!(Policy::of("{name: a}\nexemptions:").exemptions.is_empty());
    assert!(
        refusal("policies: {tags: {protect: {k: {value: \"a\\tb\"}}}}")
            .contains("S3 would reject this value")
    );
}

#[test]
fn a_policy_is_known_to_match_by_tags_by_its_name() {
    let policy = Policy::of("[{name: a, match: {tags: {k: v}}}, {name: b}]");
    assert_eq!(
        ["a", "b", "c"].map(|name| policy.matches_by_tags(name)),
        [true, false, false]
    );
}

#[test]
fn a_whole_number_may_have_a_point() {
    let text = "version: 1.0\npolicies: {name: a, lifecycle: {keep: {days: 30.0}, abort_uploads_within_days: 7.0}}";
    let policy = Policy::parse("policy.yaml", text).unwrap();
    let lifecycle = &policy.policies[0].lifecycle;
    assert_eq!(lifecycle.keep[0].days, Some(Age(30)));
    assert_eq!(lifecycle.abort_uploads_within_days, Some(7));
}
