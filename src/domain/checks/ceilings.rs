//! `kept-too-long` and `uploads-not-aborted`.

use super::{Fact, Violation};
use crate::domain::{
    lifecycle::{Action, Effect, Effects, ObjectSet, When, outliving},
    model::{Example, Fate, Fingerprint},
    policy::{Age, Ceiling, Scope},
};

/// Some object under a ceiling outlives it.
#[derive(Clone, Debug)]
pub struct KeptTooLong {
    pub objects: ObjectSet,
    pub lasts: Age,
    pub within_days: u64,
    /// What must happen to the objects, one after the other, before their data is gone.
    pub stages: &'static [Effect],
    pub example: Example,
}

#[derive(Clone, Debug)]
pub struct UploadsNotAborted {
    pub within_days: u64,
}

pub fn kept_too_long(scope: &Scope, effects: &Effects) -> Vec<Violation> {
    let mut violations = Vec::new();
    for policy in &scope.policies {
        for ceiling in &policy.lifecycle.expire {
            for fate in Fate::DELETIONS {
                violations.extend(outlived(scope, &policy.name, ceiling, effects, fate));
            }
        }
    }
    violations
}

fn outlived(
    scope: &Scope,
    policy: &str,
    ceiling: &Ceiling,
    effects: &Effects,
    fate: Fate,
) -> Option<Violation> {
    let (within_days, stages): (u64, &[Effect]) = match (fate, effects.versioning.has_versions()) {
        (Fate::Expired, false) => (ceiling.within_days?, &[Effect::Expire]),
        (Fate::Expired, true) => (
            ceiling.within_days?,
            &[Effect::Expire, Effect::DeleteOldVersion],
        ),
        (_, true) => (
            ceiling.old_versions_within_days?,
            &[Effect::DeleteOldVersion],
        ),
        (_, false) => return None,
    };
    let selection = ceiling.selection();
    let pieces = outliving(effects, &selection, stages, within_days, scope.now);
    let (sizes, lasts) = pieces.first()?;
    let objects = selection.objects.with_sizes(sizes.clone());
    let fact = Fact::KeptTooLong(KeptTooLong {
        example: objects.example(fate, effects.object_sets().chain(&selection.except)),
        objects,
        lasts: lasts.map_or(Age::FOREVER, Age),
        within_days,
        stages,
    });
    Some(Violation {
        evidence: Fingerprint::of(&(fate, &selection.objects.tags, &pieces)),
        ..Violation::new(fact, &ceiling.objects.prefix, policy)
    })
}

pub fn uploads_not_aborted(scope: &Scope, effects: &Effects) -> Option<Violation> {
    let everything = ObjectSet::everything();
    let bucket_wide: Vec<&Action> = effects
        .doing(&Effect::AbortUpload)
        .filter(|action| action.objects.reaches(&everything))
        .collect();
    scope.policies.iter().find_map(|policy| {
        let within_days = policy.lifecycle.abort_uploads_within_days?;
        let aborted_in_time = bucket_wide.iter().filter_map(|action| match action.when {
            When::After { days, .. } if u64::from(days) <= within_days => Some(&action.objects),
            _ => None,
        });
        if everything.uncovered(aborted_in_time).is_empty() {
            return None;
        }
        let fact = Fact::UploadsNotAborted(UploadsNotAborted { within_days });
        Some(Violation {
            evidence: Fingerprint::of(&bucket_wide),
            ..Violation::new(fact, "lifecycle", &policy.name)
        })
    })
}
