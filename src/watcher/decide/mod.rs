//! The heart: from what is remembered, what was read and what prompted the look, to the next record.
//!
//! Nothing here does I/O or reads a clock. The notices to send and the repairs to make are in the record's outbox, so
//! storing the record is the one commit point.

mod accepted;
mod account;
mod approval;
mod blame;
mod brake;
mod by_change;
mod by_hand;
mod cleanup;
mod conclude;
mod coverage;
mod draft;
mod existence;
mod findings;
mod firing;
mod flapping;
mod hear;
mod incidents;
mod notes;
mod reading;
mod remember;
mod repair;
mod restore;
#[cfg(test)]
mod tests;
mod undo;
mod wake;

use jiff::Timestamp;

pub use self::{
    by_hand::Acceptance,
    conclude::Outcome,
    wake::{Attempt, Schedule},
};
use self::{
    draft::Draft,
    existence::{End, ExistenceRead},
    findings::Judge,
    reading::Reading,
    repair::Inherited,
};
use crate::{
    domain::{
        checks,
        model::{Arn, Bucket, Change, Reads, Snapshot, Status, Trigger},
        policy::{BrakeSwitch, Policy, Scope},
        wording::{Standing, Watched},
    },
    watcher::record::{Moment, Presence, Record},
};

/// How this deployment decides.
#[derive(Clone)]
pub struct Config {
    pub policy: Policy,
    pub settle: i64,
    pub grace: i64,
    pub restore_tags: bool,
    pub brake: BrakeSwitch,
    pub own_role: Option<String>,
    pub member_role: Option<String>,
    /// What an offered `bucketwatch` command needs to find the deployment, such as " --stack NAME".
    pub command_flags: String,
}

/// Why a bucket is looked at. It gives who and when, never a second code path.
#[derive(Clone, Debug)]
pub struct Cause {
    pub trigger: Trigger,
    pub change: Option<Change>,
    pub is_recheck: bool,
    /// The queue has delivered this check before.
    pub is_retry: bool,
    /// Another check has queued it. It stands for no new event, sweep or request.
    pub is_wake_up: bool,
}

pub struct Look {
    /// In the region where it was found.
    pub bucket: Bucket,
    pub snapshot: Snapshot,
    /// When the reads began. Were it when they ended, a slow read could settle itself.
    pub began: Timestamp,
}

pub struct Decision {
    pub record: Record,
    /// Changes that a sweep found, and for which no event came.
    pub missed_events: u64,
}

pub fn decide(config: &Config, mut record: Record, look: &Look, cause: &Cause) -> Decision {
    let context = Context {
        config,
        cause,
        now: look.began,
    };
    existence::relocate(context, &mut record, look);
    let mut inherited = repair::inherit(context, &mut record, look);
    if let Some(change) = &cause.change {
        hear::hear(context, &mut record, change, look);
    }
    let (verdict, is_missed) = existence::observe(context, &mut record.existence, look);
    let mut missed_events = u64::from(is_missed);
    match verdict {
        ExistenceRead::There(reads) => {
            missed_events += judge(context, &mut record, &look.bucket, reads, &mut inherited);
        }
        ExistenceRead::Gone => {
            let end = match record.existence.presence {
                Presence::Present => End::Deleted,
                Presence::Unseen | Presence::Gone => End::Known,
            };
            existence::forget(context, &mut record, &look.bucket, end, None);
        }
        ExistenceRead::TooEarly => coverage::note_failure(context, &mut record, look),
    }
    inherited.give_up(&mut record);
    record.drop_unused_rules();
    Decision {
        record,
        missed_events,
    }
}

