//! Two sets of rules, held against one version at a time.

use std::cmp::Reverse;

use jiff::Timestamp;
use serde::Serialize;
use strum::VariantArray;

use crate::{
    domain::{
        lifecycle::{
            Action, Effect, Effects, ObjectSet, is_archive, other_actions_differ, sooner,
            storage::{can_move, coldness},
        },
        model::{Fate, Lifecycle, Tags, Versioning},
    },
    tools::objects::{
        due::{NEVER, candidates, could_match, due, outermost},
        listing::{Listed, Replaced, Version},
        rescue::{Blame, Choice},
        survey::{Judge, Tagging},
    },
};

/// The gravest first. An object that is hidden and later destroyed has both outcomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// A delete marker from the time of an incident is left, and the data that it hid is not.
    Lost,
    Destroyed,
    Hidden,
    /// Behind a delete marker that the new rules could have placed, and the old ones could not. So could a person.
    AlreadyHidden,
    Archived,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    /// Each outcome that comes sooner, with when it is due. For `AlreadyHidden`, that is when the data is destroyed.
    pub harms: Vec<(Outcome, Timestamp)>,
    /// Each storage class that the version is moved to sooner, with when.
    pub transitions: Vec<(String, Timestamp)>,
}

pub type Side<'a> = (&'a Lifecycle, Versioning);

pub struct Stakes {
    before: Effects,
    after: Effects,
    /// Outside these, nothing comes sooner.
    at_stake: Vec<ObjectSet>,
    /// Whether the new rules are the bucket's own, and so may have acted already.
    in_force: bool,
    /// Finds what rules that have since been undone left behind.
    incidents: Option<Choice>,
    pub now: Timestamp,
}

impl Stakes {
    pub fn new(before: Side, after: Side, in_force: bool, now: Timestamp) -> Self {
        // Suspending is the one change of versioning by which the same expiry does more harm.
        let was_suspended = (before.1, after.1) == (Versioning::Enabled, Versioning::Suspended);
        let before = Effects::of(before.0, if was_suspended { before.1 } else { after.1 });
        let after = Effects::of(after.0, after.1);
        let mut breaches = other_actions_differ(&after, &before, now).0;
        breaches.retain(|breach| {
            matches!(
                breach.action.effect,
                Effect::Move(_) | Effect::MoveOldVersion(_)
            )
        });
        for &fate in Fate::VARIANTS {
            breaches.extend(sooner(&after, &before, fate, now));
        }
        let mut at_stake: Vec<ObjectSet> = breaches
            .into_iter()
            .map(|breach| breach.action.objects)
            .collect();
        if was_suspended {
            at_stake.extend(
                after
                    .bringing(Fate::Expired)
                    .map(|action| action.objects.clone()),
            );
        }
        Self {
            before,
            after,
            at_stake,
            in_force,
            incidents: None,
            now,
        }
    }

    pub fn with_incidents(self, incidents: Choice) -> Self {
        Self {
            incidents: Some(incidents),
            ..self
        }
    }

    /// What has to be listed.
    pub fn prefixes(&self) -> Vec<String> {
        let of_incidents: Vec<String> = self
            .incidents
            .iter()
            .flat_map(|choice| choice.prefixes(""))
            .collect();
        let of_change = self.at_stake.iter().map(|objects| &*objects.prefix);
        outermost(of_change.chain(of_incidents.iter().map(String::as_str)))
    }

    fn judge_change(&self, version: &Version, tags: Tagging) -> Option<Verdict> {
        if !self
            .at_stake
            .iter()
            .any(|objects| could_match(objects, &version.entry))
        {
            return Some(Verdict::default());
        }
        let before = candidates(&self.before.actions, &version.entry);
        let after = candidates(&self.after.actions, &version.entry);
        tags.decide(before.iter().chain(&after).copied(), |tags| {
            let outlook = |actions| Outlook {
                actions,
                version,
                tags,
                now: self.now,
            };
            let before = outlook(&before);
            let after = outlook(&after);
            Verdict {
                harms: match version.replaced {
                    Some(replaced) => self.harms_to_old_version(&before, &after, replaced),
                    None => self.harms_to_current_version(&before, &after),
                },
                transitions: self.transitions(&before, &after),
            }
        })
    }

    /// Nothing can happen before now, so what is overdue under both sets of rules is no worse off.
    fn if_sooner(
        &self,
        outcome: Outcome,
        new: Timestamp,
        old: Timestamp,
    ) -> Option<(Outcome, Timestamp)> {
        let new = new.max(self.now);
        (new < old).then_some((outcome, new))
    }

    fn harms_to_old_version(
        &self,
        before: &Outlook,
        after: &Outlook,
        replaced: Replaced,
    ) -> Vec<(Outcome, Timestamp)> {
        let destroyed = after.old_version_deleted(replaced);
        let destroyed_before = before.old_version_deleted(replaced);
        let mut harms =
            Vec::from_iter(self.if_sooner(Outcome::Destroyed, destroyed, destroyed_before));
        let too_early = after.first(Fate::Expired)..before.first(Fate::Expired);
        if self.in_force && after.version.hidden_by.len() == 1 && too_early.contains(&replaced.at) {
            harms.push((Outcome::AlreadyHidden, destroyed.max(self.now)));
        }
        harms
    }

