//! The brake and a person write at about the same time, and S3 has no conditional write.

use std::rc::Rc;

use serde_json::{Value, json};

use super::{
    NOTHING, World,
    braking::{BRAKED, WIDENED, braking, good, wipe, wipe_switched_off},
    expiry, finish,
};
use crate::{
    domain::model::{BrakeState, Planned, Topic},
    watcher::ports::{Clock, Failure},
};

impl World {
    /// The brake has acted on a stale read, and so replaced `theirs`. Returns the event of that put.
    fn overwrite(&mut self, theirs: &[Value]) -> Value {
        let harm = self.put_rules(&wipe(), "terraform");
        let harmful = self.sandbox.buckets.borrow().clone();
        let mut mend = self.put_rules(theirs, "admin");
        mend["eventTime"] = harm["eventTime"].clone();
        self.sandbox.buckets.replace(harmful);
        self.send([harm]);
        mend
    }

    /// Unlike `accept`, it queues no check.
    fn accept_quietly(&mut self) {
        let mut stored = self.stored();
        let read = stored.record.last_read();
        let now = self.sandbox.now();
        stored.record.accept(&read, &Default::default(), now);
        assert!(finish(stored.commit(&self.sandbox)).unwrap());
    }

    fn approve_rules(&mut self, rules: &[Value]) {
        let lifecycle = serde_json::from_value(json!({"Rules": rules})).unwrap();
        let plan = Planned {
            lifecycle: Some(Rc::new(lifecycle)),
            ..Planned::default()
        };
        let mut stored = self.stored();
        let now = self.sandbox.now();
        stored.record.approve(&plan, &Default::default(), now);
        assert!(finish(stored.commit(&self.sandbox)).unwrap());
    }

    fn get_no_answer_to_the_brake(&mut self) {
        let harm = self.put_rules(&wipe(), "terraform");
        let failure = Failure::Transient("InternalError".into());
        self.sandbox.repairs_fail.replace(Some(failure));
        self.handle(harm).unwrap_err();
    }
}

