//! What a decision records for teams and audits: whose the bucket is, how it is watched, and each settled change.

use jiff::Timestamp;
use serde::Serialize;
use strum::VariantArray;

use super::{Context, Look, Reading};
use crate::{
    domain::{
        model::{Read, Reads, Setting, Tags, team::team_named, time::Seconds},
        policy::{Exemption, Scope},
        wording,
    },
    watcher::record::{Blind, Coverage, Entry, Presence, Record, Spell, Watching},
};

/// Of each list in an entry. An item of the table holds 400 KB.
const MAX_LIST_BYTES: usize = 100_000;
/// For so many settle periods after one spell has followed another, a failed read begins no new one.
const FAILURE_HOLD_PERIODS: i64 = 5;

/// Notes how the bucket is watched after this read. It comes before the notice is made, which takes its team from here.
pub(super) fn note_read(context: Context, record: &mut Record, reading: &Reading, reads: &Reads) {
    note_changes(record, reading, context.now);
    let scope = &reading.scope;
    let policy = &context.config.policy;
    let mut is_cut = false;
    let exemptions = scope.exemptions.iter().map(|it| it.terms());
    let exempted = record.exempted.iter().map(|finding| finding.title());
    let mut coverage = Coverage {
        team: team(context, record, scope, reads.tags.value()),
        policies: fitting(scope.policy_names(), &mut is_cut),
        policy_file: None,
        exemptions: fitting(exemptions, &mut is_cut),
        exempted: fitting(exempted, &mut is_cut),
        is_cut,
        blind: blindness(context, &record.watching, scope, reads),
    };
    // Tags decide which policies match, and a read of them that has failed says nothing new of that.
    if let (Read::Failed(_), Some(before)) = (&reads.tags, record.watching.coverage()) {
        coverage.policies.clone_from(&before.policies);
        coverage.exemptions.clone_from(&before.exemptions);
    }
    // An earlier release did not note its first look, but what it accepted, it had read.
    let since = record.memory.accepted_since.unwrap_or(context.now);
    let watching = &mut record.watching;
    let since = *watching.since.get_or_insert(since);
    watching.team_tag.clone_from(&policy.team_tag);
    if coverage.blind.is_none() && reads.transient_failure().is_none() {
        watching.read_at.0 = Some(context.now);
        watching.judged_by.0 = Some(policy.source.clone());
    }
    record.cover(coverage, context.now);

    let existence = &record.existence;
    if let (Some(spell), Some((created, _))) = (&mut record.watching.spell, existence.created) {
        let is_this_life = existence.deleted_at <= Some(created);
        spell.from_creation |= is_this_life && created <= since && spell.from == since;
    }
}

/// Notes that no setting could be read, so that nothing was judged. A bucket that has never been read counts only if a
/// sweep has listed it, since an event or a request may name one that is not there.
pub(super) fn note_failure(context: Context, record: &mut Record, look: &Look) {
    let cause = look.snapshot.reads().and_then(Reads::transient_failure);
    let blind = cause.and_then(|cause| failing(context, &record.watching, &cause));
    let is_listed =
        context.cause.trigger.is_sweep() && record.existence.presence == Presence::Unseen;
    if blind.is_none() || !(is_listed || record.known_bucket().is_some()) {
        return;
    }
    let coverage = record.watching.coverage().cloned().unwrap_or_else(|| {
        let scope = context.scope(record, &look.bucket, None);
        Coverage {
            policies: fitting(scope.policy_names(), &mut false),
            ..Coverage::default()
        }
    });
    record.cover(Coverage { blind, ..coverage }, context.now);
}

/// The bucket is gone. One that takes its name inherits nothing, not even its team.
pub(super) fn note_deletion(record: &mut Record, now: Timestamp) {
    if let Some(spell) = std::mem::take(&mut record.watching).spell {
        record.owe_spell(spell, now, true);
    }
}

/// A bucket keeps its team if it loses the tag, or if the tag is protected and its change is not accepted.
fn team(
    context: Context,
    record: &Record,
    scope: &Scope,
    present: Option<&Tags>,
) -> Option<String> {
    let policy = &context.config.policy;
    let key = policy.team_tag.as_ref()?;
    let last = match &record.watching.team_tag {
        Some(was) if was == key => record.watching.team().map(str::to_owned),
        _ => None,
    };
    let accepted = record.accepted().tags;
    let named = |tags: Option<&Tags>| policy.team_in(tags?);
    let guards = scope.tag_guards();
    let current = match guards.get(key.as_str()).map(|guard| guard.pins.first()) {
        Some(Some((pinned, _))) => team_named(pinned),
        Some(None) => named(accepted.as_ref().or(present)),
        None => named(present),
    };
    current.or(last).or_else(|| named(accepted.as_ref()))
}

