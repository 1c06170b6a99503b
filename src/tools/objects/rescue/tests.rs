use std::collections::{BTreeMap, BTreeSet};

use anyhow::ensure;
use jiff::{Timestamp, ToSpan, civil::Date};
use proptest::{prelude::*, sample::select};
use serde_json::{Value, json};

use super::*;
use crate::{
    domain::{
        lifecycle::testing::{
            Object, any_edit, any_lifecycle, now, rules, seeded, steps, universe,
        },
        model::{
            HarmfulRules, Incident, IncidentKind,
            time::{Seconds, utc_date},
        },
    },
    tools::objects::testing::{Bucket, Call, Stored, plain, refusing, slow_down},
};

/// It is 10:00, so this many hours ago it was the midnight before last.
const MIDNIGHT: i64 = 34;

#[derive(Default)]
struct Notebook {
    groups: BTreeMap<String, Group>,
    journal: BTreeSet<String>,
    is_full: bool,
}

impl Records for Notebook {
    fn found(&mut self, object: &Found) -> Result<()> {
        assert_eq!(self.groups.insert(object.key.clone(), object.group), None);
        Ok(())
    }

    fn journal(&mut self, objects: &[Found]) -> Result<()> {
        ensure!(!self.is_full, "no space left");
        let markers = objects.iter().flat_map(|object| &object.markers);
        self.journal
            .extend(markers.map(|marker| marker.id().to_owned()));
        Ok(())
    }

    fn progress(&mut self, _: &Report) {}
}

fn incident(
    accepted: Rc<Lifecycle>,
    rules: Rc<Lifecycle>,
    hours_ago: (i64, Option<i64>),
) -> Incident {
    let time = |hours: i64| now().plus(-hours * 3600);
    Incident {
        id: "one".to_owned(),
        kind: IncidentKind::Unwanted,
        accepted,
        harmful: vec![HarmfulRules {
            rules,
            since: time(hours_ago.0),
            until: hours_ago.1.map(time),
        }],
    }
}

fn expiry() -> Value {
    json!({"Expiration": {"Days": 3}})
}

fn rescue_from(bucket: &Bucket, incidents: &[Incident], takes_doubtful: bool) -> Rescue {
    let rules = bucket.settings.borrow().0.clone();
    let choice = Choice::new(incidents, &rules, &former_rules(incidents), now());
    Rescue {
        prefixes: choice.prefixes(""),
        choice,
        rules,
        takes_doubtful,
        applies: true,
    }
}

/// From an expiry of everything, in a bucket that should have none.
fn rescue(bucket: &Bucket) -> Rescue {
    rescue_from(
        bucket,
        &[incident(
            Rc::default(),
            rules(json!([expiry()])),
            (99, None),
        )],
        true,
    )
}

fn run(bucket: &Bucket, rescue: &Rescue) -> (Report, Notebook) {
    let mut notebook = Notebook::default();
    let report = bucket.run(rescue.run(bucket, &mut notebook, std::future::pending()));
    (report, notebook)
}

fn hidden(count: usize) -> Bucket {
    (0..count).fold(Bucket::new(100), |bucket, n| {
        let key = format!("k{n:05}");
        bucket.with(&key, MIDNIGHT, None).with(&key, 999, plain(1))
    })
}

fn visible(bucket: &Bucket) -> BTreeSet<String> {
    let entries = bucket.entries().into_iter();
    entries
        .filter(|entry| entry.is_latest && !entry.is_delete_marker)
        .map(|entry| entry.key)
        .collect()
}

#[test]
fn nothing_is_deleted_in_a_dry_run_or_without_a_journal() {
    let bucket = hidden(3);
    let (report, notebook) = run(
        &bucket,
        &Rescue {
            applies: false,
            ..rescue(&bucket)
        },
    );
    assert_eq!(report.objects(Group::Rescuable), 3);
    assert!(report.is_complete() && notebook.journal.is_empty());

    let mut full = Notebook {
        is_full: true,
        ..Notebook::default()
    };
    let report = bucket.run(rescue(&bucket).run(&bucket, &mut full, std::future::pending()));
    assert_eq!(
        report.stopped,
        Some(Stop::Unrecorded("no space left".to_owned()))
    );
    assert!(bucket.made(Call::Delete).is_empty());
}

