//! Audits of what the function's own handler has recorded on a sandbox.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{bucket::Verdict, *};
use crate::{
    domain::{
        model::{
            Bucket, Trigger,
            time::{DAY, Seconds},
        },
        policy::{BrakeMode, BrakeSwitch, Policy},
    },
    watcher::{
        event::testing::{ACCOUNT, REGION, role},
        handler::{
            Job,
            tests::{World, expiry, finish},
            variables::Swept,
        },
        ports::{Clock, Failure, Key},
        record::Entry,
        sandbox::Contents,
    },
};

const PROTECT: &str = "{name: keep, lifecycle: {protect: true}}";

fn deploy(world: &mut World, policy: &str) {
    let text = format!("{{version: 1, team_tag: Team, {policy}}}");
    world.setup.config.policy = Policy::parse("policy.yaml", &text).unwrap();
    world.sweep();
}

/// With `data` swept once.
fn watched() -> World {
    let mut world = World::new("");
    let contents = Contents {
        tags: [("Team".into(), "payments".into())].into(),
        ..Contents::default()
    };
    world.add("data", contents);
    deploy(&mut world, &format!("policies: {PROTECT}"));
    world
}

/// Lets a day pass, with its sweep, and returns the time.
fn next_day(world: &mut World) -> Timestamp {
    world.wait(DAY);
    world.sweep();
    world.sandbox.now()
}

fn audit(world: &World, from: Option<Timestamp>, to: Option<Timestamp>) -> Audit {
    audit_of(world, &Selection::default(), from, to)
}

fn audit_of(
    world: &World,
    selection: &Selection,
    from: Option<Timestamp>,
    to: Option<Timestamp>,
) -> Audit {
    let now = world.sandbox.now();
    let items = world.sandbox.items.borrow().values().cloned().collect();
    let mut archive = Archive::new(now);
    finish(archive.take(&world.sandbox, items));
    let question = Question {
        period: Period::new(from, to, world.setup.history_days, now).unwrap(),
        buckets: &[],
        selection,
    };
    Audit::of(&archive, &question)
}

fn verdict(world: &World, from: Timestamp, to: Timestamp) -> Verdict {
    audit(world, Some(from), Some(to)).buckets[0].verdict
}

fn first(audit: &Audit) -> Value {
    json!(audit.buckets[0])
}

#[test]
fn each_period_is_judged_by_what_was_recorded_in_it() {
    let mut world = watched();
    let monday = next_day(&mut world);
    let tuesday = next_day(&mut world);
    let event = world.put_rules(&[expiry(3, "")], "terraform");
    world.send([event]);
    let wednesday = next_day(&mut world);
    let thursday = next_day(&mut world);
    let event = world.call("DeleteBucketLifecycle", json!({}), "admin");
    world.send([event]);
    let friday = next_day(&mut world);
    let saturday = next_day(&mut world);
    world.wait(1);
    deploy(&mut world, "policies: {name: other, match: {names: other}}");
    let sunday = next_day(&mut world);

    assert_eq!(verdict(&world, monday, tuesday), Verdict::Clean);
    assert_eq!(
        verdict(&world, wednesday, thursday),
        Verdict::Findings,
        "it had no notice, and stood"
    );
    assert_eq!(verdict(&world, friday, saturday), Verdict::Clean);
    assert_eq!(verdict(&world, saturday, sunday), Verdict::NoPolicy);
    let early = audit(&world, Some(monday), Some(tuesday));
    assert_eq!(first(&early)["policies"][0]["name"], "keep");
    assert_eq!(early.basis.judged_by.len(), 1);
    assert_ne!(early.basis.judged_by[0], world.setup.config.policy.source);
    assert_eq!(audit(&world, None, None).basis.judged_by.len(), 2);
}

#[test]
fn it_tells_of_changes_exemptions_and_who_accepted_what() {
    let mut world = watched();
    let reason = "The migration rewrites these rules every night. ".repeat(4);
    let exemption = format!("{{checks: lifecycle-widened, reason: '{reason}', until: 2027-01-15}}");
    deploy(
        &mut world,
        &format!("policies: {PROTECT}, exemptions: {exemption}"),
    );
    let events = [
        world.put_rules(&[expiry(3, "tmp/")], "migration"),
        world.tag("Note", "=1", "ann"),
    ];
    assert!(world.send(events).is_empty());
    let now = next_day(&mut world);

    let by = Trigger {
        actor: Some(role("operator")),
        reason: Some("Scratch space".into()),
        ..Trigger::manual()
    };
    let mut stored = world.stored();
    let present = stored.record.last_read();
    stored.record.accept(&present, &by, now);
    stored.record.owed_history.push(Entry::Acceptance {
        time: now,
        by: by.clone(),
        fingerprint: present.fingerprint(),
    });
    finish(stored.commit(&world.sandbox)).unwrap();
    finish(Job::check(stored.record.bucket().unwrap(), by).send(&world.sandbox, 0)).unwrap();
    world.send([]);

    let audit = audit(&world, None, None);
    assert_eq!(audit.exit(), Exit::Findings);
    insta::assert_snapshot!(anstream::adapter::strip_str(&audit.text()));
    let page = html::page(&audit.report(""), now);
    for document in [sheet::csv(&audit), json!(audit).to_string(), page] {
        for part in [
            reason.trim(),
            "2027-01-15",
            "Scratch space",
            "role/migration",
            "payments",
        ] {
            assert!(document.contains(part), "{part} is not in {document}");
        }
        assert!(
            !document.contains("put-bucket-lifecycle"),
            "an old undo may do harm"
        );
    }
}

