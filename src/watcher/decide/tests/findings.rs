use super::*;
use crate::domain::policy::BrakeMode;

#[test]
fn a_resolution_says_how_long_it_lasted_and_whether_to_look_for_losses() {
    let mut script =
        Script::knowing("lifecycle: {keep: {days: 30}}, tags: {require: {Key: first}}");
    let clean = script.reads.clone();
    script.reads.lifecycle = Read::Value(expiring(3));
    assert_eq!(script.sweep(100), ["expires-too-soon:open"]);
    let opened = script.last_finding().clone();
    script.reads = clean.clone();
    assert_eq!(script.settle(220), ["expires-too-soon:fixed"]);
    let Finding {
        summary,
        consequence,
        fix,
        example,
        ..
    } = script.last_finding();
    assert_eq!(
        (summary, example),
        (
            &"Fixed: the rules keep to the floor.".to_owned(),
            &opened.example
        )
    );
    assert_eq!(
        consequence.as_deref(),
        Some("The bucket was exposed for 2 minutes.")
    );
    assert!(fix.starts_with("Look for missing objects"));

    script.reads.tags = tags("Key", "other");
    script.sweep(300);
    script.reads = clean;
    assert_eq!(script.settle(400), ["tag-required:fixed"]);
    assert_eq!(script.last_finding().fix, "Nothing.");
}

#[test]
fn only_a_change_can_be_accepted_and_a_sweep_pages_only_for_data_loss() {
    let mut script = Script::knowing("versioning: {protect: true}, lifecycle: {keep: {days: 30}}");
    let told = |script: &Script| (script.last().urgent, script.last_finding().accept.is_some());
    script.reads.lifecycle = Read::Value(expiring(3));
    assert_eq!(script.sweep(50), ["expires-too-soon:open"]);
    assert_eq!(told(&script), (true, false));

    let mut script = Script::knowing("versioning: {protect: true}");
    script.reads.versioning = Read::Value(Versioning::Enabled);
    assert_eq!(script.sweep(50), ["versioning-changed:open"]);
    assert_eq!(told(&script), (false, true));

    let script = Script::knowing("tags: {protect: {Key: {value: pinned}}}");
    assert_eq!(
        (script.last_finding().check, told(&script)),
        (Check::TagChanged, (false, false))
    );
}

#[test]
fn nothing_is_accepted_while_a_policy_may_or_may_not_apply() {
    let mut script = Script::new("match: {tags: {Key: first}}, versioning: {protect: true}");
    script.reads.tags = Read::Refused("AccessDenied".into());
    script.settle(0);
    script.reads.versioning = Read::Value(Versioning::Enabled);
    script.settle(50);
    script.reads.tags = tags("Key", "first");
    assert_eq!(
        script.settle(100),
        ["versioning-changed:open", "unreadable:fixed"]
    );
}

#[test]
fn a_policy_that_stops_matching_resolves_nothing_until_the_tags_settle() {
    let mut script = Script::new("match: {tags: {Key: first}}, versioning: {allow: enabled}");
    assert_eq!(script.sweep(0), ["versioning-state:open"]);
    script.reads.tags = tags("Key", "other");
    assert_eq!([script.sweep(5), script.sweep(10)], [NOTHING; 2]);
    assert_eq!(script.sweep(15), ["versioning-state:policy-changed"]);
}

#[test]
fn a_refusal_stops_mattering_with_the_policy_that_needed_the_read() {
    let mut script = Script::new("lifecycle: {protect: true}");
    script.reads.lifecycle = Read::Refused("AccessDenied".into());
    assert_eq!(script.settle(0), ["unreadable:open"]);
    script.config.policy = Policy::of("{name: p, tags: {require: {Key: first}}}");
    assert_eq!(script.sweep(50), ["unreadable:policy-changed"]);
}

#[test]
fn a_failed_read_of_another_setting_does_not_tell_a_finding_again() {
    let mut script = Script::new("versioning: {protect: true}, lifecycle: {keep: {days: 30}}");
    (script.reads.versioning, script.reads.lifecycle) =
        (Read::Value(Versioning::Enabled), Read::Value(expiring(3)));
    script.settle(0);
    script.reads.versioning = Read::Value(Versioning::Suspended);
    script.settle(50);
    let (whole, open) = (script.reads.clone(), script.record.open_findings());
    assert_eq!(open.len(), 2);
    for reads in [
        Reads {
            lifecycle: Read::Failed(String::new()),
            ..whole.clone()
        },
        Reads {
            versioning: Read::Failed(String::new()),
            ..whole
        },
    ] {
        script.reads = reads;
        assert_eq!(script.sweep(100), NOTHING);
        assert_eq!(script.record.open_findings(), open);
    }
}

