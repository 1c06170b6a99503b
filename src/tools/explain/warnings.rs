//! Rules that S3 takes without complaint, and that probably do not do what their author meant.

use jiff::Timestamp;
use serde::Serialize;
use strum::Display;

use super::{NumberedRule, Written};
use crate::domain::{
    lifecycle::{Action, Effect, When, forestalls, storage, words},
    model::{
        Versioning,
        text::{capitalized, listed, quoted},
    },
};

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    DatePassed,
    UnknownClass,
    OddPrefix,
    FreesNothing,
    NeverActs,
}

#[derive(Debug, Serialize)]
pub struct Warning {
    pub kind: Kind,
    pub rule: NumberedRule,
    pub message: String,
}

/// The warnings about `subjects`, which are some or all of a bucket's `rules`.
pub fn about<'a>(
    subjects: impl IntoIterator<Item = &'a Written<'a>>,
    rules: &[Written],
    versioning: Versioning,
    now: Timestamp,
) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for rule in subjects {
        for (kind, mut message) in about_one(rule, rules, versioning, now) {
            // `format!` leaves as much room again, and 1,000 rules can have 14,000 warnings.
            message.shrink_to_fit();
            warnings.push(Warning {
                kind,
                rule: rule.name.clone(),
                message,
            });
        }
    }
    warnings.sort_by_key(|warning| warning.kind);
    warnings
}

fn about_one(
    rule: &Written,
    rules: &[Written],
    versioning: Versioning,
    now: Timestamp,
) -> Vec<(Kind, String)> {
    let Some(objects) = &rule.objects else {
        return vec![(Kind::NeverActs, "No object can meet its filter.".to_owned())];
    };
    let mut found = Vec::new();
    if let Some(fault) = words::odd_prefix(&objects.prefix) {
        found.push((
            Kind::OddPrefix,
            format!("Its prefix {} {fault}.", quoted(&objects.prefix)),
        ));
    }
    if !rule.is_enabled() {
        found.push((Kind::NeverActs, "It is disabled.".to_owned()));
        return found;
    }
    if rule.actions.is_empty() {
        found.push((Kind::NeverActs, "It has no action.".to_owned()));
    }
    let reaches = |other: &&Written| {
        other.is_enabled() && other.objects.as_ref().is_some_and(|it| it.reaches(objects))
    };
    let peers = Peers {
        rules: rules.iter().filter(reaches).collect(),
        versioning,
        now,
    };
    for action in &rule.actions {
        let says = || words::action(action, now);
        if let Some(cause) = peers.why_idle(rule, action) {
            found.push((
                Kind::NeverActs,
                format!("It says that {}, but {cause}.", says()),
            ));
        } else if action.effect == Effect::Expire {
            found.extend(date_passed(action, now).map(|message| (Kind::DatePassed, message)));
            found.extend(
                peers
                    .frees_nothing(action)
                    .map(|message| (Kind::FreesNothing, message)),
            );
        } else if action
            .effect
            .destination()
            .is_some_and(|class| !storage::is_known(class))
        {
            let doubt = "If that is no typing mistake, take it for an archive, as bucketwatch does";
            found.push((
                Kind::UnknownClass,
                format!("It says that {}. {doubt}.", says()),
            ));
        }
    }
    found
}

fn date_passed(expiry: &Action, now: Timestamp) -> Option<String> {
    let says = || {
        format!(
            "A date keeps acting, on new objects too: {}.",
            words::action(expiry, now)
        )
    };
    expiry.when.has_passed(now).then(says)
}

/// The enabled rules whose prefix and tags take in all of one rule's objects. That rule is among them.
struct Peers<'a> {
    rules: Vec<&'a Written<'a>>,
    versioning: Versioning,
    now: Timestamp,
}

impl Peers<'_> {
    fn actions(&self) -> impl Iterator<Item = (&NumberedRule, &Action)> {
        self.rules
            .iter()
            .flat_map(|rule| rule.actions.iter().map(|action| (&rule.name, action)))
    }

    fn why_idle(&self, rule: &Written, action: &Action) -> Option<String> {
        if action.effect.needs_versions() && !self.versioning.has_versions() {
            return Some("the bucket has no versions".to_owned());
        }
        if action
            .effect
            .destination()
            .is_some_and(|class| !storage::can_be_moved_to(class))
        {
            return Some("that is no storage class that a rule can move objects to".to_owned());
        }
        let comes_first = |(name, other): &(&NumberedRule, &Action)| {
            // Of two that say the same, the first does the work.
            let is_twin = || {
                self.makes_idle(action, other)
                    && other.objects.uncovered([&action.objects]).is_empty()
            };
            self.makes_idle(other, action) && (name.number < rule.name.number || !is_twin())
        };
        let first: Vec<_> = self.actions().filter(comes_first).collect();
        let covers = |by: &[(&NumberedRule, &Action)]| {
            action
                .objects
                .uncovered(by.iter().map(|(_, it)| &it.objects))
                .is_empty()
        };
        if let Some((name, other)) = first.iter().find(|one| covers(&[**one])) {
            let whose = if **name == rule.name {
                "this same rule".to_owned()
            } else {
                name.to_string()
            };
            return Some(format!("by {whose}, {}", words::action(other, self.now)));
        }
        let mut numbers: Vec<usize> = first.iter().map(|(name, _)| name.number).collect();
        numbers.dedup();
        covers(&first).then(|| match numbers.len() {
            2..=5 => format!("rules {} get to all of them first", listed(numbers, "and")),
            _ => "other actions get to all of them first".to_owned(),
        })
    }

    /// Whether `first` leaves `second` nothing to do for an object that both match.
    fn makes_idle(&self, first: &Action, second: &Action) -> bool {
        let goes_as_far = match (&first.effect, &second.effect) {
            (Effect::Move(a), Effect::Move(b))
            | (Effect::MoveOldVersion(a), Effect::MoveOldVersion(b)) => {
                a == b || (storage::is_known(a) && storage::coldness(a) > storage::coldness(b))
            }
            (a, b) => a == b,
        };
        (goes_as_far && first.when.is_as_early_as(second.when, self.now))
            || forestalls(first, second, self.versioning, self.now)
    }

    fn frees_nothing(&self, expiry: &Action) -> Option<String> {
        let which = match self.versioning {
            Versioning::Unversioned => return None,
            Versioning::Enabled => "With versioning enabled, that only hides them",
            Versioning::Suspended => "That only hides those written while versioning was enabled",
        };
        let deletions = || {
            self.actions()
                .map(|(_, it)| it)
                .filter(|it| it.effect == Effect::DeleteOldVersion)
        };
        let gaps = |spare_none: bool| {
            let counts =
                |it: &&Action| !spare_none || matches!(it.when, When::After { newer: 0, .. });
            expiry
                .objects
                .uncovered(deletions().filter(counts).map(|it| &it.objects))
        };
        let sizes = gaps(true).into_iter().next()?;
        let says = words::action(
            &Action {
                objects: expiry.objects.with_sizes(sizes),
                ..expiry.clone()
            },
            self.now,
        );
        let cause = if gaps(false).is_empty() {
            "NewerNoncurrentVersions keeps their last versions"
        } else {
            "no NoncurrentVersionExpiration covers them all"
        };
        Some(format!(
            "{}. {which}, and {cause}: the data stays, and is billed.",
            capitalized(&says)
        ))
    }
}
