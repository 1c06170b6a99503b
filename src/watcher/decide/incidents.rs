//! Which harmful rules stood, and when? `rescue` needs that long after the bucket was mended.
//!
//! A harmful set stays in the record while its finding may still be accepted, and then goes to the history.

use std::rc::Rc;

use jiff::Timestamp;

use super::{Context, Reading, accepted::Moved, notes::Note};
use crate::{
    domain::{
        checks::Violation,
        lifecycle::{Effects, sooner},
        model::{Fate, Fingerprint, IncidentKind, Lifecycle, Setting, time::utc_date},
        wording::Standing,
    },
    watcher::record::{Chronicle, Entry, HarmfulSet, Record, RulesId},
};

/// More sets than this go to the history at once, so that rules that keep changing cannot fill the record.
const MAX_SETS: usize = 4;

pub(super) fn update(
    context: Context,
    record: &mut Record,
    reading: &Reading,
    moved: &Moved,
    violations: &[Violation],
    notes: &[Note],
) {
    let (Some(read), Some((actual, _))) = (reading.rules(), &reading.actual_rules) else {
        return;
    };
    let Some(accepted) = &moved.before.lifecycle else {
        return;
    };
    let observed = &reading.observed[Setting::Lifecycle];
    let proof = reading.events_that_prove_rules();
    let written_at = proof.and_then(|events| Some(events.first()?.time));
    if observed.settled || written_at.is_some() {
        let ended = written_at.unwrap_or(context.now);
        record.memory.chronicle.end_harmful_sets_but(actual, ended);
    }

    let mut losses = violations
        .iter()
        .filter(|it| it.fact.harm().is_some())
        .peekable();
    let is_in_question = losses.peek().is_some();
    let is_shown = losses.any(|violation| violation.exemption.is_none());
    let is_minded = is_in_question || reading.scope.lifecycle_guard().is_some();
    // An owner's rules may have been accepted only now, and the read be harmful against just those.
    let accepted_now = record.accepted().lifecycle;
    let mut baselines = [accepted].into_iter().chain(&accepted_now);
    let is_harmed =
        |rules: &&Rc<Lifecycle>| is_minded && deletes_sooner(record, reading, read, rules);
    if let Some(accepted) = baselines.find(is_harmed) {
        let kind = if is_shown {
            IncidentKind::Unwanted
        } else if moved.rules_approved_by.is_some() {
            IncidentKind::Approved
        } else if is_in_question {
            IncidentKind::Exempt
        } else {
            // Its owner's event has come, or may be on its way. If a finding opens, the kind changes.
            IncidentKind::Owner
        };
        // Without the event, the earlier rules are known to have stood when the record was last written.
        let since = written_at.or(record.written_at).unwrap_or(context.now);
        let set = set_of(record, accepted, read, since);
        set.kind = kind;
        if read == actual {
            set.until = None;
        }
    }
    for note in notes {
        add_harm_that_is_over(record, reading, accepted, note);
    }

    let chronicle = &mut record.memory.chronicle;
    let is_judged = reading.is_judged[Setting::Lifecycle];
    let mut excess = chronicle.harmful_sets.len().saturating_sub(MAX_SETS);
    let is_over = |set: &mut HarmfulSet| {
        // The rules that stand need their set, so that their end can be noted.
        if set.rules == *read {
            return is_judged && !is_in_question;
        }
        let is_excess = excess > 0;
        excess = excess.saturating_sub(1);
        is_excess || is_judged
    };
    let time = context.now;
    for set in chronicle.harmful_sets.extract_if(.., is_over) {
        chronicle.has_filed_unwanted |= set.kind == IncidentKind::Unwanted;
        record.owed_history.push(Entry::Harm { time, set });
    }
    if is_judged && !is_in_question {
        chronicle.incident = None;
        chronicle.has_filed_unwanted = false;
    }
}

fn add_harm_that_is_over(
    record: &mut Record,
    reading: &Reading,
    accepted: &Lifecycle,
    note: &Note,
) {
    let (Standing::Over(stood), Some(rules)) = (note.standing, &note.rules) else {
        return;
    };
    if !deletes_sooner(record, reading, rules, accepted) {
        return;
    }
    let guard = reading.scope.lifecycle_guard();
    let is_owners = guard
        .zip(note.by.as_ref())
        .is_some_and(|(guard, by)| guard.has_owners() && guard.is_owner(by));
    let set = set_of(record, accepted, rules, stood.from);
    set.until = set.until.max(Some(stood.until));
    set.kind = match note.violation.exemption {
        Some(_) => IncidentKind::Exempt,
        None if is_owners => IncidentKind::Owner,
        None => IncidentKind::Unwanted,
    };
}

fn deletes_sooner(
    record: &Record,
    reading: &Reading,
    rules: &RulesId,
    accepted: &Lifecycle,
) -> bool {
    let Some(rules) = record.rules.get(rules).filter(|rules| **rules != *accepted) else {
        return false;
    };
    let rules = Effects::on(&rules, reading.present.versioning);
    let accepted = Effects::on(accepted, reading.present.versioning);
    Fate::DELETIONS
        .into_iter()
        .any(|fate| !sooner(&rules, &accepted, fate, reading.scope.now).is_empty())
}

/// The set of these rules, which stood from `since` if not earlier. Rules that keep coming back have one set.
fn set_of<'a>(
    record: &'a mut Record,
    accepted: &Lifecycle,
    rules: &RulesId,
    since: Timestamp,
) -> &'a mut HarmfulSet {
    let Chronicle {
        harmful_sets: sets,
        incident,
        ..
    } = &mut record.memory.chronicle;
    let incident = incident.get_or_insert_with(|| {
        let mark = Fingerprint::of(&(rules, since)).to_string();
        format!("{}-{mark:.6}", utc_date(since))
    });
    let earlier = sets.iter().position(|set| set.rules == *rules);
    let mut set = match earlier {
        Some(place) => sets.remove(place),
        None => HarmfulSet {
            incident: incident.clone(),
            kind: IncidentKind::Unwanted,
            accepted: RulesId::of(accepted),
            rules: rules.clone(),
            since,
            until: None,
        },
    };
    set.since = set.since.min(since);
    sets.push_mut(set)
}

impl Record {
    /// Sends every set to the history, since the bucket is gone.
    pub(super) fn file_harmful_sets(&mut self, time: Timestamp) {
        for mut set in self.memory.chronicle.harmful_sets.drain(..) {
            set.until.get_or_insert(time);
            self.owed_history.push(Entry::Harm { time, set });
        }
    }
}
