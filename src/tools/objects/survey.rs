//! Holds all that a walk finds against a judge, and reads tags beside the listing where the judge needs them.

use std::{
    collections::{BTreeSet, VecDeque},
    rc::Rc,
};

use futures::{StreamExt, future::LocalBoxFuture, stream::FuturesUnordered};
use jiff::Timestamp;
use serde::Serialize;

use super::{
    Fault, Objects,
    listing::{Listed, Version},
    pace::Pace,
    walk::Walk,
};
use crate::domain::{lifecycle::Action, model::Tags};

/// At 20 ms a read, this leaves the bucket's own users some of the 5,500 reads a second that S3 grants a prefix.
const MAX_TAG_READS_AT_ONCE: usize = 64;
/// The listing waits while this many versions wait for their tags.
const MAX_WAITING_FOR_TAGS: usize = 5_000;
/// Some objects may belong to someone else. This many refusals and no success mean that the right is missing.
const MAX_REFUSALS: u64 = 100;
/// Up to this many tag filters, every combination is tried to see whether the tags matter. Beyond, they are read.
const MAX_FILTERS_TO_TRY: usize = 6;

pub trait Judge {
    type Verdict;

    /// `None` if the tags are unread, and decide. `now` moves on, since a walk of a large bucket can take days.
    fn judge(&self, listed: &Listed, tags: Tagging, now: Timestamp) -> Option<Self::Verdict>;
}

#[derive(Clone, Copy)]
pub enum Tagging<'a> {
    Unread,
    Read(&'a Tags),
}

impl Tagging<'_> {
    /// The answer for these tags or, if they are unread, the one that all tags give. `actions` are all that it heeds.
    pub fn decide<'a, T: PartialEq>(
        self,
        actions: impl IntoIterator<Item = &'a Action>,
        answer: impl Fn(&Tags) -> T,
    ) -> Option<T> {
        if let Self::Read(tags) = self {
            return Some(answer(tags));
        }
        let filters: BTreeSet<&Tags> = actions
            .into_iter()
            .map(|action| &*action.objects.tags)
            .filter(|tags| !tags.is_empty())
            .collect();
        if filters.len() > MAX_FILTERS_TO_TRY {
            return None;
        }
        let untagged = answer(&Tags::new());
        let agrees = |chosen: u32| {
            let met = (0..)
                .zip(&filters)
                .filter(|(bit, _)| chosen >> bit & 1 == 1);
            answer(&met.flat_map(|(_, &tags)| tags.clone()).collect()) == untagged
        };
        (1..1 << filters.len()).all(agrees).then_some(untagged)
    }
}

/// How much of what was at stake has been looked at.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Coverage {
    pub prefixes: Vec<String>,
    /// Versions and delete markers.
    pub listed: u64,
    pub tags_read: u64,
    /// Versions that are in no figure, since their tags decide and could not be read.
    pub undecided: u64,
    pub stopped_at_limit: bool,
    /// The first read that failed.
    pub error: Option<String>,
}

impl Coverage {
    pub fn is_partial(&self) -> bool {
        self.stopped_at_limit || self.error.is_some()
    }

    /// Copies all but the prefixes, which never change and can be a thousand.
    pub(super) fn catch_up(&mut self, later: &Self) {
        self.listed = later.listed;
        self.tags_read = later.tags_read;
        self.undecided = later.undecided;
        self.stopped_at_limit = later.stopped_at_limit;
        self.error.clone_from(&later.error);
    }
}

type TagRead = (Version, Result<Option<Tags>, Fault>);

pub struct Survey<'a, O, J> {
    objects: &'a O,
    judge: &'a J,
    walk: Walk<'a, O>,
    waiting_for_tags: VecDeque<Version>,
    tag_pace: Rc<Pace>,
    tag_reads: FuturesUnordered<LocalBoxFuture<'a, TagRead>>,
    pub coverage: Coverage,
}

impl<'a, O: Objects, J: Judge> Survey<'a, O, J> {
    /// Looks at no more than `limit` versions and delete markers.
    pub fn new(objects: &'a O, judge: &'a J, prefixes: Vec<String>, limit: u64) -> Self {
        Self {
            objects,
            judge,
            walk: Walk::new(objects, &prefixes, limit),
            waiting_for_tags: VecDeque::new(),
            tag_pace: Rc::new(Pace::new(MAX_TAG_READS_AT_ONCE)),
            tag_reads: FuturesUnordered::new(),
            coverage: Coverage {
                prefixes,
                ..Coverage::default()
            },
        }
    }

    /// The verdicts that the next answer from S3 allows, or `None` at the end. A failure goes into the coverage.
    pub async fn next(&mut self) -> Option<Vec<(Listed, J::Verdict)>> {
        self.start_tag_reads();
        let may_list = !self.walk.is_over() && self.waiting_for_tags.len() < MAX_WAITING_FOR_TAGS;
        tokio::select! {
            biased;
            Some(read) = self.tag_reads.next() => Some(self.judge_by_tags(read).into_iter().collect()),
            page = self.walk.next(), if may_list => Some(self.judge_page(page)),
            else => None,
        }
    }

    fn start_tag_reads(&mut self) {
        while self.tag_reads.len() < self.tag_pace.calls_at_once()
            && let Some(version) = self.waiting_for_tags.pop_front()
        {
            let objects = self.objects;
            let pace = self.tag_pace.clone();
            self.tag_reads.push(Box::pin(async move {
                let tags = pace
                    .call(objects, async || objects.tags(&version.entry).await)
                    .await;
                (version, tags)
            }));
        }
    }

    fn judge_page(&mut self, page: Result<Vec<Listed>, Fault>) -> Vec<(Listed, J::Verdict)> {
        self.coverage.listed = self.walk.listed;
        self.coverage.stopped_at_limit = self.walk.stopped_at_limit;
        let page = page.unwrap_or_else(|fault| {
            self.coverage.error.get_or_insert(fault.to_string());
            Vec::new()
        });
        let mut verdicts = Vec::with_capacity(page.len());
        let now = self.objects.now();
        for listed in page {
            match (self.judge.judge(&listed, Tagging::Unread, now), listed) {
                (Some(verdict), listed) => verdicts.push((listed, verdict)),
                (None, Listed::Version(version)) => self.waiting_for_tags.push_back(version),
                // A delete marker has no tags for a verdict to depend on.
                (None, Listed::LoneMarkers(_)) => {}
            }
        }
        verdicts
    }

    fn judge_by_tags(&mut self, (version, tags): TagRead) -> Option<(Listed, J::Verdict)> {
        let (listed, tags) = match tags {
            Ok(Some(tags)) => (Listed::Version(version), tags),
            // The data has been destroyed since it was listed.
            Ok(None) => (Listed::LoneMarkers(version.hidden_by), Tags::new()),
            Err(fault) => {
                self.tags_failed(&fault);
                return None;
            }
        };
        self.coverage.tags_read += 1;
        let now = self.objects.now();
        let verdict = self.judge.judge(&listed, Tagging::Read(&tags), now)?;
        Some((listed, verdict))
    }

    fn tags_failed(&mut self, fault: &Fault) {
        self.coverage.undecided += 1;
        self.coverage.error.get_or_insert(fault.to_string());
        let lacks_the_right =
            self.coverage.undecided >= MAX_REFUSALS && self.coverage.tags_read == 0;
        if lacks_the_right || matches!(fault, Fault::Transient(_)) {
            self.walk.stop();
            self.waiting_for_tags.clear();
            self.tag_reads.clear();
        }
    }
}
