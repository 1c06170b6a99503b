//! `accept`: a person takes what a bucket has as its accepted state.

use std::rc::Rc;

use jiff::Timestamp;
use strum::VariantArray;

use crate::{
    domain::{
        lifecycle::Disarmed,
        model::{IncidentKind, Lifecycle, Setting, Settings, Trigger},
    },
    watcher::record::{Entry, Record, RulesId},
};

/// What an acceptance has left undone.
#[derive(Debug, Default)]
pub struct Acceptance {
    /// The rules newly break a floor with `brake`, and were not accepted. The other settings were.
    pub has_refused_rules: bool,
    /// The accepted rules, and which of them the brake has switched off. Only a person switches those on.
    pub still_off: Option<Disarmed>,
}

impl Record {
    /// Accepts each setting that `present` knows. Its findings resolve at the next settled read.
    pub fn accept(&mut self, present: &Settings, by: &Trigger, now: Timestamp) -> Acceptance {
        let mut acceptance = Acceptance::default();
        let mut accepted = present.clone();
        if let Some(rules) = &present.lifecycle {
            acceptance.still_off = self.braked(rules);
            let authored = acceptance.still_off.as_ref().map_or(rules, Disarmed::read);
            accepted.lifecycle = self.vouch_for(authored, now);
        }
        if present.lifecycle.is_some() && accepted.lifecycle.is_none() {
            acceptance.has_refused_rules = true;
            acceptance.still_off = None;
        }

        for &setting in Setting::VARIANTS {
            if let Some(parts) = self.rules.parts(&accepted, setting) {
                self.memory.watches[setting].accept_by_hand(parts, now);
            }
        }
        let memory = &mut self.memory;
        // If the bucket has been replaced, the event of its deletion must still end all that is known of the old one.
        memory.accepted_since.get_or_insert(now);
        memory.grace_until = None;
        for open in &mut self.open {
            let is_known = open.finding.setting().is_some_and(|it| accepted.knows(it));
            if is_known && open.finding.holds_accepted_state() {
                open.accepted_by = Some(by.clone());
            }
        }
        self.drop_unused_rules();
        acceptance
    }

    /// The history's entry for what has just been accepted. The record owes it too, so the function writes it if the
    /// person's command ends before it has.
    pub fn owe_acceptance(&mut self, by: &Trigger, now: Timestamp) -> Entry {
        let entry = Entry::Acceptance {
            time: now,
            by: by.clone(),
            fingerprint: self.accepted().fingerprint(),
        };
        self.owed_history.push(entry.clone());
        entry
    }

    /// Notes that a person stands behind these rules, and gives them back. `None` if nobody can accept them.
    fn vouch_for(&mut self, rules: &Rc<Lifecycle>, now: Timestamp) -> Option<Rc<Lifecycle>> {
        let id = RulesId::of(rules);
        if self.memory.chronicle.forbidden.as_ref() == Some(&id) {
            return None;
        }
        if let Some(earlier) = self.memory.accepted_rules().cloned()
            && earlier != id
        {
            self.keep_in_history(&earlier, now);
            self.memory
                .chronicle
                .replaced_by_hand
                .get_or_insert(earlier);
        }
        let chronicle = &mut self.memory.chronicle;
        chronicle.vouch_for(Some(&id), now);
        for set in chronicle
            .harmful_sets
            .iter_mut()
            .filter(|it| it.rules == id)
        {
            set.kind = IncidentKind::Accepted;
        }
        Some(rules.clone())
    }
}
