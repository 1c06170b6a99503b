use std::{collections::BTreeMap, rc::Rc};

use proptest::{collection::btree_map, prelude::*, sample::select};
use serde_json::{Value, json};

use super::*;
use crate::domain::{
    checks::judge,
    lifecycle::testing::{any_lifecycle, any_versioning, now, rules, seeded},
    model::{
        Bucket, Check,
        Versioning::{Enabled, Unversioned},
    },
    policy::Policy,
};

fn settings(versioning: Versioning, all: Value, tags: &[(&str, &str)]) -> Settings {
    let tags = tags
        .iter()
        .map(|&(key, value)| (key.to_owned(), value.to_owned()))
        .collect();
    Settings {
        versioning: Some(versioning),
        lifecycle: Some(rules(all)),
        tags: Some(tags),
    }
}

fn broken(text: &str, name: &str, present: &Settings, accepted: &Settings) -> Vec<Check> {
    let policy = Policy::parse("policy.yaml", text).unwrap_or_else(|error| panic!("{error}"));
    let scope = policy.scope(
        &Bucket::new(name, "111122223333", "eu-west-1"),
        present.tags.as_ref(),
        None,
        now(),
    );
    judge(&scope, present, accepted)
        .violations
        .iter()
        .map(|violation| violation.check())
        .collect()
}

