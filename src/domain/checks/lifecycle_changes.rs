//! `lifecycle-widened`, `lifecycle-relaxed` and `lifecycle-changed`.

use jiff::Timestamp;
use strum::VariantArray;

use super::{Fact, Harm, Loss, Violation, floors};
use crate::domain::{
    lifecycle::{
        Action, Breach, Effects, PrefixIndex, RuleName, other_actions_differ, sooner, worst_first,
    },
    model::{Example, Fate, Fingerprint, Lifecycle, Settings, Severity, Versioning},
    policy::Scope,
};

/// Some object meets a fate sooner than it did.
#[derive(Clone, Debug)]
pub struct Widened {
    pub fate: Fate,
    pub harm: Harm,
    /// What the old rules did to the same objects.
    pub before: Vec<Action>,
}

/// Some object is deleted later than it was, or never.
#[derive(Clone, Debug)]
pub struct Relaxed {
    pub fate: Fate,
    /// An old action that no longer holds, narrowed to the objects that prove it.
    pub lead: Action,
    pub before: Vec<Action>,
    /// What the new rules do to the same objects.
    pub after: Vec<Action>,
    /// The old rules that no longer hold.
    pub rules: Vec<RuleName>,
    pub example: Example,
}

/// Only actions that delete nothing have changed.
#[derive(Clone, Debug)]
pub struct OtherwiseChanged {
    /// The first of `sooner` or, with none, of `later`, narrowed to the objects that prove the change.
    pub lead: Action,
    /// The new actions that come sooner than before.
    pub sooner: Vec<Action>,
    /// The old actions that now come later, or never.
    pub later: Vec<Action>,
}

/// Compares the `present` rules, which have these `effects`, with the accepted ones, if a policy protects them.
pub fn protected(
    scope: &Scope,
    effects: &Effects,
    present: &Settings,
    accepted: &Settings,
) -> Vec<Violation> {
    let (Some(guard), Some(was)) = (scope.lifecycle_guard(), &accepted.lifecycle) else {
        return Vec::new();
    };
    if accepted.lifecycle == present.lifecycle {
        return Vec::new();
    }
    let before = Effects::of(was, effects.versioning);
    let mut violations = compare(
        &before,
        effects,
        present.versioning,
        guard.policy,
        scope.now,
    );
    // Keeping what a floor demands is no relaxation, whatever else is now kept with it.
    let is_relaxed = |violation: &Violation| matches!(violation.fact, Fact::Relaxed(_));
    if violations.iter().all(is_relaxed) && floors::is_one_mended(scope, &before, effects) {
        violations.clear();
    }
    violations
}

/// Which of a change's widenings are wanted.
#[derive(Clone, Copy)]
pub enum Among<'a> {
    All,
    /// Those that these rules would have allowed.
    NoSoonerThan(&'a Lifecycle),
    /// Those that these later rules no longer have.
    GoneFrom(&'a Lifecycle),
}

/// What comes sooner under `new` than under `old`, if a policy protects the rules. Exemptions are marked.
pub fn widenings(
    scope: &Scope,
    old: &Lifecycle,
    new: &Lifecycle,
    versioning: Option<Versioning>,
    among: Among,
) -> Vec<Violation> {
    let Some(guard) = scope.lifecycle_guard() else {
        return Vec::new();
    };
    let change = Comparison {
        old: &Effects::on(old, versioning),
        new: &Effects::on(new, versioning),
        versioning,
        policy: guard.policy,
        now: scope.now,
    };
    let third = match among {
        Among::All => None,
        Among::NoSoonerThan(rules) => Some((Effects::on(rules, versioning), false)),
        Among::GoneFrom(rules) => Some((Effects::on(rules, versioning), true)),
    };
    let widened = |&fate: &Fate| {
        let mut breaches = sooner(change.new, change.old, fate, scope.now);
        if let Some((third, must_be_sooner)) = &third {
            let sooner_than_third = actions(&sooner(change.new, third, fate, scope.now));
            breaches.retain(|it| sooner_than_third.contains(&it.action) == *must_be_sooner);
        }
        Some(change.widened(fate, breaches)?.exempted_in(scope))
    };
    Fate::VARIANTS.iter().filter_map(widened).collect()
}

/// For a clean-up of old versions that comes with versioning itself. Until then an overwrite lost the old data at once,
/// so it loses nothing sooner.
pub fn play_down_first_cleanup(violations: &mut [Violation]) {
    for violation in violations {
        if let Fact::Widened(widened) = &mut violation.fact
            && widened.fate == Fate::OldVersionDeleted
        {
            widened.harm.loss = Loss::NewVersionDeleted;
            violation.severity = Severity::Medium;
        }
    }
}

/// Every way in which `new` treats some object differently from `old`, worst first.
pub fn compare(
    old: &Effects,
    new: &Effects,
    versioning: Option<Versioning>,
    policy: &str,
    now: Timestamp,
) -> Vec<Violation> {
    let change = Comparison {
        old,
        new,
        versioning,
        policy,
        now,
    };
    let widened = Fate::VARIANTS
        .iter()
        .filter_map(|&fate| change.widened(fate, sooner(new, old, fate, now)));
    let relaxed = Fate::DELETIONS
        .into_iter()
        .filter_map(|fate| change.relaxed(fate));
    let mut violations: Vec<Violation> = widened.chain(relaxed).collect();
    if violations.is_empty() {
        violations.extend(change.otherwise_changed());
    }
    violations
}

struct Comparison<'a> {
    old: &'a Effects,
    new: &'a Effects,
    versioning: Option<Versioning>,
    policy: &'a str,
    now: Timestamp,
}

