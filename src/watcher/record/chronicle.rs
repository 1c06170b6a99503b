//! The recent past of a bucket's lifecycle rules.
//!
//! The other settings do their harm only while they stand. Rules destroy objects, so it also matters which rules stood
//! for a while, when, and by whose hand.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::RulesId;
use crate::domain::model::{
    FindingKey, Fingerprint, IncidentKind, Resembles, Trigger, UnknownFields,
};

/// So many sightings are kept, and so many puts.
const MAX_RECENT: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Chronicle {
    /// What reads have shown, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sightings: Vec<Sighting>,
    /// What others' events say was written, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub puts: Vec<Put>,
    /// What has been noted of a change that is not yet behind us, so that it is noted once.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub noted: BTreeSet<Fingerprint>,
    /// A `lifecycle-widened` has been open since the bucket last had the accepted rules.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_widened: bool,
    /// The rules that a person last accepted or approved, and when.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vouched_for: Option<(RulesId, Timestamp)>,
    /// The accepted rules that `accept` has replaced. The command line has no policy, so the function has yet to hold
    /// the new ones against the floors.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaced_by_hand: Option<RulesId>,
    /// The rules last read, if they newly break a floor with `brake`. Nobody can accept them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forbidden: Option<RulesId>,
    /// Rules that came within a settle period of versioning itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_cleanup: Option<RulesId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub braked: Option<Braked>,
    /// The brake's last write once its findings have ended, while the bucket still has it. The event of a change that
    /// it replaced may yet come.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub released: Option<Braked>,
    /// Harmful rules that are not yet in the history.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub harmful_sets: Vec<HarmfulSet>,
    /// The id of the incident that the next harmful rules belong to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incident: Option<String>,
    /// Rules of this incident that nobody had accepted have gone to the history.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_filed_unwanted: bool,
    #[serde(flatten)]
    unknown: UnknownFields,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub rules: RulesId,
    pub first: Timestamp,
    /// The first read that showed other rules.
    pub until: Option<Timestamp>,
    pub review: Review,
}

/// Whether the harm that some rules did is still to be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Review {
    #[serde(rename = "due")]
    Due,
    /// It has been told, and the rules have not settled since.
    #[serde(rename = "done")]
    Done,
    /// Other rules have settled since.
    #[serde(rename = "past")]
    Past,
    /// They were the rules in force, and were judged as such.
    #[serde(rename = "settled")]
    Settled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Put {
    pub time: Timestamp,
    /// `None` if the event had no body.
    pub rules: Option<RulesId>,
    /// Whose event it was. It is dropped, with the rules that the id stands for, once the put has been reviewed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Trigger>,
}

/// The brake's last write. It is recorded with the intent, since a write that seems to fail may have been made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Braked {
    /// The rules as their author wrote them.
    pub authored: RulesId,
    /// What the write replaced. It differs from `authored` if the brake has acted on these rules before.
    pub read: RulesId,
    pub wrote: RulesId,
    /// It holds while one of these is open.
    pub findings: BTreeSet<FindingKey>,
    /// When `read` was first seen.
    pub seen_at: Timestamp,
    /// The write came after this.
    pub intended_at: Timestamp,
    /// The write came before this. `None` until it is known to have been made.
    pub made_at: Option<Timestamp>,
    /// An earlier try of the same write was made, or got no answer. If this one is not made, the rules may still be ours.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_retry: bool,
    /// Somebody's change that the write replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overwrote: Option<Put>,
}

/// One set of harmful rules, and the time in which it stood. An incident is made of these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HarmfulSet {
    pub incident: String,
    pub kind: IncidentKind,
    pub accepted: RulesId,
    pub rules: RulesId,
    pub since: Timestamp,
    pub until: Option<Timestamp>,
}

impl Put {
    pub fn wrote(&self, rules: &RulesId) -> bool {
        self.rules
            .as_ref()
            .is_some_and(|ours| ours.resembles(rules))
    }
}

impl Braked {
    /// Whether these rules are the brake's work.
    pub fn explains(&self, rules: &RulesId) -> bool {
        self.wrote == *rules || (self.read == *rules && self.read != self.authored)
    }
}

