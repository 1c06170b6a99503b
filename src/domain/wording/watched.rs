//! What only a deployment can add to a finding: who stands behind the change, what the brake did, and the ways on.

use jiff::Timestamp;

use super::{Braking, Undo, Voice, finding, lifecycle, loss, repair::actor};
use crate::domain::{
    checks::{Fact, Violation},
    lifecycle::words,
    model::{
        Bucket, Finding, Severity, Status, Stood, Trigger,
        text::{inline, quoted, shell_word},
        time::Seconds,
    },
};

/// What a deployment knows around one violation.
#[derive(Clone)]
pub struct Watched<'a> {
    pub bucket: &'a Bucket,
    /// What an offered `bucketwatch` command needs to find the deployment, such as " --stack NAME".
    pub command_flags: &'a str,
    /// The account of the deployment, where that is known.
    pub home_account: Option<&'a str>,
    pub standing: Standing<'a>,
    /// Who made the change.
    pub actor: Option<&'a str>,
    pub undo: Option<Undo>,
    /// The value that a tag would have been given, had restoring been on.
    pub would_restore: Option<&'a str>,
    /// Set once the brake has switched rules off.
    pub braking: Option<Braking<'a>>,
    /// Set if the finding keeps coming back: who breaks the setting, and who mends it.
    pub flapping: Option<[Option<&'a str>; 2]>,
}

/// How a change stands with the accepted state. All but the first are noted, and never open.
#[derive(Clone, Copy)]
pub enum Standing<'a> {
    /// Nobody stands behind it.
    Unaccepted,
    ByOwner,
    Approved(&'a Trigger),
    /// It is sooner than the rules in force, and no sooner than the accepted ones.
    WithinAccepted,
    /// The same, and it is exactly the accepted rules.
    BackToAccepted,
    /// It came and went.
    Over(Stood),
    /// It came in a new bucket's grace.
    WhileSetUp,
    /// The brake's write replaced this actor's change, and that was learned only after its findings had ended.
    Overwrote(Option<&'a str>),
}

impl Watched<'_> {
    pub fn finding(&self, violation: &Violation, now: Timestamp) -> Finding {
        let mut finding = finding(violation, Voice::Happened, now);
        let mut advice = vec![self.first_advice(violation, now).unwrap_or(finding.fix)];
        if let Some(value) = self.would_restore {
            let quoted = quoted(value);
            advice.push(format!(
                "With restoring on, bucketwatch would have put {quoted} back."
            ));
            finding.would_restore = Some(value.to_owned());
        }
        if let Some(undo) = &self.undo {
            finding.undo = undo.commands(self);
            advice.extend(undo.advice(self));
        }
        if let Some([breaker, mender]) = self.flapping {
            advice.push(format!(
                "Two writers take turns: {} breaks this, and {} has mended it twice in 24 hours. The \
                 finding now stays open, with no notice for each turn, until they have stopped.",
                actor(breaker),
                actor(mender)
            ));
        } else if self.undo.is_some() && matches!(self.standing, Standing::Unaccepted) {
            let mend =
                "Mend the tool that changed the rules, or it will do it again on its next run.";
            advice.push(mend.to_owned());
        }
        finding.fix = advice.join(" ");
        finding.brake = self.braking.as_ref().map(|it| it.report(violation));
        let is_stopped = finding
            .brake
            .as_ref()
            .is_some_and(|it| it.left_on.is_empty());
        if let (true, Some(harm)) = (is_stopped, violation.fact.harm()) {
            finding.consequence = Some(loss::averted(harm.loss));
        }
        if violation
            .fact
            .harm()
            .is_some_and(|harm| harm.loss.may_only_hide())
        {
            finding.rescue = Some(self.command("rescue"));
        }
        self.add_standing(&mut finding, violation, now);
        finding
    }

    fn add_standing(&self, finding: &mut Finding, violation: &Violation, now: Timestamp) {
        match self.standing {
            Standing::Unaccepted => {
                if violation.can_be_accepted() {
                    finding.accept = Some(self.command("status"));
                }
                return;
            }
            Standing::Approved(_) => {
                finding.severity = Severity::Low;
                finding.rescue = None;
            }
            Standing::Over(stood) => {
                if let Fact::Widened(widened) = &violation.fact {
                    finding.summary = lifecycle::was_widened(widened, stood, now);
                }
                finding.exposed_seconds = Some(stood.from.seconds_until(stood.until).max(0));
                finding.stood = Some(stood);
            }
            // Unless it is named, `rescue` leaves an owner's incident alone. The others have none.
            Standing::ByOwner if finding.rescue.is_some() => {
                finding.rescue = Some(self.command("incidents"));
            }
            Standing::ByOwner
            | Standing::WithinAccepted
            | Standing::BackToAccepted
            | Standing::WhileSetUp
            | Standing::Overwrote(_) => finding.rescue = None,
        }
        finding.status = Status::Noted;
    }

    /// `None` where the check's own advice holds.
    fn first_advice(&self, violation: &Violation, now: Timestamp) -> Option<String> {
        let disable = violation.fact.harm().map(|harm| words::rules(&harm.rules));
        let or_disable = |condition: &str| match &disable {
            Some(rules) => format!("If {condition}, disable {rules} now."),
            None => format!("If {condition}, change it back."),
        };
        let piled_up = "the rules in force until now spared these objects, so all that have piled \
                        up are due at once";
        Some(match self.standing {
            Standing::Unaccepted => self.braking.as_ref()?.advice(violation, self, now),
            Standing::ByOwner => format!(
                "An owner made this change, so it is accepted. {}",
                or_disable("it was a mistake")
            ),
            Standing::Approved(approval) => {
                let who = inline(approval.actor.as_deref().unwrap_or_default());
                let why = inline(approval.reason.as_deref().unwrap_or_default());
                format!("Nothing. {who} approved this beforehand: {why}")
            }
            Standing::WithinAccepted => format!(
                "The accepted rules allow this, but {piled_up}. {}",
                or_disable("they are still needed")
            ),
            Standing::BackToAccepted => format!(
                "These are the accepted rules again, but {piled_up}. {}",
                or_disable("they are still needed")
            ),
            Standing::Over(_) => format!(
                "Look for missing objects: S3 may have acted meanwhile, and CloudTrail does not log \
                 that. The rules are gone now, and were written by {}.",
                actor(self.actor)
            ),
            Standing::WhileSetUp => format!(
                "A later put changed this while the bucket was being set up. {}",
                or_disable("two tools manage its rules and this one is wrong")
            ),
            Standing::Overwrote(who) => format!(
                "The brake overwrote a change by {}, which spared these objects. {}",
                actor(who),
                or_disable("that change is still wanted")
            ),
        })
    }

    /// A `bucketwatch` command for this bucket and this deployment.
    pub(super) fn command(&self, verb: &str) -> String {
        let name = shell_word(&self.bucket.name);
        format!("bucketwatch {verb} {name}{}", self.command_flags)
    }
}
