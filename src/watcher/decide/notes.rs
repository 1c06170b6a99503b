//! What is told once, and is never open: changes that somebody stands behind, and widenings that the accepted rules do
//! not show.

use jiff::Timestamp;

use super::{
    Context, Reading,
    accepted::Moved,
    draft::{self, Draft},
    reading::rules_in,
    undo,
};
use crate::{
    domain::{
        checks::{self, Among, Violation},
        lifecycle::Effects,
        model::{
            Check, Fingerprint, Resembles, Setting, Settings, Severity, Stood, Trigger,
            time::{DAY, Seconds},
        },
        wording::{Standing, Watched},
    },
    watcher::record::{Chronicle, Put, Record, Review, RulesId, Sighting},
};

pub(super) struct Note<'a> {
    pub violation: Violation,
    pub standing: Standing<'a>,
    pub by: Option<Trigger>,
    /// The rules that it tells of.
    pub rules: Option<RulesId>,
    /// The rules to offer going back to.
    pub undo: Option<RulesId>,
}

/// Every note that this read calls for, exempted ones too. `overwritten` is a put that the brake has just been found to
/// have replaced.
pub(super) fn gather<'a>(
    context: Context,
    record: &Record,
    reading: &Reading,
    moved: &'a Moved,
    overwritten: Option<&'a Put>,
) -> Vec<Note<'a>> {
    let notes = Notes {
        context,
        record,
        reading,
        chronicle: &record.memory.chronicle,
    };
    let mut all = notes.approved(moved);
    all.extend(
        overwritten
            .into_iter()
            .flat_map(|put| notes.overwritten(put)),
    );
    if reading.observed[Setting::Lifecycle].settled {
        let is_new = record.memory.creator.is_some();
        if is_new && (record.memory.is_in_grace() || moved.are_first_rules) {
            all.extend(notes.of_a_new_bucket(moved));
        }
        all.extend(notes.by_owner(moved));
        all.extend(notes.against_rules_in_force(moved));
        all.extend(notes.harm_that_is_over(moved));
    }
    for note in &mut all {
        let rules = note.rules.as_ref().or(reading.rules());
        let violations = std::slice::from_mut(&mut note.violation);
        super::cleanup::play_down(record, reading, rules, violations);
    }
    all
}

/// Puts the notes in the draft, but for those that are exempt or have been told.
pub(super) fn tell(
    context: Context,
    record: &mut Record,
    draft: &mut Draft,
    reading: &Reading,
    notes: &[Note],
) {
    for note in notes.iter().filter(|it| it.violation.exemption.is_none()) {
        let violation = &note.violation;
        let mark = Fingerprint::of(&(violation.key(), &violation.evidence));
        let is_about_rules = violation.setting() == Some(Setting::Lifecycle);
        if is_about_rules && !record.memory.chronicle.noted.insert(mark) {
            continue;
        }
        let undo = note
            .undo
            .as_ref()
            .and_then(|id| undo::to(record, reading, id, None));
        if let (Some(id), Some(undo)) = (&note.undo, &undo)
            && undo.needs_history()
        {
            record.keep_in_history(id, context.now);
        }
        let watched = Watched {
            actor: note.by.as_ref().and_then(Trigger::culprit),
            undo,
            ..context.watched(&reading.scope.bucket, note.standing)
        };
        draft.note(watched.finding(violation, context.now), note.by.clone());
    }
}

struct Notes<'a> {
    context: Context<'a>,
    record: &'a Record,
    reading: &'a Reading<'a>,
    chronicle: &'a Chronicle,
}

