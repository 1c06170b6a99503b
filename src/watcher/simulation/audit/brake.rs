//! The brake switches off the rules that do the harm, does nothing else, and says what it did.

use std::{rc::Rc, slice};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde_json::Value;

use super::{
    Case,
    findings::{open_as_told, under_policy},
    notices::Finding,
};
use crate::{
    domain::model::{
        Lifecycle, Versioning,
        rules::{Rule, RuleStatus},
        time::{DAY, Seconds},
    },
    watcher::{
        ports::{Clock, MAX_CALL_SECONDS},
        simulation::{
            cast::Brake,
            rules,
            story::{Logged, Part, Use, Write, Writer},
        },
    },
};

const MAX_VERSIONING_RESTORES: usize = 3;

fn own_writes<'a>(case: &Case<'a>, part: Part) -> impl Iterator<Item = &'a Write> + Clone {
    let writes = case.story.writes_of(part);
    writes.filter(|write| write.by == Writer::Function)
}

/// What the function read just before this write of its own, and could have made the write from.
fn sources<'a>(case: &Case<'a>, write: &Write) -> impl Iterator<Item = &'a Rc<Lifecycle>> {
    let just_before = write.time.plus(-2 * MAX_CALL_SECONDS)..=write.time;
    let written = write.rules();
    let reads = case.story.reads.iter();
    let recent =
        reads.filter(move |read| read.used_for == Use::Braking && just_before.contains(&read.time));
    recent
        .map(|read| &read.rules)
        .filter(move |read| rules::switched_off(read, &written).is_some_and(|off| !off.is_empty()))
}

/// What the brake has ever made these rules from.
pub fn sources_of(case: &Case, rules: &Lifecycle) -> Vec<Rc<Lifecycle>> {
    let writes = own_writes(case, Part::Lifecycle).filter(|it| *it.rules() == *rules);
    writes.flat_map(|it| sources(case, it)).cloned().collect()
}

/// Where the bucket has what the brake wrote: the rules as their author wrote them, and whether nothing can have ended
/// the finding since.
pub fn rules_behind(case: &Case) -> Vec<(Rc<Lifecycle>, bool)> {
    let Some(present) = case.story.writes.last().map(Write::rules) else {
        return Vec::new();
    };
    let mut behind = Vec::new();
    for write in own_writes(case, Part::Lifecycle).filter(|it| it.rules() == present) {
        let last = case.story.writes_of(Part::Lifecycle).next_back();
        let is_last = last.is_some_and(|last| std::ptr::eq(last, write));
        // Just after a replacement, the brake may act on the new bucket for the old one's finding.
        let is_certain = is_last
            && case.story.allowed.is_empty()
            && case.is_always_protected()
            && !has_somebody_done_the_same(case, &present);
        behind.extend(sources(case, write).map(|rules| (rules.clone(), is_certain)));
        // The brake may have switched off one rule, and later another.
        let earlier = own_writes(case, Part::Lifecycle).flat_map(|it| sources(case, it));
        let authored = earlier.filter(|rules| rules::switched_off(rules, &present).is_some());
        behind.extend(authored.map(|rules| (rules.clone(), false)));
    }
    let last = case.story.writes_of(Part::Lifecycle).next_back();
    if case.story.character.brake == Brake::On && last.is_some_and(|it| may_pass_as_ours(case, it))
    {
        let read = case.story.reads.iter().map(|read| &read.rules);
        let authored = read.filter(|rules| rules::switched_off(rules, &present).is_some());
        behind.extend(authored.map(|rules| (rules.clone(), false)));
    }
    behind
}

/// Whether the last rules that a person put are on just where the brake's are. Then the harm may count as mended.
fn has_somebody_done_the_same(case: &Case, braked: &Lifecycle) -> bool {
    let mut puts = case.story.writes_of(Part::Lifecycle);
    let last = puts.rfind(|it| it.by != Writer::Function);
    last.is_some_and(|it| enabled(&it.rules()) == enabled(braked))
}

