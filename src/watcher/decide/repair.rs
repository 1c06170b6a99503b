//! The one write-ahead protocol of every repair: a tag or versioning put back, and rules switched off.
//!
//! 1. **Planned.** A pure question, in `restore` or `brake`, gives a [`RepairPlan`] for each finding.
//! 2. **Intended.** [`queue`] puts an intent beside the finding's notice in the outbox. Both are committed, with the
//!    lease, before anything is written to the bucket.
//! 3. **Concluded.** The lease's holder writes, and [`Record::conclude`] puts the outcome into the waiting notice.
//! 4. **Unconfirmed.** Until the setting settles, a read that lacks the repair is taken to be stale.
//!
//! If the holder dies between 2 and 3, the next check after the lease calls [`inherit`]. It never repeats the write
//! blindly: a read that shows the repair concludes it, and any other read is judged anew.

use jiff::Timestamp;

use super::{Context, Look, conclude::Waiting, draft::Draft, firing::Firing};
use crate::{
    domain::{
        model::{Finding, FindingKey, Setting, Trigger, time::Seconds},
        wording::repair::Obstacle,
    },
    watcher::record::{Intent, Record, Repair, WHOLE, key_of},
};

/// For one part in 24 hours. Past that, two systems are fighting, and a person must end it. The brake never gives up,
/// but it tells of no more attempts than this.
pub(super) const MAX_A_DAY: usize = 3;
/// For so long after a refusal, a wake-up does not try the same repair. It is longer than a few leases.
const REFUSAL_SECONDS: i64 = 120;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum RepairPlan {
    /// No policy asks for a repair.
    Nothing,
    /// The read cannot be judged yet: a repair is under way, or may not show yet.
    Wait,
    /// The finding is told now, and the repair waits for a read that can be trusted.
    Later,
    Make(Repair),
    /// It has been made, and the finding stays open all the same.
    Made,
    /// It would be made, if the deployment had it switched on.
    DryRun(Repair),
    Blocked(Obstacle),
}

impl RepairPlan {
    pub fn would_restore(&self) -> Option<&str> {
        match self {
            Self::DryRun(Repair::SetTag { value, .. }) => Some(value),
            _ => None,
        }
    }
}

/// Whether to leave this repair to the next event or sweep.
///
/// Each try takes the lease, and a check that meets the lease queues a wake-up. Were that to try again, a few checks
/// could keep each other busy for as long as the right is missing.
pub(super) fn was_just_refused(context: Context, record: &Record, repair: &Repair) -> bool {
    let (setting, key) = repair.target();
    let attempts = record.memory.watches[setting].repairs.get(key);
    let refused = attempts.and_then(|attempts| attempts.refused.as_ref());
    context.cause.is_wake_up
        && refused
            .is_some_and(|(it, time)| it == repair && context.now < time.plus(REFUSAL_SECONDS))
}

/// The plan to make a restore, unless it has been made too often. `by` is the event that is blamed.
pub(super) fn unless_fighting(
    record: &Record,
    repair: Repair,
    by: Option<&Trigger>,
    now: Timestamp,
) -> RepairPlan {
    let (setting, key) = repair.target();
    match record.memory.watches[setting].repairs.get(key) {
        Some(attempts) if attempts.in_last_day(now) >= MAX_A_DAY => {
            let who = by
                .and_then(Trigger::culprit)
                .or(attempts.undone_by.as_deref());
            RepairPlan::Blocked(Obstacle::Fight(MAX_A_DAY, who.map(str::to_owned)))
        }
        _ => RepairPlan::Make(repair),
    }
}

/// Whether one more notice of the same rules being braked is the last for the day.
pub(super) fn is_last_brake_notice(record: &Record, now: Timestamp) -> bool {
    let attempts = record.memory.watches[Setting::Lifecycle].repairs.get(WHOLE);
    attempts.is_some_and(|attempts| attempts.in_last_day(now) + 1 >= MAX_A_DAY)
}

