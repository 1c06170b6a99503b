//! The only lifecycle configuration that bucketwatch can write.

use std::{collections::BTreeSet, rc::Rc};

use super::RuleName;
use crate::domain::model::{Lifecycle, rules::RuleStatus};

/// Rules as they were read, with some of them switched off. There is no other way to make one, and the port that
/// writes takes nothing else. So no write can make an object go sooner than it would have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Disarmed {
    read: Rc<Lifecycle>,
    places: BTreeSet<usize>,
}

impl Disarmed {
    /// `places` count from 0. One that has no enabled rule is left out.
    pub fn new(read: Rc<Lifecycle>, places: impl IntoIterator<Item = usize>) -> Self {
        let is_enabled = |place: &usize| {
            let rule = read.rules.get(*place);
            rule.is_some_and(|rule| rule.status == RuleStatus::Enabled)
        };
        let places = places.into_iter().filter(is_enabled).collect();
        Self { read, places }
    }

    pub fn read(&self) -> &Rc<Lifecycle> {
        &self.read
    }

    pub fn places(&self) -> Vec<usize> {
        self.places.iter().copied().collect()
    }

    pub fn switches_off(&self, rule: &RuleName) -> bool {
        self.places.contains(&rule.place)
    }

    /// The rules that are switched off.
    pub fn names(&self) -> Vec<RuleName> {
        let name = |&place: &usize| Some(RuleName::of(place, self.read.rules.get(place)?));
        self.places.iter().filter_map(name).collect()
    }

    /// What the bucket has after the write.
    pub fn written(&self) -> Rc<Lifecycle> {
        let mut written = Lifecycle::clone(&self.read);
        for (place, rule) in written.rules.iter_mut().enumerate() {
            if self.places.contains(&place) {
                rule.status = RuleStatus::Disabled;
            }
        }
        Rc::new(written)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::domain::lifecycle::testing::rules;

    #[test]
    fn only_a_rule_that_was_enabled_counts_as_switched_off() {
        let rule = |status| json!({"Status": status, "Expiration": {"Days": 1}});
        let read = rules(json!([rule("Enabled"), rule("Disabled"), rule("Enabled")]));
        let disarmed = Disarmed::new(read.clone(), [1, 2, 3]);
        let names = [0, 1, 2].map(|place| RuleName::of(place, &read.rules[place]));
        let are_off = names.each_ref().map(|name| disarmed.switches_off(name));
        assert_eq!(are_off, [false, false, true]);
        assert_eq!(disarmed.names(), names[2..]);
        assert_eq!(disarmed.read(), &read);
    }
}
