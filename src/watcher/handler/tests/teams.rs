//! Whose a bucket is, who hears of it, and what becomes of an account that leaves.

use serde_json::json;

use super::{NOTHING, World, expiry};
use crate::{
    domain::{
        model::{Attribute, Bucket, Topic},
        policy::Policy,
    },
    watcher::{
        event::testing::{ACCOUNT, REGION},
        handler::variables::Swept,
        sandbox::Contents,
    },
};

const MEMBER: &str = "444455556666";

fn with_teams(entry: &str) -> World {
    let mut world = World::new(entry);
    let text = format!("{{version: 1, team_tag: Team, policies: {{name: p, {entry}}}}}");
    world.setup.config.policy = Policy::parse("policy.yaml", &text).unwrap();
    world
}

fn of_team(team: &str) -> Contents {
    Contents {
        tags: [("Team".into(), team.into())].into(),
        ..Contents::default()
    }
}

/// The team of the notice that a harmful rule of so many days brings.
fn told_of_cut(world: &mut World, days: u32) -> Option<String> {
    let event = world.put_rules(&[expiry(days, "")], "terraform");
    assert!(
        world
            .send([event])
            .contains(&"lifecycle-widened".to_owned())
    );
    world.last().about.team().map(str::to_owned)
}

/// Each message of the text topic as "TYPE TEAM", and its text.
fn mail(world: &World) -> Vec<(String, String)> {
    let published = world.sandbox.published.borrow();
    let texts = published.iter().filter(|(topic, _)| *topic == Topic::Text);
    texts
        .map(|(_, message)| {
            let attribute =
                |wanted| match message.attributes.iter().find(|(name, _)| *name == wanted) {
                    Some((_, Attribute::Text(text))) => text.clone(),
                    other => panic!("{other:?}"),
                };
            (
                attribute("type") + " " + &attribute("team"),
                message.body.clone(),
            )
        })
        .collect()
}

#[test]
fn a_team_follows_its_tag_and_outlasts_the_tags_loss_but_not_the_bucket() {
    let mut world = with_teams("lifecycle: {protect: true}");
    world.add("data", of_team("payments"));
    world.sweep();
    let event = world.tag("Team", "search", "anyone");
    assert_eq!(world.send([event]), NOTHING);
    assert_eq!(told_of_cut(&mut world, 9).unwrap(), "search");

    let event = world.call("DeleteBucketTagging", json!({}), "anyone");
    world.send([event]);
    assert_eq!(told_of_cut(&mut world, 8).unwrap(), "search");

    let event = world.call("DeleteBucket", json!({}), "anyone");
    world.send([event]);
    assert_eq!(world.last().about.team(), Some("search"));
    let event = world.call("CreateBucket", json!({}), "anyone");
    world.send([event]);
    assert_eq!(told_of_cut(&mut world, 7), None);
}

#[test]
fn a_protected_tag_moves_a_bucket_only_when_its_change_is_accepted() {
    let protection = "tags: {protect: {Team: {owners: '*:role/admin'}}}";
    let mut world = with_teams(&format!("lifecycle: {{protect: true}}, {protection}"));
    world.add("data", of_team("payments"));
    world.sweep();
    let event = world.tag("Team", "elsewhere", "intern");
    assert_eq!(world.send([event]), ["tag-changed"]);
    assert_eq!(world.last().about.team(), Some("payments"));
    assert_eq!(told_of_cut(&mut world, 9).unwrap(), "payments");

    let event = world.tag("Team", "search", "admin");
    world.send([event]);
    assert_eq!(told_of_cut(&mut world, 8).unwrap(), "search");
}

#[test]
fn a_policy_without_the_key_has_no_teams() {
    let mut world = with_teams("lifecycle: {protect: true}");
    world.add("data", of_team("payments"));
    world.sweep();
    world.setup.config.policy = Policy::of("{name: p, lifecycle: {protect: true}}");
    assert_eq!(told_of_cut(&mut world, 9), None);
}