#[test]
fn a_quiet_bucket_is_checked_as_lately_as_its_account_was_swept() {
    let mut world = watched();
    let version = world.stored().version;
    let before = world.sandbox.now().plus(DAY);
    next_day(&mut world);
    assert_eq!(world.stored().version, version);
    assert_eq!(
        audit(&world, None, None).buckets[0].last_checked,
        Some(before)
    );
}

#[test]
fn sweeps_that_stop_leave_a_gap_that_stays() {
    let mut world = watched();
    let before = [next_day(&mut world), next_day(&mut world).plus(-DAY / 2)];
    world.wait(3 * DAY);
    assert_eq!(audit(&world, None, None).exit(), Exit::CouldNotTell);
    let after = [next_day(&mut world), next_day(&mut world)];
    assert_eq!(verdict(&world, before[0], before[1]), Verdict::Clean);
    assert_eq!(verdict(&world, before[0], after[1]), Verdict::Unwatched);
    assert_eq!(verdict(&world, after[0], after[1]), Verdict::Clean);
}

#[test]
fn a_refusal_is_a_gap_even_where_no_finding_tells_of_it() {
    let mut world = watched();
    deploy(
        &mut world,
        &format!("policies: {PROTECT}, exemptions: {{reason: Known}}"),
    );
    let read = world.stored().record.watching.read_at.0;
    let denied = Failure::Refused("AccessDenied".into());
    world
        .sandbox
        .closed
        .borrow_mut()
        .insert("data".into(), denied);
    next_day(&mut world);
    next_day(&mut world);
    let closed = audit(&world, None, None);
    assert_eq!(closed.buckets[0].verdict, Verdict::Unwatched);
    assert_eq!(
        closed.buckets[0].last_checked, read,
        "no sweep vouches for it"
    );
    assert!(world.notices.is_empty());

    world.sandbox.closed.borrow_mut().clear();
    let reopened = [next_day(&mut world), next_day(&mut world)];
    let gaps = &audit(&world, None, None).buckets[0].gaps;
    assert_eq!(gaps.len(), 1);
    assert!(gaps[0].until.is_some() && gaps[0].why.contains("AccessDenied"));
    assert_eq!(verdict(&world, reopened[0], reopened[1]), Verdict::Clean);
}

#[test]
fn a_failure_is_a_gap_once_its_retry_fails_too_even_for_a_bucket_never_read() {
    let mut world = watched();
    world.add("new", Contents::default());
    let mut verdicts_after = |delivery: &str| {
        for name in ["data", "new"] {
            let failure = Failure::Transient("InternalError".into());
            world
                .sandbox
                .closed
                .borrow_mut()
                .insert(name.into(), failure);
            let check = Job::check(&Bucket::new(name, ACCOUNT, REGION), Trigger::sweep());
            let message = json!({
                "messageId": name, "eventSource": "aws:sqs", "body": json!(check).to_string(),
                "attributes": {"ApproximateReceiveCount": delivery},
            });
            world.handle(json!({"Records": [message]})).unwrap();
        }
        let buckets = audit(&world, None, None).buckets;
        buckets.iter().map(|it| it.verdict).collect::<Vec<_>>()
    };
    assert_eq!(verdicts_after("1"), [Verdict::Clean]);
    assert_eq!(verdicts_after("2"), [Verdict::Unwatched; 2]);
}

#[test]
fn it_says_where_the_period_is_older_than_the_watch_or_the_history() {
    let mut world = watched();
    world.setup.history_days = 3;
    let since = world.stored().record.watching.since.unwrap();
    let same_day = first(&audit(&world, Some(since.plus(-60)), None));
    assert_eq!(same_day["verdict"], "clean");
    assert!(
        same_day["remarks"][0]
            .as_str()
            .unwrap()
            .contains("began before")
    );
    assert_eq!(
        verdict(&world, since.plus(-2 * DAY), since),
        Verdict::Unwatched
    );
    let earlier = audit(&world, None, Some(since.plus(-60)));
    assert_eq!(earlier.buckets[0].verdict, Verdict::Unwatched);

    for _ in 0..5 {
        next_day(&mut world);
    }
    let long = audit(&world, Some(since), None);
    assert!(long.buckets[0].gaps[0].why.contains("past what is kept"));
    assert_eq!(audit(&world, None, None).exit(), Exit::Clean);
}

