//! The function's behaviour, through its own handler on a sandbox.

mod accepting;
mod braking;
mod digests;
mod drills;
mod fleet;
mod incidents;
mod lifetime;
mod owners;
mod racing;
mod restoring;
mod storage;
mod teams;
mod widenings;

use std::cell::RefCell;

use anyhow::Result;
use futures::FutureExt;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    Invocation, Job, Metrics, Setup,
    store::{self, Stored},
};
use crate::{
    domain::{
        model::{Bucket, Notice, Status, Tags, Topic, time::Seconds},
        policy::Policy,
    },
    watcher::{
        event::{
            Payload,
            testing::{ACCOUNT, REGION, logged_tags, record, role},
        },
        ports::Clock,
        sandbox::{Contents, Sandbox},
    },
};

/// One deployment, and by default one bucket, `data`.
pub struct World {
    pub sandbox: Sandbox,
    pub setup: Setup,
    pub metrics: Metrics,
    pub notices: Vec<Notice>,
}

/// The sandbox never has to wait.
pub fn finish<T>(future: impl Future<Output = T>) -> T {
    future.now_or_never().unwrap()
}

pub fn expiry(days: u32, prefix: &str) -> Value {
    json!({"Status": "Enabled", "Filter": {"Prefix": prefix}, "Expiration": {"Days": days}})
}

impl World {
    /// `entry` is the inside of one policy, in YAML's flow style.
    pub fn new(entry: &str) -> Self {
        let mut setup = Setup::new(Policy::of(&format!("{{name: p, {entry}}}")));
        (setup.config.restore_tags, setup.config.own_role) = (true, Some(role("bucketwatch")));
        let sandbox = Sandbox::at(Timestamp::from_second(1_800_000_000).unwrap());
        Self {
            sandbox,
            setup,
            metrics: Metrics::default(),
            notices: Vec::new(),
        }
    }

    /// With `data` as these rules and tags, and accepted so.
    pub fn knowing(entry: &str, rules: &[Value], tags: &[(&str, &str)]) -> Self {
        let mut world = Self::new(entry);
        let lifecycle = serde_json::from_value(json!({"Rules": rules})).unwrap();
        let tags = tags
            .iter()
            .map(|&(key, value)| (key.into(), value.into()))
            .collect();
        world.add(
            "data",
            Contents {
                lifecycle,
                tags,
                ..Contents::default()
            },
        );
        world.sweep();
        world
    }

    pub fn add(&self, name: &str, contents: Contents) {
        self.sandbox
            .add(Bucket::new(name, ACCOUNT, REGION), contents);
    }

    pub fn tags(&self) -> Tags {
        self.sandbox.buckets.borrow()["data"].1.tags.clone()
    }

    pub fn stored(&self) -> Stored {
        finish(Stored::load(
            &self.sandbox,
            &store::bucket_partition("data"),
        ))
        .unwrap()
        .unwrap()
    }

    /// Makes a call on `data`, a second after whatever came before, and returns its event.
    pub fn call(&mut self, name: &str, parameters: Value, by: &str) -> Value {
        self.call_on("data", name, parameters, by)
    }

    pub fn call_on(&mut self, bucket: &str, name: &str, parameters: Value, by: &str) -> Value {
        self.wait(1);
        let event = record(name, bucket, parameters, by, self.sandbox.now());
        let Ok(Payload::Requests(requests)) = Payload::parse(event.clone()) else {
            panic!("{event}")
        };
        self.sandbox.apply(
            &Bucket::new(bucket, ACCOUNT, REGION),
            &requests[0].event().unwrap().kind,
        );
        event
    }

    pub fn put_rules(&mut self, rules: &[Value], by: &str) -> Value {
        self.call(
            "PutBucketLifecycle",
            json!({"LifecycleConfiguration": {"Rule": rules}}),
            by,
        )
    }

    pub fn put_versioning(&mut self, status: &str, by: &str) -> Value {
        self.call(
            "PutBucketVersioning",
            json!({"VersioningConfiguration": {"Status": status}}),
            by,
        )
    }

    pub fn tag(&mut self, key: &str, value: &str, by: &str) -> Value {
        let event = self.call(
            "TagResource",
            json!({"TagResourceRequest": {"Tags": logged_tags([(key, value)])}}),
            by,
        );
        // The bucket has the spelling that the event may have lost.
        self.sandbox
            .buckets
            .borrow_mut()
            .get_mut("data")
            .unwrap()
            .1
            .tags
            .insert(key.into(), value.into());
        event
    }

    fn invoke<T>(&mut self, work: impl AsyncFnOnce(&Invocation<Sandbox>) -> T) -> T {
        let metrics = RefCell::new(std::mem::take(&mut self.metrics));
        let invocation = Invocation {
            ports: &self.sandbox,
            setup: &self.setup,
            account: ACCOUNT,
            region: REGION,
            deadline: Timestamp::MAX,
            metrics,
        };
        let outcome = finish(work(&invocation));
        self.metrics = invocation.metrics.take();
        outcome
    }

