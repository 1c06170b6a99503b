//! When a check fires, and what counts as its evidence.

use super::*;

#[test]
fn another_offending_value_is_news_for_every_check() {
    let expiring = |prefix, days| with_rules(Unversioned, json!([expiry(prefix, days)]));
    let aborting = |days| {
        with_rules(
            Enabled,
            json!([{"AbortIncompleteMultipartUpload": {"DaysAfterInitiation": days}}]),
        )
    };
    let (state, tagged) = (
        |state| with_rules(state, json!([])),
        |value| with_tags(json!({"A": value})),
    );
    let cases = [
        (
            "versioning: {allow: unversioned}",
            [Unversioned, Enabled, Suspended].map(state),
        ),
        (
            "versioning: {protect: true}",
            [Unversioned, Enabled, Suspended].map(state),
        ),
        (
            "lifecycle: {expire: {within_days: 1}}",
            [expiring("", 1), expiring("", 2), expiring("", 3)],
        ),
        (
            "lifecycle: {abort_uploads_within_days: 1}",
            [1, 2, 3].map(aborting),
        ),
        ("lifecycle: {protect: true}", [3, 2, 1].map(aborting)),
        (
            "lifecycle: {protect: true}",
            [
                with_rules(Unversioned, json!([expiry("a", 1), expiry("b", 1)])),
                expiring("a", 1),
                expiring("b", 1),
            ],
        ),
        ("tags: {require: {A: x}}", ["x", "y", "z"].map(tagged)),
        ("tags: {protect: {A: {}}}", ["x", "y", "z"].map(tagged)),
    ];
    for (section, [accepted, first, second]) in cases {
        let [first, second] =
            [first, second].map(|present| findings(section, &accepted, &present).remove(0));
        assert!(
            first.key() == second.key() && !first.repeats(&second),
            "{section}"
        );
    }
}

#[test]
fn the_example_key_falls_under_no_rule_that_would_excuse_it() {
    let (old, new) = (
        with_rules(Enabled, json!([expiry("ex", 3)])),
        with_rules(Enabled, json!([expiry("", 3)])),
    );
    assert_eq!(
        findings("lifecycle: {protect: true}", &old, &new)
            .remove(0)
            .example
            .unwrap()
            .key,
        "a-example"
    );
}

