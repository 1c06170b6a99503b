//! No loss goes untold, and no advice causes one.

use serde_json::{Value, json};

use super::{NOTHING, World, expiry};
use crate::domain::model::{Finding, Severity, Topic, Trigger, time::DAY};
use crate::watcher::ports::Clock;

const PROTECTED: &str = "lifecycle: {protect: true}";
const OWNED: &str = "lifecycle: {protect: {owners: '*:role/admin'}}";
const WIDENED: [&str; 1] = ["lifecycle-widened"];
const NOTED: [&str; 1] = ["lifecycle-widened:noted"];

impl World {
    pub fn change(&mut self, rules: &[Value], by: &str) -> Vec<String> {
        let event = self.put_rules(rules, by);
        self.send([event])
    }

    pub fn lead(&self) -> &Finding {
        self.last().lead().unwrap()
    }

    /// Accepts what the function last read, and has it check again.
    pub fn accept_last_read(&mut self) -> (crate::watcher::decide::Acceptance, Vec<String>) {
        let mut stored = self.stored();
        let read = stored.record.last_read();
        let acceptance = stored
            .record
            .accept(&read, &Trigger::manual(), self.sandbox.now());
        assert!(super::finish(stored.commit(&self.sandbox)).unwrap());
        (acceptance, self.send([json!({"bucket": "data"})]))
    }
}

fn cleanup(days: u32) -> Value {
    json!({"Status": "Enabled", "Filter": {}, "NoncurrentVersionExpiration": {"NoncurrentDays": days}})
}

