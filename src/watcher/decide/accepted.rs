//! How the accepted state moves: to the first settled read, by owners, by approval, and after the bucket.
//!
//! But for the first read, nothing is accepted while a check on the setting is unjudged.

use std::collections::BTreeSet;

use strum::VariantArray;

use super::{Context, Reading, approval, hear};
use crate::{
    domain::{
        checks::{self, Violation},
        model::{
            FindingKey, Lifecycle, PerSetting, Resembles, Setting, Settings, Trigger, Versioning,
        },
        policy::{BrakeMode, Scope},
    },
    watcher::record::{
        Approval, Memory, Part, Parts, RuleStore, RulesId, Value, WHOLE, guards, key_of, set_part,
    },
};

/// What has just been accepted, and what the read is to be judged against.
#[derive(Default)]
pub(super) struct Moved {
    /// The accepted state before this decision, or its first read.
    pub before: Settings,
    /// This decision has accepted the bucket's first rules.
    pub are_first_rules: bool,
    /// The accepted state but, where it is too early to compare, what was read.
    pub baseline: Settings,
    /// What would fire had the accepted state not moved just now.
    pub excused: BTreeSet<FindingKey>,
    /// What an approved change would have fired, and the approval.
    pub approved: Vec<(Violation, Trigger)>,
    /// The approval, if the rules are as it announced.
    pub rules_approved_by: Option<Trigger>,
    /// The rules that are read are the last that an owner wrote.
    pub rules_are_owners: bool,
    /// An owner's new rules, settled, and accepted or waiting only for another read.
    pub owners_rules: Option<RulesId>,
}

/// Gives a ledger to every part that has owners.
pub(super) fn keep_ledgers(memory: &mut Memory, scope: &Scope) {
    for &setting in Setting::VARIANTS {
        let guards = guards(scope, setting).into_iter();
        let owned = guards.filter(|(_, guard)| guard.has_owners());
        memory.watches[setting].keep_ledgers(owned.map(|(key, _)| key));
    }
}

/// Says which values can never be accepted: unless the brake is off, rules that newly break one of its floors. Were
/// they accepted, the brake would have nothing to act on.
#[derive(Clone, Copy)]
struct Veto<'a> {
    context: Context<'a>,
    reading: &'a Reading<'a>,
    rules: &'a RuleStore,
    accepted: Option<&'a Lifecycle>,
    /// As it was last read. Were a failed read to lift the veto, findings would come and go with each failure.
    versioning: Option<Versioning>,
}

fn last_versioning(memory: &Memory, rules: &RuleStore) -> Option<Versioning> {
    let seen = rules.settings(|setting| memory.watches[setting].track.seen.as_ref());
    seen.versioning
}

impl Veto<'_> {
    fn forbids(self, part: &Part) -> bool {
        let rules = part.as_ref().and_then(|it| self.rules.get(it.rules()?));
        let (Some(rules), Some(accepted)) = (rules, self.accepted) else {
            return false;
        };
        let scope = &self.reading.scope;
        self.context.config.brake.mode != BrakeMode::Off
            && checks::newly_breaks_a_braked_floor(scope, &rules, accepted, self.versioning)
    }
}

/// Makes the moves that come before judging: the first read, owners' changes and approved ones.
pub(super) fn advance(
    context: Context,
    memory: &mut Memory,
    approval: Option<&mut Approval>,
    rules: &RuleStore,
    reading: &Reading,
) -> Moved {
    if memory.is_in_grace() {
        return Moved::default();
    }
    let had_rules = memory.accepted_rules().is_some();
    accept_first_reads(context, memory, reading);
    keep_ledgers(memory, &reading.scope);
    review_acceptance_by_hand(context, memory, rules, reading);

    let before = memory.accepted(rules);
    let veto = Veto {
        context,
        reading,
        rules,
        accepted: before.lifecycle.as_deref(),
        versioning: last_versioning(memory, rules),
    };
    if let Some(read) = reading.rules() {
        let is_forbidden = veto.forbids(&Some(Value::Rules(read.clone())));
        memory.chronicle.forbidden = is_forbidden.then(|| read.clone());
    }
    let mut moved = Moved {
        are_first_rules: !had_rules && before.lifecycle.is_some(),
        ..Moved::default()
    };
    accept_from_owners(memory, reading, veto, &mut moved);
    let may_accept = |setting, part: &Part| reading.is_judged[setting] && !veto.forbids(part);
    let applied = approval.map(|it| approval::apply(it, memory, rules, reading, may_accept));

    for violation in excused(reading, &before, &memory.accepted(rules)) {
        moved.excused.insert(violation.key());
        if let Some(by) = applied.as_ref().and_then(|it| it.covering(&violation)) {
            moved.approved.push((violation, by.clone()));
        }
    }
    if let Some(applied) = &applied
        && !applied.read_as_planned[Setting::Lifecycle].is_empty()
    {
        moved.rules_approved_by = Some(applied.by.clone());
        if memory.accepted_rules() == reading.rules() && reading.is_judged[Setting::Lifecycle] {
            memory.chronicle.vouch_for(reading.rules(), context.now);
        }
    }
    let baseline = PerSetting::from_fn(|setting| {
        let as_planned = applied.iter().flat_map(|it| &it.read_as_planned[setting]);
        baseline(memory, reading, veto, setting, as_planned)
    });
    moved.baseline = rules.settings(|setting| baseline[setting].as_ref());
    moved.before = before;
    moved
}

