//! The words for what the brake did.

use jiff::Timestamp;

use super::{
    Undo, Watched,
    repair::actor,
    undo::{put_command, put_from_file},
};
use crate::domain::{
    checks::Violation,
    lifecycle::{Action, Disarmed, Effects, RuleName, anything_sooner, words},
    model::{
        Brake, BrakeState, Bucket, Finding, Lifecycle, Versioning,
        text::{capitalized, listed, quoted, shell_word},
    },
};

/// Rules that the brake has switched off.
#[derive(Clone)]
pub struct Braking<'a> {
    pub disarmed: &'a Disarmed,
    pub versioning: Option<Versioning>,
    /// This is the last notice today of the same rules being switched on again.
    pub is_last_notice: bool,
    pub overwrote: Option<Overwritten<'a>>,
}

/// A change that the brake's write replaced.
#[derive(Clone, Copy)]
pub struct Overwritten<'a> {
    pub actor: Option<&'a str>,
    /// `None` if its event had no body.
    pub rules: Option<&'a Lifecycle>,
}

/// What a finding says of these rules in this state.
pub fn report(state: BrakeState, disarmed: &Disarmed, violation: &Violation) -> Brake {
    Brake {
        rules: disarmed.names().iter().map(RuleName::label).collect(),
        left_on: left_on(disarmed, violation)
            .iter()
            .map(RuleName::label)
            .collect(),
        ..Brake::new(state)
    }
}

fn left_on(disarmed: &Disarmed, violation: &Violation) -> Vec<RuleName> {
    let rules = violation
        .fact
        .harm()
        .into_iter()
        .flat_map(|harm| &harm.rules);
    rules
        .filter(|rule| !disarmed.switches_off(rule))
        .cloned()
        .collect()
}

/// The same in a few words, for a list.
pub fn label(brake: &Brake) -> &'static str {
    match brake.state {
        BrakeState::Applied if brake.overwrote.is_some() => "brake applied, overwrote a change",
        BrakeState::Applied if brake.left_on.is_empty() => "brake applied",
        BrakeState::Applied => "brake applied in part",
        BrakeState::DryRun => "brake dry-run, not stopped",
        BrakeState::Failed => "brake failed, not stopped",
    }
}

/// Whether the harm was stopped, for the second line of a notice.
pub fn headline(brake: &Brake) -> String {
    let what = if brake.rules.is_empty() {
        "versioning back on".to_owned()
    } else {
        let ids = brake.rules.iter().map(|id| quoted(id));
        format!("off {}", words::rule_ids(ids.collect()))
    };
    match (brake.state, &brake.error) {
        (BrakeState::Applied, _) if brake.overwrote.is_some() => format!(
            "Stopped, at a cost: bucketwatch has switched {what}, and overwrote a change by {}.",
            actor(brake.overwrote.as_deref())
        ),
        (BrakeState::Applied, _) if brake.left_on.is_empty() => {
            format!("Stopped: bucketwatch has switched {what}.")
        }
        (BrakeState::Applied, _) => {
            format!(
                "Stopped only in part: bucketwatch has switched {what}, and other rules are still on."
            )
        }
        (BrakeState::DryRun, _) => {
            format!("Not stopped: this is a dry run, and bucketwatch would have switched {what}.")
        }
        (BrakeState::Failed, Some(error)) => {
            format!("Not stopped: bucketwatch could not switch {what} ({error}).")
        }
        (BrakeState::Failed, None) => format!("Not stopped: bucketwatch could not switch {what}."),
    }
}

/// For a person who has just accepted rules that the brake has switched off. `open` are the bucket's findings.
pub fn how_to_switch_on(
    bucket: &Bucket,
    command_flags: &str,
    disarmed: &Disarmed,
    open: &[Finding],
) -> String {
    let off = words::rules(&disarmed.names());
    if open.iter().any(|finding| finding.check.is_floor()) {
        return format!(
            "The brake has switched off {off} of {}. No command to switch it on is offered, since \
             the rules break a floor: mend them, or change the floor. Now that they are accepted, the \
             brake will not stop them again.\n",
            bucket.name
        );
    }
    let commands = match put_command(bucket, disarmed.read()) {
        Some(command) => vec![command],
        None => {
            let name = shell_word(&bucket.name);
            let fetch = format!("bucketwatch status {name}{command_flags} --accepted-lifecycle");
            put_from_file(bucket, disarmed.read(), &fetch)
        }
    };
    format!(
        "The brake has switched off {off}, and bucketwatch never switches a rule on. Once it is on, \
         objects go sooner than they do now; `bucketwatch impact` counts them. To switch it on, \
         run the tool that wrote it again, or:\n  {}\n",
        commands.join("\n  ")
    )
}

