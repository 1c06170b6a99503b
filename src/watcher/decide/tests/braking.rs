//! What happens between the brake's decision and the read that shows its write.

use super::*;
use crate::domain::{lifecycle::Disarmed, model::BrakeState, policy::BrakeMode};

/// A sweep has found a harmful rule at second 50. The brake acts on it once the read has settled, at second 60.
fn harmed() -> Script {
    let mut script = Script::knowing("lifecycle: {protect: true, brake: true}");
    script.config.brake = BrakeSwitch::new(BrakeMode::On, "*").unwrap();
    script.reads.lifecycle = Read::Value(expiring(3));
    script.sweep(50);
    script
}

#[test]
fn a_brake_that_only_seemed_to_fail_is_not_forgotten_when_its_retry_finds_the_rules_off() {
    let mut script = harmed();
    for (second, outcome) in [
        (60, Outcome::Failed("timeout".into())),
        (61, Outcome::Overtaken),
    ] {
        script.decide(second, &by_sweep());
        assert_eq!(script.record.repairs_due().len(), 1);
        script
            .record
            .conclude(|_| outcome.clone(), at(second), SETTLE);
    }
    script.reads.lifecycle = Read::Value(Disarmed::new(expiring(3), [0]).written());
    script.settle(80);
    let brake = script.record.open[0].finding.brake.as_ref();
    assert_eq!(brake.unwrap().state, BrakeState::Applied);
}

#[test]
fn a_notice_that_waited_for_the_brake_offers_the_rules_that_are_accepted_by_then() {
    let mut script = harmed();
    script.decide(60, &by_sweep());
    assert_eq!(script.record.repairs_due().len(), 1);

    let mut accepted = script.reads.settings();
    accepted.lifecycle = Some(expiring(77));
    script.record.accept(&accepted, &Default::default(), at(71));
    assert_eq!(script.settle(90), ["lifecycle-widened:open"]);
    let undo = format!("{:?}", script.last_finding().undo);
    assert!(undo.contains(":77"), "{undo}");
}

#[test]
fn a_person_who_does_what_the_brake_failed_to_is_heard_while_the_rules_cannot_be_read() {
    let mut script = harmed();
    script.decide(60, &by_sweep());
    let failed = |_: &Repair| Outcome::Failed("timeout".into());
    script.record.conclude(failed, at(60), SETTLE);

    let off = Disarmed::new(expiring(3), [0]).written();
    script.reads.lifecycle = Read::Refused("AccessDenied".into());
    let put = ChangeKind::Lifecycle(Claim::Exactly(off.clone()));
    script.hear((70, 70), "admin", put);
    script.settle(90);
    script.reads.lifecycle = Read::Value(off);
    let news = script.settle(200);
    assert_eq!(news, ["lifecycle-widened:fixed", "unreadable:fixed"]);
}
