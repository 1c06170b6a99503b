//! What a bucket's rules do: in words, as a timeline for each class of objects, and with what looks like a mistake.

mod classes;
mod cost;
pub mod prices;
pub mod remarks;
#[cfg(test)]
mod tests;
mod timeline;
mod warnings;

use jiff::Timestamp;
use serde::Serialize;

pub use self::{
    classes::{Chart, Group},
    remarks::Remark,
    timeline::{Stage, State},
    warnings::Warning,
};
use crate::domain::{
    lifecycle::{Action, Effect, Effects, ObjectSet, words},
    model::{
        Lifecycle, Tags, Versioning,
        rules::{Rule, RuleStatus},
        text::quoted,
    },
};

#[derive(Debug, Serialize)]
pub struct Explanation {
    pub versioning: Versioning,
    pub rules: Vec<DescribedRule>,
    #[serde(flatten)]
    pub chart: Chart,
    pub warnings: Vec<Warning>,
    pub remarks: Vec<Remark>,
}

#[derive(Debug, Serialize)]
pub struct DescribedRule {
    #[serde(flatten)]
    pub name: NumberedRule,
    pub enabled: bool,
    /// What the rule asks for, whether or not that comes to pass.
    pub actions: Vec<Box<str>>,
}

/// Ids are optional, so a rule is also known by its place in the list, from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct NumberedRule {
    pub number: usize,
    pub id: Option<String>,
}

impl std::fmt::Display for NumberedRule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.id {
            Some(id) => write!(f, "rule {} {}", self.number, quoted(id)),
            None => write!(f, "rule {}", self.number),
        }
    }
}

/// A rule as its author wrote it. Unlike [`Effects`], it keeps a rule that is disabled, and the actions that are idle.
pub struct Written<'a> {
    pub name: NumberedRule,
    rule: &'a Rule,
    /// `None` if no object can meet the filter.
    objects: Option<ObjectSet>,
    /// In the order of an object's life.
    pub actions: Vec<Action>,
}

impl<'a> Written<'a> {
    pub fn all_of(lifecycle: &'a Lifecycle) -> impl Iterator<Item = Self> {
        (1..).zip(&lifecycle.rules).map(|(number, rule)| {
            let objects = ObjectSet::of_rule(rule);
            let actions_on = |filter| Action::all_on(filter, rule, lifecycle.minimum_size);
            let mut actions = objects.as_ref().map(actions_on).unwrap_or_default();
            actions.sort_by_key(|action| (place_in_life(&action.effect), action.when));
            Self {
                name: NumberedRule {
                    number,
                    id: rule.id.clone(),
                },
                rule,
                objects,
                actions,
            }
        })
    }

    pub fn is_enabled(&self) -> bool {
        self.rule.status == RuleStatus::Enabled
    }

    fn describe(&self, now: Timestamp) -> DescribedRule {
        let actions = self
            .actions
            .iter()
            .map(|action| words::action(action, now).into())
            .collect();
        DescribedRule {
            name: self.name.clone(),
            enabled: self.is_enabled(),
            actions,
        }
    }
}

fn place_in_life(effect: &Effect) -> u8 {
    match effect {
        Effect::Move(_) => 0,
        Effect::Expire => 1,
        Effect::MoveOldVersion(_) => 2,
        Effect::DeleteOldVersion => 3,
        Effect::RemoveMarker => 4,
        Effect::AbortUpload => 5,
    }
}

/// Leaves out whatever cannot touch a key that starts with `prefix`.
pub fn explain(
    lifecycle: &Lifecycle,
    versioning: Versioning,
    prefix: &str,
    now: Timestamp,
) -> Explanation {
    let within = ObjectSet::new(prefix, Tags::new(), None, None);
    let matters = |rule: &Written| {
        rule.objects
            .as_ref()
            .map_or(prefix.is_empty(), |it| it.intersect(&within).is_some())
    };
    let rules: Vec<Written> = Written::all_of(lifecycle).filter(matters).collect();
    let enabled = rules.iter().filter(|rule| rule.is_enabled());
    let actions = enabled.flat_map(|rule| rule.actions.iter().cloned());
    let effects = Effects::of_actions(actions.collect(), versioning);
    Explanation {
        versioning,
        rules: rules.iter().map(|rule| rule.describe(now)).collect(),
        chart: Chart::of(&effects, &within, now),
        remarks: remarks::about(&rules, &effects, now),
        warnings: warnings::about(&rules, &rules, versioning, now),
    }
}