#[test]
fn a_cut_after_a_relaxation_is_noted_with_the_way_back() {
    for (prefix, days, severity) in [
        ("logs/", 31, Severity::Critical),
        ("logs/", 30, Severity::Medium),
        ("", 30, Severity::Critical),
    ] {
        let mut world = World::knowing(PROTECTED, &[expiry(30, prefix)], &[]);
        assert_eq!(
            world.change(&[expiry(365, prefix)], "terraform"),
            ["lifecycle-relaxed"]
        );
        assert!(
            world.lead().fix.contains("bucketwatch impact"),
            "its undo deletes sooner"
        );
        assert!(
            world
                .change(&[expiry(days, prefix)], "admin")
                .contains(&NOTED[0].into())
        );
        let cut = world
            .notices
            .iter()
            .rev()
            .flat_map(|it| &it.findings)
            .find(|it| it.check.to_string() == WIDENED[0]);
        let cut = cut.unwrap();
        assert_eq!(cut.severity, severity, "{prefix} {days}");
        assert!(cut.undo[0].contains(r#""Days":365"#) && !cut.fix.contains("impact"));
    }
}

#[test]
fn the_way_back_after_an_incident_is_no_news_and_a_day_later_a_relaxation_is_watched_again() {
    let good = [expiry(3, "tmp/")];
    let mut world = World::knowing(PROTECTED, &good, &[]);
    assert_eq!(world.change(&[expiry(3, "")], "terraform"), WIDENED);
    world.change(&[expiry(900, "tmp/")], "admin");
    assert_eq!(world.change(&good, "admin"), ["lifecycle-relaxed:fixed"]);
    world.wait(DAY);
    world.change(&[expiry(900, "tmp/")], "admin");
    assert_eq!(
        world.change(&good, "admin"),
        [NOTED[0], "lifecycle-relaxed:fixed"]
    );
}

#[test]
fn harm_that_is_over_is_told_once_if_it_was_read_or_stood_long_enough() {
    // How long it stood, whether it was read, and whether the events come in order.
    for (seconds, is_read, is_in_order, is_told) in [
        (200, false, true, true),
        (200, false, false, true),
        (60, false, true, false),
        (5, true, true, true),
    ] {
        let good = [expiry(3, "tmp/")];
        let mut world = World::knowing(OWNED, &good, &[]);
        let harm = world.put_rules(&[expiry(1, "")], "admin");
        if is_read {
            world.handle(harm.clone()).unwrap();
        }
        world.wait(seconds);
        let mend = world.put_rules(&good, "admin");
        let news = match is_in_order {
            true => world.send([harm.clone(), mend]),
            false => [world.send([mend]), world.send([harm.clone()])].concat(),
        };
        assert_eq!(
            news.len(),
            usize::from(is_told),
            "{seconds} {is_read} {is_in_order}"
        );
        if is_told {
            assert_eq!(world.lead().exposed_seconds, Some(seconds + 1));
            assert!(world.last().trigger.caused && world.lead().fix.contains("role/admin"));
        }
        assert_eq!([world.send([harm]), world.sweep()], [NOTHING; 2]);
    }
}

#[test]
fn a_finding_that_told_of_harm_is_not_followed_by_a_note() {
    let good = [expiry(3, "tmp/")];
    let mut world = World::knowing(OWNED, &good, &[]);
    let harm = world.put_rules(&[expiry(1, "")], "intern");
    world.handle(harm).unwrap();
    assert_eq!(world.news(), WIDENED, "a stranger's event needs no wait");
    assert_eq!(world.change(&good, "intern"), ["lifecycle-widened:fixed"]);
    assert!(
        world
            .lead()
            .summary
            .starts_with("Fixed: no object expires sooner")
    );
}

#[test]
fn a_floors_finding_stands_for_a_note_only_if_it_speaks_of_the_same_objects() {
    let policy = "lifecycle: {protect: {owners: '*:role/admin'}, keep: {prefix: repo/, days: 90}}";
    for (prefix, is_noted) in [("repo/", false), ("", true)] {
        let good = [expiry(3, "tmp/")];
        let mut world = World::knowing(policy, &good, &[]);
        let harm = world.put_rules(&[expiry(3, "tmp/"), expiry(5, prefix)], "admin");
        world.handle(harm).unwrap();
        assert_eq!(world.news(), ["expires-too-soon"]);
        let news = world.change(&good, "admin");
        assert_eq!(news.contains(&NOTED[0].into()), is_noted, "{prefix}");
    }
}

#[test]
fn reads_that_flip_do_not_crowd_out_harm_that_was_read_once() {
    let good = [expiry(3, "tmp/")];
    let mut world = World::knowing(OWNED, &good, &[]);
    let harm = world.put_rules(&[expiry(1, "")], "admin");
    world.handle(harm).unwrap();
    for days in [4, 3].repeat(10) {
        world.put_rules(&[expiry(days, "tmp/")], "admin");
        world.handle(json!({"bucket": "data"})).unwrap();
    }
    assert!(world.change(&good, "admin").contains(&NOTED[0].into()));
}

#[test]
fn no_undo_breaks_a_floor_and_mending_one_is_accepted() {
    let policy = "lifecycle: {protect: true, keep: {prefix: repo/, days: 90}}";
    let mut world = World::knowing(policy, &[expiry(35, "")], &[]);
    assert_eq!(
        world.change(&[expiry(60, "")], "admin"),
        ["expires-too-soon", "lifecycle-relaxed"]
    );
    let relaxed = &world.last().findings[1];
    assert!(relaxed.undo.is_empty() && relaxed.fix.contains("break a floor"));
    world.change(&[expiry(60, "tmp/")], "admin");
    assert!(world.stored().record.open.is_empty());
    assert_eq!(
        json!(world.stored().record.accepted().lifecycle.unwrap().rules),
        json!([expiry(60, "tmp/")])
    );
}

#[test]
fn an_undo_that_is_too_large_says_who_runs_which_line() {
    let many: Vec<Value> = (0..400).map(|it| expiry(30, &format!("{it}/"))).collect();
    for (by, fetch) in [("intern", "--accepted-lifecycle"), ("admin", "--rules")] {
        let mut world = World::knowing(OWNED, &many, &[]);
        world.change(&[expiry(1, "")], by);
        let Finding { undo, fix, .. } = world.lead();
        assert!(
            undo.len() == 2 && undo[0].contains(fetch) && fix.contains("run the first in account")
        );
    }
}

#[test]
fn a_cleanup_is_played_down_only_if_it_comes_with_versioning() {
    for (seconds, severity) in [(100, Severity::Medium), (200, Severity::Critical)] {
        let mut world = World::knowing(PROTECTED, &[], &[]);
        let versioning = world.put_versioning("Enabled", "terraform");
        world.handle(versioning).unwrap();
        world.wait(seconds);
        assert_eq!(
            [world.change(&[cleanup(30)], "terraform"), world.sweep()].concat(),
            WIDENED
        );
        assert_eq!(world.lead().severity, severity);
        world.change(&[cleanup(1)], "terraform");
        assert_eq!(world.lead().severity, Severity::Critical);
    }
}

#[test]
fn a_new_buckets_second_put_is_held_against_its_first_and_its_creator_is_named() {
    let mut world = World::new("lifecycle: {protect: true}, tags: {require: {Team: '*'}}");
    let events = [
        world.call("CreateBucket", json!({}), "founder"),
        world.put_rules(&[expiry(35, "tmp/")], "terraform"),
        world.put_rules(&[expiry(35, "")], "script"),
    ];
    assert_eq!(
        world.send(events),
        [NOTED[0], "tag-required", "expires-everything:noted"]
    );
    let actor = |place: usize| {
        world.notices[place]
            .trigger
            .culprit()
            .unwrap()
            .rsplit('/')
            .next()
    };
    assert_eq!([actor(0), actor(1)], [Some("script"), Some("founder")]);
    assert!(
        world
            .notices
            .iter()
            .all(|notice| notice.severity == Severity::Medium)
    );
}

#[test]
fn two_writers_in_turn_are_one_story_until_they_stop() {
    let good = [expiry(3, "tmp/")];
    let mut world = World::knowing(PROTECTED, &good, &[]);
    let mut news = Vec::new();
    for _ in 0..5 {
        news.extend(world.change(&[expiry(3, "")], "breaker"));
        news.extend(world.change(&good, "mender"));
    }
    let fixed = "lifecycle-widened:fixed";
    assert_eq!(news, [WIDENED[0], fixed, WIDENED[0], fixed, WIDENED[0]]);
    assert!(
        ["role/breaker", "role/mender"]
            .iter()
            .all(|it| world.lead().fix.contains(it))
    );
    world.wait(30 * 120 - 2_001);
    assert_eq!(world.news(), NOTHING);
    world.wait(2);
    assert_eq!(world.news(), [fixed]);
}

#[test]
fn an_exemption_that_ends_a_finding_does_not_say_that_nothing_is_left() {
    let mut world = World::knowing(PROTECTED, &[], &[]);
    world.change(&[expiry(3, "")], "terraform");
    world.setup.config.policy = crate::domain::policy::Policy::of(&format!(
        "{{name: p, {PROTECTED}}}\nexemptions: {{reason: r}}"
    ));
    assert_eq!(world.sweep(), ["lifecycle-widened:exempted"]);
    assert!(
        world
            .published(Topic::Text)
            .iter()
            .all(|text| !text.contains("Nothing."))
    );
    assert!(world.lead().fix.contains("S3 goes on acting"));
}

#[test]
fn a_broken_topic_cannot_fill_a_record_or_cost_an_open_finding() {
    let mut world = World::knowing(
        "tags: {require: {Key: right, Other: right}}",
        &[],
        &[("Key", "right"), ("Other", "right")],
    );
    let mut record = world.stored().record;
    for turn in 0..50 {
        let event = world.tag(
            if turn == 0 { "Other" } else { "Key" },
            &format!("v{turn}"),
            "terraform",
        );
        world.send([event]);
        let notice = world.last().clone();
        record.announce(notice.findings, notice.trigger, notice.time);
        record.bound_outbox();
    }
    assert_eq!(record.outbox.len(), 10);
    let merged: Vec<&str> = record.outbox[0]
        .notice
        .findings
        .iter()
        .map(|it| it.summary.as_str())
        .collect();
    assert_eq!(
        merged,
        [
            "The required tag \"Key\" is \"v40\".",
            "The required tag \"Other\" is \"v0\"."
        ]
    );
}
