//! When an action falls due for one real version.

use jiff::Timestamp;

use super::Entry;
use crate::domain::{
    lifecycle::{Action, ObjectSet, When},
    model::time::{DAY, Seconds},
};

pub const NEVER: Timestamp = Timestamp::MAX;

/// An age runs from `since`: the version's own write, or for an old version that of its successor.
pub fn due(when: When, since: Timestamp, newer_versions: u32) -> Timestamp {
    match when {
        When::On(date) => date,
        When::After { newer, .. } if newer_versions < newer => NEVER,
        When::After { days, .. } => start_of_day(since).plus((i64::from(days) + 1) * DAY),
    }
}

pub fn unless_never(time: Timestamp) -> Option<Timestamp> {
    (time != NEVER).then_some(time)
}

/// The midnight UTC that is not after this instant.
pub fn start_of_day(instant: Timestamp) -> Timestamp {
    let second = instant.as_second();
    Timestamp::from_second(second - second.rem_euclid(DAY)).unwrap_or(Timestamp::MIN)
}

/// Whether the version is in the set, if it has the right tags.
pub fn could_match(objects: &ObjectSet, entry: &Entry) -> bool {
    objects.sizes.contains(&entry.size) && entry.key.starts_with(&*objects.prefix)
}

/// Those of the actions that act on the version, if it has the right tags.
pub fn candidates<'a>(actions: &'a [Action], entry: &Entry) -> Vec<&'a Action> {
    let could_act = |action: &&Action| could_match(&action.objects, entry);
    actions.iter().filter(could_act).collect()
}

/// The prefixes to list in order to meet each of these once: none starts with another.
pub fn outermost<'a>(prefixes: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut prefixes: Vec<&str> = prefixes.into_iter().collect();
    prefixes.sort_unstable();
    prefixes.dedup_by(|longer, kept| longer.starts_with(*kept));
    prefixes.into_iter().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::model::Tags;

    fn at(text: &str) -> Timestamp {
        text.parse().unwrap()
    }

    #[test]
    fn an_age_is_rounded_up_to_the_next_midnight_and_spares_the_newest_versions() {
        let when = When::After { days: 3, newer: 2 };
        for since in ["2027-01-15T00:00:00Z", "2027-01-15T23:59:59Z"] {
            let times = [1, 2, 3].map(|newer| unless_never(due(when, at(since), newer)));
            let midnight = Some(at("2027-01-19T00:00:00Z"));
            assert_eq!(times, [None, midnight, midnight]);
        }
    }

    #[test]
    fn a_version_could_match_by_its_key_and_its_size_together() {
        let objects = ObjectSet::new("a/", Tags::new(), Some(5), None);
        let matches = |key: &str, size| {
            let entry = Entry {
                key: key.to_owned(),
                version_id: None,
                is_delete_marker: false,
                is_latest: true,
                written: Timestamp::UNIX_EPOCH,
                size,
                storage_class: String::new(),
            };
            could_match(&objects, &entry)
        };
        assert!(matches("a/1", 6));
        assert!(!matches("a/1", 5));
        assert!(!matches("b/1", 6));
    }

    #[test]
    fn no_prefix_is_listed_inside_another() {
        assert_eq!(outermost(["b/1", "a/", "b/", "a/"]), ["a/", "b/"]);
    }
}