#[test]
fn a_run_that_is_interrupted_at_any_moment_counts_what_it_did_and_the_next_one_finishes() {
    for tenths in (0..40).step_by(3) {
        let bucket = (0..1500).fold(Bucket::new(100).erratic(tenths), |bucket, n| {
            let key = format!("k{n:05}");
            bucket
                .with(&key, 1, None)
                .with(&key, MIDNIGHT, None)
                .with(&key, 999, plain(1))
        });
        let interrupt = bucket.pause(Duration::from_millis(tenths * 100));
        let first = bucket.run(rescue(&bucket).run(&bucket, &mut Notebook::default(), interrupt));
        assert_eq!(first.rescued.objects, visible(&bucket).len() as u64);
        assert!(first.rescued.objects == 1500 || first.stopped == Some(Stop::Interrupted));
        let (second, _) = run(&bucket, &rescue(&bucket));
        assert_eq!(first.rescued.objects + second.rescued.objects, 1500);
    }
}

#[test]
fn a_change_of_rules_or_versioning_stops_the_deletes_within_a_minute() {
    let changes = [
        (
            (rules(json!([expiry()])), Versioning::Enabled),
            Stop::RulesChanged,
        ),
        (
            (Rc::default(), Versioning::Suspended),
            Stop::VersioningChanged,
        ),
    ];
    for (settings, stop) in changes {
        // One key in each call gets through, so the run would last for many minutes.
        let turn = std::cell::Cell::new(0_u32);
        let bucket = hidden(200).troubled(move |call, _| {
            turn.set(turn.get() + 1);
            (call == Call::Delete && !turn.get().is_multiple_of(200))
                .then(|| Fault::Transient("SlowDown".to_owned()))
        });
        let rescue = rescue(&bucket);
        bucket.settings.replace(settings);
        let (report, _) = run(&bucket, &rescue);
        assert_eq!(report.stopped, Some(stop));
        assert!((1..200).contains(&report.rescued.objects) && bucket.elapsed().as_secs() < 60);
    }
}

#[test]
fn a_marker_that_cannot_be_deleted_fails_alone() {
    for fault in [
        Fault::Refused("AccessDenied".to_owned()),
        Fault::Transient("InternalError".to_owned()),
    ] {
        let bucket = hidden(2500).troubled(move |_, key| (key == "k00007").then(|| fault.clone()));
        let (report, _) = run(&bucket, &rescue(&bucket));
        assert_eq!(report.rescued.objects, 2499);
        assert_eq!(report.failed.objects, 1);
        assert_eq!(report.failures[0].key, "k00007");
    }
}

#[test]
fn tags_that_cannot_be_read_rescue_nothing() {
    let bucket = hidden(3).troubled(refusing(Call::Tags));
    let tagged = json!([{"Filter": {"Tag": {"Key": "deleted", "Value": "true"}}, "Expiration": {"Days": 3}}]);
    let incident = incident(rules(tagged), rules(json!([expiry()])), (99, None));
    let (report, _) = run(&bucket, &rescue_from(&bucket, &[incident], true));
    assert!(!report.is_complete() && report.groups.is_empty() && visible(&bucket).is_empty());
}

#[test]
fn an_old_version_deletion_holds_objects_back_for_15_minutes_after_it_was_switched_off() {
    let harmful =
        json!([expiry(), {"ID": "purge", "NoncurrentVersionExpiration": {"NoncurrentDays": 1}}]);
    for (minutes_ago, group) in [(14, Group::HeldBack), (15, Group::Rescuable)] {
        let bucket = hidden(1);
        let mut incident = incident(Rc::default(), rules(harmful.clone()), (99, None));
        incident.harmful[0].until = Some(now().plus(-minutes_ago * 60));
        let incidents = [incident.clone(), incident];
        let (report, _) = run(&bucket, &rescue_from(&bucket, &incidents, false));
        assert_eq!(report.objects(group), 1);
        assert_eq!(report.holds.len(), usize::from(group == Group::HeldBack));
        assert_eq!(visible(&bucket).is_empty(), group == Group::HeldBack);
    }
}

#[test]
fn every_rule_that_holds_an_object_back_is_named_even_one_that_another_makes_idle() {
    let bucket = hidden(1);
    let old = |days: u32| json!({"NoncurrentVersionExpiration": {"NoncurrentDays": days}});
    bucket.settings.borrow_mut().0 = rules(json!([old(1), old(30), old(2), expiry()]));
    let (report, _) = run(&bucket, &rescue(&bucket));
    let named: Vec<_> = report
        .holds
        .iter()
        .map(|hold| (hold.rule.number, hold.danger))
        .collect();
    assert_eq!(
        named,
        [
            (1, Danger::DeletesOldVersion),
            (3, Danger::DeletesOldVersion),
            (4, Danger::HidesAgain)
        ]
    );
    let destroyed = report.groups[&Group::HeldBack].first_destroyed;
    assert_eq!(destroyed, "2026-12-26T00:00:00Z".parse().ok());
}