/// A refusal counts if a policy needs that setting, or if nothing at all can be read.
fn blindness(context: Context, before: &Watching, scope: &Scope, reads: &Reads) -> Option<Blind> {
    for (setting, outcome) in reads.outcomes() {
        if let Read::Refused(cause) = outcome
            && (scope.needs(setting).is_some() || reads.all_refused())
        {
            let cause = Blind::cause(&cause);
            return Some(Blind::Refused { cause });
        }
    }
    failing(context, before, &reads.transient_failure()?)
}

/// One failure that the retry cures leaves no gap in an audit.
fn failing(context: Context, before: &Watching, cause: &str) -> Option<Blind> {
    let failing = || Blind::Failing {
        cause: Blind::cause(cause),
    };
    let is_lasting = context.cause.is_retry && !has_just_changed(context, before);
    let before = before.blind().cloned();
    before.or_else(|| is_lasting.then(failing))
}

/// While some reads fail and others do not, every check would end a spell. Each end is a write under a lease, for which
/// other checks queue wake-ups, and those fail in turn: the outage would multiply the messages.
fn has_just_changed(context: Context, watching: &Watching) -> bool {
    let hold = FAILURE_HOLD_PERIODS.saturating_mul(context.config.settle);
    watching.spell.as_ref().is_some_and(|spell| {
        let is_first = Some(spell.from) <= watching.since;
        !is_first && context.now < spell.from.plus(hold)
    })
}

/// Files each setting that has settled as something else than it was before, be it harmful or not.
fn note_changes(record: &mut Record, reading: &Reading, now: Timestamp) {
    let before = &record.rules.settings(|it| reading.in_force[it].as_ref());
    for &setting in Setting::VARIANTS {
        // Only now does the read become the one in force, so each change is filed once.
        if !reading.is_judged[setting] {
            continue;
        }
        let Some(difference) = wording::difference(setting, before, &reading.present, now) else {
            continue;
        };
        let observed = &reading.observed[setting];
        // Rules are read as if the brake had not acted, so its write is no part of their change.
        let events = observed.events.iter();
        let events = events.filter(|it| !(it.own && setting == Setting::Lifecycle));
        let exemptions = reading.scope.exemptions.iter();
        let exemptions = exemptions
            .filter(|it| concerns(it, setting))
            .map(|it| it.terms());
        let exempted = record.exempted.iter();
        let exempted = exempted.filter(|finding| finding.setting() == Some(setting));
        let entry = Entry::Change {
            time: observed.changed_at.unwrap_or(now),
            setting,
            removed: difference.removed,
            added: difference.added,
            // A repair of our own is noted without an event's name until its event comes.
            by: events
                .map(|it| it.trigger.clone())
                .filter(|it| !it.event.is_empty())
                .collect(),
            exemptions: fitting(exemptions, &mut false),
            exempted: fitting(exempted.map(|it| it.summary.clone()), &mut false),
        };
        record.owed_history.push(entry);
    }
}

/// Whether it could hide a finding about this setting.
fn concerns(exemption: &Exemption, setting: Setting) -> bool {
    let mut checks = exemption.checks.iter();
    exemption.checks.is_empty() || checks.any(|check| check.reads("").first() == Some(&setting))
}

/// As many of `items` as an entry has room for. Sets `is_cut` if that is not all.
pub(super) fn fitting<T: Serialize>(
    items: impl IntoIterator<Item = T>,
    is_cut: &mut bool,
) -> Vec<T> {
    let mut room = MAX_LIST_BYTES;
    let mut kept = Vec::new();
    for item in items {
        let size = serde_json::to_vec(&item).map_or(usize::MAX, |json| json.len());
        match room.checked_sub(size) {
            Some(left) => {
                room = left;
                kept.push(item);
            }
            None => *is_cut = true,
        }
    }
    kept
}

impl Record {
    /// Begins a new spell, unless the present one has this coverage.
    pub(super) fn cover(&mut self, coverage: Coverage, now: Timestamp) {
        if self.watching.coverage() == Some(&coverage) {
            return;
        }
        if let Some(ended) = self.watching.spell.replace(Spell::new(now, coverage)) {
            self.owe_spell(ended, now, false);
        }
    }

    pub(super) fn owe_spell(&mut self, spell: Spell, until: Timestamp, deleted: bool) {
        self.owed_history.push(Entry::Spell {
            time: until,
            about: self.about.clone(),
            spell: Box::new(spell),
            deleted,
        });
    }
}
