//! The last step of a check: what has been judged becomes the past.

use strum::VariantArray;

use super::{Context, Reading, accepted::Moved, reading::rules_in};
use crate::{
    domain::{
        checks::{self, Among, Violation},
        model::{Check, Resembles, Setting},
    },
    watcher::record::{Chronicle, Record, Review, RulesId, Value, WHOLE},
};

/// Marks the rules that were read as told, if findings have told of their harm or somebody has approved it.
pub(super) fn told(
    record: &mut Record,
    reading: &Reading,
    moved: &Moved,
    violations: &[Violation],
) {
    // Without the versioning, nothing has been said of what the rules do to old versions.
    if reading.present.versioning.is_none() {
        return;
    }
    let is_open = |violation: &&Violation| {
        let mut open = record.open.iter().map(|open| &open.finding);
        open.any(|it| it.key() == violation.key() && it.evidence == violation.evidence)
    };
    let widened: Vec<&Violation> = violations
        .iter()
        .filter(|it| it.check() == Check::LifecycleWidened)
        .collect();
    let is_told = if widened.is_empty() {
        let open = violations.iter().filter(is_open);
        moved.rules_approved_by.is_some() || floors_tell_all(record, reading, open)
    } else {
        // These findings say nothing of what the accepted rules did too, and the rules in force no longer did.
        let accepted = moved.baseline.lifecycle.as_deref();
        let among = accepted.map_or(Among::All, Among::NoSoonerThan);
        let is_exempt = |it: &Violation| it.exemption.is_some();
        let cuts = against_rules_in_force(record, reading, among);
        widened.iter().all(is_open) && cuts.iter().flatten().all(is_exempt)
    };
    let chronicle = &mut record.memory.chronicle;
    if let Some(last) = chronicle.sightings.last_mut()
        && Some(&last.rules) == reading.rules()
        && last.review == Review::Due
        && is_told
    {
        last.review = Review::Done;
    }
}

/// Whether these findings of floors speak of every object that goes sooner than under the rules in force. A floor for
/// one prefix does not, if the rule that breaks it reaches others too.
fn floors_tell_all<'a>(
    record: &Record,
    reading: &Reading,
    open: impl Iterator<Item = &'a Violation>,
) -> bool {
    let told: Vec<_> = open.filter_map(|it| Some(&it.fact.harm()?.lead)).collect();
    let widenings = against_rules_in_force(record, reading, Among::All);
    let (false, Some(widenings)) = (told.is_empty(), widenings) else {
        return false;
    };
    let harms = widenings.iter().filter_map(|it| it.fact.harm());
    harms
        .flat_map(|harm| &harm.actions)
        .all(|action| told.contains(&action))
}

/// What the rules that were read make sooner than those in force. `None` if either are unknown.
fn against_rules_in_force(
    record: &Record,
    reading: &Reading,
    among: Among,
) -> Option<Vec<Violation>> {
    let in_force = rules_in(reading.in_force[Setting::Lifecycle].as_ref())?;
    let old = record.rules.get(in_force)?;
    let Reading { scope, present, .. } = reading;
    let new = present.lifecycle.as_ref()?;
    Some(checks::widenings(
        scope,
        &old,
        new,
        present.versioning,
        among,
    ))
}

/// `is_brake_released` says that rules which the brake has switched off are from now on judged as they are.
pub(super) fn close(
    context: Context,
    record: &mut Record,
    reading: &Reading,
    moved: &Moved,
    is_brake_released: bool,
) {
    for &setting in Setting::VARIANTS {
        if reading.is_judged[setting] {
            record.memory.watches[setting].set_in_force(reading.parts[setting].clone());
        }
    }
    let actual = reading.actual_rules.as_ref().map(|(id, _)| id);
    if let (true, Some(actual)) = (is_brake_released, actual) {
        let parts = [(WHOLE.to_owned(), Value::Rules(actual.clone()))].into();
        record.memory.watches[Setting::Lifecycle].set_in_force(Some(parts));
    }

    let accepted = record.memory.accepted_rules().cloned();
    if moved.before.lifecycle != record.accepted().lifecycle
        && let Some(before) = moved.before.lifecycle.as_deref().map(RulesId::of)
        && !accepted.as_ref().is_some_and(|it| it.resembles(&before))
    {
        record.keep_in_history(&before, context.now);
    }

    let is_widened = record
        .open
        .iter()
        .any(|it| it.finding.check == Check::LifecycleWidened);
    let memory = &mut record.memory;
    memory.chronicle.was_widened |= is_widened;
    if memory.is_in_grace() {
        return;
    }
    if reading.is_judged[Setting::Lifecycle] {
        review(&mut memory.chronicle);
        if actual == accepted.as_ref() {
            memory.chronicle.was_widened = false;
            memory.chronicle.first_cleanup = None;
        }
    }
    if reading.observed.values().all(|observed| observed.quiet) {
        memory.creator = None;
        for &setting in Setting::VARIANTS {
            memory.watches[setting].forget_early_events();
        }
    }
}

/// Everything up to the rules now in force has been told, or had nothing to tell.
fn review(chronicle: &mut Chronicle) {
    chronicle.noted.clear();
    for sighting in &mut chronicle.sightings {
        sighting.review = match (sighting.until, sighting.review) {
            (None, _) | (_, Review::Settled) => Review::Settled,
            _ => Review::Past,
        };
    }
    // The newest put waits if no read has shown it, since the event that replaced it may yet say how long it stood.
    let is_unseen = |put| chronicle.sightings_of(put).next().is_none();
    let waits = chronicle.puts.last().is_some_and(is_unseen);
    let reviewed = chronicle.puts.len().saturating_sub(usize::from(waits));
    for put in chronicle.puts.iter_mut().take(reviewed) {
        put.by = None;
    }
}