#[test]
fn an_object_is_judged_when_it_is_reached_and_not_as_of_the_start_of_the_run() {
    for (hours_later, group) in [(13, Group::Rescuable), (14, Group::HeldBack)] {
        let bucket = hidden(1);
        bucket.settings.borrow_mut().0 =
            rules(json!([{"NoncurrentVersionExpiration": {"NoncurrentDays": 3}}]));
        let rescue = rescue(&bucket);
        bucket.run(bucket.pause(Duration::from_hours(hours_later)));
        assert_eq!(run(&bucket, &rescue).0.objects(group), 1);
    }
}

#[test]
fn an_object_stays_hidden_from_the_moment_that_the_accepted_rules_would_hide_it() {
    // The listing takes 200 ms.
    for (milliseconds_before_midnight, rescued) in [(201, 1), (200, 0)] {
        let bucket = hidden(1);
        let accepted = rules(json!([{"Expiration": {"Days": 42}}]));
        let incident = incident(accepted, rules(json!([expiry()])), (99, None));
        let rescue = rescue_from(&bucket, &[incident], true);
        let wait = Duration::from_hours(14) - Duration::from_millis(milliseconds_before_midnight);
        bucket.run(bucket.pause(wait));
        assert_eq!(run(&bucket, &rescue).0.rescued.objects, rescued);
    }
}

#[test]
fn rules_are_still_harmful_if_the_incident_has_no_end_and_they_hide_something_sooner() {
    let harmful = rules(json!([expiry()]));
    let is_still_harmful = |until, present: &Lifecycle| {
        let incident = incident(Rc::default(), harmful.clone(), (99, until));
        Choice::new(&[incident], present, &[], now()).is_still_harmful()
    };
    assert!(is_still_harmful(None, &harmful));
    assert!(!is_still_harmful(Some(9), &harmful));
    assert!(!is_still_harmful(None, &Lifecycle::default()));
}

#[test]
fn a_prefix_narrows_the_listing_from_either_side() {
    let under = |prefix: &str| json!({"Prefix": prefix, "Expiration": {"Days": 3}});
    let incident = incident(
        Rc::default(),
        rules(json!([under("a/b/"), under("c/")])),
        (99, None),
    );
    let choice = Choice::new(&[incident], &Lifecycle::default(), &[], now());
    assert_eq!(choice.prefixes("a/"), ["a/b/"]);
    assert_eq!(choice.prefixes("c/d"), ["c/d"]);
    assert!(choice.prefixes("e").is_empty());
}

/// The day on which the rules first do this to the object, found by counting days in a calendar.
fn first_day(
    rules: &Lifecycle,
    what: &str,
    object: &Object,
    since: Timestamp,
    newer: usize,
) -> Date {
    steps(rules, Versioning::Enabled, object)
        .into_iter()
        .filter(|step| step.what == what && step.newer as usize <= newer)
        .map(|step| match step.days {
            Some(days) => utc_date(since) + (i64::from(days) + 1).days(),
            None => utc_date(step.date.unwrap()),
        })
        .min()
        .unwrap_or(Date::MAX)
}

/// The group of one key, with all of its entries and tags in hand. A key that has no data to uncover has none.
fn brute_force(
    stack: &[Stored],
    incidents: &[Incident],
    present: &Lifecycle,
    takes_doubtful: bool,
) -> Option<Group> {
    let markers = &stack[..stack.iter().position(|it| !it.entry.is_delete_marker)?];
    let Stored { entry, tags } = &stack[markers.len()];
    let stamp = markers.last()?.entry.written;
    let object = Object {
        key: entry.key.clone(),
        tags: tags.clone(),
        size: entry.size,
    };
    let expires = |rules: &Lifecycle| first_day(rules, "expire", &object, entry.written, 0);
    let today = utc_date(now());
    let explains = |incident: &Incident| {
        let could_have = |harmful: &HarmfulRules| {
            utc_date(harmful.since) <= utc_date(stamp)
                && stamp <= harmful.until.unwrap_or(now()) + 24.hours()
                && expires(&harmful.rules) <= utc_date(stamp)
        };
        incident.harmful.iter().any(could_have) && today < expires(&incident.accepted)
    };
    if !incidents.iter().any(explains) || markers.iter().any(|it| it.entry.version_id.is_none()) {
        return None;
    }
    let doubts =
        usize::from(!stamp.to_string().ends_with("T00:00:00Z")) + usize::from(markers.len() > 1);
    let destroyed = first_day(present, "delete-old", &object, stamp, markers.len() - 1);
    let is_unsafe = expires(present) <= today || destroyed <= today + 2.days();
    match doubts {
        2 => None,
        1 if !takes_doubtful => Some(Group::Doubtful),
        _ if is_unsafe => Some(Group::HeldBack),
        1 => Some(Group::Doubtful),
        _ => Some(Group::Rescuable),
    }
}

