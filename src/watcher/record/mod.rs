//! All that is remembered of one bucket or account: the stored format.
//!
//! A field with a default may be added to a type that has [`UnknownFields`], since an older release then keeps it. Any
//! other change needs a new format and a migration, like `format_1`. Of the domain's types, a record holds only those
//! whose JSON is published or queued, and so is fixed anyway.

mod approval;
mod chronicle;
pub mod format_1;
mod history;
mod ledger;
mod outbox;
mod parts;
mod rules;
mod track;
mod watch;
mod watching;

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

#[cfg(test)]
pub use self::outbox::MAX_NOTICES;
pub use self::{
    approval::Approval,
    chronicle::{Braked, Chronicle, HarmfulSet, Put, Review, Sighting},
    history::Entry,
    ledger::By,
    outbox::{Destination, Intent, Lease, OnceMade, Outgoing, Repair},
    parts::{Edit, Part, Parts, Value, WHOLE, guards, key_of, set_part},
    rules::{RuleStore, RulesId},
    track::{Heard, Moment, Observed, Track},
    watch::Watch,
    watching::{Blind, Coverage, Gap, Spell, Watching},
};
use crate::domain::model::{
    About, Bucket, Claim, Finding, FindingKey, Fingerprint, PerSetting, Setting, Settings, Trigger,
    UnknownFields,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub about: About,
    /// Counts notices, so that each has an id of its own.
    pub notices: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub open: Vec<Open>,
    /// What exemptions hide at present, for audits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exempted: Vec<Finding>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outbox: Vec<Outgoing>,
    /// Entries that no notice carries, and that the lease's holder has yet to write to the history.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub owed_history: Vec<Entry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease: Option<Lease>,
    pub written_at: Option<Timestamp>,
    /// Of an account: when a sweep last worked through its buckets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub swept_at: Option<Timestamp>,
    #[serde(default)]
    pub existence: Existence,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// The last few groups that `accept --change` took this bucket with, so that a run can be finished by another.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accepted_changes: Vec<String>,
    #[serde(default)]
    pub memory: Memory,
    #[serde(default)]
    pub watching: Watching,
    /// The rules that the rest of the record points to. They can be large, and are stored apart.
    #[serde(skip)]
    pub rules: RuleStore,
    #[serde(flatten)]
    unknown: UnknownFields,
}

/// What outlasts a deletion, so that late events are still put in their place.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Existence {
    pub presence: Presence,
    pub exists: Track<bool, Claim<bool>>,
    /// The newest `CreateBucket`: its time, and when it arrived.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created: Option<(Timestamp, Timestamp)>,
    /// Its event, until it is known to have made a new bucket.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub creator: Option<Trigger>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deleted_at: Option<Timestamp>,
    /// The time of the newest event that needed the bucket to exist.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alive_at: Option<Timestamp>,
    /// The last few events, to know a repeat.
    pub heard: Vec<Fingerprint>,
    #[serde(flatten)]
    unknown: UnknownFields,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Presence {
    #[default]
    #[serde(rename = "unseen")]
    Unseen,
    #[serde(rename = "present")]
    Present,
    #[serde(rename = "gone")]
    Gone,
}

/// What is forgotten with the bucket.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub watches: PerSetting<Watch>,
    pub chronicle: Chronicle,
    pub first_read_at: Option<Timestamp>,
    pub accepted_since: Option<Timestamp>,
    /// Who created the bucket, until its first state has been judged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub creator: Option<Trigger>,
    /// The findings that were fixed in the last day, to know one that flaps.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fixes: Vec<Fix>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grace_until: Option<Timestamp>,
    #[serde(flatten)]
    unknown: UnknownFields,
}

/// A finding that has been told, and has not ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Open {
    pub finding: Finding,
    pub since: Timestamp,
    /// What was read when it last fired. If that stands and the finding does not, the policy has changed.
    pub basis: Fingerprint,
    /// Accepting the present state would end it.
    #[serde(default)]
    pub can_be_accepted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted_by: Option<Trigger>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flapping: Option<Flapping>,
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fix {
    pub finding: FindingKey,
    pub time: Timestamp,
    pub by: Option<String>,
}

/// Of a finding that keeps coming back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flapping {
    pub breaker: Option<String>,
    pub mender: Option<String>,
    /// When it resolves, if its setting stays right. `None` while that is wrong.
    pub ends_at: Option<Timestamp>,
}

