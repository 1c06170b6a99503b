//! When the brake acts, and how long its write is looked through. `checks::rules_to_switch_off` says on which rules.
//!
//! S3 has no conditional write, so a put can always replace a change that came just before it. The brake writes only on
//! a read that events or time have proved, reads once more just before it writes, and says so if it finds out later
//! that it has overwritten somebody all the same.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{
    Context, Reading,
    accepted::Moved,
    repair::{RepairPlan, was_just_refused},
};
use crate::{
    domain::{
        checks::{self, Choice, Grounds, Violation},
        lifecycle::Disarmed,
        model::{
            FindingKey, Lifecycle, Setting,
            rules::{Rule, RuleStatus},
            time::Seconds,
        },
        policy::BrakeMode,
        wording::repair::Obstacle,
    },
    watcher::record::{
        Braked, Chronicle, Edit, Heard, Memory, Put, Record, Repair, Review, RulesId, Value, WHOLE,
    },
};

/// What the brake does in one decision.
pub(super) struct Braking {
    pub plan: RepairPlan,
    /// The rules as their author wrote them, and all that are or would be off.
    pub disarmed: Disarmed,
    /// The findings that it answers.
    pub findings: BTreeSet<FindingKey>,
}

/// The rules as their author wrote them, if the bucket has exactly what the brake wrote.
pub(super) fn authored(
    memory: &mut Memory,
    actual: Option<&RulesId>,
    events: &[Heard<Edit>],
) -> Option<RulesId> {
    let braked = memory.chronicle.braked.as_ref()?;
    // Events are forgotten once they have settled, so they count even while the rules cannot be read.
    if actual.is_some_and(|actual| !braked.explains(actual)) {
        return None;
    }
    let wrote = Some(Value::Rules(braked.wrote.clone()));
    let wrote_the_same = |event: &&Heard<Edit>| {
        let claim = event.body.claim(WHOLE);
        !event.own && claim.is_some_and(|claim| claim.agrees_with(&wrote))
    };
    let mut by_hand = events.iter().filter(wrote_the_same);
    if by_hand.any(|put| takes_over(put.time, braked, memory)) {
        memory.chronicle.braked = None;
        return None;
    }
    actual.map(|_| braked.authored.clone())
}

/// Whether somebody who put the same rules as the brake at that time has made them their own.
fn takes_over(put_at: Timestamp, braked: &Braked, memory: &Memory) -> bool {
    // A put from before the harm says nothing of what anybody wants now.
    let mut since = memory.chronicle.puts.iter().filter(|it| put_at <= it.time);
    let is_last_word =
        braked.seen_at.whole_second() <= put_at && since.all(|it| it.wrote(&braked.wrote));

    // If the harm was only to switch a rule on, the brake has written the accepted rules. Whoever puts those back
    // changes nothing, and must end the finding all the same.
    if memory.accepted_rules() == Some(&braked.wrote) {
        return is_last_word || braked.made_at.is_some_and(|made_at| made_at < put_at);
    }
    // After a write that seemed to fail, a person may have switched off the same rules, as the notice told them to.
    // A read may have shown that, and been taken for the brake's write, before their event came.
    let came_first = braked.made_at.is_none_or(|it| put_at.plus(1) <= it);
    is_last_word && came_first && braked.read == braked.authored
}

impl Record {
    /// What the brake has switched off, if `actual` is what it wrote. The record holds those rules only once the
    /// function has read them back, and a person may look before that.
    pub(super) fn braked(&self, actual: &Lifecycle) -> Option<Disarmed> {
        let braked = self.memory.chronicle.braked.as_ref()?;
        if !braked.explains(&RulesId::of(actual)) {
            return None;
        }
        let is_off = |(_, rule): &(usize, &Rule)| rule.status == RuleStatus::Disabled;
        let places = actual.rules.iter().enumerate().filter(is_off);
        let authored = self.rules.get(&braked.authored)?;
        Some(Disarmed::new(authored, places.map(|(place, _)| place)))
    }
}

