//! What `rescue` gets from the deployment.

use serde_json::json;

use super::{
    World,
    braking::{braking, good, wipe},
    expiry, finish,
};
use crate::{
    domain::model::{Incident, IncidentKind, Resolution, Topic, time::Seconds},
    watcher::{handler::incidents, ports::Clock},
};

fn incidents(world: &World) -> Vec<Incident> {
    let now = world.sandbox.now();
    let past = finish(incidents::read(&world.sandbox, "bucket#data", now, now));
    past.unwrap().incidents
}

#[test]
fn an_incident_is_there_from_the_first_notice_until_long_after_the_mending() {
    let mut world = World::knowing("lifecycle: {protect: true}", &good(), &[]);
    let harm = world.put_rules(&wipe(), "terraform");
    let began = world.sandbox.now();
    world.handle(harm).unwrap();
    let [at_once] = &incidents(&world)[..] else {
        panic!()
    };
    assert_eq!(
        (at_once.harmful[0].since, at_once.harmful[0].until),
        (began, None)
    );

    world.wait(999);
    world.change(&[expiry(1, "")], "terraform");
    world.change(&good(), "admin");
    assert!(
        world
            .stored()
            .record
            .memory
            .chronicle
            .harmful_sets
            .is_empty()
    );
    let [later] = &incidents(&world)[..] else {
        panic!()
    };
    assert_eq!(
        (&later.id, later.kind),
        (&at_once.id, IncidentKind::Unwanted)
    );
    assert_eq!(json!(later.accepted.rules), json!(good()));
    let times: Vec<_> = later
        .harmful
        .iter()
        .map(|it| (it.since, it.until))
        .collect();
    let second = began.plus(1_000);
    assert_eq!(
        times,
        [(began, Some(second)), (second, Some(second.plus(2_001)))]
    );
}

#[test]
fn rules_that_stand_get_their_end_however_many_came_before_them() {
    let mut world = World::knowing("lifecycle: {protect: true}", &good(), &[]);
    let mut late_events = Vec::new();
    for prefix in ["a/", "b/", "c/", "d/", "e/"] {
        late_events.push(world.put_rules(&[expiry(1, prefix)], "terraform"));
        world.wait(300);
    }
    late_events.push(world.put_rules(&[expiry(1, "last/")], "terraform"));
    world.send(late_events);
    world.change(&good(), "admin");
    let harmful = incidents(&world).remove(0).harmful;
    assert_eq!(harmful.len(), 6);
    assert!(harmful.iter().all(|it| it.until.is_some()));
}

#[test]
fn the_brake_ends_it() {
    let mut world = braking("lifecycle: {protect: true, brake: true}");
    world.change(&wipe(), "terraform");
    let harmful = &incidents(&world)[0].harmful[0];
    assert_eq!(harmful.until, Some(harmful.since));
}

#[test]
fn accepting_a_milder_rule_leaves_the_wipe_before_it_unwanted() {
    let mut world = World::knowing(
        "lifecycle: {protect: {owners: '*:role/admin'}}",
        &good(),
        &[],
    );
    world.change(&wipe(), "intern");
    world.change(&[expiry(2, "tmp/")], "intern");
    world.accept_last_read();
    world.change(&[expiry(1, "tmp/")], "admin");
    let kinds: Vec<_> = incidents(&world).iter().map(|it| it.kind).collect();
    assert_eq!(
        kinds,
        [
            IncidentKind::Unwanted,
            IncidentKind::Accepted,
            IncidentKind::Owner
        ]
    );
}

/// With versioning, so that an expiry only hides.
fn versioned(mut world: World) -> World {
    let event = world.put_versioning("Enabled", "admin");
    world.send([event]);
    world
}

#[test]
fn an_acceptance_leads_to_a_rescue_only_of_what_other_rules_hid() {
    let mut world = versioned(World::knowing("lifecycle: {protect: true}", &good(), &[]));
    world.change(&wipe(), "intern");
    world.change(&[expiry(2, "tmp/")], "intern");
    world.accept_last_read();
    let resolved = world.lead();
    assert_eq!(resolved.resolution, Some(Resolution::Accepted));
    assert!(resolved.rescue.is_some() && resolved.fix.starts_with("Look for missing objects"));

    world.change(&[expiry(1, "tmp/")], "intern");
    world.accept_last_read();
    let resolved = world.lead();
    assert_eq!(
        (&resolved.rescue, resolved.fix.as_str()),
        (&None, "Nothing.")
    );
}

#[test]
fn the_brakes_notice_leads_to_a_rescue() {
    let mut world = versioned(braking("lifecycle: {protect: true, brake: true}"));
    world.change(&wipe(), "terraform");
    let email = world.published(Topic::Text).pop().unwrap();
    assert!(
        email.contains("\nStopped") && email.contains("bucketwatch rescue data"),
        "{email}"
    );
}

#[test]
fn large_rules_come_back_whole() {
    let many: Vec<_> = (0..1000)
        .map(|it| expiry(30, &format!("{it:0>400}/")))
        .collect();
    let mut world = World::knowing("lifecycle: {protect: true}", &many, &[]);
    world.change(&wipe(), "terraform");
    world.accept_last_read();
    assert_eq!(json!(incidents(&world)[0].accepted.rules), json!(many));
}
