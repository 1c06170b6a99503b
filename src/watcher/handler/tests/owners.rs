//! An owner's change is accepted, whatever order events come in, and never undone.

use serde_json::json;

use super::{NOTHING, World, expiry};
use crate::watcher::sandbox::Contents;

fn staged() -> World {
    World::knowing(
        "tags: {protect: {Stage: {owners: '*:role/release', restore: true}}}",
        &[],
        &[("Stage", "first")],
    )
}

#[test]
fn the_owners_newest_value_is_restored_in_any_order_of_arrival() {
    for order in [
        [0, 1, 2],
        [0, 2, 1],
        [1, 0, 2],
        [1, 2, 0],
        [2, 0, 1],
        [2, 1, 0],
    ] {
        let mut world = staged();
        let events = [
            world.tag("Stage", "one", "release"),
            world.tag("Stage", "two", "release"),
            world.tag("Stage", "stale", "terraform"),
        ];
        assert_eq!(
            world.send(order.map(|place| events[place].clone())),
            ["tag-changed:restored"],
            "{order:?}"
        );
        assert_eq!(world.tags()["Stage"], "two");
    }
}

#[test]
fn a_change_with_no_event_is_reported_and_left_alone_until_the_owners_event_comes() {
    let mut world = staged();
    let late = world.tag("Stage", "promoted", "release");
    assert_eq!(world.sweep(), ["tag-changed"]);
    assert!(
        world.last().findings[0]
            .restore_error
            .as_ref()
            .unwrap()
            .contains("may have been an owner")
    );
    assert_eq!(world.send([late]), ["tag-changed:accepted"]);
    assert_eq!(
        (world.tags()["Stage"].as_str(), world.metrics.missed_events),
        ("promoted", 1)
    );
}

#[test]
fn a_number_is_restored_only_in_a_spelling_that_was_read() {
    let mut world = staged();
    let seen = world.tag("Stage", "1.10", "release");
    assert_eq!(world.send([seen]), NOTHING);
    let overwritten = world.tag("Stage", "other", "terraform");
    assert_eq!(
        (world.send([overwritten]), world.tags()["Stage"].as_str()),
        (vec!["tag-changed:restored".into()], "1.10")
    );

    let events = [
        world.tag("Stage", "2.50", "release"),
        world.tag("Stage", "other", "terraform"),
    ];
    assert_eq!(
        (world.send(events), world.tags()["Stage"].as_str()),
        (vec!["tag-changed".into()], "other")
    );
}

#[test]
fn an_owners_widening_is_noted_and_a_write_back_blesses_nothing() {
    let mut world = World::knowing(
        "lifecycle: {protect: {owners: '*:role/nexus'}}",
        &[expiry(90, "")],
        &[],
    );
    for (days, by, news) in [
        (30, "nexus", &["lifecycle-widened:noted"][..]),
        (3, "terraform", &["lifecycle-widened"]),
        (3, "nexus", &[]),
    ] {
        let event = world.put_rules(&[expiry(days, "")], by);
        assert_eq!(world.send([event]), news, "{days} days by {by}");
    }
}

#[test]
fn the_settled_read_supplies_a_body_that_cloudtrail_left_out() {
    let mut world = World::knowing("versioning: {protect: {owners: '*:role/admin'}}", &[], &[]);
    let mut event = world.put_versioning("Enabled", "admin");
    event["requestParameters"] = json!({"bucketName": "data"});
    assert_eq!(world.send([event]), NOTHING);
    let event = world.put_versioning("Suspended", "terraform");
    assert_eq!(world.send([event]), ["versioning-changed"]);
    assert_eq!(world.last().findings[0].before.as_deref(), Some("enabled"));
}

#[test]
fn an_owners_write_that_the_first_reads_did_not_show_is_what_is_restored() {
    let mut world =
        World::new("tags: {protect: {Stage: {owners: '*:role/release', restore: true}}}");
    let old = Contents {
        tags: [("Stage".into(), "old".into())].into(),
        ..Contents::default()
    };
    world.add("data", old.clone());
    world.handle(json!({"bucket": "data"})).unwrap();
    world.wait(110);
    let late = world.tag("Stage", "new", "release");
    // The read that settles the first one still shows the tags from before.
    world.add("data", old.clone());
    world.wait(20);
    assert_eq!(world.stored().record.accepted().tags, Some(old.tags));
    let overwritten = world.tag("Stage", "other", "terraform");
    assert_eq!(world.send([late, overwritten]), ["tag-changed:restored"]);
    assert_eq!(world.tags()["Stage"], "new");
}