#[test]
fn an_owners_change_that_was_undone_before_any_read_counts_when_its_event_comes() {
    let owned = "{protect: {owners: '*:role/admin'}}";
    let mut script = Script::new(&format!("versioning: {owned}, lifecycle: {owned}"));
    (script.reads.versioning, script.reads.lifecycle) =
        (Read::Value(Versioning::Suspended), Read::Value(expiring(3)));
    assert_eq!([script.settle(0), script.settle(50)], [NOTHING; 2]);
    for (time, by, state, days) in [
        (30, "admin", Versioning::Enabled, 90),
        (35, "terraform", Versioning::Suspended, 3),
    ] {
        script.hear(
            (time, 70),
            by,
            ChangeKind::Versioning(Claim::Exactly(state)),
        );
        script.hear(
            (time, 70),
            by,
            ChangeKind::Lifecycle(Claim::Exactly(expiring(days))),
        );
    }
    script.sweep(80);
    let open: Vec<Check> = script
        .record
        .open
        .iter()
        .map(|it| it.finding.check)
        .collect();
    assert_eq!(open, [Check::LifecycleWidened, Check::VersioningChanged]);
}

#[test]
fn an_event_is_the_cause_only_if_the_read_shows_what_it_wrote() {
    for (wrote, caused) in [(Versioning::Enabled, true), (Versioning::Suspended, false)] {
        let mut script = Script::knowing("versioning: {protect: true}");
        script.reads.versioning = Read::Value(Versioning::Enabled);
        script.hear(
            (50, 50),
            "terraform",
            ChangeKind::Versioning(Claim::Exactly(wrote)),
        );
        assert_eq!(script.last().notice.trigger.caused, caused);
    }
}

#[test]
fn an_acceptance_outlasts_a_stale_read() {
    let mut script = Script::knowing("tags: {protect: {Key: {}}}");
    script.reads.tags = tags("Key", "second");
    script.settle(50);
    script
        .record
        .accept(&script.reads.settings(), &Trigger::manual(), at(70));
    script.reads.tags = tags("Key", "first");
    script.sweep(71);
    script.reads.tags = tags("Key", "second");
    assert_eq!(script.settle(72), ["tag-changed:accepted"]);
}

#[test]
fn a_notice_names_who_opened_a_finding_before_who_mended_one() {
    let mut script =
        Script::knowing("lifecycle: {keep: {days: 30}}, tags: {require: {Key: first}}");
    let rules = std::mem::replace(&mut script.reads.lifecycle, Read::Value(expiring(3)));
    script.sweep(50);
    script.reads.lifecycle = rules;
    script.hear((60, 60), "operator", ChangeKind::Lifecycle(Claim::Unknown));
    script.reads.tags = tags("Key", "other");
    assert_eq!(
        script
            .hear((70, 70), "terraform", tagging("Key", "other"))
            .len(),
        2
    );
    assert_eq!(script.last().notice.trigger.actor, Some(role("terraform")));
}

#[test]
fn rules_that_were_told_while_the_versioning_was_unknown_are_still_noted_for_old_versions() {
    let mut script = Script::new("lifecycle: {protect: true}");
    script.reads.versioning = Read::Value(Versioning::Enabled);
    script.settle(0);
    let harmful = json!({"Rules": [{
        "Status": "Enabled", "Expiration": {"Days": 3}, "NoncurrentVersionExpiration": {"NoncurrentDays": 1},
    }]});
    script.reads.lifecycle = Read::Value(serde_json::from_value(harmful).unwrap());
    script.reads.versioning = Read::Failed("timeout".into());
    assert_eq!(script.sweep(50), ["lifecycle-widened:open"]);
    script.reads.lifecycle = Read::Value(Default::default());
    script.reads.versioning = Read::Value(Versioning::Enabled);
    script.settle(60);
    let mut findings = script.last().notice.findings.iter();
    assert!(findings.any(|it| it.subject == "old-version-deleted"));
}

fn deleting_old_versions(days: u32, old_days: u32) -> Lifecycle {
    let rules = json!({"Rules": [{
        "Status": "Enabled", "Expiration": {"Days": days}, "NoncurrentVersionExpiration": {"NoncurrentDays": old_days},
    }]});
    serde_json::from_value(rules).unwrap()
}

