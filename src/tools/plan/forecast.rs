//! What a planned change does to a bucket, in terms that belong to no tool.

use std::{collections::BTreeSet, path::Path, rc::Rc};

use jiff::Timestamp;
use serde::Serialize;
use strum::Display;

use super::{Gap, Tool, Verdict};
use crate::domain::{
    model::{Lifecycle, Setting, Tags, Versioning},
    policy::Policy,
};

/// What a reader makes of one plan, template or change set.
#[derive(Default)]
pub struct Plan {
    pub buckets: Vec<PlannedBucket>,
    pub unread: Vec<Unread>,
    /// It was made with `-target`, or defers changes, so it may leave out whole buckets.
    pub is_partial: bool,
    /// What the reader had to assume, in sentences that are safe to print.
    pub notes: Vec<String>,
}

impl Plan {
    pub fn judge(&self, policy: &Policy, now: Timestamp) -> impl Iterator<Item = Verdict> {
        let buckets = self
            .buckets
            .iter()
            .map(move |bucket| bucket.judge(policy, now));
        buckets.chain(self.unread.iter().filter_map(|unread| unread.judge(policy)))
    }
}

/// What stands in where the plan does not say.
#[derive(Clone, Copy, Default)]
pub struct Fallback<'a> {
    pub account: Option<&'a str>,
    pub region: Option<&'a str>,
    /// The folder of Terraform's root module.
    pub source: Option<&'a Path>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub account: Option<String>,
    pub region: Option<String>,
}

impl From<Fallback<'_>> for Place {
    fn from(fallback: Fallback) -> Self {
        Self {
            account: fallback.account.map(str::to_owned),
            region: fallback.region.map(str::to_owned),
        }
    }
}

/// A part that may hold buckets and could not be looked into, such as a nested stack.
#[derive(Clone)]
pub struct Unread {
    pub source: Source,
    pub place: Place,
    pub gap: Gap,
    pub is_written: bool,
}

/// A setting on one side of the change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Forecast<T> {
    Known(T),
    /// Rules that are not all shown, or not exactly. Only what they delete is judged.
    Partly(T, Gap),
    /// Each is tried. A finding stands if it fires for all of them.
    OneOf(Vec<T>, Gap),
    Unknown(Gap),
}

impl<T> Forecast<T> {
    /// Without repeats. One value alone is known.
    pub fn one_of(values: impl IntoIterator<Item = T>, gap: Gap) -> Self
    where
        T: PartialEq,
    {
        let mut distinct = Vec::new();
        for value in values {
            if !distinct.contains(&value) {
                distinct.push(value);
            }
        }
        match <[T; 1]>::try_from(distinct) {
            Ok([only]) => Self::Known(only),
            Err(several) => Self::OneOf(several, gap),
        }
    }

    pub fn known(&self) -> Option<&T> {
        match self {
            Self::Known(value) => Some(value),
            _ => None,
        }
    }

    pub fn gap(&self) -> Option<&Gap> {
        match self {
            Self::Known(_) => None,
            Self::Partly(_, gap) | Self::OneOf(_, gap) | Self::Unknown(gap) => Some(gap),
        }
    }

    /// All that it may be, as far as that is shown.
    pub fn values(&self) -> &[T] {
        match self {
            Self::Known(value) | Self::Partly(value, _) => std::slice::from_ref(value),
            Self::OneOf(values, _) => values,
            Self::Unknown(_) => &[],
        }
    }

    /// Whether `values` has every case, and each of them whole.
    pub fn is_complete(&self) -> bool {
        matches!(self, Self::Known(_) | Self::OneOf(..))
    }
}

/// How the change treats one setting of one bucket.
#[derive(Clone)]
pub struct Outlook<T> {
    /// `None` for a bucket that does not exist yet.
    pub before: Option<Forecast<T>>,
    pub after: Forecast<T>,
    /// What the tool itself last wrote, if someone has changed it since.
    pub last_applied: Option<T>,
    pub is_written: bool,
    /// Its values must stay out of the report.
    pub is_sensitive: bool,
    pub source: Source,
}

