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

/// The `tags` section of the policy for every bucket, or nothing.
pub fn section(buckets: &[Seen]) -> Vec<String> {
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

    let everywhere = uses
        .iter()
        .filter(|(_, values)| values.len() == buckets.len());
    let required = everywhere.map(|(key, values)| format!("{}: {}", scalar(key), allowed(values)));
    let matters = |key: &str| {
        WORTH_PROTECTING
            .iter()
            .any(|word| key.to_lowercase().contains(word))
    };
    let protected = uses
        .iter()
        .filter(|(key, _)| matters(key))
        .map(|(key, _)| format!("{}: {{}}", scalar(key)));

    let mut lines = part("require", "Every bucket has these today.", required);
    lines.extend(part(
        "protect",
        "Each keeps its accepted value. `{restore: true}` also puts it back.",
        protected,
    ));
    if !lines.is_empty() {
        lines.insert(0, "    tags:".to_owned());
    }
    lines
}

fn part(name: &str, why: &str, items: impl Iterator<Item = String>) -> Vec<String> {
    let items: Vec<String> = items
        .take(MAX_KEYS)
        .map(|item| format!("        {item}"))
        .collect();
    if items.is_empty() {
        items
    } else {
        [
            vec![format!("      # {why}"), format!("      {name}:")],
            items,
        ]
        .concat()
    }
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