impl Comparison<'_> {
    fn widened(&self, fate: Fate, mut breaches: Vec<Breach>) -> Option<Violation> {
        // The order by gravity can change with the date, and the evidence must not.
        let evidence = Fingerprint::of(&breaches);
        worst_first(&mut breaches, self.old, fate, self.now);
        let lead = breaches.first()?;
        let example = self.example(lead, fate);
        let harm = Harm {
            lead: lead.witness(),
            actions: actions(&breaches),
            rules: self.rules_behind(&breaches, self.new, self.old, fate),
            loss: Loss::of(&example, self.new, self.versioning),
            example,
        };
        let before = counterparts(self.old, &breaches, fate);
        let fact = Fact::Widened(Widened { fate, harm, before });
        let mut violation = Violation::new(fact, fate, self.policy);
        violation.evidence = evidence;
        if breaches.iter().all(Breach::is_of_empty_objects) {
            violation.severity = Severity::Medium;
        } else if fate == Fate::Archived {
            violation.severity = Severity::High;
        }
        Some(violation)
    }

    fn relaxed(&self, fate: Fate) -> Option<Violation> {
        let breaches = sooner(self.old, self.new, fate, self.now);
        let lead = breaches.first()?;
        let fact = Fact::Relaxed(Relaxed {
            fate,
            lead: lead.witness(),
            before: actions(&breaches),
            after: counterparts(self.new, &breaches, fate),
            rules: self.rules_behind(&breaches, self.old, self.new, fate),
            example: self.example(lead, fate),
        });
        Some(Violation {
            evidence: Fingerprint::of(&breaches),
            ..Violation::new(fact, fate, self.policy)
        })
    }

    fn otherwise_changed(&self) -> Option<Violation> {
        let (sooner, later) = other_actions_differ(self.new, self.old, self.now);
        let fact = Fact::OtherwiseChanged(OtherwiseChanged {
            lead: sooner.first().or(later.first())?.witness(),
            sooner: actions(&sooner),
            later: actions(&later),
        });
        Some(Violation {
            evidence: Fingerprint::of(&(&sooner, &later)),
            ..Violation::new(fact, "lifecycle", self.policy)
        })
    }

    /// The rules of `ours` that, standing alone, reach some object of these breaches sooner than `theirs` do.
    fn rules_behind(
        &self,
        breaches: &[Breach],
        ours: &Effects,
        theirs: &Effects,
        fate: Fate,
    ) -> Vec<RuleName> {
        let breached = PrefixIndex::of(breaches.iter().map(|breach| &breach.action));
        let is_at_stake = |own: &Breach| {
            let objects = &own.action.objects;
            let mut broader = breached.above(&objects.prefix);
            broader.any(|action| action.objects.intersect(objects).is_some())
        };
        ours.rules_that(|alone| {
            sooner(alone, theirs, fate, self.now)
                .iter()
                .any(is_at_stake)
        })
    }

    fn example(&self, breach: &Breach, fate: Fate) -> Example {
        breach.example(fate, self.old.object_sets().chain(self.new.object_sets()))
    }
}

/// What the `other` rules do to the objects at stake.
fn counterparts(other: &Effects, breaches: &[Breach], fate: Fate) -> Vec<Action> {
    let is_at_stake = |action: &&Action| {
        let overlaps = |breach: &Breach| breach.action.objects.intersect(&action.objects).is_some();
        breaches.iter().any(overlaps)
    };
    other.bringing(fate).filter(is_at_stake).cloned().collect()
}

fn actions(breaches: &[Breach]) -> Vec<Action> {
    let actions = breaches.iter().map(|breach| breach.action.clone());
    actions.collect()
}
