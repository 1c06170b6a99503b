//! The brake, from the event to the notice, and from there to its release.

use serde_json::{Value, json};

use super::{NOTHING, World, expiry};
use crate::domain::{
    model::{BrakeState, Topic, Versioning, rules::RuleStatus},
    policy::{BrakeMode, BrakeSwitch},
};
use crate::watcher::ports::{Clock, Failure};

pub const BRAKED: &str = "lifecycle: {protect: true, brake: true}";
const FLOOR: &str = "lifecycle: {keep: {prefix: db/, days: 365}, brake: true}";
pub const WIDENED: [&str; 1] = ["lifecycle-widened"];

pub fn good() -> [Value; 1] {
    [expiry(3, "tmp/")]
}

pub fn wipe() -> [Value; 1] {
    let mut rule = expiry(3, "");
    rule["ID"] = json!("wipe");
    rule["AbortIncompleteMultipartUpload"] = json!({"DaysAfterInitiation": 7});
    [rule]
}

pub fn wipe_switched_off() -> [Value; 1] {
    let [mut rule] = wipe();
    rule["Status"] = json!("Disabled");
    [rule]
}

pub fn braking(entry: &str) -> World {
    let mut world = World::knowing(entry, &good(), &[]);
    world.setup.config.brake = BrakeSwitch::new(BrakeMode::On, "da*").unwrap();
    world
}

impl World {
    fn enabled(&self) -> Vec<bool> {
        let buckets = self.sandbox.buckets.borrow();
        let rules = buckets["data"].1.lifecycle.rules.iter();
        rules
            .map(|rule| rule.status == RuleStatus::Enabled)
            .collect()
    }

    pub fn brake_state(&self) -> Option<BrakeState> {
        self.lead().brake.as_ref().map(|brake| brake.state)
    }
}

#[test]
fn the_first_two_lines_say_what_was_about_to_be_lost_and_that_it_was_stopped() {
    let mut world = braking(BRAKED);
    let event = world.put_rules(&wipe(), "terraform");
    world.handle(event).unwrap();
    assert_eq!((world.enabled(), world.metrics.brakes), (vec![false], 1));
    assert_eq!([world.send([]), world.sweep()].concat(), WIDENED);
    insta::assert_snapshot!(world.published(Topic::Text)[0]);
    assert_eq!(world.change(&good(), "admin"), ["lifecycle-widened:fixed"]);
}

#[test]
fn a_dry_run_and_an_unlisted_bucket_say_that_nothing_was_stopped_until_it_is() {
    for (mode, list, state) in [
        (BrakeMode::DryRun, "*", BrakeState::DryRun),
        (BrakeMode::On, "other", BrakeState::Failed),
    ] {
        let mut world = braking(BRAKED);
        let on = std::mem::replace(
            &mut world.setup.config.brake,
            BrakeSwitch::new(mode, list).unwrap(),
        );
        assert_eq!(world.change(&wipe(), "terraform"), WIDENED);
        assert_eq!(
            (world.brake_state(), world.enabled()),
            (Some(state), vec![true])
        );
        assert!(
            world.published(Topic::Text)[0]
                .lines()
                .nth(1)
                .unwrap()
                .starts_with("Not stopped")
        );
        world.setup.config.brake = on;
        assert_eq!(world.sweep(), WIDENED);
        assert_eq!(
            (world.brake_state(), world.enabled()),
            (Some(BrakeState::Applied), vec![false])
        );
    }
}

#[test]
fn a_refused_brake_is_counted_and_holds_no_notice_back() {
    let mut world = braking(BRAKED);
    let denied = Failure::Refused("AccessDenied".into());
    world.sandbox.repairs_fail.replace(Some(denied));
    let event = world.put_rules(&wipe(), "terraform");
    world.handle(event).unwrap();
    assert_eq!(world.news(), WIDENED);
    assert_eq!(
        (world.brake_state(), world.enabled()),
        (Some(BrakeState::Failed), vec![true])
    );
    assert_eq!((world.metrics.brakes, world.metrics.failed_brakes), (0, 1));
}

#[test]
fn every_attempt_is_braked_and_the_third_notice_says_who_keeps_trying() {
    let mut world = braking(BRAKED);
    let told = [0; 5].map(|_| {
        let news = world.change(&wipe(), "terraform");
        assert_eq!(world.enabled(), [false]);
        news.len()
    });
    assert_eq!(told, [1, 1, 1, 0, 0]);
    let says_who = world
        .notices
        .iter()
        .map(|it| it.findings[0].fix.contains("role/terraform keeps trying"));
    assert_eq!(says_who.collect::<Vec<_>>(), [false, false, true]);
}

#[test]
fn switching_the_brake_off_keeps_its_finding_and_tells_when_the_rule_is_on_again() {
    let mut world = braking(BRAKED);
    world.change(&wipe(), "terraform");
    world.setup.config.brake = BrakeSwitch::default();
    assert_eq!(world.sweep(), NOTHING);
    assert_eq!(world.change(&wipe(), "terraform"), WIDENED);
    assert_eq!((world.brake_state(), world.enabled()), (None, vec![true]));
}

#[test]
fn a_change_that_no_event_proves_is_told_at_once_and_braked_when_settled() {
    let mut world = braking(BRAKED);
    world.put_rules(&wipe(), "terraform");
    world.handle(json!({"bucket": "data"})).unwrap();
    assert_eq!(
        (world.news().len(), world.brake_state(), world.enabled()),
        (1, None, vec![true])
    );
    assert_eq!(world.send([]), WIDENED);
    assert_eq!(world.enabled(), [false]);
}