impl Notes<'_> {
    /// A note about the read, for which the newest event is blamed.
    fn note<'a>(&self, violation: Violation, standing: Standing<'a>) -> Note<'a> {
        let mut by = self.reading.blame(&violation.key());
        if let Standing::Approved(approval) = standing {
            by = Some(draft::approved(by, &self.context.cause.trigger, approval));
        }
        Note {
            violation,
            standing,
            by,
            rules: None,
            undo: None,
        }
    }

    fn widenings(&self, old: &RulesId, new: &RulesId, among: Among) -> Vec<Violation> {
        let rules = &self.record.rules;
        let (Some(old), Some(new)) = (rules.get(old), rules.get(new)) else {
            return Vec::new();
        };
        let Reading { scope, present, .. } = self.reading;
        checks::widenings(scope, &old, &new, present.versioning, among)
    }

    fn in_force(&self) -> Option<&RulesId> {
        rules_in(self.reading.in_force[Setting::Lifecycle].as_ref())
    }

    fn approved<'a>(&self, moved: &'a Moved) -> Vec<Note<'a>> {
        let note = |(violation, by): &'a (Violation, _)| {
            self.note(violation.clone(), Standing::Approved(by))
        };
        moved.approved.iter().map(note).collect()
    }

    /// Nobody can accept approved rules that break a floor with `brake`, so they get the floor's finding and no note.
    fn is_approval_void(&self, moved: &Moved) -> bool {
        moved.rules_approved_by.is_some() && self.chronicle.forbidden.is_some()
    }

    /// While the brake holds, its findings tell of a change that it overwrote. Afterwards, what is left to tell is the
    /// objects that the change would have spared.
    fn overwritten<'a>(&self, put: &'a Put) -> Vec<Note<'a>> {
        let (None, Some(theirs), Some(read)) =
            (&self.chronicle.braked, &put.rules, self.reading.rules())
        else {
            return Vec::new();
        };
        let actor = put.by.as_ref().and_then(|by| by.actor.as_deref());
        let note = |violation| Note {
            violation,
            standing: Standing::Overwrote(actor),
            by: None,
            rules: None,
            undo: None,
        };
        let widenings = self.widenings(theirs, read, Among::All);
        widenings.into_iter().map(note).collect()
    }

    fn by_owner<'a>(&self, moved: &Moved) -> Vec<Note<'a>> {
        // An approval has its own note.
        let is_approved = moved.rules_approved_by.is_some() && !self.is_approval_void(moved);
        let (Some(theirs), false) = (&moved.owners_rules, is_approved) else {
            return Vec::new();
        };
        let after = Settings {
            lifecycle: self.record.rules.get(theirs),
            versioning: self.reading.present.versioning,
            ..Settings::default()
        };
        let before = moved.before.lifecycle.as_deref().map(RulesId::of);
        let mut notes = Vec::new();
        for violation in checks::judge(&self.reading.scope, &after, &moved.before).violations {
            let undo = match violation.check() {
                Check::LifecycleWidened => before.clone(),
                Check::LifecycleChanged => None,
                _ => continue,
            };
            notes.push(Note {
                rules: Some(theirs.clone()),
                undo,
                ..self.note(violation, Standing::ByOwner)
            });
        }
        notes
    }

    /// After a relaxation, objects pile up that the accepted rules would have removed. A cut then deletes them at once,
    /// although it is no sooner than the accepted rules.
    fn against_rules_in_force<'a>(&self, moved: &'a Moved) -> Vec<Note<'a>> {
        let Reading { present, .. } = self.reading;
        let (Some(in_force), Some(read)) = (self.in_force(), self.reading.rules()) else {
            return Vec::new();
        };
        let (Some(accepted), Some(rules)) = (&moved.before.lifecycle, &present.lifecycle) else {
            return Vec::new();
        };
        if in_force == read {
            return Vec::new();
        }
        let effects = Effects::on(rules, present.versioning);
        let is_return = effects == Effects::on(accepted, present.versioning);
        if is_return && self.is_return_expected(read) {
            return Vec::new();
        }
        let standing = match &moved.rules_approved_by {
            Some(approval) => Standing::Approved(approval),
            None if is_return => Standing::BackToAccepted,
            None => Standing::WithinAccepted,
        };
        let mut notes = Vec::new();
        for mut violation in self.widenings(in_force, read, Among::NoSoonerThan(accepted)) {
            if is_return && !effects.expires_everything() {
                violation.severity = violation.severity.min(Severity::Medium);
            }
            notes.push(Note {
                undo: Some(in_force.clone()),
                ..self.note(violation, standing)
            });
        }
        notes
    }

    /// The way back to the accepted rules is no news at the end of an incident, or just after a person chose them.
    fn is_return_expected(&self, read: &RulesId) -> bool {
        let accepted = self.record.memory.accepted_rules();
        let is_vouched_for = |(rules, time): &(RulesId, Timestamp)| {
            (rules == read || Some(rules) == accepted) && self.context.now < time.plus(DAY)
        };
        self.chronicle.was_widened
            || self
                .chronicle
                .vouched_for
                .as_ref()
                .is_some_and(is_vouched_for)
    }

    /// Rules that have come and gone since the last settled read may have deleted objects meanwhile.
    fn harm_that_is_over<'a>(&self, moved: &Moved) -> Vec<Note<'a>> {
        let (Some(in_force), Some(now_read)) = (self.in_force(), &self.reading.present.lifecycle)
        else {
            return Vec::new();
        };
        let sightings = self.chronicle.sightings.iter();
        let seen = sightings.filter_map(|sighting| self.seen_and_gone(sighting));
        let puts = self.chronicle.puts.iter();
        let unseen = puts.filter_map(|put| self.stood_unseen(put));
        let mut notes = Vec::new();
        for (rules, by, stood) in seen.chain(unseen) {
            // What the present rules still do is told of them, unless a void approval hides it.
            let among = if self.is_approval_void(moved) && self.reading.rules() != Some(rules) {
                Among::All
            } else {
                Among::GoneFrom(now_read)
            };
            for violation in self.widenings(in_force, rules, among) {
                notes.push(Note {
                    violation,
                    standing: Standing::Over(stood),
                    by: by.map(Trigger::as_cause),
                    rules: Some(rules.clone()),
                    undo: None,
                });
            }
        }
        notes
    }

    fn seen_and_gone<'s>(
        &'s self,
        sighting: &'s Sighting,
    ) -> Option<(&'s RulesId, Option<&'s Trigger>, Stood)> {
        let Sighting { rules, first, .. } = sighting;
        let last_read = sighting.until?;
        let mut others = self.chronicle.sightings.iter();
        // While reads are stale they flip, and the same rules are seen again and again.
        let is_told = others.any(|it| it.rules == *rules && it.review == Review::Done);
        if sighting.review != Review::Due || is_told {
            return None;
        }
        let mut puts = self.chronicle.puts.iter();
        let put = puts.rfind(|put| put.by.is_some() && put.wrote(rules) && put.time <= last_read);
        let stood = Stood {
            from: put.map_or(*first, |put| put.time),
            until: put
                .and_then(|put| self.replaced_at(put))
                .unwrap_or(last_read),
        };
        Some((rules, put.and_then(|put| put.by.as_ref()), stood))
    }

    fn stood_unseen<'s>(&self, put: &'s Put) -> Option<(&'s RulesId, Option<&'s Trigger>, Stood)> {
        let by = put.by.as_ref()?;
        let stood = Stood {
            from: put.time,
            until: self.replaced_at(put)?,
        };
        let first_read_at = self.record.memory.first_read_at?.whole_second();
        let is_long = stood.from.plus(self.context.config.settle) < stood.until;
        let was_seen = self.chronicle.sightings_of(put).next().is_some();
        let is_news = is_long && !was_seen && first_read_at < stood.until;
        is_news.then_some((put.rules.as_ref()?, Some(by), stood))
    }

    /// The time of the next put that wrote something else.
    fn replaced_at(&self, put: &Put) -> Option<Timestamp> {
        let later = self.chronicle.puts.iter().filter(|it| it.time >= put.time);
        let mut others = later.filter(|it| !it.rules.resembles(&put.rules));
        Some(others.next()?.time)
    }

    /// A bucket that is being set up has no accepted rules to be held against, so each put is held against the last.
    fn of_a_new_bucket<'a>(&self, moved: &Moved) -> Vec<Note<'a>> {
        let mut notes = Vec::new();
        let mut puts: Vec<&Put> = self.chronicle.puts.iter().collect();
        // Of two puts in one second, the one that is read came last.
        puts.sort_by_key(|put| {
            (
                put.time,
                self.reading.rules().is_some_and(|it| put.wrote(it)),
            )
        });
        for (earlier, later) in puts.iter().zip(puts.iter().skip(1)) {
            let (Some(old), Some(new)) = (&earlier.rules, &later.rules) else {
                continue;
            };
            for mut violation in self.widenings(old, new, Among::All) {
                violation.severity = Severity::Medium;
                notes.push(Note {
                    violation,
                    standing: Standing::WhileSetUp,
                    by: later.by.as_ref().map(Trigger::as_cause),
                    rules: Some(new.clone()),
                    // An event's body may have been respelled, so only rules that were read are offered.
                    undo: self
                        .chronicle
                        .sightings_of(earlier)
                        .next()
                        .map(|it| it.rules.clone()),
                });
            }
        }
        if moved.are_first_rules {
            let violation = checks::expires_everything(&self.reading.scope, &self.reading.present);
            notes.extend(violation.map(|it| self.note(it, Standing::Unaccepted)));
        }
        notes
    }
}