    pub fn handle(&mut self, payload: Value) -> Result<Value> {
        self.invoke(async |invocation| invocation.handle(payload).await)
    }

    /// Runs the messages that fall due meanwhile.
    pub fn wait(&mut self, seconds: i64) {
        let until = self.sandbox.now().plus(seconds);
        while let Some(body) = self.sandbox.receive(until) {
            self.invoke(async |invocation| invocation.run(Job::decode(&body)?, false).await)
                .unwrap();
        }
        self.sandbox.advance_to(until);
    }

    /// The findings published since the last call, each as "check" if it is open, and else as "check:status".
    pub fn news(&mut self) -> Vec<String> {
        let all = self
            .published(Topic::Json)
            .into_iter()
            .map(|body| serde_json::from_str::<Notice>(&body).unwrap());
        let fresh: Vec<Notice> = all.skip(self.notices.len()).collect();
        let words = fresh
            .iter()
            .flat_map(|notice| &notice.findings)
            .map(|finding| match (finding.status, finding.resolution) {
                (Status::Open, _) => finding.check.to_string(),
                (_, Some(resolution)) => format!("{}:{resolution}", finding.check),
                (status, None) => format!("{}:{status}", finding.check),
            });
        let words = words.collect();
        self.notices.extend(fresh);
        words
    }

    pub fn published(&self, topic: Topic) -> Vec<String> {
        self.sandbox
            .published
            .borrow()
            .iter()
            .filter(|(to, _)| *to == topic)
            .map(|(_, message)| message.body.clone())
            .collect()
    }

    pub fn last(&self) -> &Notice {
        self.notices.last().unwrap()
    }

    /// Delivers the payloads, and returns the news once all has settled.
    pub fn send(&mut self, payloads: impl IntoIterator<Item = Value>) -> Vec<String> {
        payloads
            .into_iter()
            .for_each(|payload| _ = self.handle(payload).unwrap());
        self.wait(2_000);
        self.news()
    }

    pub fn sweep(&mut self) -> Vec<String> {
        self.send([json!({"source": "aws.events", "detail-type": "Scheduled Event", "detail": {}})])
    }
}

pub const NOTHING: [&str; 0] = [];

#[test]
fn in_a_batch_only_the_bad_message_fails() {
    let mut world = World::new("versioning: {allow: enabled}");
    world.add("data", Contents::default());
    let check = json!(Job::check(
        &Bucket::new("data", ACCOUNT, REGION),
        crate::domain::model::Trigger::sweep()
    ))
    .to_string();
    let message =
        |id: &str, body: &str| json!({"messageId": id, "body": body, "eventSource": "aws:sqs"});
    let batch = json!({"Records": [message("good", &check), message("bad", "{"), message("again", &check)]});
    assert_eq!(
        world.handle(batch).unwrap(),
        json!({"batchItemFailures": [{"itemIdentifier": "bad"}]})
    );
    assert_eq!(world.news(), ["versioning-state"]);
}

#[test]
fn a_check_by_hand_says_so() {
    let mut world = World::new("versioning: {allow: enabled}");
    world.add("data", Contents::default());
    assert_eq!(
        world.send([json!({"bucket": "data"})]),
        ["versioning-state"]
    );
    assert_eq!(world.last().trigger.event, "manual");
}

#[test]
fn a_bucket_that_is_not_there_leaves_no_record() {
    let mut world = World::new("versioning: {allow: enabled}");
    assert_eq!(world.send([json!({"bucket": "misspelled"})]), NOTHING);
    assert!(world.sandbox.items.borrow().is_empty());
}

#[test]
fn a_watched_call_that_names_no_bucket_is_counted() {
    let mut world = World::new("versioning: {allow: enabled}");
    for (call, is_handled) in [("TagResource", true), ("PutBucketVersioning", false)] {
        let mut event = record(call, "data", json!({}), "admin", world.sandbox.now());
        event["requestParameters"] = Value::Null;
        event["resources"] = Value::Null;
        assert_eq!(world.handle(event).is_ok(), is_handled, "{call}");
    }
    assert_eq!(world.metrics.unplaced_events, 2);
}

#[test]
fn slow_sends_renew_their_lease_before_they_would_outlast_it() {
    let writes_of_the_record = |seconds_for_a_publish| {
        let mut world = World::knowing("versioning: {allow: unversioned}", &[], &[]);
        world
            .sandbox
            .seconds_for_a_publish
            .set(seconds_for_a_publish);
        let before = world.stored().version;
        let event = world.put_versioning("Enabled", "terraform");
        world.handle(event).unwrap();
        for topic in [Topic::Json, Topic::Text, Topic::Chat] {
            assert_eq!(world.published(topic).len(), 1, "{topic}");
        }
        world.stored().version - before
    };
    assert_eq!(writes_of_the_record(7), writes_of_the_record(0) + 1);
}
