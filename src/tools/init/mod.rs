//! A first policy, written from an account as it is. It demands only what every bucket that it names already does.

mod inventory;
mod names;
mod tags;
mod team;
#[cfg(test)]
mod tests;
mod yaml;

use jiff::Timestamp;

pub use self::inventory::{StandingRule, standing_rules};
use self::names::Names;
use crate::domain::{
    lifecycle::{Action, Effect, Effects, ObjectSet, When},
    model::{Fate, Settings, Versioning, text::counted, time::utc_date},
};

/// A bucket's name, and what could be read of it. What could not be read meets no demand.
pub type Seen<'a> = (&'a str, Settings);

/// The start of the names that `deploy` and `drill` give their buckets by default.
const OWN_BUCKETS: &str = "bucketwatch-";

pub fn policy(buckets: &[Seen], now: Timestamp) -> String {
    let mut lines = vec![
        format!(
            "# Written by `bucketwatch init` on {}, from {}.",
            utc_date(now),
            counted(buckets.len() as u64, "bucket")
        ),
        "# Every policy that matches a bucket applies. After an edit, run `bucketwatch scan` with this file.".into(),
        "version: 1".into(),
    ];
    lines.extend(team::proposal(buckets));
    lines.extend([
        "policies:".into(),
        "  # Reports any change from each bucket's accepted state: what it has when it is first read.".into(),
        "  - name: every-bucket".into(),
        "    versioning:".into(),
        "      protect: true".into(),
        "    lifecycle:".into(),
        "      # To let one role change the rules, write: {owners: [\"arn:aws:iam::*:role/NAME\"]}".into(),
        "      protect: true".into(),
    ]);
    lines.extend(tags::protected(buckets));
    lines.extend(conventions(buckets));

    let versioned = Names::of(buckets, |settings| {
        settings.versioning == Some(Versioning::Enabled)
    });
    let why = "These have versioning enabled, so an overwrite or a delete can be undone.";
    lines.extend(entry(
        "versioned",
        why,
        &versioned,
        ["    versioning:", "      allow: enabled"],
    ));

    let keeps_all = |settings: &Settings| {
        effects(settings).is_some_and(|it| it.bringing(Fate::Expired).next().is_none())
    };
    let why = "No rule expires anything in these. A floor binds everybody, so remove those that may get such a rule.";
    let floor = ["    lifecycle:", "      keep: {days: forever}"];
    lines.extend(entry(
        "never-expires",
        why,
        &Names::of(buckets, keeps_all),
        floor,
    ));
    lines.join("\n") + "\n"
}

/// What every bucket has today. The buckets that a deploy makes lack it, and must not be the first findings.
fn conventions(buckets: &[Seen]) -> Vec<String> {
    let users = buckets
        .iter()
        .filter(|(name, _)| !name.starts_with(OWN_BUCKETS));
    let buckets: Vec<Seen> = users.cloned().collect();
    let mut demands = Vec::new();
    let slowest_abort = buckets.iter().try_fold(0, |days, (_, settings)| {
        Some(days.max(aborts_within(settings)?))
    });
    if let Some(days @ 1..) = slowest_abort {
        demands.push("    lifecycle:".to_owned());
        demands.push(format!("      abort_uploads_within_days: {days}"));
    }
    demands.extend(tags::required(&buckets));
    if demands.is_empty() {
        return demands;
    }
    let mut lines = vec![
        String::new(),
        "  # Every bucket has these today. Those that bucketwatch makes for itself are left out."
            .to_owned(),
        "  - name: conventions".to_owned(),
        "    match:".to_owned(),
        format!("      except: {{names: \"{OWN_BUCKETS}*\"}}"),
    ];
    lines.extend(demands);
    lines
}

fn entry(name: &str, why: &str, names: &Names, body: [&str; 2]) -> Vec<String> {
    if names.patterns.is_empty() {
        return Vec::new();
    }
    let mut lines = vec![String::new(), format!("  # {why}")];
    if names.patterns.iter().any(|pattern| pattern.ends_with('*')) {
        lines.push("  # A name with `*` also binds buckets that are made later.".to_owned());
    }
    if names.left_out > 0 {
        lines.push(format!(
            "  # To keep this short, it leaves out {}.",
            counted(names.left_out, "such bucket")
        ));
    }
    lines.extend([
        format!("  - name: {name}"),
        "    match:".to_owned(),
        "      names:".to_owned(),
    ]);
    lines.extend(
        names
            .patterns
            .iter()
            .map(|pattern| format!("        - {}", yaml::scalar(pattern))),
    );
    lines.extend(body.map(str::to_owned));
    lines
}

fn effects(settings: &Settings) -> Option<Effects> {
    Some(Effects::of(
        settings.lifecycle.as_ref()?,
        settings.versioning?,
    ))
}

fn aborts_within(settings: &Settings) -> Option<u32> {
    let bucket_wide = |action: &Action| match action.when {
        When::After { days, .. } if action.objects == ObjectSet::everything() => Some(days),
        _ => None,
    };
    effects(settings)?
        .doing(&Effect::AbortUpload)
        .filter_map(bucket_wide)
        .min()
}
