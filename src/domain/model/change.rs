//! What an event says was done to a bucket, and by whom.
//!
//! Changes wait in the queue and in records, so each variant spells out the name that it is stored under.

use std::{collections::BTreeMap, rc::Rc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Lifecycle, Tags, Versioning, text::visible};

/// What prompted a check: a CloudTrail event, a sweep or a person.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trigger {
    pub event: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_id: Option<String>,
    /// A call from another account is logged in both, under two event ids and this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_event_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Timestamp>,
    /// A role's or user's ARN where there is one. Never a session name, which the caller picks freely.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// Why a person accepted or approved a change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The event brought about the notice's leading finding, rather than only prompting the check.
    #[serde(default)]
    pub caused: bool,
}

impl Trigger {
    pub fn sweep() -> Self {
        Self {
            event: "sweep".into(),
            ..Self::default()
        }
    }

    pub fn manual() -> Self {
        Self {
            event: "manual".into(),
            ..Self::default()
        }
    }

    pub fn is_sweep(&self) -> bool {
        self.event == "sweep"
    }

    pub fn as_cause(&self) -> Self {
        Self {
            caused: true,
            ..self.clone()
        }
    }

    /// The actor, if the event is known to be the cause.
    pub fn culprit(&self) -> Option<&str> {
        if self.caused {
            self.actor.as_deref()
        } else {
            None
        }
    }

    /// The same in every record of one call.
    pub fn call_id(&self) -> Option<&String> {
        self.shared_event_id.as_ref().or(self.event_id.as_ref())
    }

    pub fn is_of_same_call(&self, other: &Self) -> bool {
        self.call_id().is_some() && self.call_id() == other.call_id()
    }

    /// Of two records of one call, the one with an ARN names the actor.
    pub fn learn_actor_from(&mut self, twin: &Self) {
        if twin.has_arn() {
            self.clone_from(twin);
        }
    }

    pub fn has_arn(&self) -> bool {
        !self.actor_arns().is_empty()
    }

    /// The actor, safe to print.
    pub fn who(&self) -> String {
        visible(self.actor.as_deref().unwrap_or("an unknown caller")).into_owned()
    }

    /// The actor's ARN as logged, and without its path. Empty for a service or an unknown caller.
    pub fn actor_arns(&self) -> Vec<String> {
        let arn = self.actor.iter().filter(|actor| actor.starts_with("arn:"));
        arn.flat_map(|arn| [arn.clone(), Self::without_path(arn)])
            .collect()
    }

    pub fn without_path(arn: &str) -> String {
        match (arn.split_once('/'), arn.rsplit_once('/')) {
            (Some((kind, _)), Some((_, name))) => format!("{kind}/{name}"),
            _ => arn.to_owned(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub trigger: Trigger,
    /// Orders changes. It is the event's time or, where that is missing or absurd, `arrived`.
    pub time: Timestamp,
    /// Waits count from here.
    pub arrived: Timestamp,
    pub kind: ChangeKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ChangeKind {
    #[serde(rename = "versioning")]
    Versioning(Claim<Versioning>),
    #[serde(rename = "lifecycle")]
    Lifecycle(Claim<Rc<Lifecycle>>),
    #[serde(rename = "tags")]
    Tags(TagEdit),
    /// With the tags that came inside the request.
    #[serde(rename = "created")]
    Created(Tags),
    #[serde(rename = "deleted")]
    Deleted,
}

/// What an event's body says was written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Claim<T> {
    #[serde(rename = "exactly")]
    Exactly(T),
    /// CloudTrail may have respelled it: the tag value `1.10` is logged as the number 1.1.
    #[serde(rename = "roughly")]
    Roughly(T),
    #[serde(rename = "unknown")]
    Unknown,
}

impl<T: Resembles> Claim<T> {
    pub fn agrees_with(&self, read: &T) -> bool {
        match self {
            Self::Exactly(value) => value == read,
            Self::Roughly(value) => value.resembles(read),
            Self::Unknown => false,
        }
    }

    pub fn contradicts(&self, read: &T) -> bool {
        self.value().is_some() && !self.agrees_with(read)
    }
}

impl<T> Claim<T> {
    pub fn value(&self) -> Option<&T> {
        match self {
            Self::Exactly(value) | Self::Roughly(value) => Some(value),
            Self::Unknown => None,
        }
    }

    pub fn map<U>(&self, convert: impl FnOnce(&T) -> U) -> Claim<U> {
        match self {
            Self::Exactly(value) => Claim::Exactly(convert(value)),
            Self::Roughly(value) => Claim::Roughly(convert(value)),
            Self::Unknown => Claim::Unknown,
        }
    }
}

/// Equality, as far as a CloudTrail record can tell.
pub trait Resembles: Clone + PartialEq {
    fn resembles(&self, other: &Self) -> bool {
        self == other
    }
}

impl Resembles for Versioning {}

/// Whether the bucket exists.
impl Resembles for bool {}

/// A tag's value.
impl Resembles for String {
    fn resembles(&self, other: &Self) -> bool {
        loosely(self) == loosely(other)
    }
}

impl<T: Resembles> Resembles for Option<T> {
    fn resembles(&self, other: &Self) -> bool {
        match (self, other) {
            (Some(ours), Some(theirs)) => ours.resembles(theirs),
            _ => self == other,
        }
    }
}

/// One spelling for all the texts that CloudTrail could log as the same number or boolean.
pub fn loosely(text: &str) -> String {
    match text.parse::<f64>() {
        Ok(number) if number.is_finite() => number.to_string(),
        _ if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") => {
            text.to_ascii_lowercase()
        }
        _ => text.to_owned(),
    }
}

/// What an event did to values that are kept by key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit<V> {
    /// A claim of `None` removes the key.
    pub named: BTreeMap<String, Claim<Option<V>>>,
    pub others: OtherTags,
}

pub type TagEdit = Edit<String>;

/// What an edit does to the keys that it does not name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OtherTags {
    #[serde(rename = "kept")]
    Kept,
    #[serde(rename = "removed")]
    Removed,
    #[serde(rename = "unknown")]
    Unknown,
}

