//! Decisions on reads that each test dictates: stale, failed, or in the same second as an event.

mod approving;
mod braking;
mod findings;
mod lifetime;
mod restoring;

use serde_json::json;

use super::*;
use crate::{
    domain::model::{
        About, ChangeKind, Check, Claim, Finding, Lifecycle, Read, Severity, TagEdit, Tags,
        Versioning, time::Seconds,
    },
    watcher::event::testing::{ACCOUNT, REGION, role},
    watcher::record::{Lease, Outgoing, Repair},
};

const NOTHING: [&str; 0] = [];
const SETTLE: i64 = 10;

pub fn at(second: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH.plus(second)
}

fn by_sweep() -> Cause {
    Cause {
        trigger: Trigger::sweep(),
        change: None,
        is_recheck: true,
        is_retry: false,
        is_wake_up: false,
    }
}

fn tags(key: &str, value: &str) -> Read<Tags> {
    Read::Value([(key.to_owned(), value.to_owned())].into())
}

fn tagging(key: &str, value: &str) -> ChangeKind {
    ChangeKind::Tags(TagEdit::merging(
        [(key.to_owned(), Claim::Exactly(Some(value.to_owned())))].into(),
    ))
}

fn expiring(days: u32) -> std::rc::Rc<Lifecycle> {
    serde_json::from_value(json!({"Rules": [{"Status": "Enabled", "Expiration": {"Days": days}}]}))
        .unwrap()
}

struct Script {
    config: Config,
    record: Record,
    /// What the next decision sees.
    bucket: Bucket,
    reads: Reads,
    is_missing: bool,
    events: u32,
    sent: Vec<Outgoing>,
}

impl Script {
    /// A bucket with the tag `Key=first` and nothing else, not yet seen. `entry` is the inside of one policy.
    fn new(entry: &str) -> Self {
        let bucket = Bucket::new("data", ACCOUNT, REGION);
        Self {
            config: Config {
                policy: Policy::of(&format!("{{name: p, {entry}}}")),
                settle: SETTLE,
                grace: 100,
                restore_tags: true,
                brake: BrakeSwitch::default(),
                own_role: Some(role("bucketwatch")),
                member_role: None,
                command_flags: String::new(),
            },
            record: Record::new(About::Bucket {
                bucket: bucket.clone(),
            }),
            bucket,
            reads: Reads {
                versioning: Read::Value(Versioning::Unversioned),
                lifecycle: Read::Value(Default::default()),
                tags: tags("Key", "first"),
                mfa_delete: false,
            },
            is_missing: false,
            events: 0,
            sent: Vec::new(),
        }
    }

    fn knowing(entry: &str) -> Self {
        let mut script = Self::new(entry);
        script.settle(0);
        script
    }

    /// Leaves the outbox as an invocation would that was killed after its write.
    fn decide(&mut self, second: i64, cause: &Cause) {
        let snapshot = if self.is_missing {
            Snapshot::Missing
        } else {
            Snapshot::Present(self.reads.clone())
        };
        let look = Look {
            bucket: self.bucket.clone(),
            snapshot,
            began: at(second),
        };
        self.record = decide(&self.config, self.record.clone(), &look, cause).record;
    }

    /// Gives each finding that is sent as "check:status", or "check:resolution".
    fn deliver(&mut self, second: i64, cause: &Cause) -> Vec<String> {
        self.decide(second, cause);
        self.record.conclude(|_| Outcome::Done, at(second), SETTLE);
        let word = |it: &Finding| match it.resolution {
            Some(resolution) => format!("{}:{resolution}", it.check),
            None => format!("{}:{}", it.check, it.status),
        };
        let news = self
            .record
            .outbox
            .iter()
            .flat_map(|outgoing| &outgoing.notice.findings)
            .map(word)
            .collect();
        self.sent.append(&mut self.record.outbox);
        news
    }

    fn event(&mut self, (time, arrived): (i64, i64), by: &str, kind: ChangeKind) -> Cause {
        self.events += 1;
        let trigger = Trigger {
            event_id: Some(self.events.to_string()),
            actor: Some(role(by)),
            ..Trigger::default()
        };
        let change = Change {
            trigger: trigger.clone(),
            time: at(time),
            arrived: at(arrived),
            kind,
        };
        Cause {
            trigger,
            change: Some(change),
            is_recheck: false,
            is_retry: false,
            is_wake_up: false,
        }
    }

    /// `times` are when the call was made, and when its event arrives.
    fn hear(&mut self, times: (i64, i64), by: &str, kind: ChangeKind) -> Vec<String> {
        let cause = self.event(times, by, kind);
        self.deliver(times.1, &cause)
    }

    fn sweep(&mut self, second: i64) -> Vec<String> {
        self.deliver(second, &by_sweep())
    }

    fn settle(&mut self, from: i64) -> Vec<String> {
        [self.sweep(from), self.sweep(from + SETTLE)].concat()
    }

    fn last(&self) -> &Outgoing {
        self.sent.last().unwrap()
    }

    fn last_finding(&self) -> &Finding {
        &self.last().notice.findings[0]
    }
}
