//! What one decision read, and how far each read can be trusted.

use std::rc::Rc;

use super::Context;
use crate::{
    domain::{
        checks,
        model::{Bucket, Lifecycle, PerSetting, Reads, Setting, Settings, Trigger},
        policy::Scope,
    },
    watcher::record::{Edit, Heard, Observed, Part, Parts, Record, RulesId, Value, WHOLE},
};

pub(super) struct Reading<'a> {
    pub scope: Scope<'a>,
    /// What is judged. Rules that the brake has switched off are on here, as their author wrote them.
    pub present: Settings,
    /// The same in the record's shape. `None` for a read that failed or was refused.
    pub parts: PerSetting<Option<Parts>>,
    /// The rules that the bucket really has.
    pub actual_rules: Option<(RulesId, Rc<Lifecycle>)>,
    /// The last settled read before this one.
    pub in_force: PerSetting<Option<Parts>>,
    pub observed: PerSetting<Observed<Edit>>,
    /// The setting is settled, and so is every read that a check on it needs. Only then may its accepted state move.
    pub is_judged: PerSetting<bool>,
    /// No read has failed in a way that a retry may cure.
    pub is_complete: bool,
    /// Who created the bucket, until its first state has been judged.
    pub creator: Option<Trigger>,
    /// The brake has acted on the bucket's rules, and its finding is open.
    pub is_brake_holding: bool,
    /// The bucket may be a new one of the same name, so nothing is to be written to it yet.
    pub may_be_replaced: bool,
}

/// Shows each read to its setting's track.
pub(super) fn observe<'a>(
    context: Context<'a>,
    record: &mut Record,
    bucket: &Bucket,
    reads: &Reads,
) -> Reading<'a> {
    let moment = context.moment();
    let actual = reads.settings();
    let mut parts = PerSetting::from_fn(|setting| record.rules.parts(&actual, setting));
    let lease = record.lease.filter(|lease| moment.now < lease.until);
    let memory = &mut record.memory;
    memory.grace_until.take_if(|until| *until <= moment.now);
    if reads.any_read() {
        let earlier = memory.first_read_at.or(memory.accepted_since);
        memory.first_read_at = earlier.or(Some(moment.now));
    }

    let in_force = PerSetting::from_fn(|setting| memory.watches[setting].in_force().cloned());
    let observed = PerSetting::from_fn(|setting| {
        let watch = &mut memory.watches[setting];
        let due = watch.track.due(moment.settle);
        if let Some(lease) = lease
            && due.is_some_and(|due| due <= moment.now)
        {
            // Repairs must wait for the lease, and the events that justify them must not be forgotten meanwhile.
            watch.track.hold(lease.until);
        }
        let value = || parts[setting].clone().unwrap_or_default();
        let mut observed = watch.observe(&reads.outcome(setting).map(|()| value()), moment);
        if memory.creator.is_some() {
            watch.keep_early_events(&mut observed.events);
        }
        observed
    });

    let actual_id = rules_in(parts[Setting::Lifecycle].as_ref()).cloned();
    let events = &observed[Setting::Lifecycle].events;
    if let Some(authored) = super::brake::authored(memory, actual_id.as_ref(), events) {
        parts[Setting::Lifecycle] = Some([(WHOLE.to_owned(), Value::Rules(authored))].into());
    }
    if let Some(rules) = rules_in(parts[Setting::Lifecycle].as_ref()) {
        memory.chronicle.see(rules, moment.now);
    }
    let scope = context.scope(record, bucket, Some(reads));
    let settled = record.rules.settings(|setting| {
        if observed[setting].settled {
            parts[setting].as_ref()
        } else {
            None
        }
    });
    let unjudged = checks::unjudged(&scope, &settled);
    let is_judged = PerSetting::from_fn(|setting| {
        let mut about = unjudged
            .iter()
            .filter_map(|it| it.descriptor().reads.first());
        observed[setting].settled && about.all(|it| *it != setting)
    });
    Reading {
        present: record.rules.settings(|setting| parts[setting].as_ref()),
        actual_rules: actual_id.zip(actual.lifecycle),
        is_complete: reads.transient_failure().is_none(),
        creator: record.memory.creator.clone(),
        is_brake_holding: record.memory.chronicle.braked.is_some(),
        may_be_replaced: super::existence::may_be_replaced(record, moment.settle),
        scope,
        parts,
        in_force,
        observed,
        is_judged,
    }
}

/// The id in the lifecycle's one part.
pub(super) fn rules_in(parts: Option<&Parts>) -> Option<&RulesId> {
    parts?.get(WHOLE)?.rules()
}

impl Reading<'_> {
    /// `None` if the setting was not read.
    pub fn part(&self, setting: Setting, key: &str) -> Option<Part> {
        Some(self.parts[setting].as_ref()?.get(key).cloned())
    }

    /// `None` unless the setting was read, and is settled.
    pub fn settled(&self, setting: Setting) -> Option<&Parts> {
        if self.observed[setting].settled {
            self.parts[setting].as_ref()
        } else {
            None
        }
    }

    /// The id of the rules that are judged.
    pub fn rules(&self) -> Option<&RulesId> {
        rules_in(self.parts[Setting::Lifecycle].as_ref())
    }

    /// The lifecycle events of the newest second, if each has a body that agrees with the rules that the bucket really
    /// has. Then the read is not stale, as far as anybody can know. The brake's own write counts as an event.
    pub fn events_that_prove_rules(&self) -> Option<Vec<&Heard<Edit>>> {
        let (actual, _) = self.actual_rules.as_ref()?;
        let actual = Some(Value::Rules(actual.clone()));
        let agrees = |event: &&Heard<Edit>| {
            let claim = event.body.claim(WHOLE);
            claim.is_some_and(|claim| claim.agrees_with(&actual))
        };
        let newest: Vec<_> = self.observed[Setting::Lifecycle].newest_events().collect();
        (!newest.is_empty() && newest.iter().all(agrees)).then_some(newest)
    }

    pub fn missed_events(&self) -> u64 {
        let missed = self.observed.values().map(|it| u64::from(it.missed));
        missed.sum()
    }
}
