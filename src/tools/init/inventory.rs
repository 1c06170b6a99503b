//! The rules that delete or archive data today. Once they are accepted nothing will report them, so `init` lists them.

use jiff::Timestamp;
use serde::Serialize;

use super::Seen;
use crate::{
    domain::{
        lifecycle::{Action, ObjectSet, forestalls, words},
        model::{Fate, Lifecycle, Versioning},
    },
    tools::explain::{NumberedRule, Written},
};

#[derive(Debug, Serialize)]
pub struct StandingRule {
    pub bucket: String,
    pub rule: NumberedRule,
    pub fate: Fate,
    pub summary: String,
    /// It has no filter at all, like a rule that has lost its filter.
    pub whole_bucket: bool,
    /// `None` if the bucket's versioning could not be read.
    pub permanent: Option<bool>,
    /// Sorts first the rules that most deserve a look: those that empty a bucket, for good, and soon.
    #[serde(skip)]
    rank: (Fate, bool, bool, u64),
}

/// An action that other rules leave nothing to do is not listed, since its days would be a false promise.
pub fn standing_rules(buckets: &[Seen], now: Timestamp) -> Vec<StandingRule> {
    let mut found = Vec::new();
    for (bucket, settings) in buckets {
        if let Some(lifecycle) = &settings.lifecycle {
            found.extend(of_bucket(bucket, lifecycle, settings.versioning, now));
        }
    }
    found.sort_by_key(|rule| rule.rank);
    found
}

fn of_bucket(
    bucket: &str,
    lifecycle: &Lifecycle,
    versioning: Option<Versioning>,
    now: Timestamp,
) -> Vec<StandingRule> {
    let rules: Vec<Written> = Written::all_of(lifecycle)
        .filter(Written::is_enabled)
        .collect();
    let mut deeds = Vec::new();
    for rule in &rules {
        for action in &rule.actions {
            if let Some(fate) = action.effect.fate() {
                deeds.push(Deed {
                    place: deeds.len(),
                    rule: &rule.name,
                    action,
                    fate,
                });
            }
        }
    }
    let mut found = Vec::new();
    for deed in &deeds {
        let permanent = match deed.fate {
            Fate::Expired => versioning.map(|state| state != Versioning::Enabled),
            Fate::OldVersionDeleted if versioning == Some(Versioning::Unversioned) => continue,
            Fate::OldVersionDeleted => Some(true),
            Fate::Archived => Some(false),
        };
        let Some(summary) = deed.summary(&deeds, versioning.unwrap_or(Versioning::Enabled), now)
        else {
            continue;
        };
        let whole_bucket = deed.action.objects == ObjectSet::everything();
        found.push(StandingRule {
            bucket: bucket.to_owned(),
            rule: deed.rule.clone(),
            fate: deed.fate,
            summary,
            whole_bucket,
            permanent,
            rank: (
                deed.fate,
                !whole_bucket,
                permanent == Some(false),
                deed.action.when.days_left(now),
            ),
        });
    }
    found
}

/// One action of an enabled rule that brings objects to a fate.
struct Deed<'a> {
    place: usize,
    rule: &'a NumberedRule,
    action: &'a Action,
    fate: Fate,
}

impl Deed<'_> {
    /// `None` if others of `all` get to every one of its objects first.
    fn summary(&self, all: &[Self], versioning: Versioning, now: Timestamp) -> Option<String> {
        let own = self.action;
        let comes_first = |other: &&Self| {
            // Of two that say the same, the first does the work.
            let is_later_twin = self.covers(other, now) && other.place >= self.place;
            let is_as_early =
                other.fate == self.fate && other.action.when.is_as_early_as(own.when, now);
            (is_as_early && !is_later_twin) || forestalls(other.action, own, versioning, now)
        };
        let first = all
            .iter()
            .filter(comes_first)
            .map(|other| &other.action.objects);
        if own.objects.uncovered(first).is_empty() {
            return None;
        }
        let takes_some_sooner = |other: &&Self| {
            other.fate == self.fate
                && other.action.when.days_left(now) < own.when.days_left(now)
                && other.action.objects.intersect(&own.objects).is_some()
        };
        let soonest = all
            .iter()
            .filter(takes_some_sooner)
            .min_by_key(|other| other.action.when.days_left(now));
        let says = words::action(own, now);
        Some(match soonest {
            Some(other) => format!(
                "{says}, but some of them {} by {}",
                words::when(other.action.when, now),
                other.rule
            ),
            None => says,
        })
    }

    /// Whether it brings all the objects of `other` to the same fate, and no later.
    fn covers(&self, other: &Self, now: Timestamp) -> bool {
        self.fate == other.fate
            && self.action.when.is_as_early_as(other.action.when, now)
            && other
                .action
                .objects
                .uncovered([&self.action.objects])
                .is_empty()
    }
}