/// A write of the brake that was never answered can be told from a person's of the same rules only by the person's
/// event. That gives no more than the second, so it must not share one with another write, or with a read.
fn may_pass_as_ours(case: &Case, put: &Write) -> bool {
    let second = put.time.whole_second();
    let mut puts = case.story.writes_of(Part::Lifecycle);
    let is_tied = puts.any(|it| second <= it.time && it.rules() != put.rules());
    let mut reads = case.story.reads.iter().filter(|it| second <= it.time);
    let is_misread = reads.any(|it| it.time < second.plus(2) || it.rules != put.rules());
    put.logged != Logged::Whole || is_tied || is_misread
}

/// The rules that an owner wrote, where the lifecycle has owners, and those that nothing tells from an owner's: where
/// the owner's event has no body a later read supplies it, and that shows the next put if its event is lost.
fn owners_rules(case: &Case) -> Vec<Rc<Lifecycle>> {
    let mut rules = Vec::new();
    let mut is_unclear = false;
    for write in case.story.writes_of(Part::Lifecycle) {
        let is_owners = case.story.character.has_lifecycle_owners && write.by == Writer::Owner;
        if is_owners || (is_unclear && write.logged == Logged::Never) {
            rules.push(write.rules());
        }
        if write.logged != Logged::Never {
            is_unclear = is_owners && write.logged == Logged::WithoutBody;
        }
    }
    rules
}

/// What a rule, standing alone, does sooner than the accepted ones: anything at all, and anything under the floor.
struct Harm {
    widens: bool,
    breaks_floor: bool,
}

impl Harm {
    fn of(rule: &Rule, accepted: &Lifecycle, versioning: Versioning) -> Self {
        let alone = slice::from_ref(rule);
        let sooner = rules::sooner(alone, &accepted.rules, versioning);
        Self {
            widens: !sooner.is_empty(),
            breaks_floor: !sooner.is_disjoint(&rules::under_floor(alone, versioning)),
        }
    }

    fn is_braked(&self, case: &Case, time: Timestamp) -> bool {
        (self.widens && !case.is_exempt("lifecycle-widened", time))
            || (self.breaks_floor && !case.is_exempt("expires-too-soon", time))
    }
}

pub fn only_harmful_rules_are_switched_off(case: &Case) -> Result<()> {
    for write in own_writes(case, Part::Lifecycle) {
        let time = write.time;
        ensure!(
            case.story.character.brake == Brake::On,
            "rules were written without leave"
        );
        let written = write.rules();
        let offs: Vec<_> = sources(case, write)
            .filter_map(|read| rules::switched_off(read, &written))
            .collect();
        ensure!(
            !offs.is_empty(),
            "the rules written at {time} are not those just read with some switched off"
        );
        let are_harmful = |off: &[&Rule], accepted: &Lifecycle| {
            let mut harms = off
                .iter()
                .map(|rule| Harm::of(rule, accepted, Versioning::Enabled));
            harms.all(|harm| harm.is_braked(case, time))
        };
        // An owner's last word counts before it is stored as accepted.
        let accepted = case.story.accepted_rules_until(time).cloned();
        let mut accepted = accepted.chain(owners_rules(case));
        ensure!(
            accepted.any(|accepted| offs.iter().any(|off| are_harmful(off, &accepted))),
            "a rule that was harmless or exempt was switched off at {time}"
        );
    }
    Ok(())
}