/// Times are drawn apart from the order, as lifecycle's markers can be dated before the version that they hide.
fn random_bucket(seed: u64, page_size: usize) -> Bucket {
    let mut dice = fastrand::Rng::with_seed(seed);
    let kinds = universe();
    let mut bucket = Bucket::new(page_size)
        .erratic(seed)
        .troubled(slow_down(seed, 12));
    let stems = ["a", "ab", "ac", "e", "z"];
    for key in stems
        .iter()
        .flat_map(|stem| (0..9).map(move |n| format!("{stem}/{n}")))
    {
        let null_place = dice.usize(..20);
        for place in 0..dice.usize(1..5) {
            bucket = if dice.u8(..10) < if place == 0 { 9 } else { 2 } {
                let hours = 10 + 24 * dice.i64(0..7) - dice.choice([0, 0, 0, 3]).unwrap();
                bucket.with(&key, hours, None)
            } else {
                let kind = dice.choice(&kinds).unwrap();
                bucket.with(&key, dice.i64(0..260), Some((kind.size, kind.tags.clone())))
            };
            if place == null_place {
                bucket.last().version_id = None;
            }
        }
    }
    bucket
}

fn any_incident() -> impl Strategy<Value = Incident> {
    let period = || {
        (1..170_i64, proptest::option::of(1..170_i64))
            .prop_map(|(since, until)| (since, until.map(|until| until.min(since))))
    };
    let second_set = proptest::option::of((any_lifecycle(), period()));
    (any_edit(), period(), second_set).prop_map(|((accepted, harmful), period, second_set)| {
        let mut first = incident(accepted.into(), harmful.into(), period);
        if let Some((rules, period)) = second_set {
            first
                .harmful
                .extend(incident(Rc::default(), rules.into(), period).harmful);
        }
        first
    })
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_rescue_brings_back_what_brute_force_chooses_and_touches_nothing_else(
        incidents in proptest::collection::vec(any_incident(), 1..3),
        present in any_lifecycle(),
        takes_doubtful: bool,
        seed: u64,
        page_size in select(vec![1, 3, 1000]),
    ) {
        let bucket = random_bucket(seed, page_size);
        bucket.settings.borrow_mut().0 = Rc::new(present.clone());
        let before = bucket.stored.borrow().clone();
        let stacks = || before.chunk_by(|one, other| one.entry.key == other.entry.key);
        let expected: BTreeMap<String, Group> = stacks()
            .filter_map(|stack| Some((stack[0].entry.key.clone(), brute_force(stack, &incidents, &present, takes_doubtful)?)))
            .collect();
        let rescue = rescue_from(&bucket, &incidents, takes_doubtful);
        let (report, mut notebook) = run(&bucket, &rescue);

        notebook.groups.retain(|_, group| *group != Group::Lost);
        prop_assert_eq!(&notebook.groups, &expected);
        prop_assert!(report.is_complete());
        let to_delete: BTreeSet<String> = stacks()
            .filter(|stack| expected.get(&stack[0].entry.key).is_some_and(|group| rescue.takes(*group)))
            .flat_map(|stack| stack.iter().take_while(|it| it.entry.is_delete_marker))
            .map(|it| it.entry.id().to_owned())
            .collect();
        prop_assert_eq!(&notebook.journal, &to_delete);
        let kept: Vec<&str> = before.iter().map(|it| it.entry.id()).filter(|id| !to_delete.contains(*id)).collect();
        let after = bucket.entries();
        prop_assert_eq!(after.iter().map(|entry| entry.id()).collect::<Vec<_>>(), kept);
    }
}

#[test]
fn lone_and_null_markers_are_lost_only_within_the_incidents_days() {
    let mut bucket = Bucket::new(1)
        .with("lone", MIDNIGHT, None)
        .with("lone-long-ago", 500, None);
    bucket = bucket.with("null", MIDNIGHT, None);
    bucket.last().version_id = None;
    bucket = bucket
        .with("null", 999, plain(1))
        .with("twice", 1, None)
        .with("twice", MIDNIGHT, None);
    let (report, notebook) = run(&bucket, &rescue(&bucket));
    assert_eq!(
        notebook.groups.keys().collect::<Vec<_>>(),
        ["lone", "null", "twice"]
    );
    assert_eq!(report.objects(Group::Lost), 3);
    assert!(bucket.made(Call::Delete).is_empty());
}
