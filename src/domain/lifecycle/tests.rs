//! The exact answers, held against trying every object.

use proptest::prelude::*;
use serde_json::json;
use strum::VariantArray;

use super::{testing::*, *};
use crate::domain::model::{Example, Fate, Tags, Versioning};

fn object(example: Example) -> Object {
    assert!(!example.key.is_empty());
    Object {
        key: example.key,
        tags: example.tags,
        size: example.size,
    }
}

fn object_set((prefix, tags, above, below): &Selector) -> ObjectSet {
    ObjectSet::new(
        prefix,
        tags.iter()
            .map(|(key, value)| ((*key).into(), (*value).into()))
            .collect(),
        *above,
        *below,
    )
}

fn selection(entry: &Selector, except: &[Selector]) -> Selection {
    Selection {
        objects: object_set(entry),
        except: except.iter().map(object_set).collect(),
    }
}

fn any_entry() -> impl Strategy<Value = (Selector, Vec<Selector>)> {
    (
        any_selector(),
        proptest::collection::vec(any_selector(), 0..3),
    )
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_fate_comes_sooner_exactly_when_it_does_for_some_object((old, new) in any_edit(), state in any_versioning()) {
        let before = Effects::of(&old, state);
        let after = Effects::of(&new, state);
        for &fate in Fate::VARIANTS {
            let proves = |object: &Object| comes_sooner(&new, &old, state, names(fate), object);
            let breaches = sooner(&after, &before, fate, now());
            prop_assert_eq!(!breaches.is_empty(), universe().iter().any(proves), "{}", fate);
            for breach in breaches {
                prop_assert!(proves(&object(breach.example(fate, before.object_sets().chain(after.object_sets())))));
            }
        }
    }

    #[test]
    fn other_actions_are_compared_class_by_class((old, new) in any_edit(), state in any_versioning()) {
        let kinds = ["marker", "abort", "old GLACIER", "old DEEP_ARCHIVE", "old STANDARD_IA"];
        let differs = |a, b| {
            let for_object = |object| kinds.iter().chain(&CLASSES).any(|kind| comes_sooner(a, b, state, &[kind], object));
            universe().iter().any(for_object)
        };
        let (earlier, later) = other_actions_differ(&Effects::of(&new, state), &Effects::of(&old, state), now());
        prop_assert_eq!((!earlier.is_empty(), !later.is_empty()), (differs(&new, &old), differs(&old, &new)));
    }

    #[test]
    fn a_floor_breaks_exactly_when_it_does_for_some_object(
        rules in any_lifecycle(), state in any_versioning(), (entry, except) in any_entry(), days in 1..5u32,
    ) {
        let selected = selection(&entry, &except);
        for fate in Fate::DELETIONS {
            let proves = |object: &Object| {
                let early = |step: &Step| step.what == names(fate)[0] && step.days.is_none_or(|age| age < days);
                selects(&entry, object)
                    && !except.iter().any(|item| selects(item, object))
                    && steps(&rules, state, object).iter().any(early)
            };
            let breaches = too_soon(&Effects::of(&rules, state), &selected, fate, days.into());
            prop_assert_eq!(!breaches.is_empty(), universe().iter().any(proves));
            for breach in breaches {
                prop_assert!(proves(&object(breach.example(fate, &selected.except))));
            }
        }
    }

    #[test]
    fn a_ceiling_breaks_exactly_when_it_does_for_some_object(
        rules in any_lifecycle(), versioned: bool, (entry, except) in any_entry(), days in 1..7u32,
    ) {
        let state = if versioned { Versioning::Enabled } else { Versioning::Unversioned };
        let lasts = |object: &Object| {
            let steps = steps(&rules, state, object);
            let least = |what: &str| {
                let acting = steps.iter().filter(|step| step.what == what && step.newer == 0);
                acting.filter_map(|step| step.days.or(step.date.filter(|date| *date <= now()).map(|_| 0))).min()
            };
            Some(least("expire")? + if versioned { least("delete-old")? } else { 0 })
        };
        let proves = |object: &Object| {
            selects(&entry, object)
                && !except.iter().any(|item| selects(item, object))
                && lasts(object).is_none_or(|lasts| lasts > days)
        };
        let effects = Effects::of(&rules, state);
        let selected = selection(&entry, &except);
        let stages = &[Effect::Expire, Effect::DeleteOldVersion][..=usize::from(versioned)];
        let pieces = outliving(&effects, &selected, stages, days.into(), now());
        prop_assert_eq!(!pieces.is_empty(), universe().iter().any(proves));
        for (sizes, lifetime) in pieces {
            let example = selected.objects.with_sizes(sizes).example(Fate::Expired, effects.object_sets().chain(&selected.except));
            let example = object(example);
            prop_assert!(proves(&example));
            prop_assert_eq!(lasts(&example).map(u64::from), lifetime);
        }
    }

    #[test]
    fn order_repeats_and_splits_leave_the_effects_alone(rules in any_lifecycle(), cut in 1..5u64) {
        let mut respelled = rules.clone();
        respelled.rules.reverse();
        respelled.rules.extend(rules.rules.first().cloned());
        // A transition is not split, since a size bound would lift its default minimum.
        let splittable = respelled.rules.iter_mut().filter(|rule| rule.transitions.is_empty() && rule.noncurrent_version_transitions.is_empty());
        let halves: Vec<_> = splittable.map(|small| {
            let mut large = small.clone();
            let below = &mut small.filter.as_mut().unwrap().and.as_mut().unwrap().object_size_less_than;
            *below = Some(below.map_or(cut, |size| size.min(cut)));
            let above = &mut large.filter.as_mut().unwrap().and.as_mut().unwrap().object_size_greater_than;
            *above = (*above).max(Some(cut - 1));
            large
        }).collect();
        respelled.rules.extend(halves);
        prop_assert_eq!(Effects::of(&respelled, Versioning::Enabled), Effects::of(&rules, Versioning::Enabled));
    }
}

