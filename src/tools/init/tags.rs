//! Which tags a first policy requires and protects.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use super::{Seen, yaml::scalar};
use crate::domain::policy::{tag_key_fault, tag_value_fault};

const MAX_KEYS: usize = 8;
/// Values are listed only where they look like a fixed vocabulary: few, and each used this often on average.
const MAX_VALUES: usize = 4;
const USES_OF_A_VALUE: usize = 3;
/// Bills, access and backups hang on such keys. Others, like a build number, may change with every deploy.
const WORTH_PROTECTING: [&str; 9] = [
    "owner",
    "team",
    "env",
    "cost",
    "project",
    "class",
    "sensitiv",
    "retention",
    "backup",
];

/// Each key that a user can set, with its value on every bucket that has it. The most used comes first.
fn uses<'a>(buckets: &'a [Seen]) -> Vec<(&'a str, Vec<&'a str>)> {
    let mut uses: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (key, value) in buckets
        .iter()
        .filter_map(|(_, settings)| settings.tags.as_ref())
        .flatten()
    {
        uses.entry(key).or_default().push(value);
    }
    let is_users =
        |key: &str| !key.to_ascii_lowercase().starts_with("aws:") && tag_key_fault(key).is_none();
    let mut uses: Vec<_> = uses.into_iter().filter(|(key, _)| is_users(key)).collect();
    uses.sort_by_key(|(_, values)| Reverse(values.len()));
    uses
}

/// A `tags` section with the keys that every bucket has, or nothing.
pub fn required(buckets: &[Seen]) -> Vec<String> {
    let uses = uses(buckets);
    let everywhere = uses
        .iter()
        .filter(|(_, values)| values.len() == buckets.len());
    let items = everywhere.map(|(key, values)| format!("{}: {}", scalar(key), allowed(values)));
    section(&["require:"], items)
}

/// A `tags` section with the keys that are worth protecting, or nothing.
pub fn protected(buckets: &[Seen]) -> Vec<String> {
    let matters = |key: &&str| {
        WORTH_PROTECTING
            .iter()
            .any(|word| key.to_lowercase().contains(word))
    };
    let keys = uses(buckets).into_iter().map(|(key, _)| key);
    let items = keys
        .filter(matters)
        .map(|key| format!("{}: {{}}", scalar(key)));
    let why = "# Each keeps its accepted value. `{restore: true}` also puts it back.";
    section(&[why, "protect:"], items)
}

fn section(head: &[&str], items: impl Iterator<Item = String>) -> Vec<String> {
    let items: Vec<String> = items.take(MAX_KEYS).collect();
    if items.is_empty() {
        return items;
    }
    let mut lines = vec!["    tags:".to_owned()];
    lines.extend(head.iter().map(|line| format!("      {line}")));
    lines.extend(items.iter().map(|item| format!("        {item}")));
    lines
}

fn allowed(values: &[&str]) -> String {
    let distinct: BTreeSet<&str> = values.iter().copied().collect();
    let is_vocabulary = distinct.len() <= MAX_VALUES
        && distinct.len() * USES_OF_A_VALUE <= values.len()
        && distinct
            .iter()
            .all(|value| tag_value_fault(value).is_none());
    if is_vocabulary {
        return list(distinct);
    }
    // `*` asks for more than white space, so a blank value has to be listed beside it.
    let blank: Vec<&str> = distinct
        .into_iter()
        .filter(|value| value.trim().is_empty())
        .collect();
    if blank.is_empty() {
        scalar("*")
    } else {
        list(["*"].into_iter().chain(blank))
    }
}

fn list<'a>(values: impl IntoIterator<Item = &'a str>) -> String {
    let scalars: Vec<String> = values.into_iter().map(scalar).collect();
    format!("[{}]", scalars.join(", "))
}
