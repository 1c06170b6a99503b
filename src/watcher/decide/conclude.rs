//! The third step of the protocol in `repair`: what came of a write goes into the notice that waits for it.

use jiff::Timestamp;

use super::repair::MAX_A_DAY;
use crate::{
    domain::{
        model::{Brake, BrakeState, Finding, Fingerprint, Setting, Status},
        wording::{self, repair::Obstacle},
    },
    watcher::record::{Intent, Record, Repair, WHOLE},
};

/// What came of a write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    /// It had no effect, and a retry would have none.
    Refused(String),
    /// It may have had its effect, and is to be tried again.
    Failed(String),
    /// The read just before it showed other rules than were judged, so nothing was written.
    Overtaken,
}

/// An intent that has been taken out of the outbox, and the id of the notice that waits for it.
pub(super) struct Waiting {
    pub notice: Fingerprint,
    pub intent: Intent,
}

impl Record {
    /// What the holder of the lease must write. One repair may answer several findings.
    pub fn repairs_due(&self) -> Vec<Repair> {
        let mut repairs = Vec::new();
        for intent in self.intents() {
            if !repairs.contains(&intent.repair) {
                repairs.push(intent.repair.clone());
            }
        }
        repairs
    }

    pub fn conclude(&mut self, outcome: impl Fn(&Repair) -> Outcome, now: Timestamp, settle: i64) {
        for (repair, waiting) in self.take_intents() {
            let outcome = outcome(&repair);
            if matches!(outcome, Outcome::Refused(_)) {
                self.note_refusal(&repair, now);
            }
            if matches!(outcome, Outcome::Refused(_) | Outcome::Overtaken) && !repair.is_restore() {
                let braked = &mut self.memory.chronicle.braked;
                braked.take_if(|it| it.read == it.authored && !it.is_retry);
            }
            match outcome {
                Outcome::Done => self.done(&repair, &waiting, now, settle),
                Outcome::Refused(error) | Outcome::Failed(error) => {
                    self.refund_attempt(&repair);
                    let error = Obstacle::Failed(error).in_words();
                    waiting.iter().for_each(|it| self.failed(it, &error));
                }
                Outcome::Overtaken => {
                    // The rules are in flux, so they get another look when they have settled.
                    self.memory.watches[Setting::Lifecycle]
                        .track
                        .unsettle(now, settle);
                    waiting
                        .iter()
                        .for_each(|it| self.called_off(it, &Obstacle::Interrupted));
                }
            }
        }
        self.drop_empty_notices();
    }

    fn note_refusal(&mut self, repair: &Repair, now: Timestamp) {
        let (setting, key) = repair.target();
        let repairs = &mut self.memory.watches[setting].repairs;
        repairs.entry(key.to_owned()).or_default().refused = Some((repair.clone(), now));
    }

    /// Empties the outbox of its intents, and sorts them by their repairs.
    pub(super) fn take_intents(&mut self) -> Vec<(Repair, Vec<Waiting>)> {
        let repairs = self.repairs_due().into_iter();
        let mut all: Vec<_> = repairs.map(|repair| (repair, Vec::new())).collect();
        for outgoing in &mut self.outbox {
            for intent in outgoing.intents.drain(..) {
                if let Some((_, waiting)) = all.iter_mut().find(|(it, _)| *it == intent.repair) {
                    let notice = outgoing.notice.id.clone();
                    waiting.push(Waiting { notice, intent });
                }
            }
        }
        all
    }

    /// Only a restore that was made counts toward the limit.
    pub(super) fn refund_attempt(&mut self, repair: &Repair) {
        let (setting, key) = repair.target();
        let attempts = self.memory.watches[setting].repairs.get_mut(key);
        if let (true, Some(attempts)) = (repair.is_restore(), attempts) {
            attempts.times.pop();
        }
    }

