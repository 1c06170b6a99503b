//! Which objects an incident hid, and whether it is safe to uncover them. Nothing here makes a call.

use std::{cmp::Reverse, ops::RangeInclusive, rc::Rc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    domain::{
        lifecycle::{Action, Effect, Effects, sooner},
        model::{
            Fate, Incident, Lifecycle, Tags, Versioning,
            time::{DAY, Seconds},
        },
    },
    tools::{
        explain::{NumberedRule, Written},
        objects::{
            Entry,
            due::{NEVER, candidates, could_match, due, outermost, start_of_day, unless_never},
            listing::{Listed, Replaced, Version},
            survey::{Judge, Tagging},
        },
    },
};

/// S3 may act on a rule for this long after it was switched off.
pub const LINGER_SECONDS: i64 = 15 * 60;
/// Lifecycle works from a scan that can be this old, and so may not see that a marker has been removed.
const MARGIN_SECONDS: i64 = 2 * DAY;

/// What a harmful rule has to do with an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blame {
    /// The rule's marker is all that hides it.
    Certain,
    /// A person may have deleted it.
    Doubtful,
    /// Removing markers cannot bring its data back.
    Lost,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub blame: Blame,
    /// The rules that make it unsafe to uncover.
    pub holds: Vec<Rc<Hold>>,
    /// When the present rules destroy it, if it stays hidden.
    pub destroyed: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Hold {
    pub rule: NumberedRule,
    #[serde(flatten)]
    pub danger: Danger,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "danger", rename_all = "kebab-case")]
pub enum Danger {
    HidesAgain,
    DeletesOldVersion,
    /// It deletes old versions, and was switched off so lately that S3 may obey it until then.
    Lingers {
        until: Timestamp,
    },
}

/// Rules that the bucket no longer has, and the last time at which it is known to have had them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Former {
    pub rules: Rc<Lifecycle>,
    pub until: Timestamp,
}

pub struct Choice {
    suspects: Vec<Suspect>,
    dangers: Vec<(Action, Rc<Hold>)>,
    is_still_harmful: bool,
}

/// One harmful set of rules that hides something sooner.
struct Suspect {
    /// The times that its markers can bear.
    window: RangeInclusive<Timestamp>,
    /// Its expiries that come sooner than the accepted ones for some object.
    harmful: Vec<Action>,
    /// The accepted expiries.
    accepted: Rc<[Action]>,
}

impl Choice {
    pub fn new(
        incidents: &[Incident],
        present: &Lifecycle,
        former: &[Former],
        now: Timestamp,
    ) -> Self {
        let mut dangers = dangers_of(present, |effect| match effect {
            Effect::Expire => Some(Danger::HidesAgain),
            Effect::DeleteOldVersion => Some(Danger::DeletesOldVersion),
            _ => None,
        });
        // A rule that several sets had is named once, with the latest time.
        let mut latest_first: Vec<&Former> = former.iter().collect();
        latest_first.sort_by_key(|former| Reverse(former.until));
        for former in latest_first {
            let until = former.until.plus(LINGER_SECONDS);
            if now < until {
                let lingers = |effect: &Effect| {
                    (*effect == Effect::DeleteOldVersion).then_some(Danger::Lingers { until })
                };
                let mut lingering = dangers_of(&former.rules, lingers);
                lingering.retain(|(action, _)| dangers.iter().all(|(known, _)| known != action));
                dangers.extend(lingering);
            }
        }
        let suspects = incidents
            .iter()
            .flat_map(|incident| Suspect::all_of(incident, now));
        let present = Effects::of(present, Versioning::Enabled);
        let is_still_harmful = incidents.iter().any(|incident| {
            let accepted = Effects::of(&incident.accepted, Versioning::Enabled);
            incident.until().is_none()
                && !sooner(&present, &accepted, Fate::Expired, now).is_empty()
        });
        Self {
            suspects: suspects.collect(),
            dangers,
            is_still_harmful,
        }
    }

    /// Whether an incident has no end, and the present rules hide something sooner than its accepted ones.
    pub fn is_still_harmful(&self) -> bool {
        self.is_still_harmful
    }

    /// What has to be listed of the keys that start with `within`. It is empty if no rule hides any of them sooner.
    pub fn prefixes(&self, within: &str) -> Vec<String> {
        let harmful = self.suspects.iter().flat_map(|suspect| &suspect.harmful);
        outermost(harmful.filter_map(|action| {
            let prefix = &*action.objects.prefix;
            if within.starts_with(prefix) {
                Some(within)
            } else {
                prefix.starts_with(within).then_some(prefix)
            }
        }))
    }