#[test]
fn every_spelling_of_a_filter_is_one_region() {
    let tag = json!({"Key": "k"});
    let object_sets = |all| {
        rules(all)
            .rules
            .iter()
            .map(ObjectSet::of_rule)
            .collect::<Vec<_>>()
    };
    let prefixed =
        json!([{"Prefix": "a"}, {"Filter": {"Prefix": "a"}}, {"Filter": {"And": {"Prefix": "a"}}}]);
    assert_eq!(
        object_sets(prefixed),
        vec![Some(ObjectSet::new("a", Tags::new(), None, None)); 3]
    );
    let tagged = json!([{"Filter": {"Tag": tag}}, {"Filter": {"And": {"Tags": [tag]}}}]);
    assert_eq!(
        object_sets(tagged),
        vec![
            Some(ObjectSet::new(
                "",
                [("k".into(), String::new())].into(),
                None,
                None
            ));
            2
        ]
    );
    assert_eq!(
        object_sets(json!([{}, {"Filter": {}}])),
        vec![Some(ObjectSet::everything()); 2]
    );
}

#[test]
fn no_object_has_eleven_tags_or_a_longer_key_than_s3_allows() {
    let tagged = |count: u8| {
        ObjectSet::new(
            "",
            (0..count).map(|n| (n.to_string(), String::new())).collect(),
            None,
            None,
        )
    };
    let keyed = |length| ObjectSet::new(&"k".repeat(length), Tags::new(), None, None);
    let possible = |object_set: ObjectSet| object_set.intersect(&ObjectSet::everything()).is_some();
    assert_eq!(
        [tagged(10), tagged(11), keyed(1024), keyed(1025)].map(possible),
        [true, false, true, false]
    );
}