/// Judges a bucket that is there. Returns the number of missed events.
fn judge(
    context: Context,
    record: &mut Record,
    bucket: &Bucket,
    reads: &Reads,
    inherited: &mut Inherited,
) -> u64 {
    let settle = context.config.settle;
    record.existence.presence = Presence::Present;
    let mut reading = reading::observe(context, record, bucket, reads);
    cleanup::remember(&mut record.memory.chronicle, &reading, settle);

    let approval = record.approval.as_mut();
    let moved = accepted::advance(
        context,
        &mut record.memory,
        approval,
        &record.rules,
        &reading,
    );
    // Tags that have just been accepted may have taken the bucket out of a policy.
    reading.scope = context.scope(record, bucket, Some(reads));
    let mut violations =
        checks::judge(&reading.scope, &reading.present, &moved.baseline).violations;
    cleanup::play_down(record, &reading, reading.rules(), &mut violations);
    let followed = accepted::accept_harmless(context, &mut record.memory, &reading, &violations);
    // A note is told once, so it waits for the read that makes its change the accepted state.
    violations.retain(|violation| {
        let has_followed = violation.setting().is_some_and(|it| followed[it]);
        violation.status() == Status::Open || has_followed
    });
    approval::excuse_steps_of_deletion(record, &reading, &mut violations);
    violations.extend(checks::unreadable(&reading.scope, reads));

    let overwritten = brake::find_overwritten(&mut record.memory.chronicle, &reading, settle);
    let braking = brake::plan(context, record, &reading, &moved, &violations);
    let judge = Judge {
        context,
        record,
        reading: &reading,
        moved: &moved,
        braking: braking.as_ref(),
        has_overwritten: overwritten.is_some(),
    };
    let update = judge.update(&violations);
    let notes = notes::gather(context, record, &reading, &moved, overwritten.as_ref());

    let mut draft = Draft::new(record, context.now);
    notes::tell(context, record, &mut draft, &reading, &notes);
    update.apply(context, record, &mut draft, inherited);
    coverage::note_read(context, record, &reading, reads);
    if let Some(braking) = &braking {
        brake::note_intent(context, &mut record.memory.chronicle, &reading, braking);
    }
    remember::told(record, &reading, &moved, &violations);
    draft.announce(record, &context.cause.trigger);

    incidents::update(context, record, &reading, &moved, &violations, &notes);
    let is_brake_released = brake::release(context, record, &reading);
    remember::close(context, record, &reading, &moved, is_brake_released);
    reading.missed_events()
}

/// What every step of one decision is given, and none changes.
#[derive(Clone, Copy)]
struct Context<'a> {
    config: &'a Config,
    cause: &'a Cause,
    now: Timestamp,
}

impl<'a> Context<'a> {
    fn moment(self) -> Moment {
        Moment {
            now: self.now,
            settle: self.config.settle,
            by_sweep: self.cause.trigger.is_sweep(),
        }
    }

    /// Without `reads`, the tags that were last seen decide which policies match.
    fn scope(self, record: &Record, bucket: &Bucket, reads: Option<&Reads>) -> Scope<'a> {
        let watches = &record.memory.watches;
        let present = match reads {
            Some(reads) => reads.tags.value().cloned(),
            None => {
                record
                    .rules
                    .settings(|it| watches[it].track.seen.as_ref())
                    .tags
            }
        };
        let accepted = record.accepted().tags;
        let policy = &self.config.policy;
        let mut scope = policy.scope(bucket, present.as_ref(), accepted.as_ref(), self.now);
        scope.mfa_delete = reads.is_some_and(|reads| reads.mfa_delete);
        scope
    }

    /// Whether the actor is the function's role, or the member role of the bucket's account.
    fn is_own(self, trigger: &Trigger, bucket: &Bucket) -> bool {
        let own = self.config.own_role.as_deref().map(Trigger::without_path);
        let member_role = self.config.member_role.as_deref();
        let member_name = member_role.and_then(|role| role.rsplit('/').next());
        let member = member_name.map(|name| format!(":iam::{}:role/{name}", bucket.account));
        trigger.actor_arns().iter().any(|arn| {
            own.as_ref() == Some(arn) || member.as_ref().is_some_and(|role| arn.ends_with(role))
        })
    }

    fn watched(self, bucket: &'a Bucket, standing: Standing<'a>) -> Watched<'a> {
        let own_role = self.config.own_role.as_deref().and_then(Arn::parse);
        Watched {
            bucket,
            command_flags: &self.config.command_flags,
            home_account: own_role.map(|role| role.account),
            standing,
            actor: None,
            undo: None,
            would_restore: None,
            braking: None,
            flapping: None,
        }
    }
}