#[test]
fn what_meets_its_policy_to_the_day_passes() {
    let abort = json!({"AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 7}});
    let present = state(
        Enabled,
        json!([expiry("", 30), purge("", 10), abort]),
        json!({"A": "", "B": "yes", "C": "new"}),
    );
    let section = "versioning: {allow: enabled, protect: true}, tags: {require: {A: '', B: 'y*'}, protect: {B: {value: yes}, C: {}}}, \
        lifecycle: {keep: {days: 30, old_version_days: 10}, expire: {within_days: 40, old_versions_within_days: 10}, abort_uploads_within_days: 7}";
    assert_eq!(titles(section, &with_tags(json!({})), &present), [""; 0]);
    assert_eq!(
        titles(
            "lifecycle: {abort_uploads_within_days: 6}",
            &present,
            &present
        ),
        ["uploads-not-aborted (lifecycle)"]
    );
    assert_eq!(
        titles(
            "lifecycle: {expire: {old_versions_within_days: 1}}",
            &present,
            &with_rules(Unversioned, json!([]))
        ),
        [""; 0]
    );
}

#[test]
fn an_unknown_setting_fires_nothing() {
    let section = "versioning: {allow: enabled}, lifecycle: {expire: {within_days: 1}}, tags: {require: {A: '*'}}";
    let rules_only = Settings {
        lifecycle: Some(rules(json!([]))),
        ..Settings::default()
    };
    assert_eq!(titles(section, &Settings::default(), &rules_only), [""; 0]);
}

#[test]
fn a_check_that_lacks_a_setting_is_unjudged_and_not_passed() {
    let rules_only = Settings {
        lifecycle: Some(rules(json!([]))),
        ..Settings::default()
    };
    let unjudged = |section: &str, present: &Settings| {
        let policy = Policy::of(&format!("{{name: p, {section}}}"));
        let none = Settings::default();
        Vec::from_iter(judge(&scope(&policy, present, &none), present, &none).unjudged)
    };
    let section = "lifecycle: {keep: {days: 1}, abort_uploads_within_days: 1}";
    assert_eq!(unjudged(section, &rules_only), [Check::ExpiresTooSoon]);
    assert_eq!(unjudged(section, &with_tags(json!({}))), []);
    let by_tags = "match: {tags: {A: a}}, lifecycle: {abort_uploads_within_days: 1}";
    assert_eq!(
        unjudged(by_tags, &rules_only),
        [Check::TagChanged, Check::UploadsNotAborted]
    );
}

#[test]
fn evidence_is_the_damage_and_not_its_spelling() {
    let sized = |bound: &str, size| json!({"ID": bound, "Filter": {"And": {"Prefix": "a", bound: size}}, "Expiration": {"Days": 3}});
    for section in ["lifecycle: {protect: true}", "lifecycle: {keep: {days: 9}}"] {
        let evidence = |all| {
            findings(
                section,
                &with_rules(Enabled, json!([])),
                &with_rules(Enabled, all),
            )
            .remove(0)
            .evidence
        };
        let damage = evidence(json!([expiry("a", 3)]));
        assert_eq!(
            damage,
            evidence(json!([
                sized("ObjectSizeGreaterThan", 9),
                expiry("ab", 4),
                sized("ObjectSizeLessThan", 10)
            ]))
        );
        assert_ne!(damage, evidence(json!([expiry("a", 2)])));
        assert_ne!(damage, evidence(json!([expiry("a", 3), expiry("b", 3)])));
    }
}

#[test]
fn a_second_broken_policy_adds_evidence_but_no_finding() {
    let section = "lifecycle: {keep: {days: 5}}}, {name: q, lifecycle: {keep: {days: 50}}";
    let judged = |all| findings(section, &Settings::default(), &with_rules(Enabled, all));
    let (one, two) = (
        judged(json!([expiry("a", 3)])),
        judged(json!([expiry("a", 3), expiry("b", 30)])),
    );
    assert_eq!((two.len(), two[0].policy.as_str()), (1, "p"));
    assert!(!two[0].repeats(&one[0]));
}

#[test]
fn a_changed_tag_names_the_first_policy_that_it_breaks() {
    let named = |first: &str, was: &str, is: &str| {
        let section = format!("{first}}}, {{name: q, tags: {{protect: {{K: {{value: x}}}}}}");
        findings(
            &section,
            &with_tags(json!({"K": was})),
            &with_tags(json!({"K": is})),
        )
        .remove(0)
        .policy
    };
    assert_eq!(
        [
            named("tags: {protect: {K: {}}}", "x", "y"),
            named("tags: {protect: {K: {}}}", "y", "y")
        ],
        ["p", "q"]
    );
    assert_eq!(
        [
            named("match: {tags: {K: x}}", "x", "y"),
            named("match: {tags: {K: [x, y]}}", "x", "y")
        ],
        ["p", "q"]
    );
    assert_eq!(named("tags: {protect: {K: {value: y}}}", "x", "y"), "q");
}

#[test]
fn a_refused_read_is_a_finding_only_where_a_check_needs_it() {
    let refused = || "AccessDenied".to_owned();
    let reads = Reads {
        versioning: Read::Refused(refused()),
        lifecycle: Read::Refused(refused()),
        tags: Read::Refused(refused()),
        mfa_delete: false,
    };
    let cases = [
        ("versioning: {allow: enabled}", "versioning"),
        ("versioning: {protect: true}", "versioning lifecycle"),
        ("lifecycle: {keep: {days: 1}}", "versioning lifecycle"),
        (
            "lifecycle: {expire: {within_days: 1}}",
            "versioning lifecycle",
        ),
        ("lifecycle: {protect: true}", "versioning lifecycle"),
        ("lifecycle: {abort_uploads_within_days: 1}", "lifecycle"),
        ("tags: {require: {A: a}}", "tags"),
        ("tags: {protect: {A: {}}}", "tags"),
        (
            "match: {tags: {A: a}}, versioning: {allow: enabled}",
            "tags",
        ),
    ];
    for (section, subjects) in cases {
        let (policy, none) = (
            Policy::of(&format!("{{name: p, {section}}}")),
            Settings::default(),
        );
        let scope = scope(&policy, &none, &none);
        let found: Vec<String> = unreadable(&scope, &reads)
            .into_iter()
            .map(|finding| finding.subject)
            .collect();
        assert_eq!(found.join(" "), subjects, "{section}");
        assert_eq!(
            bucket_deleted(&scope).is_some(),
            section.contains("protect") || section.contains("keep"),
            "{section}"
        );
    }
}
