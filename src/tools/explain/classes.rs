//! Sorting a bucket's objects into the classes that its rules treat differently.

use std::{collections::BTreeMap, rc::Rc};

use jiff::Timestamp;
use serde::Serialize;

use super::timeline::{Timeline, Urgency};
use crate::domain::{
    lifecycle::{Action, Effect, Effects, ObjectSet, Sizes, words},
    model::{Tags, Versioning, text::capitalized},
};

/// Overlaps grow with the square of the filters. Past this many they are mentioned, and not drawn.
const MAX_FILTERS_TO_CROSS: usize = 12;
/// 500 rules by size and 500 by prefix make half a million classes. Past this many, the least urgent are only counted.
const MAX_CLASSES: usize = 5000;

#[derive(Debug, Serialize)]
pub struct Chart {
    /// The one on which data is lost soonest comes first.
    pub timelines: Vec<Group>,
    /// Whether an object can be in two classes of which neither holds the other. It meets the stages of both.
    pub classes_overlap: bool,
    pub classes_left_out: u64,
}

/// The classes that share a timeline.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Group {
    pub classes: Vec<Class>,
    #[serde(flatten)]
    pub timeline: Timeline,
}

/// The objects that meet all of this, less those of any narrower class.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Class {
    pub description: String,
    pub prefix: Rc<str>,
    pub tags: Rc<Tags>,
    pub smallest: u64,
    pub largest: Option<u64>,
}

impl Class {
    fn new(objects: ObjectSet, is_the_rest: bool) -> Self {
        let noun = if is_the_rest {
            "other objects"
        } else {
            "objects"
        };
        let words = words::named(noun, &objects);
        Self {
            description: capitalized(&words),
            smallest: objects.sizes.start,
            largest: (objects.sizes.end < u64::MAX).then(|| objects.sizes.end - 1),
            prefix: objects.prefix,
            tags: objects.tags,
        }
    }
}

impl Chart {
    pub fn of(effects: &Effects, within: &ObjectSet, now: Timestamp) -> Self {
        let on_objects =
            |action: &&Action| !matches!(action.effect, Effect::RemoveMarker | Effect::AbortUpload);
        let narrowed = |action: &Action| {
            Some(Action {
                objects: action.objects.intersect(within)?,
                ..action.clone()
            })
        };
        let actions: Vec<Action> = effects
            .actions
            .iter()
            .filter(on_objects)
            .filter_map(narrowed)
            .collect();
        let filters = distinct(
            actions
                .iter()
                .map(|action| action.objects.with_sizes(0..u64::MAX))
                .chain([within.clone()]),
        );
        let reaching = |filter: &ObjectSet| -> Vec<&Action> {
            actions
                .iter()
                .filter(|it| it.objects.reaches(filter))
                .collect()
        };
        let pieces = |filter: &ObjectSet| by_size(reaching(filter), effects.versioning, now);

        let mut groups = Groups::default();
        for (place, filter) in filters.iter().enumerate() {
            let reaching = reaching(filter);
            let own: Vec<&Sizes> = reaching
                .iter()
                .filter(|it| filter.reaches(&it.objects))
                .map(|it| &it.objects.sizes)
                .collect();
            // Filters are sorted with the most general first.
            let has_narrower = filters
                .iter()
                .skip(place + 1)
                .any(|other| filter.reaches(other));
            for (sizes, timeline) in by_size(reaching, effects.versioning, now) {
                // At sizes where no rule of this filter acts, its objects fare as those of a broader class.
                if filter == within
                    || own
                        .iter()
                        .any(|own| own.start < sizes.end && sizes.start < own.end)
                {
                    groups.add(timeline, filter.with_sizes(sizes), has_narrower);
                }
            }
        }
        if filters.len() <= MAX_FILTERS_TO_CROSS {
            for overlap in distinct(overlaps(&filters))
                .iter()
                .filter(|overlap| !filters.contains(overlap))
            {
                let broader: Vec<_> = filters
                    .iter()
                    .filter(|filter| filter.reaches(overlap))
                    .flat_map(pieces)
                    .collect();
                let is_new = |(_, timeline): &(Sizes, Timeline)| {
                    broader.iter().all(|(_, known)| known != timeline)
                };
                for (sizes, timeline) in pieces(overlap).into_iter().filter(is_new) {
                    groups.add(timeline, overlap.with_sizes(sizes), false);
                }
            }
        }
        Self {
            classes_left_out: groups.left_out,
            timelines: groups.into_most_urgent_first(),
            classes_overlap: overlaps(&filters).next().is_some(),
        }
    }
}