#[test]
fn accepting_takes_the_authors_rules_and_leaves_switching_them_on_to_a_person() {
    let mut world = braking(BRAKED);
    world.change(&wipe(), "terraform");
    let (acceptance, news) = world.accept_last_read();
    assert_eq!(acceptance.still_off.unwrap().places(), [0]);
    assert_eq!(news, ["lifecycle-widened:accepted"]);
    assert!(
        world
            .lead()
            .fix
            .contains("still has the rule \"wipe\" switched off")
    );
    assert_eq!(world.sweep(), ["lifecycle-relaxed"]);
    assert_eq!(
        world.change(&wipe(), "terraform"),
        ["lifecycle-relaxed:fixed"]
    );
    assert_eq!(world.enabled(), [true]);
}

#[test]
fn a_person_sees_the_braked_rule_before_the_function_has_read_its_own_write() {
    let mut world = braking(BRAKED);
    let event = world.put_rules(&wipe(), "terraform");
    world.handle(event).unwrap();
    let present = world.sandbox.buckets.borrow()["data"].1.reads().settings();
    let braked = world.stored().record.braked_in(&present).unwrap();
    assert_eq!(json!(braked.read().rules), json!(wipe()));
    assert_eq!(Some(braked.written()), present.lifecycle);
}

#[test]
fn nobody_can_accept_rules_that_newly_break_a_braked_floor() {
    let mut world = braking(FLOOR);
    let accepted = world.stored().record.accepted();
    assert_eq!(world.change(&wipe(), "terraform"), ["expires-too-soon"]);
    let (acceptance, news) = world.accept_last_read();
    assert!(acceptance.has_refused_rules && news.is_empty());

    // Nor can whoever is quicker than the function.
    let unseen = [expiry(2, "db/")];
    world.put_rules(&unseen, "terraform");
    let mut stored = world.stored();
    let present = world.sandbox.buckets.borrow()["data"].1.reads().settings();
    let now = world.sandbox.now();
    stored.record.accept(&present, &Default::default(), now);
    super::finish(stored.commit(&world.sandbox)).unwrap();
    world.sweep();
    assert_eq!(
        (world.stored().record.accepted(), world.enabled()),
        (accepted, vec![false])
    );
}

#[test]
fn an_owner_is_braked_only_for_the_floor() {
    let mut world = braking(
        "lifecycle: {protect: {owners: '*:role/admin'}, keep: {prefix: db/, days: 365}, brake: true}",
    );
    world.change(&[expiry(1, "tmp/"), expiry(1, "db/")], "admin");
    assert_eq!(world.enabled(), [true, false]);
    world.change(&good(), "intern");
    assert!(world.stored().record.open.is_empty());
    assert_eq!(
        world.change(&[expiry(1, "tmp/")], "admin"),
        ["lifecycle-widened:noted"]
    );
}

#[test]
fn versioning_is_switched_back_on_three_times_a_day_and_enabled_stays_accepted() {
    for (policy, check) in [
        ("protect: true", "versioning-changed"),
        ("allow: enabled", "versioning-state"),
    ] {
        let mut world = braking(&format!("versioning: {{{policy}, restore: true}}"));
        let enable = world.put_versioning("Enabled", "admin");
        world.send([enable]);
        world.accept_last_read();
        let news = [0; 4].map(|_| {
            let event = world.put_versioning("Suspended", "terraform");
            world.send([event]).concat()
        });
        let restored = format!("{check}:restored");
        assert_eq!(news, [&restored, &restored, &restored, check]);
        assert_eq!(world.brake_state(), Some(BrakeState::Failed));
        assert_eq!(
            world.stored().record.accepted().versioning,
            Some(Versioning::Enabled)
        );
    }
}

#[test]
fn a_later_finding_about_a_braked_rule_says_that_it_is_off() {
    let mut world = braking(BRAKED);
    let [mut rule] = wipe();
    rule["NoncurrentVersionExpiration"] = json!({"NoncurrentDays": 1});
    assert_eq!(world.change(&[rule], "terraform"), WIDENED);

    let event = world.put_versioning("Enabled", "admin");
    world.send([event]);
    let open = world.stored().record.open_findings();
    let later = open.iter().find(|it| it.subject == "old-version-deleted");
    let brake = later.unwrap().brake.as_ref();
    assert_eq!(brake.map(|it| it.state), Some(BrakeState::Applied));
}

#[test]
fn an_owner_who_saves_the_braked_rules_does_not_accept_them_as_they_were() {
    let mut world = braking("lifecycle: {protect: {owners: '*:role/admin'}, brake: true}");
    world.change(&wipe(), "terraform");
    let mut event = world.put_rules(&wipe_switched_off(), "admin");
    event["requestParameters"] = json!({"bucketName": "data"});
    world.send([event]);
    assert_eq!(world.change(&wipe(), "terraform"), WIDENED);
    assert_eq!(world.enabled(), [false]);
}

#[test]
fn putting_the_accepted_rules_back_ends_the_finding_even_if_the_brake_wrote_just_those() {
    let dormant = wipe_switched_off();
    let mut world = World::knowing(BRAKED, &dormant, &[]);
    world.setup.config.brake = BrakeSwitch::new(BrakeMode::On, "*").unwrap();
    assert_eq!(world.change(&wipe(), "terraform"), WIDENED);
    assert_eq!(world.enabled(), [false]);
    assert_eq!(world.change(&dormant, "admin"), ["lifecycle-widened:fixed"]);
}