#[test]
fn the_policy_catches_what_the_account_does_not_do_today() {
    let abort = json!([{"AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 7}}]);
    let good = settings(Enabled, abort, &[("Environment", "prod"), ("build", "1")]);
    let text = policy(&["a", "b", "c"].map(|name| (name, good.clone())), now());
    let bad = settings(
        Versioning::Suspended,
        json!([{"Expiration": {"Days": 3}}]),
        &[("Environment", "x"), ("build", "1")],
    );
    let mut checks = broken(&text, "a", &bad, &good);
    checks.sort();
    use Check::*;
    assert_eq!(
        checks,
        [
            LifecycleWidened,
            ExpiresTooSoon,
            VersioningChanged,
            VersioningState,
            TagChanged,
            TagRequired,
            UploadsNotAborted
        ]
    );
}

#[test]
fn the_bucket_that_a_deploy_makes_neither_breaks_the_policy_nor_weakens_it() {
    let abort = json!([{"AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 7}}]);
    let users = ("data", settings(Enabled, abort, &[("Team", "search")]));
    let bare = settings(Unversioned, json!([]), &[]);
    let own = ("bucketwatch-artifacts-111122223333-eu-west-1", bare.clone());
    for account in [vec![users.clone()], vec![users, own.clone()]] {
        let text = policy(&account, now());
        assert_eq!(broken(&text, own.0, &bare, &bare), []);
        let mut checks = broken(&text, "new", &bare, &bare);
        checks.sort();
        assert_eq!(checks, [Check::TagRequired, Check::UploadsNotAborted]);
    }
}

#[test]
fn the_policy_of_a_large_account_is_short() {
    let names: Vec<String> = (0..3000)
        .map(|n| format!("acme-team{}-{n}", n % 40))
        .collect();
    let seen = |(n, name)| {
        (
            name,
            settings(
                if n % 2 == 0 { Enabled } else { Unversioned },
                json!([]),
                &[],
            ),
        )
    };
    let text = policy(
        &names
            .iter()
            .map(String::as_str)
            .enumerate()
            .map(seen)
            .collect::<Vec<_>>(),
        now(),
    );
    assert!(text.lines().count() < 50, "{text}");
    assert!(
        text.contains("- \"acme-team0-*\"") && text.contains("leaves out 600 such buckets"),
        "{text}"
    );
}

#[test]
fn a_bucket_that_empties_itself_for_good_heads_the_list() {
    let old = json!({"NoncurrentVersionExpiration": {"NoncurrentDays": 1}});
    let buckets = [
        (
            "hides",
            settings(Enabled, json!([old, {"Expiration": {"Days": 1}}]), &[]),
        ),
        (
            "logs",
            settings(
                Unversioned,
                json!([old, {"Prefix": "logs/", "Expiration": {"Days": 1}}]),
                &[],
            ),
        ),
        (
            "off",
            settings(
                Unversioned,
                json!([{"Status": "Disabled", "Expiration": {"Days": 1}}]),
                &[],
            ),
        ),
        (
            "empties",
            settings(Unversioned, json!([{"Expiration": {"Days": 3}}]), &[]),
        ),
    ];
    let found: Vec<_> = standing_rules(&buckets, now())
        .into_iter()
        .map(|it| format!("{}: {}", it.bucket, it.summary))
        .collect();
    let expected = [
        "empties: all objects expire after 3 days",
        "hides: all objects expire after 1 day",
        "logs: objects under \"logs/\" expire after 1 day",
        "hides: old versions of all objects are deleted after 1 day",
    ];
    assert_eq!(found, expected);
}

#[test]
fn no_line_promises_days_that_another_rule_takes_away() {
    let expiry = |prefix, days| json!({"Prefix": prefix, "Expiration": {"Days": days}});
    let archive = |prefix, days| json!({"Prefix": prefix, "Transitions": [{"Days": days, "StorageClass": "GLACIER"}]});
    let all = json!([
        expiry("a/b/", 730),
        expiry("a/", 120),
        expiry("a/", 120),
        expiry("c/", 730),
        expiry("c/d/", 9),
        archive("a/", 365),
        archive("c/", 30),
    ]);
    let found = standing_rules(&[("data", settings(Enabled, all, &[]))], now());
    let said: Vec<String> = found
        .iter()
        .map(|it| format!("{}: {}", it.rule, it.summary))
        .collect();
    let expected = [
        "rule 5: objects under \"c/d/\" expire after 9 days",
        "rule 2: objects under \"a/\" expire after 120 days",
        "rule 4: objects under \"c/\" expire after 730 days, but some of them after 9 days by rule 5",
        "rule 7: objects under \"c/\" of 128 KiB or more move to GLACIER after 30 days",
    ];
    assert_eq!(said, expected);
}

const AWKWARD: [&str; 22] = [
    "",
    " ",
    "null",
    "~",
    "No",
    "007",
    "1.10",
    "1e3",
    "*",
    "a: b",
    "a #b",
    "- x",
    "@x",
    "\"'\\",
    "<<",
    "[a, b]",
    "line\nbreak",
    "a\u{2028}b",
    " padded ",
    "größe 環境",
    "aws:cloudformation:stack-name",
    "2027-03-01",
];

fn any_account() -> impl Strategy<Value = BTreeMap<String, Settings>> {
    let text = || select(&AWKWARD[..]).prop_map(str::to_owned);
    let key = move || prop_oneof![text(), text().prop_map(|text| format!("{text}owner{text}"))];
    let name = prop_oneof![
        "[ab]{1,2}([-.][ab1]){0,3}",
        select(vec!["null", "true", "123", "1.5", "0x1f", "Old_Name"]).prop_map(String::from)
    ];
    let bucket = (
        any_versioning(),
        any_lifecycle(),
        btree_map(key(), text(), 0..3),
        0..40,
    );
    (
        btree_map(name, bucket, 0..40),
        btree_map(key(), text(), 0..4),
    )
        .prop_map(|(buckets, shared)| {
            let seen = |(name, (versioning, lifecycle, own, dice)): (
                String,
                (_, _, BTreeMap<_, _>, i32),
            )| {
                let tags = shared.clone().into_iter().chain(own).collect();
                let versioning = (dice != 0).then_some(versioning);
                let lifecycle = (dice != 1).then(|| Rc::new(lifecycle));
                (
                    name,
                    Settings {
                        versioning,
                        lifecycle,
                        tags: Some(tags),
                    },
                )
            };
            buckets.into_iter().map(seen).collect()
        })
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn every_account_passes_its_own_policy(account in any_account()) {
        let buckets: Vec<Seen> = account.iter().map(|(name, settings)| (name.as_str(), settings.clone())).collect();
        let text = policy(&buckets, now());
        prop_assert!(Policy::parse("policy.yaml", &text).is_ok(), "{}", text);
        for (name, settings) in &buckets {
            prop_assert_eq!(broken(&text, name, settings, settings), [], "{}\n{}", name, text);
        }
    }
}
