//! Facts in English. Every sentence of a finding is made here, and nothing elsewhere parses or patches one.

#[cfg(test)]
mod advice_tests;
pub mod brake;
mod lifecycle;
mod loss;
mod planned;
mod presence;
pub mod repair;
mod resolution;
mod settings;
mod tags;
#[cfg(test)]
mod tests;
mod undo;
mod versioning;
mod watched;

use jiff::Timestamp;

pub use self::{
    brake::{Braking, Overwritten},
    planned::{Planning, Tool},
    presence::account_left,
    resolution::{Aftermath, resolved},
    settings::{difference, setting_lines},
    undo::Undo,
    versioning::put_versioning,
    watched::{Standing, Watched},
};
use crate::domain::{
    checks::{Fact, Violation},
    model::{Example, Finding},
};

#[derive(Clone, Copy, Debug)]
pub enum Voice {
    /// Of a bucket as it is.
    Happened,
    /// Of what a plan or a template would do.
    Planned(Planning),
}

/// The parts of a finding that depend on its facts.
#[derive(Default)]
struct Words {
    summary: String,
    consequence: Option<String>,
    fix: String,
    before: Option<String>,
    after: Option<String>,
    permanent: Option<bool>,
    example: Option<Example>,
}

pub fn finding(violation: &Violation, voice: Voice, now: Timestamp) -> Finding {
    let words = words(violation, voice, now);
    let finding = Finding {
        status: violation.status(),
        summary: words.summary,
        consequence: words.consequence,
        fix: words.fix,
        before: words.before,
        after: words.after,
        permanent: words.permanent,
        example: words.example,
        exemption: violation.exemption.clone(),
        evidence: violation.evidence.clone(),
        ..Finding::new(
            violation.check(),
            &violation.subject,
            violation.severity,
            &violation.policy,
        )
    };
    match voice {
        Voice::Happened => finding,
        Voice::Planned(planning) => planning.advise(violation, finding),
    }
}

/// Words violations that have happened.
pub fn findings(violations: &[Violation], now: Timestamp) -> Vec<Finding> {
    let word = |violation| finding(violation, Voice::Happened, now);
    violations.iter().map(word).collect()
}

fn words(violation: &Violation, voice: Voice, now: Timestamp) -> Words {
    let subject = &violation.subject;
    match &violation.fact {
        Fact::Widened(fact) => lifecycle::widened(fact, now),
        Fact::Relaxed(fact) => lifecycle::relaxed(fact, now),
        Fact::OtherwiseChanged(fact) => lifecycle::otherwise_changed(fact, now),
        Fact::TooSoon(fact) => lifecycle::too_soon(fact, now),
        Fact::KeptTooLong(fact) => lifecycle::kept_too_long(fact),
        Fact::UploadsNotAborted(fact) => lifecycle::uploads_not_aborted(fact),
        Fact::VersioningChanged(fact) => versioning::changed(fact, voice, now),
        Fact::VersioningNotAllowed(fact) => versioning::not_allowed(fact),
        Fact::TagChanged(fact) => tags::changed(subject, fact),
        Fact::TagOffPin(fact) => tags::off_pin(subject, fact),
        Fact::TagRequired(fact) => tags::required(subject, fact),
        Fact::Unreadable { setting, cause } => presence::unreadable(*setting, cause),
        Fact::Unlistable { listing, cause } => presence::unlistable(*listing, cause),
        Fact::Undeliverable { topic, cause } => presence::undeliverable(*topic, cause),
        Fact::ExpiresEverything(harm) => lifecycle::expires_everything(harm, now),
        Fact::BucketReplaced(fact) => presence::replaced(fact),
        Fact::BucketDeleted => presence::deleted(voice),
    }
}
