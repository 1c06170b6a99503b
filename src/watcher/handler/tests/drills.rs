//! Only a mark in the table makes a bucket a drill's, and only for as long as it is the drill's own.

use serde_json::json;

use super::{World, expiry, finish};
use crate::{
    domain::model::{Attribute, Bucket, Notice, Topic, time::Seconds},
    watcher::{
        event::testing::{ACCOUNT, REGION},
        handler::canary::Mark,
        notify,
        ports::Clock,
        sandbox::Contents,
    },
};

const CANARY: &str = "bucketwatch-drill-1f";
const PROTECT: &str = "lifecycle: {protect: true}";

fn mark(world: &World, account: &str, seconds: i64, is_deleted: bool) {
    let mark = Mark {
        bucket: Bucket::new(CANARY, account, REGION),
        tag_key: "Team".into(),
        until: world.sandbox.now().plus(seconds),
        is_deleted,
    };
    finish(mark.save(&world.sandbox)).unwrap();
}

fn create(world: &mut World) {
    world.add(CANARY, Contents::default());
    world.sweep();
}

fn harm(world: &mut World) -> Notice {
    let rules = json!({"LifecycleConfiguration": {"Rule": [expiry(3, "")]}});
    let event = world.call_on(CANARY, "PutBucketLifecycle", rules, "anyone");
    assert_eq!(world.send([event]), ["lifecycle-widened"]);
    world.last().clone()
}

fn pages(notice: &Notice) -> bool {
    let attributes = notify::message(notice, Topic::Json, "").attributes;
    attributes.contains(&("page", Attribute::Text("true".into())))
}

#[test]
fn a_canary_is_judged_whatever_the_policy_and_its_notices_page_nobody() {
    let mut world = World::new("match: {names: prod-*}");
    mark(&world, ACCOUNT, 86_400, false);
    create(&mut world);
    let notice = harm(&mut world);
    assert!(notice.drill && !pages(&notice));
    let email = notify::message(&notice, Topic::Text, "");
    assert!(email.subject.starts_with("DRILL ") && email.body.starts_with("DRILL "));

    let deletion = world.call_on(CANARY, "DeleteBucket", json!({}), "anyone");
    mark(&world, ACCOUNT, 60, true);
    assert!(
        world
            .send([deletion])
            .iter()
            .any(|news| news.starts_with("bucket-deleted"))
    );
    assert!(world.last().drill && !pages(world.last()));
}

#[test]
fn without_a_mark_that_holds_a_canarys_name_counts_for_nothing() {
    let marks = [
        None,
        Some(("444455556666", 86_400, false)),
        Some((ACCOUNT, 0, false)),
        Some((ACCOUNT, 0, true)),
    ];
    for marked in marks {
        let mut world = World::new(PROTECT);
        if let Some((account, seconds, is_deleted)) = marked {
            mark(&world, account, seconds, is_deleted);
        }
        create(&mut world);
        let notice = harm(&mut world);
        assert!(!notice.drill && pages(&notice), "{marked:?}");
    }
}

#[test]
fn the_deletion_of_a_bucket_that_took_a_canarys_name_pages() {
    let mut world = World::new(PROTECT);
    mark(&world, ACCOUNT, 0, true);
    create(&mut world);
    let deletion = world.call_on(CANARY, "DeleteBucket", json!({}), "anyone");
    world.send([deletion]);
    assert!(pages(world.last()));
}