    /// Whether a harmful rule could have put one of these markers there, whatever was under it.
    fn suspects_any<'a>(&self, mut markers: impl Iterator<Item = &'a Entry>) -> bool {
        markers.any(|marker| {
            self.suspects
                .iter()
                .any(|suspect| suspect.could_have_put(marker))
        })
    }

    fn judge_version(
        &self,
        version: &Version,
        tags: Tagging,
        now: Timestamp,
    ) -> Option<Option<Verdict>> {
        let Version {
            entry,
            hidden_by,
            replaced,
        } = version;
        let (Some(marker), Some(replaced)) = (hidden_by.last(), replaced) else {
            return Some(None);
        };
        // A null marker took the place of the null version. What lies under it is older than what was hidden.
        let is_null = |marker: &&Entry| marker.version_id.is_none();
        if self.suspects_any(hidden_by.iter().filter(is_null)) {
            return Some(Some(Verdict::lost()));
        }
        let is_at_midnight = marker.written == start_of_day(marker.written);
        let blame = match (is_at_midnight, hidden_by.len()) {
            (true, 1) => Blame::Certain,
            (true, _) | (false, 1) => Blame::Doubtful,
            (false, _) => return Some(None),
        };
        let cases: Vec<Case> = self
            .suspects
            .iter()
            .filter(|suspect| suspect.could_have_put(marker))
            .map(|suspect| Case {
                harmful: candidates(&suspect.harmful, entry),
                accepted: candidates(&suspect.accepted, entry),
            })
            .collect();
        if cases.is_empty() {
            return Some(None);
        }
        let dangers: Vec<&(Action, Rc<Hold>)> = self
            .dangers
            .iter()
            .filter(|(action, _)| could_match(&action.objects, entry))
            .collect();
        let heeded = cases
            .iter()
            .flat_map(|case| case.harmful.iter().chain(&case.accepted).copied())
            .chain(dangers.iter().map(|(action, _)| action));
        tags.decide(heeded, |tags| {
            let was_hidden_too_soon = |case: &Case| {
                expiry(&case.harmful, entry, tags) <= marker.written
                    && now < expiry(&case.accepted, entry, tags)
            };
            if !cases.iter().any(was_hidden_too_soon) {
                return None;
            }
            // The id `null` is never deleted, since by then it may name a version with data.
            if hidden_by.iter().any(|marker| is_null(&marker)) {
                return Some(Verdict::lost());
            }
            let acting = dangers
                .iter()
                .copied()
                .filter(|(action, _)| action.objects.matches(&entry.key, tags, entry.size));
            Some(Verdict::weigh(blame, acting, entry, *replaced, now))
        })
    }
}

impl Judge for Choice {
    /// `None` for an object that no incident has touched.
    type Verdict = Option<Verdict>;

    fn judge(&self, listed: &Listed, tags: Tagging, now: Timestamp) -> Option<Self::Verdict> {
        match listed {
            Listed::Version(version) => self.judge_version(version, tags, now),
            Listed::LoneMarkers(markers) => {
                Some(self.suspects_any(markers.iter()).then(Verdict::lost))
            }
        }
    }
}

impl Verdict {
    /// `dangers` are those that act on this version.
    fn weigh<'a>(
        blame: Blame,
        dangers: impl Iterator<Item = &'a (Action, Rc<Hold>)>,
        entry: &Entry,
        replaced: Replaced,
        now: Timestamp,
    ) -> Self {
        let mut holds = Vec::new();
        let mut destroyed = NEVER;
        for (action, hold) in dangers {
            let is_due = if hold.danger == Danger::HidesAgain {
                due(action.when, entry.written, 0) <= now
            } else {
                let deleted = due(action.when, replaced.at, replaced.newer);
                if hold.danger == Danger::DeletesOldVersion {
                    destroyed = destroyed.min(deleted);
                }
                deleted <= now.plus(MARGIN_SECONDS)
            };
            if is_due {
                holds.push(hold.clone());
            }
        }
        Self {
            blame,
            holds,
            destroyed: unless_never(destroyed),
        }
    }

    fn lost() -> Self {
        Self {
            blame: Blame::Lost,
            holds: Vec::new(),
            destroyed: None,
        }
    }
}

/// A suspect's expiries that can act on one version.
struct Case<'a> {
    harmful: Vec<&'a Action>,
    accepted: Vec<&'a Action>,
}

impl Suspect {
    fn all_of(incident: &Incident, now: Timestamp) -> Vec<Self> {
        let effects = Effects::of(&incident.accepted, Versioning::Enabled);
        let accepted: Rc<[Action]> = effects.bringing(Fate::Expired).cloned().collect();
        let suspects = incident.harmful.iter().map(|harmful| {
            let rules = Effects::of(&harmful.rules, Versioning::Enabled);
            let breaches = sooner(&rules, &effects, Fate::Expired, now);
            Self {
                window: start_of_day(harmful.since)..=harmful.until.unwrap_or(now).plus(DAY),
                harmful: breaches.into_iter().map(|breach| breach.action).collect(),
                accepted: accepted.clone(),
            }
        });
        suspects
            .filter(|suspect| !suspect.harmful.is_empty())
            .collect()
    }

    fn could_have_put(&self, marker: &Entry) -> bool {
        let reaches = |action: &Action| marker.key.starts_with(&*action.objects.prefix);
        self.window.contains(&marker.written) && self.harmful.iter().any(reaches)
    }
}

/// When the first of these expiries is due.
fn expiry(expiries: &[&Action], entry: &Entry, tags: &Tags) -> Timestamp {
    expiries
        .iter()
        .filter(|action| action.objects.matches(&entry.key, tags, entry.size))
        .map(|action| due(action.when, entry.written, 0))
        .min()
        .unwrap_or(NEVER)
}

/// Goes rule by rule, since a rule that another makes idle must be named and switched off as well.
fn dangers_of(
    rules: &Lifecycle,
    danger: impl Fn(&Effect) -> Option<Danger>,
) -> Vec<(Action, Rc<Hold>)> {
    let mut dangers = Vec::new();
    for written in Written::all_of(rules).filter(Written::is_enabled) {
        for action in written.actions {
            if let Some(danger) = danger(&action.effect) {
                let rule = written.name.clone();
                dangers.push((action, Rc::new(Hold { rule, danger })));
            }
        }
    }
    dangers
}

/// The rules that the incidents themselves show to have stood, each with the last time at which they did.
pub fn former_rules(incidents: &[Incident]) -> Vec<Former> {
    let mut former = Vec::new();
    for incident in incidents {
        if let Some(since) = incident.since() {
            former.push(Former {
                rules: incident.accepted.clone(),
                until: since,
            });
        }
        for harmful in &incident.harmful {
            let until = harmful.until.unwrap_or(harmful.since);
            former.push(Former {
                rules: harmful.rules.clone(),
                until,
            });
        }
    }
    former
}
