//! Which tag, if any, looks as if it said whose a bucket is.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{Seen, yaml::scalar};
use crate::domain::{
    model::{
        team::team_named,
        text::{counted, grouped},
    },
    policy::tag_key_fault,
};

/// The last word of such a key, the likeliest first. An owner is often one person.
const ENDINGS: [&str; 6] = [
    "team",
    "teamname",
    "squad",
    "owner",
    "ownedby",
    "department",
];

/// The lines that set `team_tag`, where at least half of the buckets have such a tag.
pub fn proposal(buckets: &[Seen]) -> Vec<String> {
    let mut uses: BTreeMap<&str, usize> = BTreeMap::new();
    let tags = buckets.iter().filter_map(|(_, it)| it.tags.as_ref());
    for (key, value) in tags.flatten() {
        if team_named(value).is_some() {
            *uses.entry(key).or_default() += 1;
        }
    }
    let best = uses
        .into_iter()
        .filter(|(_, count)| 2 * count >= buckets.len())
        .filter_map(|(key, count)| Some((likelihood(key)?, Reverse(count), key)))
        .min();
    let Some((_, Reverse(count), key)) = best else {
        return Vec::new();
    };
    vec![
        format!(
            "# Each team can subscribe to its own notices. This tag is on {} of {}.",
            grouped(count as u64),
            counted(buckets.len() as u64, "bucket")
        ),
        format!("team_tag: {}", scalar(key)),
    ]
}

/// Its place in [`ENDINGS`]. `acme:owning-team` and `OwningTeam` end in the word "team", and `upstream` does not.
fn likelihood(key: &str) -> Option<usize> {
    if tag_key_fault(key).is_some() || key != key.trim() {
        return None;
    }
    let mut previous = ' ';
    let mut word_starts = key.char_indices().filter(|&(_, letter)| {
        let before = std::mem::replace(&mut previous, letter);
        !before.is_alphanumeric() || (before.is_lowercase() && letter.is_uppercase())
    });
    word_starts.find_map(|(start, _)| {
        let rest = key
            .get(start..)?
            .to_lowercase()
            .replace(['-', '_', ' '], "");
        ENDINGS.iter().position(|ending| *ending == rest)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::model::Settings;

    fn proposed(buckets: &[&[(&str, &str)]]) -> Option<String> {
        let seen = |tags: &&[(&str, &str)]| {
            let tags = tags.iter().map(|&(key, value)| (key.into(), value.into()));
            let settings = Settings {
                tags: Some(tags.collect()),
                ..Settings::default()
            };
            ("bucket", settings)
        };
        proposal(&buckets.iter().map(seen).collect::<Vec<_>>()).pop()
    }

    #[test]
    fn a_team_beats_an_owner_where_half_of_the_buckets_have_one() {
        let both = [("Owner", "ann"), ("acme:OwningTeam", "web")];
        let owner = [("Owner", "bo"), ("acme:OwningTeam", "")];
        assert_eq!(
            proposed(&[&both, &owner]).unwrap(),
            r#"team_tag: "acme:OwningTeam""#
        );
        assert_eq!(
            proposed(&[&both, &owner, &owner]).unwrap(),
            "team_tag: Owner"
        );
        assert_eq!(
            proposed(&[&[("team_name", "web")]]).unwrap(),
            "team_tag: team_name"
        );
        assert_eq!(proposed(&[&[("steam", "on"), ("TeamSize", "4")]]), None);
    }
}