/// Records the repair that a finding's plan calls for, if any. Returns whether the finding belongs in the draft.
pub(super) fn queue(
    context: Context,
    record: &mut Record,
    draft: &mut Draft,
    inherited: &mut Inherited,
    firing: &Firing,
) -> bool {
    count_attempt(record, firing, context.now);
    let RepairPlan::Make(repair) = &firing.plan else {
        return !firing.is_repeat;
    };
    let intent = Intent {
        repair: repair.clone(),
        finding: firing.told.key(),
        announced: firing.is_repeat,
        once_made: firing.once_made.clone(),
    };
    // A notice that has waited for an interrupted repair of the same thing goes on waiting, for this one.
    if firing.is_repeat
        && let Some(earlier) = inherited.take(&intent.finding)
        && let Some(outgoing) = record.outgoing(&earlier.notice)
    {
        outgoing.intents.push(Intent {
            announced: earlier.intent.announced,
            ..intent
        });
        // The accepted rules may have moved since, and the advice must be about the undo that is offered.
        record.rewrite(&earlier, |waiting| {
            Some(Finding {
                fix: firing.told.fix.clone(),
                undo: firing.told.undo.clone(),
                ..waiting
            })
        });
        return false;
    }
    draft.intents.push(intent);
    true
}

/// A restore counts toward its limit from the moment that it is intended, so that a crash cannot make it go on for ever.
fn count_attempt(record: &mut Record, firing: &Firing, now: Timestamp) {
    let is_restore = matches!(&firing.plan, RepairPlan::Make(repair) if repair.is_restore());
    let is_fight = matches!(firing.plan, RepairPlan::Blocked(Obstacle::Fight(..)));
    let (true, Some(setting)) = (is_restore || is_fight, firing.told.setting()) else {
        return;
    };
    let key = key_of(setting, &firing.told.subject).to_owned();
    let attempts = record.memory.watches[setting]
        .repairs
        .entry(key)
        .or_default();
    if let Some(actor) = firing.by.as_ref().and_then(Trigger::culprit) {
        attempts.undone_by = Some(actor.to_owned());
    }
    if is_restore {
        attempts.count(now);
    }
}

/// The repairs that an invocation recorded, did not live to finish, and that the read does not show.
#[derive(Default)]
pub(super) struct Inherited(Vec<Waiting>);

pub(super) fn inherit(context: Context, record: &mut Record, look: &Look) -> Inherited {
    let mut inherited = Inherited::default();
    if record.is_leased(context.now) {
        return inherited;
    }
    let present = look.snapshot.reads().map(|reads| reads.settings());
    for (repair, waiting) in record.take_intents() {
        let (setting, key) = repair.target();
        let read = present
            .as_ref()
            .and_then(|it| record.rules.parts(it, setting));
        if read.is_some_and(|read| read.get(key) == Some(&repair.value())) {
            record.done(&repair, &waiting, context.now, context.config.settle);
        } else {
            record.refund_attempt(&repair);
            inherited.0.extend(waiting);
        }
    }
    inherited
}

impl Inherited {
    fn take(&mut self, finding: &FindingKey) -> Option<Waiting> {
        let place = self.0.iter().position(|it| it.intent.finding == *finding)?;
        Some(self.0.remove(place))
    }

    /// Lets the notices go whose repairs this decision has not taken up again.
    pub fn give_up(self, record: &mut Record) {
        for waiting in self.0 {
            record.called_off(&waiting, &Obstacle::Interrupted);
        }
        record.drop_empty_notices();
    }
}

/// Calls off every repair that is intended.
pub(super) fn cancel(record: &mut Record, obstacle: &Obstacle) {
    for waiting in record
        .take_intents()
        .into_iter()
        .flat_map(|(_, waiting)| waiting)
    {
        record.called_off(&waiting, obstacle);
    }
}

impl Record {
    pub(super) fn is_being_repaired(&self, finding: &FindingKey) -> bool {
        self.intents().any(|intent| intent.finding == *finding)
    }

    /// Whether a repair of this part is intended, or made and not yet confirmed.
    pub(super) fn awaits_repair(&self, setting: Setting, key: &str) -> bool {
        let is_intended = self
            .intents()
            .any(|it| it.repair.target() == (setting, key));
        let attempts = self.memory.watches[setting].repairs.get(key);
        is_intended || attempts.is_some_and(|attempts| attempts.unconfirmed.is_some())
    }
}
