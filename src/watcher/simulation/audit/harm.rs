//! Never silent about a loss, and never advice that causes one.

use std::{collections::BTreeSet, rc::Rc};

use anyhow::{Context, Result, ensure};

use super::{
    Case,
    notices::{Finding, Notice},
};
use crate::{
    domain::model::{Lifecycle, time::Seconds},
    watcher::{
        ports::MAX_CALL_SECONDS,
        simulation::{
            SETTLE,
            rules::{self, Loss},
            story::{Logged, Part, Write, Writer},
        },
    },
};

/// The sets of rules that the function may have taken to be in force before this write: the one at the last rest, and
/// all since. Where the brake wrote the first, the bucket is judged by what stood before, so that counts too.
fn earlier_rules(case: &Case, write: &Write) -> Vec<Rc<Lifecycle>> {
    let mut earlier = Vec::new();
    let writes = case.story.writes_of(Part::Lifecycle).rev();
    for other in writes
        .skip_while(|other| !std::ptr::eq(*other, write))
        .skip(1)
    {
        earlier.push(other.rules());
        // Somebody may have put the very rules that the brake wrote.
        earlier.extend(super::brake::sources_of(case, &other.rules()));
        if other.time < case.last_rest && other.by != Writer::Function {
            return earlier;
        }
    }
    earlier.push(case.story.character.first.lifecycle.clone());
    earlier
}

/// Whether it put rules that do the same as some that had been accepted.
fn is_return(case: &Case, write: &Write) -> bool {
    let written = write.rules();
    let versioning = case.story.character.first.versioning;
    let mut accepted = case.story.accepted_rules_until(write.time);
    accepted.any(|accepted| rules::do_the_same(&written.rules, &accepted.rules, versioning))
}

/// What this write made sooner than under any of the earlier rules, and that no person had allowed.
fn new_losses(case: &Case, write: &Write) -> BTreeSet<Loss> {
    let versioning = case.story.character.first.versioning;
    let written = write.rules();
    let mut losses = rules::sooner(&written.rules, &[], versioning);
    let allowed = case.story.allowed.iter();
    // An approval is of what rules do, however they are written.
    let is_written = |it: &Lifecycle| rules::do_the_same(&it.rules, &written.rules, versioning);
    let allowed = allowed.filter(|(time, it)| is_written(&it.lifecycle) || write.time <= *time);
    let allowed = allowed.map(|(_, contents)| contents.lifecycle.clone());
    // What a return to the accepted rules still does is judged with that return.
    let later = case.story.writes_of(Part::Lifecycle);
    let returns = later.filter(|it| write.time <= it.time && is_return(case, it));
    let excusing = allowed.chain(returns.map(Write::rules));
    for other in earlier_rules(case, write).into_iter().chain(excusing) {
        losses = &losses & &rules::sooner(&written.rules, &other.rules, versioning);
    }
    losses
}

/// The function judged a read of these rules, or their event and the next one show that they stood for long.
fn was_seen(case: &Case, write: &Write, next: Option<&Write>) -> bool {
    let mut reads = case.story.reads.iter();
    let is_read =
        reads.any(|read| read.is_judged && read.time >= write.time && read.rules == write.rules());
    let stood_long =
        |next: &Write| next.logged != Logged::Never && next.time > write.time.plus(SETTLE + 1);
    is_read || (write.logged == Logged::Whole && next.is_some_and(stood_long))
}