impl<T> Outlook<T> {
    pub fn known_before(&self) -> Option<&T> {
        self.before.as_ref()?.known()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Action {
    Created,
    Changed,
    Replaced,
    Deleted,
    Unchanged,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Name {
    Known(String),
    /// Generated, or not shown. It begins with this, which may be nothing.
    Prefixed(String),
}

impl Name {
    pub fn known(&self) -> Option<&str> {
        match self {
            Self::Known(name) => Some(name),
            Self::Prefixed(_) => None,
        }
    }
}

#[derive(Clone)]
pub struct PlannedBucket {
    pub tool: Tool,
    pub name: Name,
    pub is_name_sensitive: bool,
    pub source: Source,
    pub place: Place,
    pub action: Action,
    /// The tool deletes every object before it deletes the bucket.
    pub is_emptied: bool,
    /// Why it is open whether the bucket is deleted or replaced.
    pub may_be_deleted: Option<Gap>,
    /// Why it is open whether the bucket exists at all afterwards.
    pub may_be_absent: Option<Gap>,
    pub versioning: Outlook<Versioning>,
    pub lifecycle: Outlook<Rc<Lifecycle>>,
    pub tags: Outlook<Tags>,
    /// Keys that `tags` leaves out, though the bucket may have them.
    pub unseen_tags: Vec<UnseenTags>,
    /// Keys whose values must stay out of the report, where not all must.
    pub sensitive_tags: BTreeSet<String>,
}

impl PlannedBucket {
    pub fn writes(&self, setting: Setting) -> bool {
        match setting {
            Setting::Versioning => self.versioning.is_written,
            Setting::Lifecycle => self.lifecycle.is_written,
            Setting::Tags => self.tags.is_written,
        }
    }

    pub fn writes_any(&self) -> bool {
        self.versioning.is_written || self.lifecycle.is_written || self.tags.is_written
    }

    /// For a bucket that the tool surely does not touch, however much of it is unknown.
    pub fn leave_alone(&mut self) {
        self.action = Action::Unchanged;
        self.may_be_deleted = None;
        self.versioning.is_written = false;
        self.lifecycle.is_written = false;
        self.tags.is_written = false;
        self.unseen_tags
            .iter_mut()
            .for_each(|unseen| unseen.is_written = false);
    }

    pub fn source_of(&self, setting: Option<Setting>) -> &Source {
        match setting {
            Some(Setting::Versioning) => &self.versioning.source,
            Some(Setting::Lifecycle) => &self.lifecycle.source,
            Some(Setting::Tags) => &self.tags.source,
            None => &self.source,
        }
    }

    /// A key that is listed on either side is plainly not left out.
    pub fn unseen_tag(&self, key: &str) -> Option<&UnseenTags> {
        let sides = self
            .tags
            .known_before()
            .into_iter()
            .chain(self.tags.after.known());
        if sides.into_iter().any(|tags| tags.contains_key(key)) {
            return None;
        }
        self.unseen_tags.iter().find(|unseen| unseen.keys.has(key))
    }
}

#[derive(Clone, Debug)]
pub struct UnseenTags {
    pub keys: Keys,
    pub gap: Gap,
    pub is_written: bool,
}

impl UnseenTags {
    /// The `aws:` keys, which AWS sets and no tool shows.
    pub fn of_aws() -> Self {
        Self {
            keys: Keys::Prefixed("aws:".to_owned()),
            gap: Gap::SetByAws,
            is_written: false,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Keys {
    Exactly(String),
    Prefixed(String),
}

impl Keys {
    fn has(&self, key: &str) -> bool {
        match self {
            Self::Exactly(only) => key == only,
            Self::Prefixed(prefix) => key.starts_with(prefix),
        }
    }
}

/// The resource to look at.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Source {
    pub address: String,
    #[serde(skip)]
    pub origin: Origin,
}

/// Where a resource or one of its properties is written.
#[derive(Clone, Debug, Default)]
pub enum Origin {
    #[default]
    Unknown,
    Line(Rc<Path>, usize),
    /// A plan names no files. This is the module's directory, from the root module's, and the words that open the block.
    Block(Rc<(String, Vec<String>)>),
}
