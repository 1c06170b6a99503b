//! How a bucket or account was watched over time, from the spells that its record and history hold.

use jiff::Timestamp;
use serde::Serialize;

use super::period::Period;
use crate::{
    cli::archive::File,
    watcher::{
        handler::variables::GRACE_SECONDS,
        record::{Coverage, Entry, Gap, Spell, Watching},
    },
};

/// Something that held for a time.
#[derive(Clone, Serialize)]
pub struct During<T> {
    #[serde(flatten)]
    pub what: T,
    pub from: Timestamp,
    /// `None` if it still holds.
    pub until: Option<Timestamp>,
}

/// The spells of a bucket or account, each with its end, oldest first.
pub struct Spells(pub Vec<(Spell, Option<Timestamp>)>);

impl Spells {
    pub fn of(file: &File) -> Self {
        let ended = file.entries().into_iter().filter_map(|entry| match entry {
            Entry::Spell { time, spell, .. } => Some((Spell::clone(spell), Some(*time))),
            _ => None,
        });
        let present = watching(file).and_then(|watching| watching.spell.clone());
        Self(ended.chain(present.map(|spell| (spell, None))).collect())
    }

    pub fn within(mut self, period: &Period) -> Self {
        self.0
            .retain(|(spell, until)| period.overlaps(spell.from, *until));
        self
    }

    pub fn gaps(&self, what: &str) -> Vec<Gap> {
        let mut gaps: Vec<Gap> = Vec::new();
        for gap in self
            .0
            .iter()
            .filter_map(|(spell, until)| spell.gap(what, *until))
        {
            match gaps.last_mut() {
                Some(last) if last.until == Some(gap.from) && last.why == gap.why => {
                    last.until = gap.until
                }
                _ => gaps.push(gap),
            }
        }
        gaps
    }

    /// What the spells list, each for as long as they list it without a break.
    pub fn stretches<T: PartialEq>(&self, listed: impl Fn(&Coverage) -> Vec<T>) -> Vec<During<T>> {
        let mut ended: Vec<During<T>> = Vec::new();
        let mut running: Vec<During<T>> = Vec::new();
        for (spell, until) in &self.0 {
            let mut earlier = std::mem::take(&mut running);
            for what in listed(&spell.coverage) {
                let goes_on = |it: &During<T>| it.until == Some(spell.from) && it.what == what;
                let from = match earlier.iter().position(goes_on) {
                    Some(place) => earlier.remove(place).from,
                    None => spell.from,
                };
                running.push(During {
                    what,
                    from,
                    until: *until,
                });
            }
            ended.append(&mut earlier);
        }
        ended.append(&mut running);
        ended.sort_by_key(|during| during.from);
        ended
    }

    /// At any time, but for a new bucket's first spell: the tags that policies match by come a moment after it.
    pub fn lacks_a_policy(&self) -> bool {
        let lacking = |(spell, until): &(Spell, Option<Timestamp>)| {
            let was_set_up = spell.from_creation
                && until.is_some_and(|until| {
                    until.duration_since(spell.from).as_secs() < GRACE_SECONDS
                });
            spell.coverage.policies.is_empty() && !(was_set_up && self.0.len() > 1)
        };
        self.0.iter().any(lacking)
    }
}

pub fn watching(file: &File) -> Option<&Watching> {
    Some(&file.record.as_ref()?.watching)
}