#[test]
fn actions_read_as_english() {
    let lifecycle = rules(json!([
        {"Filter": {"Tag": {"Key": "deleted", "Value": "true"}}, "Expiration": {"Date": "2020-01-01"}},
        {"Filter": {"ObjectSizeLessThan": 1000}, "Expiration": {"Date": "2030-01-01"}},
        {"Prefix": "a\n", "Transitions": [{"Days": 1, "StorageClass": "GLACIER"}], "Expiration": {"ExpiredObjectDeleteMarker": true}},
        {"Filter": {"And": {"ObjectSizeGreaterThan": 4, "ObjectSizeLessThan": 6}}, "NoncurrentVersionExpiration": {"NoncurrentDays": 7, "NewerNoncurrentVersions": 2}},
        {"Filter": {"And": {"ObjectSizeGreaterThan": 0, "ObjectSizeLessThan": 1_048_577}}, "NoncurrentVersionTransitions": [{"NoncurrentDays": 30, "StorageClass": "GLACIER_IR"}]},
        {"AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 7}},
    ]));
    let effects = Effects::of(&lifecycle, Versioning::Enabled);
    let sentences: Vec<String> = effects
        .actions
        .iter()
        .map(|action| words::action(action, now()))
        .collect();
    insta::assert_snapshot!(sentences.join("\n"), @r#"
    objects smaller than 1,000 bytes expire on 2030-01-01
    unfinished uploads of all objects are aborted after 7 days
    old versions of objects of 1 byte to 1 MiB move to GLACIER_IR after 30 days
    old versions of objects of exactly 5 bytes are deleted after 7 days, all but the newest 2
    objects tagged deleted=true expire at once, since 2020-01-01 has passed
    delete markers of objects under "a\n" are removed once no version is behind them
    objects under "a\n" of 128 KiB or more move to GLACIER after 1 day
    "#);
    assert!(
        words::actions(&effects.actions, now())
            .unwrap()
            .ends_with("; and 4 more actions")
    );
    assert_eq!(words::actions([], now()), None);
}

#[test]
fn rules_never_make_more_actions_than_they_name() {
    let sized = |above: u64, below: u64, days: u32| json!({"Filter": {"And": {"ObjectSizeGreaterThan": above, "ObjectSizeLessThan": below}}, "Expiration": {"Days": days}});
    let holes = (1..=20).map(|n| sized(n * 10, n * 10 + 5, 1));
    let broad = (0..20).map(|n| json!({"Prefix": format!("{n}/"), "Expiration": {"Days": 9}}));
    assert_eq!(
        Effects::of(&rules(holes.chain(broad).collect()), Versioning::Enabled)
            .actions
            .len(),
        40
    );

    let effects = |all| Effects::of(&rules(all), Versioning::Enabled);
    let around_the_hole = effects(json!([sized(10, 20, 1), sized(0, 11, 9), sized(19, 30, 9)]));
    assert_eq!(
        around_the_hole,
        effects(json!([sized(10, 20, 1), sized(0, 30, 9)]))
    );
    assert_ne!(
        around_the_hole,
        effects(json!([sized(10, 20, 1), sized(0, 11, 9), sized(20, 30, 9)]))
    );
}

#[test]
fn a_size_takes_the_largest_unit_that_divides_it() {
    let sizes = [0, 1025, 3 << 10, 3 << 20, 3 << 30, 3 << 40].map(words::size);
    assert_eq!(
        sizes,
        ["0 bytes", "1,025 bytes", "3 KiB", "3 MiB", "3 GiB", "3 TiB"]
    );
}

#[test]
fn a_ceiling_is_outlived_in_as_few_pieces_as_there_can_be() {
    let above = |size: u64, days: u32| json!({"Filter": {"ObjectSizeGreaterThan": size}, "Expiration": {"Days": days}});
    let lifecycle = rules(
        json!([above(9, 5), above(19, 1), {"Filter": {"ObjectSizeLessThan": 3}, "Expiration": {"Date": "2030-01-01"}}]),
    );
    let selected = selection(&("", vec![], None, None), &[("", vec![], Some(4), Some(7))]);
    let pieces = outliving(
        &Effects::of(&lifecycle, Versioning::Unversioned),
        &selected,
        &[Effect::Expire],
        1,
        now(),
    );
    assert_eq!(pieces, [(0..5, None), (7..10, None), (10..20, Some(5))]);
}
