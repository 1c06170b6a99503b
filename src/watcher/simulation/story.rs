//! What really happened to one bucket name. The audit holds what the function said and did against it.

use std::rc::Rc;

use jiff::Timestamp;

use super::cast::Character;
use crate::{
    domain::model::{Bucket, Lifecycle, Settings},
    watcher::sandbox::Contents,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Writer {
    Owner,
    Terraform,
    Script,
    Function,
}

impl Writer {
    pub fn role(self) -> &'static str {
        match self {
            Self::Owner => "owner",
            Self::Terraform => "terraform",
            Self::Script => "script",
            Self::Function => "bucketwatch",
        }
    }
}

/// What a call writes, whether or not that changes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Existence,
    Versioning,
    Lifecycle,
    /// `PutBucketTagging`, which replaces the set.
    AllTags,
    Tags(Vec<String>),
}

/// How much CloudTrail tells of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Logged {
    Whole,
    WithoutBody,
    Never,
}

/// A bucket at one moment. `None` if nobody has its name.
pub type State = Option<(Bucket, Contents)>;

#[derive(Clone, Debug)]
pub struct Write {
    pub time: Timestamp,
    pub by: Writer,
    pub part: Part,
    pub logged: Logged,
    /// When an invocation first succeeded with its event.
    pub heard: Option<Timestamp>,
    /// Of the function's own: the invocation that made it, until that succeeds. One that fails may not know of it.
    pub unsure_in: Option<usize>,
    pub before: State,
    pub after: State,
}

impl Write {
    pub fn writes_tag(&self, key: &str) -> bool {
        match &self.part {
            Part::AllTags => true,
            Part::Tags(keys) => keys.iter().any(|named| named == key),
            Part::Existence | Part::Versioning | Part::Lifecycle => false,
        }
    }

    /// As far as its event tells: one with no body may have named any key.
    pub fn may_write_tag(&self, key: &str) -> bool {
        let is_unclear = matches!(self.part, Part::Tags(_)) && self.logged == Logged::WithoutBody;
        is_unclear || self.writes_tag(key)
    }

    pub fn contents(&self) -> Option<&Contents> {
        self.after.as_ref().map(|(_, contents)| contents)
    }

    /// The rules that it left, of which a deleted bucket has none.
    pub fn rules(&self) -> Rc<Lifecycle> {
        let rules = self.contents().map(|contents| contents.lifecycle.clone());
        rules.unwrap_or_default()
    }

    pub fn tag(&self, key: &str) -> Option<&String> {
        self.contents()?.tags.get(key)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Judging,
    /// The read just before the brake's write.
    Braking,
}

/// Rules that S3 gave the function, stale or not.
pub struct RulesRead {
    pub time: Timestamp,
    pub invocation: usize,
    pub rules: Rc<Lifecycle>,
    pub used_for: Use,
    /// Its invocation lost a race, and looked again.
    pub is_dropped: bool,
    /// It was the last read for judging of an invocation that succeeded.
    pub is_judged: bool,
}

pub struct Story {
    pub character: Character,
    /// Oldest first.
    pub writes: Vec<Write>,
    pub reads: Vec<RulesRead>,
    /// What a person accepted or approved, and when.
    pub allowed: Vec<(Timestamp, Contents)>,
    /// Each accepted state that the function stored, and when.
    pub accepted: Vec<(Timestamp, Settings)>,
    pub was_outbox_full: bool,
}

impl Story {
    pub fn new(character: Character) -> Self {
        Self {
            character,
            writes: Vec::new(),
            reads: Vec::new(),
            allowed: Vec::new(),
            accepted: Vec::new(),
            was_outbox_full: false,
        }
    }

    pub fn state(&self) -> State {
        match self.writes.last() {
            Some(write) => write.after.clone(),
            None => Some((self.character.bucket.clone(), self.character.first.clone())),
        }
    }

    pub fn writes_of(&self, part: Part) -> impl DoubleEndedIterator<Item = &Write> + Clone {
        self.writes.iter().filter(move |write| write.part == part)
    }

    /// A check that accepts braked rules, or lets a bucket leave its policy, queues no other. Only the next one judges
    /// the bucket as it then is.
    pub fn may_be_judged_anew(&self) -> bool {
        let was_allowed = !self.allowed.is_empty();
        let mut puts = self.writes_of(Part::Lifecycle);
        let was_braked = puts.clone().any(|it| it.by == Writer::Function);
        let owner_wrote =
            self.character.has_lifecycle_owners && puts.any(|it| it.by == Writer::Owner);
        (was_braked && (was_allowed || owner_wrote))
            || (was_allowed && self.character.is_matched_by_tag)
    }

    /// Every set of rules that had been the accepted one by then.
    pub fn accepted_rules_until(&self, time: Timestamp) -> impl Iterator<Item = &Rc<Lifecycle>> {
        let earlier = self.accepted.iter().filter(move |(when, _)| *when <= time);
        earlier.filter_map(|(_, state)| state.lifecycle.as_ref())
    }

    pub fn accepted_now(&self) -> Settings {
        let last = self.accepted.last();
        last.map(|(_, state)| state.clone()).unwrap_or_default()
    }
}