pub(super) fn plan(
    context: Context,
    record: &Record,
    reading: &Reading,
    moved: &Moved,
    violations: &[Violation],
) -> Option<Braking> {
    let (actual, actual_rules) = reading.actual_rules.as_ref()?;
    let earlier = record
        .braked(actual_rules)
        .zip(record.memory.chronicle.braked.as_ref());
    let holding = earlier.map(|(disarmed, braked)| {
        // A finding may have opened since the write, for rules that it switched off.
        let stopped = violations.iter().filter(|it| is_stopped(it, &disarmed));
        let mut findings = braked.findings.clone();
        findings.extend(stopped.map(Violation::key));
        Braking {
            plan: RepairPlan::Made,
            disarmed,
            findings,
        }
    });
    let Some(choice) = choose(context, record, reading, moved) else {
        return holding;
    };
    let mut places = choice.disarmed.places();
    places.extend(holding.iter().flat_map(|it| it.disarmed.places()));
    let disarmed = Disarmed::new(reading.present.lifecycle.clone()?, places);
    let mut findings = answered(violations, &choice, &disarmed);
    // With no finding, nobody would be told of the write.
    if findings.is_empty() {
        return holding;
    }

    let repair = Repair::DisableRules {
        read: actual.clone(),
        places: choice.disarmed.places(),
        write: RulesId::of(&choice.disarmed.written()),
    };
    let switch = &context.config.brake;
    let plan = if !switch.covers(&reading.scope.bucket.name) {
        RepairPlan::Blocked(Obstacle::NotListed)
    } else if switch.mode == BrakeMode::DryRun {
        RepairPlan::DryRun(repair)
    } else if may_write(context, record, reading) && !was_just_refused(context, record, &repair) {
        RepairPlan::Make(repair)
    } else if holding.is_some() {
        return holding;
    } else {
        RepairPlan::Later
    };
    findings.extend(holding.into_iter().flat_map(|it| it.findings));
    Some(Braking {
        plan,
        disarmed,
        findings,
    })
}

fn choose(context: Context, record: &Record, reading: &Reading, moved: &Moved) -> Option<Choice> {
    let (_, actual) = reading.actual_rules.as_ref()?;
    // A bucket in its grace has no accepted rules.
    let accepted = record.accepted().lifecycle?;
    let is_asked = reading.scope.braking().next().is_some();
    if context.config.brake.mode == BrakeMode::Off || !is_asked || accepted == *actual {
        return None;
    }
    let first_cleanup = record.memory.chronicle.first_cleanup.as_ref();
    let first_cleanup = first_cleanup.and_then(|id| record.rules.get(id));
    let protected = if moved.rules_are_owners {
        None
    } else {
        moved.baseline.lifecycle.as_deref()
    };
    let grounds = Grounds {
        scope: &reading.scope,
        versioning: reading.present.versioning,
        accepted: &accepted,
        protected,
        first_cleanup: first_cleanup.as_deref(),
    };
    checks::rules_to_switch_off(actual, &grounds)
}

/// The findings that the rules are switched off for, and any other whose rules all go off with them.
fn answered(
    violations: &[Violation],
    choice: &Choice,
    disarmed: &Disarmed,
) -> BTreeSet<FindingKey> {
    let shown = || violations.iter().filter(|it| it.exemption.is_none());
    let is_chosen = |violation: &Violation| choice.findings.contains(&violation.key());
    if !shown().any(is_chosen) {
        return BTreeSet::new();
    }
    let answered = shown().filter(|it| is_chosen(it) || is_stopped(it, disarmed));
    answered.map(Violation::key).collect()
}

fn is_stopped(violation: &Violation, disarmed: &Disarmed) -> bool {
    let harm = violation.fact.harm();
    harm.is_some_and(|harm| harm.rules.iter().all(|rule| disarmed.switches_off(rule)))
}

fn may_write(context: Context, record: &Record, reading: &Reading) -> bool {
    let observed = &reading.observed[Setting::Lifecycle];
    let others_wrote = observed.events.iter().any(|event| !event.own);
    let is_proved = others_wrote && reading.events_that_prove_rules().is_some();
    (observed.settled || is_proved) && !record.is_leased(context.now) && !reading.may_be_replaced
}

