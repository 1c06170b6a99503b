//! Sets of objects and actions in English.

use jiff::Timestamp;

use super::{Action, Effect, ObjectSet, RuleName, When, storage};
use crate::domain::model::{
    Tags,
    text::{abridged, counted, inline, listed, quoted, some_of, visible},
    time::utc_date,
};

/// More than this many actions in one sentence help nobody.
const MAX_ACTIONS: usize = 3;
/// Room for one tag of the longest kind, or ten of the usual kind.
const MAX_TAGS_BYTES: usize = 400;

/// "all objects", or "objects under "logs/" tagged tier=cold of 1,000 bytes or more".
pub fn objects(set: &ObjectSet) -> String {
    named("objects", set)
}

/// The same with another noun.
pub fn named(noun: &str, set: &ObjectSet) -> String {
    let mut words = Vec::new();
    if !set.prefix.is_empty() {
        words.push(format!("under {}", quoted(&set.prefix)));
    }
    if !set.tags.is_empty() {
        words.push(format!("tagged {}", tags(&set.tags)));
    }
    match (set.sizes.start, set.sizes.end) {
        (0, u64::MAX) => {}
        (0, end) => words.push(format!("smaller than {}", size(end))),
        (start, u64::MAX) => words.push(format!("of {} or more", size(start))),
        (start, end) if end.saturating_sub(start) == 1 => {
            words.push(format!("of exactly {}", size(start)))
        }
        (start, end) => words.push(format!(
            "of {} to {}",
            size(start),
            size(end.saturating_sub(1))
        )),
    }
    if words.is_empty() {
        format!("all {noun}")
    } else {
        format!("{noun} {}", words.join(" "))
    }
}

/// Ten tags can run to four kilobytes, which would be repeated in the sentence of every action.
fn tags(tags: &Tags) -> String {
    let whole = listed(
        tags.iter().map(|(key, value)| format!("{key}={value}")),
        "and",
    );
    if whole.len() > MAX_TAGS_BYTES {
        abridged(&whole)
    } else {
        visible(&whole).into_owned()
    }
}

/// Exact: a larger unit is used only where it divides the size.
pub fn size(bytes: u64) -> String {
    let units = [
        (1 << 40, "TiB"),
        (1 << 30, "GiB"),
        (1 << 20, "MiB"),
        (1 << 10, "KiB"),
    ];
    match units
        .into_iter()
        .find(|(unit, _)| bytes > 0 && bytes.is_multiple_of(*unit))
    {
        Some((unit, name)) => format!("{} {name}", bytes / unit),
        None => counted(bytes, "byte"),
    }
}

/// "after 3 days", "on 2027-03-01".
pub fn when(when: When, now: Timestamp) -> String {
    match when {
        When::On(date) if when.has_passed(now) => {
            format!("at once, since {} has passed", utc_date(date))
        }
        When::On(date) => format!("on {}", utc_date(date)),
        When::After { days, newer: 0 } => format!("after {}", counted(days.into(), "day")),
        When::After { days, newer } => format!(
            "after {}, all but the newest {newer}",
            counted(days.into(), "day")
        ),
    }
}

/// "objects tagged deleted=true expire after 3 days".
pub fn action(action: &Action, now: Timestamp) -> String {
    let objects = objects(&action.objects);
    let when = when(action.when, now);
    match &action.effect {
        Effect::Expire => format!("{objects} expire {when}"),
        Effect::DeleteOldVersion => format!("old versions of {objects} are deleted {when}"),
        Effect::Move(class) => format!("{objects} move to {} {when}", storage_class(class)),
        Effect::MoveOldVersion(class) => {
            format!(
                "old versions of {objects} move to {} {when}",
                storage_class(class)
            )
        }
        Effect::RemoveMarker => {
            format!("delete markers of {objects} are removed once no version is behind them")
        }
        Effect::AbortUpload => format!("unfinished uploads of {objects} are aborted {when}"),
    }
}

fn storage_class(class: &str) -> String {
    if storage::is_known(class) {
        class.to_owned()
    } else {
        format!("the unknown storage class {}", inline(class))
    }
}

/// What is wrong with a prefix that S3 takes, and that probably matches no key. It completes "The prefix …".
pub fn odd_prefix(prefix: &str) -> Option<&'static str> {
    if prefix.contains("s3://") {
        Some("has `s3://`, which is no part of a key: s3://bucket/a/b has the key \"a/b\"")
    } else if prefix.contains('*') {
        Some("has a `*`, which is no wildcard here: only keys with a real `*` in that place match")
    } else if prefix.starts_with('/') {
        Some("starts with `/`, which keys seldom do: s3://bucket/a/b has the key \"a/b\"")
    } else if prefix.contains(['“', '”', '„', '‘', '’']) {
        Some(
            "has curly quotes, as a word processor makes them: only keys with those very characters match",
        )
    } else {
        None
    }
}

/// The first few actions and a count of the rest, or `None` if there are none.
pub fn actions<'a>(
    actions: impl IntoIterator<Item = &'a Action>,
    now: Timestamp,
) -> Option<String> {
    let mut actions = actions.into_iter();
    let mut clauses: Vec<String> = actions
        .by_ref()
        .take(MAX_ACTIONS)
        .map(|each| action(each, now))
        .collect();
    if let rest @ 1.. = actions.count() {
        clauses.push(format!("and {}", counted(rest as u64, "more action")));
    }
    (!clauses.is_empty()).then(|| clauses.join("; "))
}

/// `the rule "a"`, or `the rules "a" and #2`.
pub fn rules(names: &[RuleName]) -> String {
    let shown = |name: &RuleName| name.id.as_deref().map_or_else(|| name.label(), quoted);
    rule_ids(names.iter().map(shown).collect())
}

/// The same, of ids that are fit to print.
pub fn rule_ids(ids: Vec<String>) -> String {
    let noun = if ids.len() > 1 { "rules" } else { "rule" };
    format!("the {noun} {}", some_of(ids))
}