pub fn every_widening_is_told(case: &Case) -> Result<()> {
    // A deletion ends a bucket's story, and what was unsettled then is not told.
    if !case.is_always_protected() {
        return Ok(());
    }
    let writes: Vec<&Write> = case.story.writes_of(Part::Lifecycle).collect();
    for (place, write) in writes.iter().enumerate() {
        if write.time < case.last_rest
            || write.by == Writer::Function
            || case.is_exempt("lifecycle-widened", write.time)
            || !was_seen(case, write, writes.get(place + 1).copied())
        {
            continue;
        }
        let later = case.notices.iter().filter(|it| it.published >= write.time);
        let findings = later.flat_map(|notice| &notice.findings);
        let news = findings.filter(|it| it.status != "resolved");
        let is_floor_told = news.clone().any(|it| it.check == "expires-too-soon");
        let told: BTreeSet<&str> = news
            .filter(|it| it.check == "lifecycle-widened")
            .map(|finding| finding.subject.as_str())
            .collect();
        let written = write.rules();
        let versioning = case.story.character.first.versioning;
        for (key, fate) in new_losses(case, write) {
            // A finding about these rules need not be followed by a note of what the accepted ones did too.
            let was_accepted = case.story.accepted.iter().any(|(_, state)| {
                let accepted = state.lifecycle.clone().unwrap_or_default();
                !rules::sooner(&written.rules, &accepted.rules, versioning).contains(&(key, fate))
            });
            // The floor's finding tells of the objects that it covers.
            let is_told_by_floor = is_floor_told
                && rules::under_floor(&written.rules, versioning).contains(&(key, fate));
            ensure!(
                told.contains(fate) || is_told_by_floor || (was_accepted && !told.is_empty()),
                "nobody was told that {key} is {fate} sooner under the rules of {}",
                write.time
            );
        }
    }
    Ok(())
}

/// The rules that a bucket has once these commands are pasted.
fn rules_after(undo: &[String]) -> Result<Lifecycle> {
    let command = undo.last().context("the undo is empty")?;
    let words = shlex::split(command).context("the undo is not a shell command")?;
    if words.iter().any(|word| word == "delete-bucket-lifecycle") {
        return Ok(Lifecycle::default());
    }
    let mut rest = words
        .iter()
        .skip_while(|word| *word != "--lifecycle-configuration");
    let rules = rest.nth(1).context("the undo puts no rules")?;
    serde_json::from_str(rules).context("the undo does not carry its rules")
}

/// The rules that a notice can be about: those read as it was decided, and what the brake made them of.
fn rules_meant(case: &Case, notice: &Notice) -> Vec<Rc<Lifecycle>> {
    let decided = notice.time..=notice.time.plus(1 + 2 * MAX_CALL_SECONDS);
    let reads = case
        .story
        .reads
        .iter()
        .filter(|it| decided.contains(&it.time));
    let mut meant: Vec<_> = reads.map(|read| read.rules.clone()).collect();
    let written = case.story.writes_of(Part::Lifecycle).map(Write::rules);
    let unbraked = written.filter(|rules| {
        meant
            .iter()
            .any(|read| rules::switched_off(rules, read).is_some())
    });
    let unbraked: Vec<_> = unbraked.collect();
    meant.extend(unbraked);
    meant
}

fn check_undo(case: &Case, notice: &Notice, finding: &Finding) -> Result<()> {
    let versioning = case.story.character.first.versioning;
    let undone = rules_after(&finding.undo)?.rules;
    ensure!(
        rules::under_floor(&undone, versioning).is_empty()
            || case.is_exempt("expires-too-soon", notice.time),
        "an undo of {} breaks the floor",
        notice.id
    );
    let is_sooner =
        |present: &Rc<Lifecycle>| !rules::sooner(&undone, &present.rules, versioning).is_empty();
    ensure!(
        finding.mentions("impact") || !rules_meant(case, notice).iter().all(is_sooner),
        "an undo of {} makes objects go sooner, and does not say so",
        notice.id
    );
    Ok(())
}

pub fn no_undo_does_harm_unsaid(case: &Case) -> Result<()> {
    let protected_until = case.protected_until();
    for notice in &case.notices {
        if (case.last_rest..protected_until).contains(&notice.published) {
            for finding in notice
                .findings
                .iter()
                .filter(|it| it.check.starts_with("lifecycle-") && !it.undo.is_empty())
            {
                check_undo(case, notice, finding)?;
            }
        }
    }
    Ok(())
}