impl Open {
    pub fn new(finding: Finding, since: Timestamp) -> Self {
        Self {
            finding,
            since,
            basis: Fingerprint::default(),
            can_be_accepted: false,
            accepted_by: None,
            flapping: None,
            unknown: UnknownFields::default(),
        }
    }
}

impl Record {
    pub fn new(about: About) -> Self {
        Self {
            about,
            notices: 0,
            open: Vec::new(),
            exempted: Vec::new(),
            outbox: Vec::new(),
            owed_history: Vec::new(),
            lease: None,
            written_at: None,
            swept_at: None,
            existence: Existence::default(),
            approval: None,
            accepted_changes: Vec::new(),
            memory: Memory::default(),
            watching: Watching::default(),
            rules: RuleStore::default(),
            unknown: UnknownFields::default(),
        }
    }

    pub fn bucket(&self) -> Option<&Bucket> {
        self.about.bucket()
    }

    /// The bucket, if it was there at the last settled look.
    pub fn known_bucket(&self) -> Option<&Bucket> {
        match self.existence.presence {
            Presence::Present => self.bucket(),
            Presence::Unseen | Presence::Gone => None,
        }
    }

    /// The bucket, if it was there at the last look, settled or not.
    pub fn sighted_bucket(&self) -> Option<&Bucket> {
        self.bucket()
            .filter(|_| self.existence.exists.seen == Some(true))
    }

    /// Worst first.
    pub fn open_findings(&self) -> Vec<Finding> {
        let mut findings: Vec<Finding> =
            self.open.iter().map(|open| open.finding.clone()).collect();
        findings.sort_by_cached_key(Finding::rank);
        findings
    }

    pub fn accepted(&self) -> Settings {
        self.memory.accepted(&self.rules)
    }

    /// Each setting as it last settled.
    pub fn in_force(&self) -> Settings {
        let watches = &self.memory.watches;
        self.rules.settings(|setting| watches[setting].in_force())
    }

    pub fn last_read(&self) -> Settings {
        let watches = &self.memory.watches;
        self.rules
            .settings(|setting| watches[setting].track.last_read())
    }

    /// Has rules that no longer count written to the history, where an undo or a rescue can find them.
    pub fn keep_in_history(&mut self, rules: &RulesId, time: Timestamp) {
        let entry = Entry::Rules {
            time,
            replaced: rules.clone(),
        };
        if !self.owed_history.contains(&entry) {
            self.owed_history.push(entry);
        }
    }

    /// Lets go of the rules that nothing points to any more.
    pub fn drop_unused_rules(&mut self) {
        let watched = self.memory.watches.values().flat_map(Watch::values);
        let approved = self.approval.iter().flat_map(Approval::values);
        let used: BTreeSet<&Fingerprint> = watched
            .chain(approved)
            .filter_map(Value::rules)
            .chain(self.memory.chronicle.rules_in_use())
            .chain(self.owed_history.iter().flat_map(Entry::rules))
            .map(|id| &id.exact)
            .collect();
        self.rules.retain(&used);
    }

    pub fn is_leased(&self, now: Timestamp) -> bool {
        self.lease.is_some_and(|lease| now < lease.until)
    }

    /// Whether there is work for the holder of a lease.
    pub fn owes_anything(&self) -> bool {
        !self.outbox.is_empty() || !self.owed_history.is_empty()
    }

    /// The first time after `now` at which a read would settle something.
    pub fn next_due(&self, now: Timestamp, settle: i64) -> Option<Timestamp> {
        let watches = &self.memory.watches;
        let settings = Setting::VARIANTS
            .iter()
            .map(|&setting| watches[setting].track.due(settle));
        let others = [self.existence.exists.due(settle), self.memory.grace_until];
        let flapping = self.open.iter().map(|it| it.flapping.as_ref()?.ends_at);
        let dues = settings.chain(others).chain(flapping).flatten();
        dues.filter(|due| *due > now).min()
    }
}

impl Memory {
    pub fn accepted(&self, rules: &RuleStore) -> Settings {
        rules.settings(|setting| self.watches[setting].accepted())
    }

    pub fn accepted_rules(&self) -> Option<&RulesId> {
        self.watches[Setting::Lifecycle]
            .accepted()?
            .get(WHOLE)?
            .rules()
    }

    pub fn is_in_grace(&self) -> bool {
        self.grace_until.is_some()
    }
}