/// Records the write that is about to be intended.
pub(super) fn note_intent(
    context: Context,
    chronicle: &mut Chronicle,
    reading: &Reading,
    braking: &Braking,
) {
    let (RepairPlan::Make(Repair::DisableRules { read, write, .. }), Some(authored)) =
        (&braking.plan, reading.rules())
    else {
        return;
    };
    let earlier = chronicle.braked.as_ref();
    let is_retry = earlier.is_some_and(|it| it.wrote == *write);
    chronicle.braked = Some(Braked {
        authored: authored.clone(),
        read: read.clone(),
        wrote: write.clone(),
        findings: braking.findings.clone(),
        seen_at: chronicle
            .sightings
            .last()
            .map_or(context.now, |it| it.first),
        intended_at: context.now,
        made_at: None,
        is_retry,
        overwrote: None,
    });
}

/// Looks for a change that the brake's write has replaced. Each is found once.
pub(super) fn find_overwritten(
    chronicle: &mut Chronicle,
    reading: &Reading,
    settle: i64,
) -> Option<Put> {
    let braked = chronicle.braked.as_ref().or(chronicle.released.as_ref())?;
    let is_overwritten = |put: &Put| is_overwritten(put, braked, chronicle, reading, settle);
    let place = chronicle.puts.iter().rposition(is_overwritten)?;
    let put = chronicle.puts.get_mut(place)?;
    let overwritten = put.clone();
    put.by = None;
    if let Some(braked) = &mut chronicle.braked {
        braked.overwrote = Some(overwritten.clone());
    }
    Some(overwritten)
}

fn is_overwritten(
    put: &Put,
    braked: &Braked,
    chronicle: &Chronicle,
    reading: &Reading,
    settle: i64,
) -> bool {
    let Some(made_at) = braked.made_at else {
        return false;
    };
    let actual = reading.actual_rules.as_ref().map(|(id, _)| id);
    // Deleting all rules has the same effect as switching them all off, and is another change all the same.
    let is_same_as_ours = put.rules.as_ref() == Some(&braked.wrote);
    let is_another_change = put.by.is_some() && !put.wrote(&braked.read) && !is_same_as_ours;
    if !is_another_change || actual != Some(&braked.wrote) || made_at < put.time {
        return false;
    }
    // An event with no body may be that of the harmful rules themselves. It is, if they were read after it had settled.
    if put.rules.is_none() && put.time.plus(settle) <= braked.intended_at {
        return false;
    }
    // Around the moment of the write, only a settled read shows which of the two came last.
    let came_first = put.time < braked.intended_at.whole_second()
        || reading.observed[Setting::Lifecycle].settled;

    let before_write = || chronicle.puts.iter().filter(|it| it.time <= made_at);
    let harm = before_write().rfind(|it| it.wrote(&braked.authored));
    let harm_began = harm.map_or(braked.seen_at.whole_second(), |harm| harm.time);
    let is_last = before_write().all(|other| other.time <= put.time);
    // Rules that had settled were replaced by a later put of the harmful ones, whose event has not come.
    let had_settled = chronicle.sightings_of(put).any(|it| {
        it.review == Review::Settled && it.until.is_none_or(|until| put.time.plus(settle) <= until)
    });
    came_first && harm_began <= put.time && is_last && !had_settled
}

/// Lets go of the brake's write once its findings have ended, or other rules have settled. Returns whether the bucket
/// still has that write, which from now on is judged as it is.
pub(super) fn release(context: Context, record: &mut Record, reading: &Reading) -> bool {
    let is_intended = record.intents().next().is_some();
    let Some((actual, _)) = &reading.actual_rules else {
        return false;
    };
    let is_settled = reading.observed[Setting::Lifecycle].settled;
    let chronicle = &mut record.memory.chronicle;
    chronicle
        .released
        .take_if(|it| is_settled && it.wrote != *actual);
    let Some(braked) = &mut chronicle.braked else {
        return false;
    };
    let stands = braked.explains(actual);
    if braked.wrote == *actual {
        braked.made_at.get_or_insert(context.now);
    }
    let is_open = record
        .open
        .iter()
        .any(|it| braked.findings.contains(&it.finding.key()));
    // A write with no answer unsettles nothing, so a read of what it was to replace may be stale.
    let may_yet_show = braked.made_at.is_none() && braked.read == *actual;
    let is_replaced = !stands && !may_yet_show && is_settled;
    if is_intended || (is_open && !is_replaced) {
        return false;
    }
    chronicle.released = chronicle.braked.take().filter(|_| stands);
    stands
}
