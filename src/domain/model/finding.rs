use std::cmp::Reverse;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray};

use super::{Brake, Check, Fingerprint, Setting, Tags, UnknownFields, text::inline};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Severity {
    Low,
    Medium,
    High,
    Critical,
}

/// In order of how much attention each asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Open,
    Restored,
    Noted,
    Resolved,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Resolution {
    Fixed,
    Accepted,
    Exempted,
    PolicyChanged,
    Deleted,
    Unwatched,
}

/// What a lifecycle action does that can cost its owner data, or access to it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Fate {
    Expired,
    OldVersionDeleted,
    Archived,
}

impl Fate {
    pub const DELETIONS: [Self; 2] = [Self::Expired, Self::OldVersionDeleted];
}

/// An object that proves a lifecycle finding. It need not exist in the bucket.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Example {
    pub fate: Fate,
    pub key: String,
    pub tags: Tags,
    pub size: u64,
}

/// The time in which some rules stood.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stood {
    pub from: Timestamp,
    pub until: Timestamp,
}

/// A bucket has one finding for each check and subject.
pub type FindingKey = (Check, String);

/// Every sentence in a finding is safe to print. `subject`, `policy` and `example` hold other people's text as it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub id: Fingerprint,
    pub check: Check,
    pub subject: String,
    pub severity: Severity,
    pub status: Status,
    pub policy: String,
    pub summary: String,
    pub fix: String,
    /// What the loss means on this bucket: for good, or recoverable and for how long.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub consequence: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permanent: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub example: Option<Example>,
    /// Shell commands that put the earlier rules back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undo: Vec<String>,
    /// The command that shows the change and how to accept it, if it was meant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accept: Option<String>,
    /// The command that looks for objects that the rules have hidden.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rescue: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub brake: Option<Brake>,
    /// Of harm that was over before it could be told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stood: Option<Stood>,
    /// The value that the tag would have been given, had restoring been on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub would_restore: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restore_error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resolution: Option<Resolution>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exposed_seconds: Option<i64>,
    /// The reason of the exemption that hides this finding. Such a finding is in no notice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exemption: Option<String>,
    /// The offending values or actions. Equal evidence and severity make a repeat.
    #[serde(default, skip_serializing_if = "Fingerprint::is_empty")]
    pub evidence: Fingerprint,
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

impl Finding {
    pub fn new(check: Check, subject: impl ToString, severity: Severity, policy: &str) -> Self {
        let subject = subject.to_string();
        Self {
            id: Fingerprint::of(&(check, &subject)),
            check,
            subject,
            severity,
            status: Status::Open,
            policy: policy.to_owned(),
            summary: String::new(),
            fix: String::new(),
            consequence: None,
            permanent: None,
            before: None,
            after: None,
            example: None,
            undo: Vec::new(),
            accept: None,
            rescue: None,
            brake: None,
            stood: None,
            would_restore: None,
            restore_error: None,
            resolution: None,
            exposed_seconds: None,
            exemption: None,
            evidence: Fingerprint::default(),
            unknown: UnknownFields::default(),
        }
    }

    /// Evidence serves to compare findings, and is no part of what others may rely on.
    pub fn public(self) -> Self {
        Self {
            evidence: Fingerprint::default(),
            ..self
        }
    }

    /// The loss is for good, and the brake has not stopped it.
    pub fn is_losing_data(&self) -> bool {
        self.permanent == Some(true) && !self.brake.as_ref().is_some_and(Brake::has_stopped_all)
    }

    pub fn key(&self) -> FindingKey {
        (self.check, self.subject.clone())
    }

    #[cfg(test)]
    pub fn repeats(&self, other: &Self) -> bool {
        self.severity == other.severity && self.evidence == other.evidence
    }

    /// The setting that the finding is about.
    pub fn setting(&self) -> Option<Setting> {
        self.depends_on().first().copied()
    }

    /// The settings without which it cannot be told whether the finding still stands.
    pub fn depends_on(&self) -> Vec<Setting> {
        self.check.reads(&self.subject)
    }

    /// Whether it keeps the accepted state from following the bucket.
    pub fn holds_accepted_state(&self) -> bool {
        self.check.can_be_accepted()
    }

    /// "tag-changed (CostCenter)", safe to print.
    pub fn title(&self) -> String {
        match self.subject.as_str() {
            "" => self.check.to_string(),
            subject => format!("{} ({})", self.check, inline(subject)),
        }
    }

    /// Sorts the worst first.
    pub fn rank(&self) -> impl Ord + use<> {
        (
            Reverse(self.severity),
            self.status,
            self.check,
            self.subject.clone(),
        )
    }
}
