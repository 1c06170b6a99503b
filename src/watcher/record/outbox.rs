//! What a record owes the world: repairs to make, and notices to send.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Record, RulesId, Value, WHOLE};
use crate::domain::model::{
    About, Brake, Finding, FindingKey, Fingerprint, Notice, Setting, Status, Topic, Trigger,
    UnknownFields, Versioning, time::Seconds,
};

/// While a topic is broken its notices pile up. Past this many, the oldest are merged.
pub const MAX_NOTICES: usize = 10;
/// A merged notice keeps every open finding, and so many of the others.
const MAX_ENDED_FINDINGS: usize = 10;
/// An outbox is stuck once it has so many notices, or one that has waited for so many seconds.
const STUCK_NOTICES: usize = 4;
const STUCK_SECONDS: i64 = 600;

/// A notice that is recorded, and not yet everywhere it must go.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outgoing {
    pub notice: Notice,
    /// Finer than the notice's own time, to keep the history in order.
    pub decided: Timestamp,
    /// People get it by itself, as far as their rate limit allows, rather than in a digest.
    pub urgent: bool,
    /// Repairs to make first. The notice waits for their outcome.
    pub intents: Vec<Intent>,
    pub delivered: BTreeSet<Destination>,
    #[serde(flatten)]
    unknown: UnknownFields,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Destination {
    #[serde(rename = "topic")]
    Topic(Topic),
    #[serde(rename = "history")]
    History,
}

/// A repair that is decided and stored, for one finding that it answers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub repair: Repair,
    pub finding: FindingKey,
    /// An earlier notice told of the finding, so a repair that changes nothing is no news.
    pub announced: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub once_made: Option<OnceMade>,
}

/// What a finding that stays open says once its repair has been made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OnceMade {
    pub consequence: Option<String>,
    pub fix: String,
    pub brake: Brake,
}

/// Every write that bucketwatch can make to a bucket.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind")]
pub enum Repair {
    #[serde(rename = "set_tag")]
    SetTag { key: String, value: String },
    #[serde(rename = "enable_versioning")]
    EnableVersioning,
    #[serde(rename = "disable_rules")]
    DisableRules {
        read: RulesId,
        /// The rules to switch off, counted from 0.
        places: Vec<usize>,
        write: RulesId,
    },
}

impl Repair {
    /// The setting that it writes, and the key of the part.
    pub fn target(&self) -> (Setting, &str) {
        match self {
            Self::SetTag { key, .. } => (Setting::Tags, key),
            Self::EnableVersioning => (Setting::Versioning, WHOLE),
            Self::DisableRules { .. } => (Setting::Lifecycle, WHOLE),
        }
    }

    /// What that part is afterwards.
    pub fn value(&self) -> Value {
        match self {
            Self::SetTag { value, .. } => Value::Text(value.clone()),
            Self::EnableVersioning => Versioning::Enabled.into(),
            Self::DisableRules { write, .. } => Value::Rules(write.clone()),
        }
    }

    /// A restore puts the right value back, and so ends its finding. The brake only stops the harm.
    pub fn is_restore(&self) -> bool {
        match self {
            Self::SetTag { .. } | Self::EnableVersioning => true,
            Self::DisableRules { .. } => false,
        }
    }
}

/// The right to repair and publish. Lambda may run any number of invocations for one bucket at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    pub until: Timestamp,
    /// The version of the record that granted it, which no other holder can have.
    pub granted: u64,
}

impl Outgoing {
    /// Takes in the notice before it. Of a finding that is in both, the later word stands.
    fn absorb(&mut self, earlier: Self) {
        let notice = &mut self.notice;
        let mut findings = earlier.notice.findings;
        findings.retain(|old| notice.findings.iter().all(|new| new.id != old.id));
        findings.append(&mut notice.findings);
        // What has been told nowhere matters more than the end of what has.
        findings.sort_by_cached_key(|it| (it.status == Status::Resolved, it.rank()));
        let (open, mut ended): (Vec<_>, Vec<_>) = findings
            .into_iter()
            .partition(|it| it.status == Status::Open);
        notice.omitted += earlier.notice.omitted + ended.len().saturating_sub(MAX_ENDED_FINDINGS);
        ended.truncate(MAX_ENDED_FINDINGS);
        notice.findings = [open, ended].concat();
        notice.put_worst_first();
        notice.id = Fingerprint::of(&(&earlier.notice.id, &notice.id));
        notice.trigger.caused = false;
        self.urgent |= earlier.urgent;
        self.delivered.retain(|to| earlier.delivered.contains(to));
    }
}

impl Record {
    /// Merges the oldest notices while there are too many. One that waits for a repair is left alone.
    pub fn bound_outbox(&mut self) {
        while self.outbox.len() > MAX_NOTICES
            && self.outbox.iter().take(2).all(|it| it.intents.is_empty())
        {
            let oldest = self.outbox.remove(0);
            if let Some(next) = self.outbox.first_mut() {
                next.absorb(oldest);
            }
        }
    }

    pub fn is_outbox_stuck(&self, now: Timestamp) -> bool {
        let is_old = |oldest: &Outgoing| oldest.decided.plus(STUCK_SECONDS) < now;
        self.outbox.len() >= STUCK_NOTICES || self.outbox.first().is_some_and(is_old)
    }

    /// Puts an urgent notice in the outbox.
    pub fn announce(
        &mut self,
        findings: Vec<Finding>,
        trigger: Trigger,
        now: Timestamp,
    ) -> &mut Outgoing {
        self.notices = self.notices.saturating_add(1);
        // The time tells this record from an earlier one of the same name, whose count began at 1 too. It does no
        // harm to retries, as an id is published only once it is stored.
        let id = Fingerprint::of(&(&self.about, self.notices, now));
        let mut about = self.about.clone();
        if let About::Bucket { bucket } = &mut about {
            bucket.team = self.watching.team().map(str::to_owned);
        }
        self.outbox.push_mut(Outgoing {
            notice: Notice::new(about, id, now.whole_second(), trigger, findings),
            decided: now,
            urgent: true,
            intents: Vec::new(),
            delivered: BTreeSet::new(),
            unknown: UnknownFields::default(),
        })
    }

    /// The notice with this id, if it is still in the outbox.
    pub fn outgoing(&mut self, id: &Fingerprint) -> Option<&mut Outgoing> {
        self.outbox.iter_mut().find(|it| it.notice.id == *id)
    }

    pub fn intents(&self) -> impl Iterator<Item = &Intent> {
        self.outbox.iter().flat_map(|outgoing| &outgoing.intents)
    }
}