/// The rules that are on at rest, although the brake is meant for them.
fn harmful_rules(case: &Case) -> Vec<Option<String>> {
    let (Some(present), Some(accepted)) = (under_policy(case), case.story.accepted_now().lifecycle)
    else {
        return Vec::new();
    };
    // The first clean-up of old versions on a bucket that had none is played down, and never braked.
    let versioning = match case.is_always_protected() {
        true => case.story.character.first.versioning,
        false => Versioning::Unversioned,
    };
    let allowed = case.story.allowed.iter().map(|(_, it)| &it.lifecycle.rules);
    let owners = owners_rules(case);
    let is_harmful = |rule: &&Rule| {
        let mut harm = Harm::of(rule, &accepted, versioning);
        // An owner's or an approved change is braked only where it breaks a floor. An approval is of what rules do, so
        // it also covers a rule that such a breach shadows.
        let covers = |allowed: &Vec<Rule>| {
            let is_shadowed = !rules::under_floor(allowed, Versioning::Enabled).is_empty()
                && rules::sooner(slice::from_ref(rule), allowed, versioning).is_empty();
            is_shadowed || allowed.contains(rule)
        };
        let is_owners = owners.iter().any(|rules| rules.rules.contains(rule));
        harm.widens &= !is_owners && !allowed.clone().any(covers);
        harm.is_braked(case, case.world.now())
    };
    let harmful = present.lifecycle.rules.iter().filter(is_harmful);
    harmful.map(|rule| rule.id.clone()).collect()
}

pub fn no_harmful_rule_is_left_on(case: &Case) -> Result<()> {
    let harmful = harmful_rules(case);
    ensure!(
        case.story.character.brake != Brake::On || harmful.is_empty(),
        "the brake left {harmful:?} on"
    );
    Ok(())
}

/// What subscribers were last told of the brake is true.
pub fn its_state_is_told(case: &Case) -> Result<()> {
    let open = open_as_told(&case.notices)?;
    let of_rules = open
        .values()
        .filter(|it| !it.check.starts_with("versioning-"));
    let told: Vec<&str> = of_rules
        .clone()
        .filter_map(|it| it.brake["state"].as_str())
        .collect();
    let is_needed = !harmful_rules(case).is_empty();
    let last = case.story.writes_of(Part::Lifecycle).next_back();
    let has_acted = last.is_some_and(|write| write.by == Writer::Function);
    // An owner may have taken over a rule that the brake once failed on, and then that rule rightly stays on.
    let on = last
        .map(|write| enabled(&write.rules()))
        .unwrap_or_default();
    let is_on = |id: &Value| on.iter().any(|rule| rule.id.as_deref() == id.as_str());
    // Or the brake has since switched it off for a floor, and has said so in the floor's finding.
    let applied = of_rules.clone().filter(|it| it.brake["state"] == "applied");
    let told_off: Vec<&Value> = applied.flat_map(|it| braked_ids(it)).collect();
    let is_off_or_still_on = |finding: &&Finding| match finding.brake["state"].as_str() {
        Some("failed") => {
            braked_ids(finding).any(|id| is_on(id) || (told_off.contains(&id) && !on.is_empty()))
        }
        state => state.is_none_or(|state| state == "applied"),
    };
    let is_true = match case.story.character.brake {
        Brake::Off => told.is_empty(),
        Brake::DryRun => !told.contains(&"applied") && (told.contains(&"dry-run") || !is_needed),
        Brake::Unlisted => !told.contains(&"applied") && (told.contains(&"failed") || !is_needed),
        Brake::On if has_acted => of_rules.clone().all(is_off_or_still_on),
        Brake::On => !told.contains(&"dry-run"),
    };
    ensure!(is_true, "the brake was last told to be {told:?}");
    Ok(())
}

fn braked_ids(finding: &Finding) -> impl Iterator<Item = &Value> {
    finding.brake["rules"].as_array().into_iter().flatten()
}

fn enabled(lifecycle: &Lifecycle) -> Vec<Rule> {
    let rules = lifecycle.rules.iter().cloned();
    rules
        .filter(|it| it.status == RuleStatus::Enabled)
        .collect()
}