fn accept_first_reads(context: Context, memory: &mut Memory, reading: &Reading) {
    for &setting in Setting::VARIANTS {
        let Some(read) = reading.settled(setting) else {
            continue;
        };
        memory.accepted_since.get_or_insert(context.now);
        let watch = &mut memory.watches[setting];
        if watch.accepted().is_some() {
            continue;
        }
        let guards = guards(&reading.scope, setting);
        let owned = guards.iter().filter(|(_, guard)| guard.has_owners());
        watch.accept_first(read, owned.map(|(key, _)| *key), context.moment());
        for event in &reading.observed[setting].events {
            watch.enter(event, |key| hear::standing(event, guards.get(key)));
        }
    }
}

/// Takes back an `accept` of rules that nobody can accept. The command refuses those that a check has seen.
fn review_acceptance_by_hand(
    context: Context,
    memory: &mut Memory,
    rules: &RuleStore,
    reading: &Reading,
) {
    let Some(replaced) = memory.chronicle.replaced_by_hand.clone() else {
        return;
    };
    let earlier = rules.get(&replaced);
    let veto = Veto {
        context,
        reading,
        rules,
        accepted: earlier.as_deref(),
        versioning: last_versioning(memory, rules),
    };
    if veto.forbids(&memory.accepted_rules().cloned().map(Value::Rules)) {
        let replaced = Some(Value::Rules(replaced));
        memory.watches[Setting::Lifecycle].accept_part(WHOLE, replaced, context.now);
        memory.chronicle.replaced_by_hand = None;
    } else if reading.is_judged[Setting::Lifecycle] {
        memory.chronicle.replaced_by_hand = None;
    }
}

fn accept_from_owners(memory: &mut Memory, reading: &Reading, veto: Veto, moved: &mut Moved) {
    for &setting in Setting::VARIANTS {
        let Some(read) = &reading.parts[setting] else {
            continue;
        };
        let watch = &mut memory.watches[setting];
        let is_settled = reading.observed[setting].settled;
        let owner_settled = watch.show_to_ledgers(read, reading.scope.now, is_settled);
        for (key, word) in watch.unaccepted_words() {
            let is_read = word.resembles(&read.get(&key).cloned());
            let is_allowed = !veto.forbids(&word);
            if let Some(rules) = word.as_ref().and_then(Value::rules) {
                moved.rules_are_owners = is_read;
                // The check that accepts them must note them too: an earlier one may have lacked the versioning.
                let is_due = is_read || owner_settled || reading.is_judged[setting];
                if is_settled && is_allowed && is_due {
                    moved.owners_rules = Some(rules.clone());
                }
            }
            if is_allowed && reading.is_judged[setting] {
                watch.accept_owners_word(&key);
            }
        }
    }
}

/// What fires against `before`, and not against `after`.
fn excused(reading: &Reading, before: &Settings, after: &Settings) -> Vec<Violation> {
    if before == after {
        return Vec::new();
    }
    let judge = |accepted| checks::judge(&reading.scope, &reading.present, accepted).violations;
    let still: BTreeSet<FindingKey> = judge(after).iter().map(Violation::key).collect();
    let mut excused = judge(before);
    excused.retain(|violation| !still.contains(&violation.key()));
    excused
}

/// A part is judged against itself while it is as a plan announced it. So is one that has owners, until it is settled,
/// since the owner's event may still be on its way.
fn baseline<'a>(
    memory: &'a Memory,
    reading: &Reading,
    veto: Veto,
    setting: Setting,
    as_planned: impl Iterator<Item = &'a String>,
) -> Option<Parts> {
    let watch = &memory.watches[setting];
    let mut baseline = watch.accepted()?.clone();
    for (key, word) in watch.unaccepted_words() {
        if !veto.forbids(&word) {
            set_part(&mut baseline, &key, word);
        }
    }
    let mut spared: Vec<&String> = as_planned.collect();
    let cannot_wait = setting == Setting::Lifecycle && has_strangers_rules(reading);
    if !reading.observed[setting].settled && !cannot_wait {
        spared.extend(watch.owned_keys());
    }
    for key in spared {
        if let Some(read) = reading.part(setting, key) {
            set_part(&mut baseline, key, read);
        }
    }
    Some(baseline)
}

/// Whether events prove that someone who is no owner wrote the rules. An event with no ARN may be an owner's.
fn has_strangers_rules(reading: &Reading) -> bool {
    let (Some(guard), Some(events)) = (
        reading.scope.lifecycle_guard(),
        reading.events_that_prove_rules(),
    ) else {
        return false;
    };
    let is_strangers = |trigger: &Trigger| trigger.has_arn() && !guard.is_owner(trigger);
    events
        .iter()
        .all(|event| !event.own && is_strangers(&event.trigger))
}

/// Whatever is judged, and held by no finding, follows the bucket. Returns the settings that followed it wholly.
pub(super) fn accept_harmless(
    context: Context,
    memory: &mut Memory,
    reading: &Reading,
    violations: &[Violation],
) -> PerSetting<bool> {
    PerSetting::from_fn(|setting| {
        let Some(read) = &reading.parts[setting] else {
            return false;
        };
        if memory.is_in_grace() || !reading.is_judged[setting] {
            return false;
        }
        let holds = |violation: &&Violation| {
            violation.check().can_be_accepted()
                || super::restore::asks_for_versioning(context, memory, reading, violation)
        };
        let about_setting = violations.iter().filter(|it| it.setting() == Some(setting));
        let mut held: BTreeSet<&str> = about_setting
            .filter(holds)
            .map(|violation| key_of(setting, &violation.subject))
            .collect();
        if setting == Setting::Lifecycle && memory.chronicle.forbidden.is_some() {
            held.insert(WHOLE);
        }
        memory.watches[setting].accept_all_but(&held, read, context.now);
        held.is_empty()
    })
}
