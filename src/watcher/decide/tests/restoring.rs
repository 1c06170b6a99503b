use super::*;

const PINNED: &str = "tags: {protect: {Key: {value: first, restore: true}}}";
const OWNED: &str = "tags: {protect: {Key: {owners: '*:role/admin', restore: true}}}";
const RESTORED: [&str; 1] = ["tag-changed:restored"];

fn set_key(value: &str) -> Repair {
    Repair::SetTag {
        key: "Key".into(),
        value: value.into(),
    }
}

/// A restore that was recorded at second 50 by an invocation that did no more.
fn interrupted() -> Script {
    let mut script = Script::knowing(PINNED);
    script.reads.tags = tags("Key", "wrong");
    let cause = script.event((50, 50), "terraform", tagging("Key", "wrong"));
    script.decide(50, &cause);
    assert_eq!(script.record.repairs_due(), [set_key("first")]);
    script
}

#[test]
fn only_a_later_write_of_that_key_by_someone_else_undoes_a_restore() {
    let cases = [
        (48, "terraform", "Key", false),
        (49, "terraform", "Key", true),
        (51, "terraform", "Key", true),
        (51, "terraform", "Other", false),
        (51, "bucketwatch", "Key", false),
    ];
    for (time, by, key, is_undone) in cases {
        let mut script = Script::knowing(PINNED);
        script.reads.tags = tags("Key", "wrong");
        assert_eq!(
            script.hear((45, 50), "terraform", tagging("Key", "wrong")),
            RESTORED
        );
        let news = script.hear((time, 52), by, tagging(key, "wrong"));
        assert_eq!(
            news,
            if is_undone { &RESTORED[..] } else { &[] },
            "{key} by {by} at {time}"
        );
    }
}

#[test]
fn a_restored_finding_says_what_was_written_and_offers_nothing_to_accept() {
    let mut script = Script::knowing("tags: {protect: {Key: {restore: true}}}");
    script.reads.tags = tags("Key", "wrong");
    assert_eq!(
        script.hear((50, 50), "terraform", tagging("Key", "wrong")),
        RESTORED
    );
    let Finding {
        consequence,
        fix,
        accept,
        ..
    } = script.last_finding();
    assert_eq!(
        (consequence.as_deref(), accept),
        (Some("bucketwatch has put \"first\" back."), &None)
    );
    assert!(fix.starts_with("Mend the tool"));
}

#[test]
fn a_restore_waits_for_the_lease_and_keeps_its_culprit() {
    let mut script = Script::knowing(OWNED);
    script.record.lease = Some(Lease {
        until: at(90),
        granted: 1,
    });
    script.reads.tags = tags("Key", "wrong");
    assert_eq!(
        script.hear((50, 50), "terraform", tagging("Key", "wrong")),
        NOTHING
    );
    assert_eq!(script.record.next_due(at(50), SETTLE), Some(at(60)));
    assert_eq!(script.sweep(60), NOTHING);
    assert_eq!(script.record.next_due(at(60), SETTLE), Some(at(90)));
    assert_eq!(script.sweep(90), RESTORED);
    assert_eq!(script.last().notice.trigger.actor, Some(role("terraform")));
}

#[test]
fn the_event_of_its_own_role_never_starts_a_restore() {
    let mut script = Script::knowing(PINNED);
    script.reads.tags = tags("Key", "wrong");
    let cause = script.event((50, 50), "bucketwatch", tagging("Other", "value"));
    assert_eq!(script.deliver(50, &cause), NOTHING);
    assert_eq!(
        script.deliver(
            60,
            &Cause {
                is_recheck: true,
                ..cause
            }
        ),
        RESTORED
    );
}

#[test]
fn another_deployments_write_to_an_owned_key_is_not_fought() {
    let mut script = Script::knowing(OWNED);
    script.reads.tags = tags("Key", "theirs");
    script.hear((50, 50), "bucketwatch", tagging("Key", "theirs"));
    assert_eq!(script.sweep(60), ["tag-changed:open"]);
}

#[test]
fn an_inherited_restore_writes_what_the_policy_says_now() {
    let mut script = interrupted();
    script.config.policy =
        Policy::of("{name: p, tags: {protect: {Key: {value: second, restore: true}}}}");
    script.decide(55, &by_sweep());
    assert_eq!(script.record.repairs_due(), [set_key("second")]);
}

#[test]
fn a_restore_that_can_no_longer_be_made_says_why() {
    let mut unread = interrupted();
    unread.reads.tags = Read::Failed(String::new());
    assert_eq!(unread.sweep(55), ["tag-changed:open"]);
    assert!(
        unread
            .last_finding()
            .restore_error
            .as_ref()
            .unwrap()
            .contains("stopped before it could finish")
    );

    let mut deleted = interrupted();
    deleted.record.lease = Some(Lease {
        until: at(90),
        granted: 1,
    });
    let cause = deleted.event((55, 55), "terraform", ChangeKind::Deleted);
    deleted.decide(55, &cause);
    assert!(deleted.record.repairs_due().is_empty());
    assert_eq!(
        deleted.record.outbox[0].notice.findings[0]
            .restore_error
            .as_deref(),
        Some("the bucket was deleted")
    );
}

#[test]
fn a_finding_stays_open_while_its_restore_is_under_way() {
    let mut script = interrupted();
    script.record.lease = Some(Lease {
        until: at(90),
        granted: 1,
    });
    script.reads.tags = tags("Key", "first");
    for second in [55, 65, 75, 85] {
        script.decide(second, &by_sweep());
    }
    assert_eq!(script.sweep(86), RESTORED);
}

#[test]
fn a_refused_restore_is_tried_again_by_a_sweep_but_not_at_once_by_a_wake_up() {
    let wake_up = Cause {
        is_wake_up: true,
        ..by_sweep()
    };
    for (second, cause, is_tried) in [
        (70, &wake_up, false),
        (70, &by_sweep(), true),
        (500, &wake_up, true),
    ] {
        let mut script = interrupted();
        let refused = |_: &Repair| Outcome::Refused("AccessDenied".into());
        script.record.conclude(refused, at(50), SETTLE);
        script.decide(second, cause);
        assert_eq!(script.record.repairs_due().len(), usize::from(is_tried));
        assert!(script.record.open[0].finding.restore_error.is_some() || is_tried);
    }
}