impl Script {
    fn has_told_of_old_versions(&self) -> bool {
        let mut findings = self.sent.iter().flat_map(|it| &it.notice.findings);
        findings
            .any(|it| it.check == Check::LifecycleWidened && it.subject == "old-version-deleted")
    }
}

#[test]
fn an_owners_cut_is_noted_although_others_wrote_over_it_while_the_versioning_was_closed() {
    let mut script = Script::new("lifecycle: {protect: {owners: '*:role/admin'}}");
    script.reads.versioning = Read::Value(Versioning::Enabled);
    script.reads.lifecycle = Read::Value(deleting_old_versions(100, 30).into());
    script.settle(0);

    script.reads.versioning = Read::Refused("AccessDenied".into());
    script.reads.lifecycle = Read::Value(deleting_old_versions(200, 3).into());
    for (second, by, days) in [(50, "admin", 100), (51, "terraform", 200)] {
        let rules = Claim::Exactly(deleting_old_versions(days, 3).into());
        script.hear((second, 52), by, ChangeKind::Lifecycle(rules));
    }
    script.settle(70);
    script.reads.versioning = Read::Value(Versioning::Enabled);
    script.settle(100);
    assert!(script.has_told_of_old_versions());
}

#[test]
fn a_passing_cut_within_the_accepted_rules_is_noted_beside_an_open_widening() {
    let mut script = Script::new("lifecycle: {protect: true}");
    script.reads.versioning = Read::Value(Versioning::Enabled);
    for (second, days, old_days) in [(0, 100, 30), (50, 20, 900)] {
        script.reads.lifecycle = Read::Value(deleting_old_versions(days, old_days).into());
        script.settle(second);
    }
    assert!(!script.has_told_of_old_versions());
    script.reads.lifecycle = Read::Value(deleting_old_versions(20, 200).into());
    script.sweep(100);
    script.reads.lifecycle = Read::Value(deleting_old_versions(20, 900).into());
    script.settle(101);
    assert!(script.has_told_of_old_versions());
}

#[test]
fn a_failed_read_of_the_versioning_lifts_no_veto() {
    let mut script = Script::new("lifecycle: {keep: {old_version_days: 10}, brake: true}");
    script.config.brake = BrakeSwitch::new(BrakeMode::DryRun, "*").unwrap();
    script.reads.versioning = Read::Value(Versioning::Enabled);
    script.settle(0);
    script.reads.lifecycle = Read::Value(deleting_old_versions(100, 3).into());
    script.settle(50);
    script.reads.versioning = Read::Failed("timeout".into());
    script.sweep(100);
    assert!(script.record.has_forbidden_rules());
}

#[test]
fn a_dry_run_is_not_told_again_after_an_owner_has_put_the_same_breach_of_the_floor() {
    let mut script = Script::knowing(
        "lifecycle: {protect: {owners: '*:role/admin'}, keep: {prefix: db/, days: 10}, brake: true}",
    );
    script.config.brake = BrakeSwitch::new(BrakeMode::DryRun, "*").unwrap();
    // The puts differ only in a harmless rule, so the findings stay the same.
    let breach = |days: u32| -> std::rc::Rc<Lifecycle> {
        let rules = json!({"Rules": [
            {"Status": "Enabled", "Prefix": "db/", "Expiration": {"Days": 3}},
            {"Status": "Enabled", "Prefix": "logs/", "Expiration": {"Days": 3}},
            {"Status": "Enabled", "AbortIncompleteMultipartUpload": {"DaysAfterInitiation": days}},
        ]});
        serde_json::from_value(rules).unwrap()
    };
    let put = |days| ChangeKind::Lifecycle(Claim::Exactly(breach(days)));
    script.reads.lifecycle = Read::Value(breach(1));
    script.hear((50, 50), "terraform", put(1));
    script.settle(60);
    let told = script.record.open_findings();
    assert!(told.len() == 2 && told.iter().all(|it| it.brake.is_some()));

    // While the rules are the owner's, the brake answers only the floor's finding.
    script.reads.lifecycle = Read::Value(breach(2));
    let mut news = script.hear((100, 100), "admin", put(2));
    news.extend(script.settle(120));
    script.reads.lifecycle = Read::Value(breach(3));
    news.extend(script.settle(200));
    assert_eq!(news, NOTHING);
}