#[test]
fn a_bucket_is_in_the_periods_of_its_life_also_after_its_record_has_gone() {
    let mut world = watched();
    let before = [next_day(&mut world), next_day(&mut world)];
    let event = world.call_on("brief", "CreateBucket", json!({}), "terraform");
    world.send([event]);
    let during = next_day(&mut world);
    let event = world.call_on("brief", "DeleteBucket", json!({}), "terraform");
    world.send([event]);
    let after = next_day(&mut world);
    world
        .sandbox
        .items
        .borrow_mut()
        .remove(&Key::new("bucket#brief", "record"));

    let verdicts = |from, to| {
        let buckets = audit(&world, Some(from), Some(to)).buckets.into_iter();
        buckets
            .map(|it| format!("{} {}", it.name, it.verdict))
            .collect::<Vec<_>>()
    };
    assert_eq!(verdicts(before[0], before[1]), ["data clean"]);
    assert_eq!(verdicts(before[0], during), ["brief clean", "data clean"]);
    assert_eq!(verdicts(before[0], after), ["brief findings", "data clean"]);
    assert_eq!(verdicts(after, after), ["data clean"]);
}

#[test]
fn a_drills_canary_is_only_counted_and_its_name_hides_no_other_bucket() {
    let mut world = watched();
    for (name, is_drill) in [
        ("bucketwatch-drill-a", true),
        ("bucketwatch-drill-b", false),
    ] {
        world.setup.is_drill = is_drill;
        for call in ["CreateBucket", "DeleteBucket"] {
            let event = world.call_on(name, call, json!({}), "operator");
            world.send([event]);
            next_day(&mut world);
        }
    }
    let audit = audit(&world, None, None);
    let names: Vec<&str> = audit.buckets.iter().map(|it| it.name.as_str()).collect();
    assert_eq!(names, ["bucketwatch-drill-b", "data"]);
    assert!(audit.notes[0].starts_with("It leaves out 1 empty bucket"));
}

#[test]
fn an_account_that_has_left_is_unwatched_until_a_period_no_longer_has_it() {
    let mut world = watched();
    world.setup.swept = Swept::Listed(vec!["444455556666".into()]);
    world.sandbox.add(
        Bucket::new("far", "444455556666", REGION),
        Contents::default(),
    );
    let member = next_day(&mut world);
    world.setup.reaches_members = false;
    world.setup.swept = Swept::Listed(Vec::new());
    let left = next_day(&mut world);
    let far = &audit(&world, Some(member), None).buckets[0];
    assert_eq!(
        (far.name.as_str(), far.verdict, far.gaps.len()),
        ("far", Verdict::Unwatched, 1)
    );
    assert_eq!(audit(&world, Some(left), None).exit(), Exit::Clean);
}

#[test]
fn a_record_that_cannot_be_read_is_unwatched_and_hides_no_other() {
    let mut world = watched();
    world.add("other", Contents::default());
    world.sweep();
    let key = Key::new("bucket#data", "record");
    world
        .sandbox
        .items
        .borrow_mut()
        .get_mut(&key)
        .unwrap()
        .format = 99;
    let audit = audit(&world, None, None);
    let verdicts: Vec<Verdict> = audit.buckets.iter().map(|it| it.verdict).collect();
    assert_eq!(verdicts, [Verdict::Unwatched, Verdict::Clean]);
    assert!(audit.text().contains("Skipped bucket#data"));
}

#[test]
fn an_account_or_a_team_that_nobody_watches_is_not_clean_beside_one_that_is() {
    let mut world = watched();
    let from = Some(next_day(&mut world));
    next_day(&mut world);
    let exit = |accounts: &[&str], teams: &[&str]| {
        let selection = Selection {
            account: accounts.iter().map(ToString::to_string).collect(),
            team: teams.iter().map(ToString::to_string).collect(),
        };
        audit_of(&world, &selection, from, None).exit()
    };
    assert_eq!(exit(&[ACCOUNT], &["payments", "none"]), Exit::Clean);
    assert_eq!(exit(&[ACCOUNT, "999988887777"], &[]), Exit::CouldNotTell);
    assert_eq!(exit(&[], &["payments", "paymnets"]), Exit::CouldNotTell);
}

/// The browser tests open this page. They name the file in `BUCKETWATCH_AUDIT_PAGE`.
#[test]
fn the_page_has_the_period_the_gaps_and_the_brake() {
    let mut world = watched();
    world.setup.config.brake = BrakeSwitch::new(BrakeMode::On, "*").unwrap();
    world.add("closed", Contents::default());
    deploy(
        &mut world,
        "policies: {name: keep, lifecycle: {protect: true, brake: true}}",
    );
    let from = next_day(&mut world);
    let denied = Failure::Refused("AccessDenied".into());
    world
        .sandbox
        .closed
        .borrow_mut()
        .insert("closed".into(), denied);
    world.change(&[expiry(3, "")], "terraform");
    let now = next_day(&mut world);

    let page = html::page(&audit(&world, Some(from), None).report(""), now);
    for words in ["audit of", "Unwatched", "AccessDenied", "switched off"] {
        assert!(page.contains(words), "{words}");
    }
    if let Some(path) = std::env::var_os("BUCKETWATCH_AUDIT_PAGE") {
        std::fs::write(path, page).unwrap();
    }
}
