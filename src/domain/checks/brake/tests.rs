//! The choice of rules, held against trying every object.

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::domain::{
    lifecycle::testing::*,
    model::{Bucket, rules::RuleStatus},
    policy::Policy,
};

/// Its objects are those under `a`, less those under `ab`.
const FLOOR: &str = "keep: {prefix: a, except: {prefix: ab}, days: 3, old_version_days: 2}";

fn bucket() -> Bucket {
    Bucket::new("data", "111122223333", "eu-west-1")
}

fn switched_off(
    policy: &str,
    read: &Lifecycle,
    accepted: &Lifecycle,
    versioning: Versioning,
    first_cleanup: Option<&Lifecycle>,
) -> Disarmed {
    let policy = Policy::of(policy);
    let read = Rc::new(read.clone());
    let grounds = Grounds {
        scope: &policy.scope(&bucket(), None, None, now()),
        versioning: Some(versioning),
        accepted,
        protected: Some(accepted),
        first_cleanup,
    };
    let choice = rules_to_switch_off(&read, &grounds);
    choice.map_or(Disarmed::new(read, []), |choice| choice.disarmed)
}

fn alone(lifecycle: &Lifecycle, place: usize) -> Lifecycle {
    Lifecycle {
        rules: vec![lifecycle.rules[place].clone()],
        ..lifecycle.clone()
    }
}

fn breaks_floor(rule: &Lifecycle, versioning: Versioning, fate: Fate, object: &Object) -> bool {
    let least = match fate {
        Fate::Expired => 3,
        Fate::OldVersionDeleted => 2,
        Fate::Archived => return false,
    };
    let is_early = |step: &Step| {
        names(fate).contains(&step.what.as_str()) && step.days.is_none_or(|days| days < least)
    };
    let is_kept = object.key.starts_with('a') && !object.key.starts_with("ab");
    is_kept && steps(rule, versioning, object).iter().any(is_early)
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn exactly_the_harmful_rules_go_off_and_nothing_is_deleted_sooner(
        (accepted, read) in any_edit(),
        versioning in any_versioning(),
        is_protected in any::<bool>(),
    ) {
        let policy = format!("{{name: p, lifecycle: {{brake: true, protect: {is_protected}, {FLOOR}}}}}");
        let disarmed = switched_off(&policy, &read, &accepted, versioning, None);
        let objects = universe();
        let is_harmful = |place: &usize| {
            let rule = alone(&read, *place);
            let harms = |object: &Object, fate: Fate| {
                let matters = (is_protected && object.size > 0) || breaks_floor(&rule, versioning, fate, object);
                matters && comes_sooner(&rule, &accepted, versioning, names(fate), object)
            };
            objects.iter().any(|object| Fate::VARIANTS.iter().any(|&fate| harms(object, fate)))
        };
        let harmful: Vec<usize> = (0..read.rules.len()).filter(is_harmful).collect();
        prop_assert_eq!(disarmed.places(), harmful);

        let written = disarmed.written();
        for object in &objects {
            for what in ["expire", "delete-old"] {
                prop_assert!(!comes_sooner(&written, &read, versioning, &[what], object));
            }
        }
        let mut switched_on = Lifecycle::clone(&written);
        for place in disarmed.places() {
            prop_assert_eq!(written.rules[place].status, RuleStatus::Disabled);
            switched_on.rules[place].status = RuleStatus::Enabled;
        }
        prop_assert_eq!(switched_on, read);
    }
}

#[test]
fn an_exemption_spares_only_what_it_names_and_a_policy_without_brake_spares_all() {
    let read = rules(json!([
        {"Prefix": "a", "Expiration": {"Days": 1}},
        {"Prefix": "z", "Expiration": {"Days": 1}},
        {"Prefix": "z", "NoncurrentVersionExpiration": {"NoncurrentDays": 1}}
    ]));
    let places = |policy: &str| {
        switched_off(
            policy,
            &read,
            &Lifecycle::default(),
            Versioning::Enabled,
            None,
        )
        .places()
    };
    let both = format!("{{name: p, lifecycle: {{brake: true, protect: true, {FLOOR}}}}}");
    assert_eq!(places(&both), [0, 1, 2]);
    assert_eq!(
        places(&format!(
            "{both}\nexemptions: {{subjects: expired, reason: r}}"
        )),
        [0, 2]
    );
    assert_eq!(
        places(&format!("{both}\nexemptions: {{reason: r}}")),
        [0; 0]
    );
    let apart = format!(
        "[{{name: p, lifecycle: {{protect: true}}}}, {{name: q, lifecycle: {{brake: true, {FLOOR}}}}}]"
    );
    assert_eq!(places(&apart), [0]);
}

#[test]
fn the_cleanup_that_came_with_versioning_is_spared_and_nothing_else_that_came_with_it() {
    let old = |days: u32| json!({"NoncurrentVersionExpiration": {"NoncurrentDays": days}});
    let expiry = json!({"Expiration": {"Days": 1}});
    let first = rules(json!([old(30), expiry]));
    let read = rules(json!([old(30), old(29), expiry]));
    let policy = "{name: p, lifecycle: {brake: true, protect: true}}";
    let accepted = Lifecycle::default();
    let disarmed = switched_off(policy, &read, &accepted, Versioning::Enabled, Some(&first));
    assert_eq!(disarmed.places(), [1, 2]);
}

#[test]
fn a_floor_is_newly_broken_only_with_brake_and_by_what_goes_sooner_than_it_did() {
    let newly_breaks = |has_brake: bool, days: u32, accepted_days: u32| {
        let policy = Policy::of(&format!(
            "{{name: p, lifecycle: {{brake: {has_brake}, {FLOOR}}}}}"
        ));
        let bucket = bucket();
        let scope = policy.scope(&bucket, None, None, now());
        let expiry = |days: u32| rules(json!([{"Expiration": {"Days": days}}]));
        newly_breaks_a_braked_floor(&scope, &expiry(days), &expiry(accepted_days), None)
    };
    assert!(newly_breaks(true, 1, 2));
    assert!(!newly_breaks(false, 1, 2));
    assert!(!newly_breaks(true, 1, 1));
    assert!(!newly_breaks(true, 2, 1));
    assert!(!newly_breaks(true, 3, 9));
}
