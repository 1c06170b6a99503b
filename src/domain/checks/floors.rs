//! `expires-too-soon` and `archived-too-soon`.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Fact, Harm, Loss, Violation};
use crate::domain::{
    lifecycle::{self, Breach, Effects},
    model::{Check, Fate, FindingKey, Fingerprint, Versioning},
    policy::{Age, Floor, Scope},
};

/// One finding covers both ways of deleting. Archiving has a check of its own, since it loses no data.
/// Some object under a floor meets a fate sooner than the floor allows.
#[derive(Clone, Debug)]
pub struct TooSoon {
    pub harm: Harm,
    /// How long the floor keeps the objects of the harm's lead.
    pub floor: Age,
}

pub fn too_soon(
    scope: &Scope,
    effects: &Effects,
    versioning: Option<Versioning>,
) -> Vec<Violation> {
    let mut violations = Vec::new();
    for policy in &scope.policies {
        for floor in &policy.lifecycle.keep {
            for fates in [&Fate::DELETIONS[..], &[Fate::Archived]] {
                violations.extend(broken(
                    &policy.name,
                    floor,
                    fates,
                    effects,
                    versioning,
                    scope.now,
                ));
            }
        }
    }
    violations
}

pub(super) fn check_for(fate: Fate) -> Check {
    match fate {
        Fate::Expired | Fate::OldVersionDeleted => Check::ExpiresTooSoon,
        Fate::Archived => Check::ArchivedTooSoon,
    }
}

/// The floors that these rules break, and that no exemption lifts.
fn broken_floors(scope: &Scope, effects: &Effects) -> BTreeSet<FindingKey> {
    let broken = too_soon(scope, effects, None)
        .into_iter()
        .map(|it| it.key());
    broken
        .filter(|(check, subject)| scope.exemption(*check, subject).is_none())
        .collect()
}

pub fn breaks_a_floor(scope: &Scope, effects: &Effects) -> bool {
    !broken_floors(scope, effects).is_empty()
}

/// Whether `after` keeps to a floor that `before` broke.
pub(super) fn is_one_mended(scope: &Scope, before: &Effects, after: &Effects) -> bool {
    let broken = broken_floors(scope, before);
    !broken.is_empty() && !broken.is_subset(&broken_floors(scope, after))
}

/// One way in which the rules break one of a floor's limits.
struct Broken {
    fate: Fate,
    limit: Age,
    breach: Breach,
}

fn broken(
    policy: &str,
    floor: &Floor,
    fates: &[Fate],
    effects: &Effects,
    versioning: Option<Versioning>,
    now: Timestamp,
) -> Option<Violation> {
    let selection = floor.selection();
    let mut all = Vec::new();
    for &fate in fates {
        let Some(limit) = floor.limit(fate) else {
            continue;
        };
        for breach in lifecycle::too_soon(effects, &selection, fate, limit.0) {
            all.push(Broken {
                fate,
                limit,
                breach,
            });
        }
    }
    // Open findings hold this hash, so it is taken in the order that the last release had.
    let breaches: Vec<&Breach> = all.iter().map(|broken| &broken.breach).collect();
    let evidence = Fingerprint::of(&breaches);

    // On a versioned bucket an expiry only hides, so the deletion of old versions is the graver news.
    let graver_fate = match versioning {
        Some(Versioning::Enabled) => Fate::OldVersionDeleted,
        _ => Fate::Expired,
    };
    all.sort_by_key(|broken| {
        (
            broken.fate != graver_fate,
            broken.breach.action.when.days_left(now),
        )
    });
    let lead = all.first()?;
    let actions = all.iter().map(|broken| broken.breach.action.clone());
    let breaks_it = |alone: &Effects| {
        let breaks =
            |it: &Broken| !lifecycle::too_soon(alone, &selection, it.fate, it.limit.0).is_empty();
        all.chunk_by(|a, b| a.fate == b.fate)
            .filter_map(<[_]>::first)
            .any(breaks)
    };
    let example = lead.breach.example(lead.fate, &selection.except);
    let fact = Fact::TooSoon(TooSoon {
        harm: Harm {
            lead: lead.breach.witness(),
            actions: actions.collect(),
            rules: effects.rules_that(breaks_it),
            loss: Loss::of(&example, effects, versioning),
            example,
        },
        floor: lead.limit,
    });
    Some(Violation {
        evidence,
        ..Violation::new(fact, &floor.objects.prefix, policy)
    })
}
