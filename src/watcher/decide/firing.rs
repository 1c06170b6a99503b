//! A violation that stands: is it news, is it to be repaired, and what does its finding say?

use super::{
    Reading,
    brake::Braking,
    draft::Ids,
    findings::{Judge, Step},
    flapping,
    repair::{self, RepairPlan},
    restore, undo,
};
use crate::{
    domain::{
        checks::Violation,
        model::{Brake, BrakeState, Check, Finding, Setting, Trigger},
        wording::{self, Overwritten, Standing, Watched},
    },
    watcher::record::{Flapping, OnceMade, Open, Record, Repair},
};

/// A finding that is open after this read.
pub(super) struct Firing {
    pub open: Open,
    /// The finding as a notice would have it. Until a repair is concluded, `open` keeps what was last told of the brake.
    pub told: Finding,
    /// An earlier notice has told all this.
    pub is_repeat: bool,
    pub by: Option<Trigger>,
    pub plan: RepairPlan,
    pub once_made: Option<OnceMade>,
}

/// `None` if it is too early to open the finding.
pub(super) fn open_or_update(
    judge: &Judge,
    violation: &Violation,
    mut earlier: Option<Open>,
) -> Option<Step> {
    let Judge {
        context,
        record,
        reading,
        ..
    } = *judge;
    let key = violation.key();
    let by = reading.blame(&key);
    let braking = judge.braking.filter(|it| it.findings.contains(&key));
    let plan = match braking {
        _ if record.is_being_repaired(&key) => RepairPlan::Wait,
        Some(braking) => braking.plan.clone(),
        None => restore::plan(context, record, reading, violation, by.as_ref()),
    };
    let flapping = match &mut earlier {
        Some(open) => open.flapping.as_mut().map(flapping::broken_again),
        None => flapping::begins(&record.memory.fixes, &key, by.as_ref(), context.now),
    };
    let has_same_evidence = earlier.as_ref().is_some_and(|open| {
        open.finding.severity == violation.severity && open.finding.evidence == violation.evidence
    });
    let has_overwritten = braking.is_some()
        && (judge.has_overwritten || is_overwrite_untold(record, &plan, earlier.as_ref()));
    let is_unsure = earlier
        .as_ref()
        .is_some_and(|open| is_unsure(reading, violation, &open.finding));
    let waits = match plan {
        RepairPlan::Wait => true,
        RepairPlan::Make(_) => false,
        RepairPlan::Later if has_same_evidence => true,
        _ => is_unsure && !has_overwritten,
    };
    if waits {
        return earlier.map(Box::new).map(Step::Keep);
    }

    let words = Words {
        judge,
        violation,
        plan: &plan,
        braking,
        by: by.as_ref(),
        flapping: flapping.as_ref(),
        has_same_evidence,
    };
    let mut told = words.finding();
    let once_made = words.once_made();
    let mut open = earlier.unwrap_or_else(|| {
        let caused_at = by.as_ref().filter(|by| by.caused).and_then(|by| by.time);
        told.id = Ids::new(record, context.now).of(&told);
        Open::new(
            told.clone(),
            caused_at.map_or(context.now, |time| time.min(context.now)),
        )
    });
    told.id = open.finding.id.clone();
    let last_brake = std::mem::replace(&mut open.finding, told.clone()).brake;
    let mut is_repeat = has_same_evidence && !has_overwritten;
    if matches!(plan, RepairPlan::Make(_)) {
        open.finding.brake = if is_repeat { last_brake } else { None };
    } else {
        is_repeat &= !is_news_of_the_brake(last_brake.as_ref(), told.brake.as_ref());
        // The brake may have nothing to say for a while: of a read in passing, or of this one among the findings about
        // the same rules. What was told stays, so that it is not told again.
        let may_say_more = !judge.is_settled(&told) || judge.braking.is_some();
        if is_repeat && told.brake.is_none() && may_say_more {
            open.finding.brake = last_brake;
        }
    }
    // Right after an acceptance a read may be stale. One that is settled and still fires was not accepted.
    if judge.is_settled(&told) {
        open.accepted_by = None;
    }
    open.basis = judge.basis(&told);
    open.can_be_accepted = violation.can_be_accepted();
    open.flapping = flapping;
    Some(Step::Fire(Box::new(Firing {
        open,
        told,
        is_repeat,
        by,
        plan,
        once_made,
    })))
}

/// The check that learns of an overwritten change may not judge the rules yet, as when an owner's event could still come.
fn is_overwrite_untold(record: &Record, plan: &RepairPlan, earlier: Option<&Open>) -> bool {
    let braked = record.memory.chronicle.braked.as_ref();
    let told = earlier.and_then(|open| open.finding.brake.as_ref());
    *plan == RepairPlan::Made
        && braked.is_some_and(|braked| braked.overwrote.is_some())
        && told.is_some_and(|brake| brake.overwrote.is_none())
}