/// The most urgent classes so far, by their timelines. Each has its objects, and whether it leaves narrower ones out.
#[derive(Default)]
struct Groups {
    classes: BTreeMap<(Urgency, Timeline), Vec<(ObjectSet, bool)>>,
    count: usize,
    left_out: u64,
}

impl Groups {
    fn add(&mut self, timeline: Timeline, objects: ObjectSet, is_the_rest: bool) {
        let key = (timeline.urgency(), timeline);
        self.classes
            .entry(key)
            .or_default()
            .push((objects, is_the_rest));
        if self.count < MAX_CLASSES {
            self.count += 1;
        } else if let Some(mut least_urgent) = self.classes.last_entry() {
            self.left_out += 1;
            least_urgent.get_mut().pop();
            if least_urgent.get().is_empty() {
                least_urgent.remove();
            }
        }
    }

    fn into_most_urgent_first(self) -> Vec<Group> {
        let mut groups = Vec::new();
        for ((_, timeline), classes) in self.classes {
            let classes = classes
                .into_iter()
                .map(|(objects, is_the_rest)| Class::new(objects, is_the_rest));
            groups.push(Group {
                classes: classes.collect(),
                timeline,
            });
        }
        groups
    }
}

fn distinct(sets: impl Iterator<Item = ObjectSet>) -> Vec<ObjectSet> {
    let mut sets: Vec<ObjectSet> = sets.collect();
    sets.sort_by(|a, b| a.order().cmp(&b.order()));
    sets.dedup();
    sets
}

fn overlaps(filters: &[ObjectSet]) -> impl Iterator<Item = ObjectSet> {
    let pairs = filters
        .iter()
        .enumerate()
        .flat_map(|(place, a)| filters.iter().take(place).map(move |b| (a, b)));
    pairs.filter_map(|(a, b)| a.intersect(b).filter(|both| both != a && both != b))
}

/// The timeline at every size, for objects that meet the prefix and tags of exactly these actions.
fn by_size(
    mut reaching: Vec<&Action>,
    versioning: Versioning,
    now: Timestamp,
) -> Vec<(Sizes, Timeline)> {
    let bounds = reaching
        .iter()
        .flat_map(|action| [action.objects.sizes.start, action.objects.sizes.end]);
    let mut cuts: Vec<u64> = bounds.chain([0, u64::MAX]).collect();
    cuts.sort_unstable();
    cuts.dedup();
    reaching.sort_by_key(|action| action.objects.sizes.start);
    let mut waiting = reaching.into_iter().peekable();
    let mut acting: Vec<&Action> = Vec::new();
    // Of two that both act at some size, whether the first leaves the second nothing to do at any greater size.
    let outdoes = |first: &Action, second: &Action| {
        first.effect == second.effect
            && first.when.is_as_early_as(second.when, now)
            && first.objects.sizes.end >= second.objects.sizes.end
    };
    let mut pieces: Vec<(Sizes, Timeline)> = Vec::new();
    for (&start, &end) in cuts.iter().zip(cuts.iter().skip(1)) {
        while let Some(next) = waiting.next_if(|action| action.objects.sizes.start <= start) {
            if !acting.iter().any(|action| outdoes(action, next)) {
                acting.retain(|action| !outdoes(next, action));
                acting.push(next);
            }
        }
        acting.retain(|action| action.objects.sizes.contains(&start));
        let timeline = Timeline::of(&acting, versioning, now);
        match pieces.last_mut() {
            Some((sizes, same)) if *same == timeline => sizes.end = end,
            _ => pieces.push((start..end, timeline)),
        }
    }
    pieces
}
