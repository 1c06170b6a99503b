//! What is worth knowing about a rule, and is no finding: a remark never changes an exit status.

use std::{collections::BTreeSet, fmt};

use jiff::Timestamp;
use serde::Serialize;
use strum::Display;

use super::{NumberedRule, Written, cost, warnings};
use crate::domain::{
    lifecycle::Effects,
    model::{Lifecycle, Versioning, text::capitalized},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    NeverActs,
    OddPrefix,
    SmallObjects,
    MinimumDuration,
}

#[derive(Debug, Serialize)]
pub struct Remark {
    pub kind: Kind,
    pub rule: NumberedRule,
    /// Safe to print. One on cost names no rule, so it stays the same when rules are renamed or reordered.
    pub message: String,
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: {}",
            capitalized(&self.rule.to_string()),
            self.message
        )
    }
}

/// `effects` are those of all the bucket's rules.
pub fn about(rules: &[Written], effects: &Effects, now: Timestamp) -> Vec<Remark> {
    let enabled = rules.iter().filter(|rule| rule.is_enabled());
    enabled
        .flat_map(|rule| cost::about(rule, effects, now))
        .collect()
}

/// The remarks on `after` that `before` did not deserve already.
pub fn on_change(
    before: Option<&Lifecycle>,
    after: &Lifecycle,
    versioning: Versioning,
    now: Timestamp,
) -> Vec<Remark> {
    let all = |lifecycle| {
        let rules: Vec<Written> = Written::all_of(lifecycle).collect();
        about(&rules, &Effects::of(lifecycle, versioning), now)
    };
    let mut remarks = all(after);
    if !remarks.is_empty() {
        let old: BTreeSet<String> = before
            .into_iter()
            .flat_map(all)
            .map(|remark| remark.message)
            .collect();
        remarks.retain(|remark| !old.contains(&remark.message));
    }
    let mut idle = on_idle_rules(before, after, versioning, now);
    idle.append(&mut remarks);
    idle
}

/// A new rule that can never act changes no object's fate, so no finding tells its author. A rule is not new if it was
/// only renamed, respelled, moved, or switched on or off.
fn on_idle_rules(
    before: Option<&Lifecycle>,
    after: &Lifecycle,
    versioning: Versioning,
    now: Timestamp,
) -> Vec<Remark> {
    let known: Vec<Written> = before.into_iter().flat_map(Written::all_of).collect();
    let rules: Vec<Written> = Written::all_of(after).collect();
    let is_new = |rule: &&Written| {
        !known
            .iter()
            .any(|old| old.objects == rule.objects && old.actions == rule.actions)
    };
    let as_remark = |warning: warnings::Warning| {
        let (kind, message) = match warning.kind {
            warnings::Kind::NeverActs => (
                Kind::NeverActs,
                format!("{} So that never acts.", warning.message),
            ),
            warnings::Kind::OddPrefix => (Kind::OddPrefix, warning.message),
            _ => return None,
        };
        Some(Remark {
            kind,
            rule: warning.rule,
            message,
        })
    };
    let warnings = warnings::about(rules.iter().filter(is_new), &rules, versioning, now);
    warnings.into_iter().filter_map(as_remark).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::domain::lifecycle::testing::{now, rules};

    #[test]
    fn only_a_new_rule_that_can_never_act_gets_a_remark() {
        let expiry =
            |id, prefix, days| json!({"ID": id, "Prefix": prefix, "Expiration": {"Days": days}});
        let before = rules(json!([expiry("all", "", 30), expiry("idle", "a/", 90)]));
        let after = rules(json!([
            expiry("renamed", "a/", 90),
            expiry("all", "", 30),
            expiry("keep", "b/", 730),
            expiry("acts", "c/", 9),
        ]));
        let remarks = on_change(Some(&before), &after, Versioning::Unversioned, now());
        let said: Vec<String> = remarks.iter().map(Remark::to_string).collect();
        let expected = "Rule 3 \"keep\": It says that objects under \"b/\" expire after 730 days, but by rule 2 \"all\", \
                        all objects expire after 30 days. So that never acts.";
        assert_eq!(said, [expected]);
    }
}