/// Once somebody has put rules again, the brake's write is gone too, and the new rules are judged like any others.
pub fn what_it_overwrote_is_told(case: &Case) -> Result<()> {
    let mut newest_first = case.story.writes_of(Part::Lifecycle).rev();
    let (Some(ours), Some(theirs)) = (newest_first.next(), newest_first.next()) else {
        return Ok(());
    };
    // The function compares an event with a read by the rules that are on.
    let is_theirs = |read: &Rc<Lifecycle>| enabled(read) == enabled(&theirs.rules());
    let is_overwritten = ours.by == Writer::Function
        && theirs.by != Writer::Function
        && rules::switched_off(&theirs.rules(), &ours.rules()).is_none()
        && !rules::do_the_same(
            &theirs.rules().rules,
            &ours.rules().rules,
            Versioning::Enabled,
        )
        && !sources(case, ours).any(is_theirs);
    // Only an event can show it, and only one with a body shows that the rules were others.
    if !is_overwritten || theirs.logged != Logged::Whole || !case.is_always_protected() {
        return Ok(());
    }
    let later = case.notices.iter().filter(|it| it.published >= ours.time);
    let mut findings = later.flat_map(|notice| &notice.findings);
    // Once the brake's finding has ended, the change is told only if it would have spared some object.
    let has_ended = findings
        .clone()
        .any(|it| it.status == "resolved" && it.mentions("the brake had stopped"));
    let versioning = case.story.character.first.versioning;
    let spared = rules::sooner(&ours.rules().rules, &theirs.rules().rules, versioning);
    if has_ended && (spared.is_empty() || case.is_exempt("lifecycle-widened", ours.time)) {
        return Ok(());
    }
    // Events do not show which of two writes in one second came last.
    let second = theirs.time.whole_second();
    let writes = case.story.writes_of(Part::Lifecycle);
    let tied: Vec<_> = writes
        .filter(|it| it.time.whole_second() == second)
        .collect();
    let role = theirs.by.role();
    let tells = |finding: &Finding| {
        let names = |write: &&Write| finding.mentions(&format!("role/{}", write.by.role()));
        let named = finding.brake["overwrote"].as_str().unwrap_or_default();
        tied.iter().any(|write| named.ends_with(write.by.role()))
            || (finding.mentions("overwrote") && tied.iter().any(names))
    };
    ensure!(
        findings.any(tells),
        "nobody was told that the brake overwrote {role} at {}",
        ours.time
    );
    Ok(())
}

pub fn no_new_breach_of_the_floor_is_accepted(case: &Case) -> Result<()> {
    let character = &case.story.character;
    // `accept` has no policy at hand. It may store such rules, and the function's next check takes them back.
    let (Some(accepted), true) = (
        case.story.accepted_now().lifecycle,
        case.is_always_protected(),
    ) else {
        return Ok(());
    };
    let breaches = rules::under_floor(&accepted.rules, character.first.versioning);
    ensure!(
        character.brake == Brake::Off || breaches.is_empty(),
        "rules with {breaches:?} were accepted"
    );
    Ok(())
}

pub fn versioning_is_only_switched_back_on(case: &Case) -> Result<()> {
    let restores = own_writes(case, Part::Versioning);
    for write in restores.clone() {
        let mut accepted = case.story.accepted.iter();
        let was_accepted = accepted
            .any(|(time, it)| *time <= write.time && it.versioning == Some(Versioning::Enabled));
        ensure!(
            case.story.character.brake == Brake::On
                && was_accepted
                && !case.is_exempt("versioning-changed", write.time),
            "versioning was written without leave at {}",
            write.time
        );
        // A write whose answer was lost does not count, or an outage would use up the limit. Its repeat changes nothing.
        let answered = restores.clone().filter(|it| it.unsure_in.is_none());
        let changes = answered.filter(|it| it.before != it.after);
        let that_day = changes.filter(|it| (write.time..write.time.plus(DAY)).contains(&it.time));
        ensure!(
            that_day.count() <= MAX_VERSIONING_RESTORES || !case.is_always_protected(),
            "versioning was switched back on too often"
        );
    }
    Ok(())
}