impl Braking<'_> {
    pub(super) fn report(&self, violation: &Violation) -> Brake {
        let who = |it: Overwritten| it.actor.unwrap_or("unknown").to_owned();
        Brake {
            overwrote: self.overwrote.map(who),
            ..report(BrakeState::Applied, self.disarmed, violation)
        }
    }

    pub(super) fn advice(
        &self,
        violation: &Violation,
        watched: &Watched,
        now: Timestamp,
    ) -> String {
        let mut advice = Vec::new();
        if let Some(overwritten) = self.overwrote {
            advice.extend(self.overwritten(overwritten, watched, now));
        }
        let left_on = left_on(self.disarmed, violation);
        if !left_on.is_empty() {
            let rules = words::rules(&left_on);
            advice.push(format!("Disable {rules} now: the brake may not."));
        }
        let off = words::rules(&self.disarmed.names());
        advice.push(format!(
            "bucketwatch has switched off {off}, but S3 can take 15 minutes to obey, and may have \
             acted already."
        ));
        if let Some(also) = self.also_stopped(violation, now) {
            advice.push(format!("This has stopped too: {also}."));
        }
        if self.is_last_notice {
            advice.push(format!(
                "{} keeps trying. Each attempt is braked, but this is the last notice of it for 24 hours.",
                keeps_trying(watched.actor)
            ));
        }
        let way_on = match (violation.can_be_accepted(), &watched.undo) {
            (true, _) => "Put the accepted rules back or, if the change was meant, accept it.",
            (false, Some(Undo::BreaksFloor)) => "Put rules that keep to the floor.",
            (false, _) => {
                "Put the accepted rules back, or others that keep to the floor. Accepting does not lift a floor."
            }
        };
        advice.push(way_on.to_owned());
        advice.join(" ")
    }

    /// What else the rules did that are now off. The brake switches off a whole rule, or nothing.
    fn also_stopped(&self, violation: &Violation, now: Timestamp) -> Option<String> {
        let harm = violation.fact.harm()?;
        let effects = Effects::on(self.disarmed.read(), self.versioning);
        let off = effects
            .each_rule()
            .filter(|(rule, _)| self.disarmed.switches_off(rule));
        let is_told = |action: &Action| action.effect == harm.lead.effect;
        let others: Vec<Action> = off
            .flat_map(|(_, alone)| alone.actions)
            .filter(|it| !is_told(it))
            .collect();
        words::actions(&others, now)
    }

    fn overwritten(
        &self,
        overwritten: Overwritten,
        watched: &Watched,
        now: Timestamp,
    ) -> Vec<String> {
        let who = actor(overwritten.actor);
        let mut advice = vec![format!(
            "The brake's write replaced a change that {who} had just made."
        )];
        let Some(rules) = overwritten.rules else {
            advice
                .push("Its event does not say what it was: ask them to make it again.".to_owned());
            return advice;
        };
        let theirs = Effects::on(rules, self.versioning);
        let written = Effects::on(&self.disarmed.written(), self.versioning);
        let back = written.rules_that(|alone| anything_sooner(alone, &theirs, now));
        if !back.is_empty() {
            let back = words::rules(&back);
            advice.push(format!(
                "That put {back} back in force, so some objects go sooner than they meant."
            ));
        }
        advice.push(match words::actions(&theirs.actions, now) {
            Some(actions) => format!("Under their rules, {actions}."),
            None => "They had left the bucket with no active rules.".to_owned(),
        });
        let names: Vec<_> = rules
            .rules
            .iter()
            .filter_map(|rule| rule.id.as_deref().map(quoted))
            .take(MAX_NAMED)
            .collect();
        // Theirs may be no better, and an event's body may have been respelled. So the command is offered only if it
        // can make nothing go sooner.
        match put_command(watched.bucket, rules) {
            Some(command) if !anything_sooner(&theirs, &written, now) => {
                advice.push(format!("To make their change again, run `{command}`."));
            }
            _ if names.is_empty() => advice.push("Ask them to make it again.".to_owned()),
            _ => advice.push(format!(
                "Ask them to make it again: it had {}.",
                listed(names, "and")
            )),
        }
        advice
    }
}

/// Of the rules that were overwritten, so many are named.
const MAX_NAMED: usize = 10;

fn keeps_trying(who: Option<&str>) -> String {
    match who {
        Some(_) => actor(who),
        None => capitalized(&actor(None)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::domain::{
        lifecycle::testing::rules,
        model::{Check, Severity},
    };

    #[test]
    fn no_command_switches_on_rules_that_break_a_floor() {
        let bucket = Bucket::new("data", "111122223333", "eu-west-1");
        let disarmed = Disarmed::new(rules(json!([{"Expiration": {"Days": 1}}])), [0]);
        let offers_command = |check| {
            let open = [Finding::new(check, "", Severity::Critical, "all")];
            how_to_switch_on(&bucket, "", &disarmed, &open).contains("aws s3api")
        };
        assert!(offers_command(Check::LifecycleWidened));
        assert!(!offers_command(Check::ExpiresTooSoon));
        assert!(!offers_command(Check::ArchivedTooSoon));
    }
}