    fn harms_to_current_version(
        &self,
        before: &Outlook,
        after: &Outlook,
    ) -> Vec<(Outcome, Timestamp)> {
        let entry = &after.version.entry;
        let expires = after.first(Fate::Expired);
        let expired_before = before.first(Fate::Expired);
        let only_hides = |versioning| match versioning {
            Versioning::Enabled => true,
            Versioning::Suspended => entry.version_id.is_some(),
            Versioning::Unversioned => false,
        };
        let destroyed = |outlook: &Outlook, versioning, expires: Timestamp| {
            if only_hides(versioning) {
                outlook.old_version_deleted(Replaced {
                    at: expires.max(self.now),
                    newer: 0,
                })
            } else {
                expires
            }
        };
        let mut harms = Vec::from_iter(self.if_sooner(
            Outcome::Destroyed,
            destroyed(after, self.after.versioning, expires),
            destroyed(before, self.before.versioning, expired_before),
        ));
        if only_hides(self.after.versioning) {
            harms.extend(self.if_sooner(Outcome::Hidden, expires, expired_before));
        }
        let archived = after.first(Fate::Archived);
        if !is_archive(&entry.storage_class) && !self.is_gone_by(archived, before, after) {
            harms.extend(self.if_sooner(Outcome::Archived, archived, before.first(Fate::Archived)));
        }
        harms
    }

    /// As in the checks, a transition does not count if either set of rules has deleted the version by then. On one
    /// day a deletion for good beats a transition, and a delete marker does not.
    fn is_gone_by(&self, transition: Timestamp, before: &Outlook, after: &Outlook) -> bool {
        let gone = |outlook: &Outlook| match outlook.version.replaced {
            Some(replaced) => outlook.old_version_deleted(replaced),
            None => outlook.first(Fate::Expired),
        };
        let gone = gone(before).min(gone(after));
        if self.after.versioning.has_versions() && after.version.replaced.is_none() {
            gone < transition
        } else {
            gone <= transition.max(self.now)
        }
    }

    /// Follows the version down the storage classes. Of those that are due together, it goes straight to the coldest.
    fn transitions(&self, before: &Outlook, after: &Outlook) -> Vec<(String, Timestamp)> {
        let mut moves: Vec<(&str, Timestamp)> = after.moves().collect();
        moves.retain(|(_, due)| *due != NEVER && !self.is_gone_by(*due, before, after));
        moves.sort_by_key(|(class, due)| (*due.max(&self.now), Reverse(coldness(class))));
        let mut present_class = after.version.entry.storage_class.as_str();
        let mut transitions = Vec::new();
        for (class, due) in moves {
            if !can_move(present_class, class) {
                continue;
            }
            present_class = class;
            let due = due.max(self.now);
            if !before
                .moves()
                .any(|(to, due_before)| to == class && due_before <= due)
            {
                transitions.push((class.to_owned(), due));
            }
        }
        transitions
    }
}

impl Judge for Stakes {
    type Verdict = Verdict;

    /// A forecast is made as of its start, so that its figures add up.
    fn judge(&self, listed: &Listed, tags: Tagging, _: Timestamp) -> Option<Verdict> {
        let mut verdict = match listed {
            Listed::Version(version) => self.judge_change(version, tags)?,
            Listed::LoneMarkers(_) => Verdict::default(),
        };
        if let Some(incidents) = &self.incidents
            && let Some(touched) = incidents.judge(listed, tags, self.now)?
        {
            let outcome = match touched.blame {
                Blame::Certain | Blame::Doubtful => Outcome::AlreadyHidden,
                Blame::Lost => Outcome::Lost,
            };
            verdict
                .harms
                .retain(|(other, _)| *other != Outcome::AlreadyHidden);
            verdict
                .harms
                .push((outcome, touched.destroyed.unwrap_or(NEVER).max(self.now)));
        }
        Some(verdict)
    }
}

/// What one set of rules holds in store for a version, if nobody writes to its key again.
struct Outlook<'a> {
    actions: &'a [&'a Action],
    version: &'a Version,
    tags: &'a Tags,
    now: Timestamp,
}

impl Outlook<'_> {
    fn first(&self, fate: Fate) -> Timestamp {
        self.earliest(fate, self.version.entry.written, 0)
    }

    fn old_version_deleted(&self, replaced: Replaced) -> Timestamp {
        self.earliest(Fate::OldVersionDeleted, replaced.at, replaced.newer)
    }

    /// The transitions of the version as it is, current or old.
    fn moves(&self) -> impl Iterator<Item = (&str, Timestamp)> {
        self.matching()
            .filter_map(|action| match (&action.effect, self.version.replaced) {
                (Effect::Move(class), None) => Some((
                    class.as_str(),
                    self.due(action, self.version.entry.written, 0),
                )),
                (Effect::MoveOldVersion(class), Some(replaced)) => Some((
                    class.as_str(),
                    self.due(action, replaced.at, replaced.newer),
                )),
                _ => None,
            })
    }

    fn earliest(&self, fate: Fate, since: Timestamp, newer_versions: u32) -> Timestamp {
        self.matching()
            .filter(|action| action.effect.fate() == Some(fate))
            .map(|action| self.due(action, since, newer_versions))
            .min()
            .unwrap_or(NEVER)
    }

    fn matching(&self) -> impl Iterator<Item = &Action> {
        let entry = &self.version.entry;
        let matches = |action: &&Action| action.objects.matches(&entry.key, self.tags, entry.size);
        self.actions.iter().copied().filter(matches)
    }

    /// All dates that have passed are alike: each acts at once.
    fn due(&self, action: &Action, since: Timestamp, newer_versions: u32) -> Timestamp {
        if action.when.has_passed(self.now) {
            Timestamp::MIN
        } else {
            due(action.when, since, newer_versions)
        }
    }
}