impl<V: Resembles> Edit<V> {
    pub fn unknown() -> Self {
        Self {
            named: BTreeMap::new(),
            others: OtherTags::Unknown,
        }
    }

    pub fn merging(named: BTreeMap<String, Claim<Option<V>>>) -> Self {
        Self {
            named,
            others: OtherTags::Kept,
        }
    }

    pub fn replacing(named: BTreeMap<String, Claim<Option<V>>>) -> Self {
        Self {
            named,
            others: OtherTags::Removed,
        }
    }

    pub fn map<U>(&self, convert: impl Fn(V) -> U) -> Edit<U> {
        let converted = |(key, claim): (&String, &Claim<Option<V>>)| {
            (key.clone(), claim.map(|value| value.clone().map(&convert)))
        };
        Edit {
            named: self.named.iter().map(converted).collect(),
            others: self.others,
        }
    }

    /// What was written to this key, or `None` if the edit left it alone.
    pub fn claim(&self, key: &str) -> Option<Claim<Option<V>>> {
        self.named.get(key).cloned().or(match self.others {
            OtherTags::Kept => None,
            // No caller can remove a tag that AWS put there.
            _ if key.starts_with("aws:") => None,
            OtherTags::Removed => Some(Claim::Exactly(None)),
            OtherTags::Unknown => Some(Claim::Unknown),
        })
    }

    pub fn contradicts(&self, read: &BTreeMap<String, V>) -> bool {
        let mut keys = self.named.keys().chain(read.keys());
        keys.any(|key| {
            self.claim(key)
                .is_some_and(|claim| claim.contradicts(&read.get(key).cloned()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_logged_number_agrees_with_each_of_its_spellings() {
        let logged = |text: &str| Claim::Roughly(Some(text.to_owned()));
        for (claim, read) in [("1.1", "1.10"), ("7", "007"), ("true", "True")] {
            assert!(logged(claim).agrees_with(&Some(read.into())), "{read}");
        }
        assert!(logged("1.1").contradicts(&Some("1.2".into())));
        assert!(logged("1.1").contradicts(&None));
        assert!(Claim::Exactly(Some("1.1".to_owned())).contradicts(&Some("1.10".into())));
        assert!(
            !Claim::Unknown.contradicts(&None::<String>)
                && !Claim::Unknown.agrees_with(&None::<String>)
        );
    }

    #[test]
    fn a_replacement_removes_every_other_key_but_those_of_aws() {
        let named = BTreeMap::from([("a".to_owned(), Claim::Exactly(Some("1".to_owned())))]);
        let read = |key: &str| Tags::from([("a".into(), "1".into()), (key.into(), "x".into())]);
        assert!(TagEdit::replacing(named.clone()).contradicts(&read("b")));
        assert!(
            !TagEdit::replacing(named.clone()).contradicts(&read("aws:cloudformation:stack-name"))
        );
        assert!(!TagEdit::merging(named.clone()).contradicts(&read("b")));
        assert!(TagEdit::merging(named).contradicts(&Tags::new()));
    }

    #[test]
    fn an_actor_is_known_with_and_without_its_path() {
        let by = |actor: &str| {
            Trigger {
                actor: Some(actor.into()),
                ..Trigger::default()
            }
            .actor_arns()
        };
        assert_eq!(
            by("arn:aws:iam::1:role/a/b/c"),
            ["arn:aws:iam::1:role/a/b/c", "arn:aws:iam::1:role/c"]
        );
        assert_eq!(by("arn:aws:iam::1:root")[1], "arn:aws:iam::1:root");
        assert!(by("cloudformation.amazonaws.com").is_empty());
    }

    #[test]
    fn other_text_has_only_its_own_spelling() {
        assert_eq!(
            ["INF", "Prod", "FALSE"].map(loosely),
            ["INF", "Prod", "false"]
        );
        assert!(true.resembles(&true) && !true.resembles(&false));
    }
}