    pub(super) fn done(
        &mut self,
        repair: &Repair,
        waiting: &[Waiting],
        now: Timestamp,
        settle: i64,
    ) {
        let (setting, key) = repair.target();
        self.memory.watches[setting].repaired(key, repair.value(), now, settle);
        let restored = |finding| match repair {
            Repair::SetTag { value, .. } => wording::repair::restored_tag(finding, value),
            _ => wording::repair::restored_versioning(finding),
        };
        match repair {
            Repair::SetTag { .. } | Repair::EnableVersioning => {
                for waiting in waiting {
                    self.rewrite(waiting, |finding| Some(restored(finding)));
                    self.open
                        .retain(|open| open.finding.key() != waiting.intent.finding);
                }
            }
            Repair::DisableRules { write, .. } => {
                let chronicle = &mut self.memory.chronicle;
                chronicle.end_harmful_sets_but(write, now);
                if let Some(braked) = &mut chronicle.braked {
                    braked.made_at.get_or_insert(now);
                }
                self.rules_are_off(waiting, now);
            }
        }
    }

    /// The findings stay open. An attempt that only repeats them is told a few times a day.
    fn rules_are_off(&mut self, waiting: &[Waiting], now: Timestamp) {
        let repairs = &mut self.memory.watches[Setting::Lifecycle].repairs;
        let notices = repairs.entry(WHOLE.to_owned()).or_default();
        if waiting.iter().any(|it| !it.intent.announced) {
            notices.times.clear();
        }
        let is_within_limit = notices.in_last_day(now) < MAX_A_DAY;
        if is_within_limit {
            notices.count(now);
        }
        for waiting in waiting {
            let Some(once_made) = &waiting.intent.once_made else {
                continue;
            };
            self.update(waiting, is_within_limit, |finding| {
                finding.consequence.clone_from(&once_made.consequence);
                finding.fix.clone_from(&once_made.fix);
                finding.brake = Some(once_made.brake.clone());
            });
        }
    }

    fn failed(&mut self, waiting: &Waiting, error: &str) {
        let Intent {
            repair, once_made, ..
        } = &waiting.intent;
        self.update(waiting, false, |finding| {
            if matches!(repair, Repair::SetTag { .. }) {
                finding.restore_error = Some(error.to_owned());
            } else {
                let brake = once_made.as_ref().map(|it| it.brake.clone());
                let brake = brake.unwrap_or(Brake::new(BrakeState::Failed));
                finding.brake = Some(brake.failed(error.to_owned()));
            }
        });
    }

    /// Changes the finding, both where it is open and in its notice. It stays in the notice if it is new, if the state
    /// of its brake has changed, or if it is `told_anyway`.
    fn update(&mut self, waiting: &Waiting, told_anyway: bool, change: impl Fn(&mut Finding)) {
        let mut is_news = told_anyway || !waiting.intent.announced;
        let state = |finding: &Finding| finding.brake.as_ref().map(|brake| brake.state);
        let mut open = self.open.iter_mut().map(|open| &mut open.finding);
        if let Some(finding) = open.find(|it| it.key() == waiting.intent.finding) {
            let last_told = state(finding);
            change(finding);
            is_news |= state(finding) != last_told;
        }
        self.rewrite(waiting, |mut finding| {
            change(&mut finding);
            is_news.then_some(finding)
        });
    }

    /// Nothing was written. A finding that is new is told as it is.
    pub(super) fn called_off(&mut self, waiting: &Waiting, obstacle: &Obstacle) {
        self.rewrite(waiting, |mut finding| {
            if matches!(waiting.intent.repair, Repair::SetTag { .. }) {
                finding.restore_error = Some(obstacle.in_words());
            }
            (!waiting.intent.announced).then_some(finding)
        });
    }

    /// Replaces or drops the finding in a waiting notice.
    pub(super) fn rewrite(
        &mut self,
        waiting: &Waiting,
        rewrite: impl FnOnce(Finding) -> Option<Finding>,
    ) {
        let Some(outgoing) = self.outgoing(&waiting.notice) else {
            return;
        };
        let notice = &mut outgoing.notice;
        let is_meant =
            |it: &Finding| it.status == Status::Open && it.key() == waiting.intent.finding;
        let Some(place) = notice.findings.iter().position(is_meant) else {
            return;
        };
        let lead = notice.lead().map(Finding::setting);
        let finding = notice.findings.remove(place);
        notice.findings.extend(rewrite(finding));
        notice.put_worst_first();
        // The trigger is the cause of the finding that led the notice, and need not be that of the next.
        if notice.lead().map(Finding::setting) != lead {
            notice.trigger.caused = false;
        }
    }

    pub(super) fn drop_empty_notices(&mut self) {
        self.outbox.retain(|it| !it.notice.findings.is_empty());
    }
}