#[test]
fn each_team_has_its_own_limit_and_its_own_digest() {
    let mut world = with_teams("versioning: {allow: enabled}");
    let buckets = (0..12).map(|number| (format!("loud-{number}"), "noisy"));
    for (name, team) in buckets.chain([("calm".to_owned(), "quiet")]) {
        world.add(&name, of_team(team));
        world.handle(json!({"bucket": name})).unwrap();
    }
    world.add("stray", of_team(" "));
    world.add("found", of_team("-a b"));
    world.sweep();

    let mut mail = mail(&world);
    let kinds: Vec<&str> = mail.iter().map(|(kind, _)| kind.as_str()).collect();
    assert_eq!(kinds[..5], ["bucket noisy"; 5]);
    assert_eq!(kinds[5], "bucket quiet");
    let mut digests = mail.split_off(6);
    digests.sort();
    let lines =
        |(kind, text): &(String, String)| format!("{kind}: {}", text.matches("HIGH ").count());
    assert_eq!(
        digests.iter().map(lines).collect::<Vec<_>>(),
        ["digest -a b: 1", "digest noisy: 7", "digest none: 1"]
    );
    assert!(digests[0].1.ends_with("bucketwatch status --team='-a b'\n"));
}

#[test]
fn the_findings_of_an_account_that_leaves_end_once_and_return_with_it() {
    let mut world = World::new("versioning: {allow: enabled}");
    world.setup.swept = Swept::Organization;
    for number in 0..120 {
        let bucket = Bucket::new(&format!("far-{number}"), MEMBER, REGION);
        world.sandbox.add(bucket, Contents::default());
    }
    assert_eq!(world.sweep().len(), 120);

    // The sandbox's organization is the accounts that have buckets.
    let buckets = world.sandbox.buckets.take();
    let mut news = world.sweep();
    news.sort();
    assert_eq!(news[0], "unreadable:noted");
    assert_eq!(news[1..], ["versioning-state:unwatched"; 120]);
    let summary = &world.last().findings[0].summary;
    assert!(summary.contains("has left the organization"), "{summary}");
    assert_eq!(world.sweep(), NOTHING);

    world.sandbox.buckets.replace(buckets);
    assert_eq!(world.sweep(), ["versioning-state"; 120]);
    world.setup.swept = Swept::Listed(vec!["777788889999".into()]);
    assert_eq!(
        world.sweep().len(),
        121,
        "being taken off a list is leaving too"
    );
}

#[test]
fn an_account_that_no_sweep_ever_covered_can_leave_too() {
    let mut world = World::new("versioning: {allow: enabled}");
    world
        .sandbox
        .add(Bucket::new("far", MEMBER, REGION), Contents::default());
    let request = json!({"bucket": "far", "account": MEMBER, "region": REGION});
    assert_eq!(world.send([request]), ["versioning-state"]);
    assert_eq!(world.sweep(), NOTHING, "its events are still watched");
    world.setup.reaches_members = false;
    assert!(
        world
            .sweep()
            .contains(&"versioning-state:unwatched".to_owned())
    );
}

#[test]
fn checks_that_name_its_old_account_do_not_hide_a_bucket_that_was_remade_in_another() {
    let mut world = World::knowing("versioning: {allow: enabled}", &[], &[]);
    let deletion = world.call("DeleteBucket", json!({}), "admin");
    world.handle(deletion).unwrap();
    let remade = Bucket::new("data", MEMBER, REGION);
    world.sandbox.add(remade.clone(), Contents::default());
    for account in [MEMBER, ACCOUNT].repeat(40) {
        world.wait(20);
        let request = json!({"bucket": "data", "account": account, "region": REGION});
        world.handle(request).unwrap();
    }

    let record = world.stored().record;
    assert_eq!(record.known_bucket(), Some(&remade));
    assert_eq!(record.open_findings().len(), 1);
}