#[test]
fn a_change_that_it_overwrote_is_told_with_the_rules_that_came_back() {
    let mut world = braking(BRAKED);
    let mut kept = expiry(3, "tmp/");
    kept["ID"] = json!("scratch");
    let harmful = [kept, expiry(1, "db/")];
    let harm = world.put_rules(&harmful, "terraform");
    let late = world.put_rules(&[expiry(900, "tmp/")], "admin");
    // Reads still show the harmful rules.
    world.put_rules(&harmful, "nobody");
    assert_eq!(world.send([harm]), WIDENED);
    assert_eq!(
        [world.send([late.clone()]), world.send([late])].concat(),
        WIDENED
    );
    let finding = world.lead();
    assert!(
        finding
            .brake
            .as_ref()
            .unwrap()
            .overwrote
            .as_ref()
            .unwrap()
            .ends_with("role/admin")
    );
    assert!(
        finding.fix.contains("the rule \"scratch\" back in force")
            && finding.fix.contains(r#""Days":900"#)
    );
}

#[test]
fn a_deletion_of_all_rules_that_it_overwrote_is_told_too() {
    let mut world = braking(BRAKED);
    let harm = world.put_rules(&wipe(), "terraform");
    let late = world.call("DeleteBucketLifecycle", json!({}), "admin");
    world.put_rules(&wipe(), "nobody");
    assert_eq!([world.send([harm]), world.send([late])], [WIDENED; 2]);
    assert!(world.lead().fix.contains("delete-bucket-lifecycle"));
}

#[test]
fn it_says_that_it_overwrote_a_return_to_the_rules_that_stood_before() {
    let mut world = braking(BRAKED);
    let mend = world.overwrite(&good());
    world.send([mend]);
    let overwrote = world.lead().brake.as_ref().unwrap().overwrote.as_ref();
    assert!(overwrote.unwrap().contains("role/admin"));
}

#[test]
fn an_overwritten_change_is_told_even_if_the_finding_ends_as_it_is_learned_of() {
    for is_reworded_by_a_stale_read in [false, true] {
        let mut world = braking(BRAKED);
        let mend = world.overwrite(&[expiry(9, "tmp/")]);
        world.accept_quietly();
        if is_reworded_by_a_stale_read {
            world.put_rules(&[expiry(1, "")], "nobody");
            world.handle(json!({"bucket": "data"})).unwrap();
            world.put_rules(&wipe_switched_off(), "nobody");
        }
        world.send([mend]);
        let told = world.published(Topic::Json).concat();
        assert!(told.contains("The brake overwrote a change by"), "{told}");
    }
}

#[test]
fn after_the_finding_has_ended_an_overwritten_change_is_told_if_it_spared_objects() {
    for (days, news) in [(900, &["lifecycle-widened:noted"][..]), (2, &NOTHING)] {
        let mut world = braking(BRAKED);
        let harmful = [expiry(3, "tmp/"), expiry(1, "db/")];
        let harm = world.put_rules(&harmful, "terraform");
        let late = world.put_rules(&[expiry(days, "tmp/")], "admin");
        // Reads still show the harmful rules.
        world.put_rules(&harmful, "nobody");
        assert_eq!(world.send([harm]), WIDENED);
        world.accept_quietly();
        assert_eq!(world.sweep(), ["lifecycle-widened:accepted"]);
        assert_eq!(world.sweep(), ["lifecycle-relaxed"]);

        assert_eq!(world.send([late.clone()]), news);
        let names_them = world.lead().fix.contains("role/admin, which spared");
        assert_eq!(names_them, !news.is_empty(), "{}", world.lead().fix);
        assert_eq!(world.send([late]), NOTHING);
    }
}

#[test]
fn the_harms_own_event_is_no_overwritten_change_even_if_it_is_late_and_has_no_body() {
    let mut world = braking(BRAKED);
    let mut harm = world.put_rules(&wipe(), "terraform");
    harm["requestParameters"] = json!({"bucketName": "data"});
    world.send([json!({"bucket": "data"})]);
    assert_eq!(world.brake_state(), Some(BrakeState::Applied));
    assert_eq!(world.send([harm]), NOTHING);
}

#[test]
fn a_persons_put_of_what_the_brake_failed_to_write_is_theirs_however_late_its_event() {
    let mut world = braking(BRAKED);
    world.get_no_answer_to_the_brake();
    let late = world.put_rules(&wipe_switched_off(), "admin");
    world.send([]);
    assert_eq!(world.brake_state(), Some(BrakeState::Applied));
    assert_eq!(
        world.send([late]),
        ["lifecycle-relaxed", "lifecycle-widened:fixed"]
    );
}

#[test]
fn a_put_of_the_same_rules_from_before_the_harm_does_not_end_the_finding() {
    let mut world = braking(BRAKED);
    let earlier = world.put_rules(&wipe_switched_off(), "admin");
    world.get_no_answer_to_the_brake();
    // The write was made after all.
    world.put_rules(&wipe_switched_off(), "nobody");
    assert_eq!(world.send([earlier]), [WIDENED; 2].concat());
    assert_eq!(world.brake_state(), Some(BrakeState::Applied));
}

#[test]
fn an_owners_cut_is_told_although_an_approved_breach_of_the_floor_has_replaced_it() {
    let mut world = braking(
        "lifecycle: {protect: {owners: '*:role/admin'}, keep: {prefix: db/, days: 365}, brake: true}",
    );
    let breach = [expiry(1, "tmp/"), expiry(1, "db/")];
    world.approve_rules(&breach);

    let cut = world.put_rules(&[expiry(2, "tmp/")], "admin");
    let applied = world.put_rules(&breach, "terraform");
    let news = world.send([cut, applied]);
    assert!(news.contains(&"lifecycle-widened:noted".into()), "{news:?}");
}

#[test]
fn a_cut_that_stood_is_told_although_an_approved_breach_of_the_floor_goes_further() {
    let mut world =
        braking("lifecycle: {protect: true, keep: {prefix: db/, days: 10}, brake: true}");
    let breach = [expiry(3, "")];
    world.approve_rules(&breach);

    let cut = world.put_rules(&[expiry(3, "tmp/"), expiry(20, "")], "terraform");
    world.wait(600);
    let applied = world.put_rules(&breach, "terraform");
    let news = world.send([cut, applied]);
    assert!(news.contains(&"lifecycle-widened:noted".into()), "{news:?}");
}