/// A brake that has nothing more to say is news only if the last notice said that the rules were off.
fn is_news_of_the_brake(last: Option<&Brake>, now: Option<&Brake>) -> bool {
    let last = last.map(|brake| brake.state);
    match now {
        Some(now) => last != Some(now.state),
        None => last == Some(BrakeState::Applied),
    }
}

/// Whether new evidence may come from a stale or partial read, and can wait for a better one.
fn is_unsure(reading: &Reading, violation: &Violation, earlier: &Finding) -> bool {
    let Reading {
        present, observed, ..
    } = reading;
    let lacks_a_read = earlier.depends_on().iter().any(|it| !present.knows(*it));
    let is_partial = lacks_a_read && earlier.check != Check::Unreadable;
    // Without the rules, a suspension that makes an expiry destroy looks like a harmless one.
    let lacks_rules = earlier.check == Check::VersioningChanged
        && present.lifecycle.is_none()
        && violation.evidence == earlier.evidence;
    let is_in_doubt = earlier.setting().is_some_and(|it| observed[it].in_doubt);
    violation.severity <= earlier.severity && (is_partial || lacks_rules || is_in_doubt)
}

/// Gathers the facts around a violation, for `wording`.
struct Words<'a> {
    judge: &'a Judge<'a>,
    violation: &'a Violation,
    plan: &'a RepairPlan,
    braking: Option<&'a Braking>,
    by: Option<&'a Trigger>,
    flapping: Option<&'a Flapping>,
    has_same_evidence: bool,
}

impl Words<'_> {
    /// The finding as things stand, before any write that is planned.
    fn finding(&self) -> Finding {
        let mut finding = self.word(*self.plan == RepairPlan::Made);
        let report = |state| match self.braking {
            Some(braking) => wording::brake::report(state, &braking.disarmed, self.violation),
            None => Brake::new(state),
        };
        let is_tag = self.violation.setting() == Some(Setting::Tags);
        match self.plan {
            RepairPlan::Blocked(obstacle) if is_tag => {
                finding.restore_error = Some(obstacle.in_words())
            }
            RepairPlan::Blocked(obstacle) => {
                finding.brake = Some(report(BrakeState::Failed).failed(obstacle.in_words()));
            }
            RepairPlan::DryRun(_) if !is_tag => finding.brake = Some(report(BrakeState::DryRun)),
            _ => {}
        }
        finding
    }

    /// What the finding will say once the brake has switched its rules off.
    fn once_made(&self) -> Option<OnceMade> {
        if !matches!(self.plan, RepairPlan::Make(Repair::DisableRules { .. })) {
            return None;
        }
        let Finding {
            consequence,
            fix,
            brake,
            ..
        } = self.word(true);
        Some(OnceMade {
            consequence,
            fix,
            brake: brake?,
        })
    }

    fn word(&self, are_rules_off: bool) -> Finding {
        let Judge {
            context,
            record,
            reading,
            ..
        } = *self.judge;
        let has_undo = self.braking.is_some()
            || matches!(
                self.violation.check(),
                Check::LifecycleWidened | Check::LifecycleRelaxed
            );
        let written = match (self.plan, self.braking) {
            (RepairPlan::Make(_), Some(braking)) => Some(braking.disarmed.written()),
            _ => None,
        };
        let undo = match record.memory.accepted_rules() {
            Some(accepted) if has_undo => undo::to(record, reading, accepted, written.as_deref()),
            _ => None,
        };

        let overwritten = match (&record.memory.chronicle.braked, self.plan) {
            (Some(braked), RepairPlan::Made) => braked.overwrote.as_ref(),
            _ => None,
        };
        let their_rules = overwritten.and_then(|put| record.rules.get(put.rules.as_ref()?));
        let is_another_attempt = self.has_same_evidence && written.is_some();
        let braking = self.braking.map(|braking| wording::Braking {
            disarmed: &braking.disarmed,
            versioning: reading.present.versioning,
            is_last_notice: is_another_attempt && repair::is_last_brake_notice(record, context.now),
            overwrote: overwritten.map(|put| Overwritten {
                actor: put.by.as_ref().and_then(|by| by.actor.as_deref()),
                rules: their_rules.as_deref(),
            }),
        });

        let watched = Watched {
            actor: self.by.and_then(Trigger::culprit),
            undo,
            would_restore: self.plan.would_restore(),
            braking: if are_rules_off { braking } else { None },
            flapping: self
                .flapping
                .map(|it| [it.breaker.as_deref(), it.mender.as_deref()]),
            ..context.watched(&reading.scope.bucket, Standing::Unaccepted)
        };
        watched.finding(self.violation, context.now)
    }
}