impl Chronicle {
    /// Whether other rules than the `present` ones did harm in this incident, and nobody accepted them.
    pub fn had_unwanted_rules_before(&self, present: Option<&RulesId>) -> bool {
        let is_unwanted =
            |set: &HarmfulSet| set.kind == IncidentKind::Unwanted && Some(&set.rules) != present;
        self.has_filed_unwanted || self.harmful_sets.iter().any(is_unwanted)
    }

    pub fn vouch_for(&mut self, rules: Option<&RulesId>, now: Timestamp) {
        self.vouched_for = rules.map(|rules| (rules.clone(), now));
    }

    /// Notes that the bucket has had the rules `standing` since `time`.
    pub fn end_harmful_sets_but(&mut self, standing: &RulesId, time: Timestamp) {
        for set in self
            .harmful_sets
            .iter_mut()
            .filter(|it| it.rules != *standing)
        {
            set.until.get_or_insert(time.max(set.since));
        }
    }

    pub fn see(&mut self, rules: &RulesId, now: Timestamp) {
        match self.sightings.last_mut() {
            Some(last) if last.rules == *rules => return,
            Some(last) => last.until = Some(now),
            None => {}
        }
        self.sightings.push(Sighting {
            rules: rules.clone(),
            first: now,
            until: None,
            review: Review::Due,
        });
        if self.sightings.len() > MAX_RECENT {
            self.merge_a_repeat();
        }
        make_room(&mut self.sightings, |it| it.review != Review::Due);
    }

    /// While reads are stale they flip between a few sets of rules. Their repeats must not crowd out a set that was
    /// seen only once, and is still to be told.
    fn merge_a_repeat(&mut self) {
        let ended = self.sightings.len().saturating_sub(1);
        let due = || {
            let sightings = self.sightings.iter().enumerate().take(ended);
            sightings.filter(|(_, it)| it.review == Review::Due)
        };
        let repeat = due().find_map(|(later, repeat)| {
            let (first, _) = due().find(|(_, it)| it.rules == repeat.rules)?;
            (first < later).then_some((first, later))
        });
        let Some((first, later)) = repeat else {
            return;
        };
        let until = self.sightings.remove(later).until;
        if let Some(first) = self.sightings.get_mut(first) {
            first.until = until;
        }
    }

    pub fn hear(&mut self, time: Timestamp, rules: Option<RulesId>, by: &Trigger) {
        let mut triggers = self.puts.iter_mut().filter_map(|put| put.by.as_mut());
        if let Some(twin) = triggers.find(|known| known.is_of_same_call(by)) {
            return twin.learn_actor_from(by);
        }
        let place = self.puts.partition_point(|earlier| earlier.time <= time);
        let by = Some(by.clone());
        self.puts.insert(place, Put { time, rules, by });
        make_room(&mut self.puts, |put| put.by.is_none());
    }

    /// The reads that may have shown what this put wrote.
    pub fn sightings_of<'a>(&'a self, put: &'a Put) -> impl Iterator<Item = &'a Sighting> {
        let sightings = self.sightings.iter();
        sightings
            .filter(|it| put.wrote(&it.rules) && it.until.is_none_or(|until| put.time <= until))
    }

    /// The ids whose rules are still needed.
    pub fn rules_in_use(&self) -> Vec<&RulesId> {
        let mut used = Vec::new();
        let unreviewed = self.sightings.iter().filter(|it| it.review == Review::Due);
        used.extend(unreviewed.map(|sighting| &sighting.rules));
        let unreviewed = self.puts.iter().filter(|put| put.by.is_some());
        used.extend(unreviewed.flat_map(|put| &put.rules));
        used.extend(self.replaced_by_hand.iter().chain(&self.first_cleanup));
        used.extend(
            self.harmful_sets
                .iter()
                .flat_map(|it| [&it.accepted, &it.rules]),
        );
        if let Some(braked) = &self.braked {
            used.extend([&braked.authored, &braked.read]);
            used.extend(braked.overwrote.iter().flat_map(|put| &put.rules));
        }
        used
    }
}

/// Drops the oldest item that has been reviewed or, if none has, the oldest. The newest always stays.
fn make_room<T>(items: &mut Vec<T>, is_reviewed: impl Fn(&T) -> bool) {
    if items.len() > MAX_RECENT {
        let oldest = items.iter().take(MAX_RECENT).position(is_reviewed);
        items.remove(oldest.unwrap_or(0));
    }
}
