//! The ports as AWS may be on a bad day: slow, stale, failing and refusing.

use std::rc::Rc;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::{
    story::{Part, RulesRead, State, Use, Writer},
    world::{Right, Sabotage, World},
};
use crate::{
    domain::model::{Bucket, Message, Read, Reads, Setting, Snapshot, Tags, Topic, time::Seconds},
    domain::{
        lifecycle::Disarmed,
        model::{Lifecycle, Versioning},
    },
    watcher::{
        ports::{
            Answer, Buckets, Clock, Failure, Indexed, Item, Key, MAX_CALL_SECONDS, Page, Queue,
            Table, Topics,
        },
        sandbox::Contents,
    },
};

/// For so many seconds after a write, a read may show what was there before.
pub const STALE: i64 = 30;

fn denied<T>() -> Answer<T> {
    Err(Failure::Refused("AccessDenied".into()))
}

impl World {
    fn is_sabotaged(&self, how: Sabotage) -> bool {
        self.options.sabotage == Some(how) && self.dice.chance("sabotage", 0.3)
    }

    /// A call may fail on its way there, with no effect, or on its way back. Other invocations run meanwhile.
    async fn call<T>(
        &self,
        name: &'static str,
        effect: impl Future<Output = Answer<T>>,
    ) -> Answer<T> {
        let time_out = self.now().plus(MAX_CALL_SECONDS);
        self.travel(name, time_out).await?;
        let answer = effect.await;
        self.travel(name, time_out).await?;
        answer
    }

    async fn travel(&self, name: &'static str, time_out: Timestamp) -> Answer<()> {
        let weather = self.weather.get();
        // A stall can be longer than a lease, as when the whole process is held up.
        let longest = match self.dice.chance(name, weather.failures / 10.0) {
            true => 30_000,
            false => weather.max_latency_millis,
        };
        let arrival = self.now() + self.dice.millis(name, 1..longest);
        let fails = self.dice.chance(name, weather.failures / 2.0);
        self.sleep_until(arrival).await;
        if fails || self.now() >= time_out {
            self.trace(|| format!("a {name} failed"));
            return Err(Failure::Transient("InternalError".into()));
        }
        Ok(())
    }

    fn state_or_stale(&self, name: &str, purpose: &'static str) -> State {
        let stories = self.stories.borrow();
        let writes = stories[name].writes.iter();
        let recent = writes.filter(|write| self.now() < write.time.plus(STALE));
        let stale: Vec<_> = recent.filter_map(|write| write.before.as_ref()).collect();
        if !stale.is_empty() && self.dice.chance(purpose, 0.3) {
            return Some(self.dice.pick(purpose, &stale).clone());
        }
        stories[name].state()
    }

    /// `None` if there is no such bucket.
    async fn read_setting<T: Serialize>(
        &self,
        bucket: &Bucket,
        setting: Setting,
        part: impl Fn(Contents) -> T,
    ) -> Option<Read<T>> {
        let name = match setting {
            Setting::Versioning => "read of versioning",
            Setting::Lifecycle => "read of the lifecycle",
            Setting::Tags => "read of tags",
        };
        let read = async {
            let Some((found, contents)) = self.state_or_stale(&bucket.name, name) else {
                self.trace(|| format!("{name} of {}: no such bucket", bucket.name));
                return Ok(None);
            };
            let right = Right::Read(bucket.name.clone(), setting);
            if found.account != bucket.account || self.is_denied(&right) {
                self.trace(|| format!("{name} of {}: denied", bucket.name));
                return denied();
            }
            let value = part(contents);
            self.trace(|| format!("{name} of {}: {}", bucket.name, json!(value)));
            Ok(Some(value))
        };
        match self.call(name, read).await {
            Ok(value) => value.map(Read::Value),
            Err(Failure::Refused(cause)) => Some(Read::Refused(cause)),
            Err(Failure::Transient(cause)) => Some(Read::Failed(cause)),
        }
    }

    async fn read_lifecycle(&self, bucket: &Bucket, used_for: Use) -> Option<Read<Rc<Lifecycle>>> {
        let noted = |contents: Contents| {
            let mut stories = self.stories.borrow_mut();
            let story = stories.get_mut(&bucket.name).unwrap();
            story.reads.push(RulesRead {
                time: self.now(),
                invocation: self.invocation.get(),
                rules: contents.lifecycle.clone(),
                used_for,
                is_dropped: false,
                is_judged: false,
            });
            contents.lifecycle
        };
        if used_for == Use::Judging {
            self.note_new_look(&bucket.name);
        }
        self.read_setting(bucket, Setting::Lifecycle, noted).await
    }

    async fn repair(
        &self,
        bucket: &Bucket,
        part: Part,
        change: impl FnOnce(&mut Contents),
    ) -> Answer<()> {
        let write = async {
            let Some((found, mut contents)) = self.state(&bucket.name) else {
                return Err(Failure::Refused("NoSuchBucket".into()));
            };
            let right = Right::Write(bucket.name.clone());
            if found.account != bucket.account || self.is_denied(&right) {
                self.transcribe(|| format!("a write of {part:?} to {} was denied", bucket.name));
                return denied();
            }
            change(&mut contents);
            self.write(
                &bucket.name,
                Writer::Function,
                part,
                Some((found, contents)),
            );
            Ok(())
        };
        self.call("write to a bucket", write).await
    }
}

impl Clock for World {
    fn now(&self) -> Timestamp {
        self.sandbox.now()
    }

    async fn pause(&self, seconds: i64) {
        self.sleep_until(self.now().plus(seconds)).await;
    }
}

impl Buckets for World {
    type RulesAsRead = Rc<Lifecycle>;

    async fn enable_versioning(&self, bucket: &Bucket) -> Answer<()> {
        let enable = |contents: &mut Contents| contents.versioning = Versioning::Enabled;
        self.repair(bucket, Part::Versioning, enable).await
    }

    async fn read_rules(&self, bucket: &Bucket) -> Answer<Rc<Lifecycle>> {
        match self.read_lifecycle(bucket, Use::Braking).await {
            Some(Read::Value(rules)) => Ok(rules),
            Some(Read::Refused(cause)) => Err(Failure::Refused(cause)),
            Some(Read::Failed(cause)) => Err(Failure::Transient(cause)),
            None => Err(Failure::Refused("NoSuchBucket".into())),
        }
    }

    async fn disable_rules(
        &self,
        bucket: &Bucket,
        _: Rc<Lifecycle>,
        disarmed: &Disarmed,
    ) -> Answer<()> {
        let mut written = disarmed.written();
        if self.options.sabotage == Some(Sabotage::LoseBrakes) {
            return Ok(());
        }
        if self.is_sabotaged(Sabotage::DisableEveryRule) {
            written = Disarmed::new(written.clone(), 0..written.rules.len()).written();
        }
        let disable = |contents: &mut Contents| contents.lifecycle = written;
        self.repair(bucket, Part::Lifecycle, disable).await
    }

    async fn read(&self, bucket: &Bucket) -> (Bucket, Snapshot) {
        let reads = futures::join!(
            self.read_setting(bucket, Setting::Versioning, |it| it.versioning),
            self.read_lifecycle(bucket, Use::Judging),
            self.read_setting(bucket, Setting::Tags, |it| it.tags)
        );
        let snapshot = match reads {
            (Some(versioning), Some(lifecycle), Some(tags)) => Snapshot::Present(Reads {
                versioning,
                lifecycle,
                tags,
                mfa_delete: false,
            }),
            _ => Snapshot::Missing,
        };
        (bucket.clone(), snapshot)
    }

    async fn list(
        &self,
        account: &str,
        prefix: Option<&str>,
        page: Option<&str>,
    ) -> Answer<Page<Bucket>> {
        let list = async {
            if self.is_denied(&Right::List(account.to_owned())) {
                return denied();
            }
            self.sandbox.list(account, prefix, page).await
        };
        self.call("listing", list).await
    }

    async fn accounts(&self, page: Option<&str>) -> Answer<Page<String>> {
        self.call("listing", self.sandbox.accounts(page)).await
    }

    async fn tag(&self, bucket: &Bucket, tags: &Tags) -> Answer<()> {
        let mut tags = tags.clone();
        if self.is_sabotaged(Sabotage::WriteOtherValues) {
            tags.values_mut().for_each(|value| value.push('x'));
        }
        let part = Part::Tags(tags.keys().cloned().collect());
        self.repair(bucket, part, |contents| contents.tags.extend(tags))
            .await
    }
}

impl Table for World {
    async fn get(&self, key: &Key) -> Answer<Option<Item>> {
        self.call("get", self.sandbox.get(key)).await
    }

    async fn put(&self, item: &Item) -> Answer<()> {
        self.call("put", self.sandbox.put(item)).await
    }

    async fn swap(&self, item: &Item) -> Answer<bool> {
        let write = async {
            let mut is_written = self.sandbox.swap(item).await?;
            if !is_written && self.options.sabotage == Some(Sabotage::IgnoreConditions) {
                self.sandbox.put(item).await?;
                is_written = true;
            }
            if !is_written {
                self.trace(|| format!("lost the race for {:?}", item.key));
                return Ok(false);
            }
            self.trace(|| format!("stored {:?} {}", item.key, item.body));
            self.committed
                .borrow_mut()
                .insert(item.key.partition.clone());
            // When an answer is lost, the SDK's own second attempt meets the first one's write.
            let is_answer_lost = self.dice.chance("swap", self.weather.get().failures / 2.0);
            Ok(!is_answer_lost)
        };
        self.call("swap", write).await
    }

    async fn delete(&self, keys: &[Key]) -> Answer<()> {
        self.call("delete", self.sandbox.delete(keys)).await
    }

    async fn range(&self, partition: &str, prefix: &str, page: Option<&str>) -> Answer<Page<Item>> {
        self.call("query", self.sandbox.range(partition, prefix, page))
            .await
    }

    async fn indexed(&self, account: &str, page: Option<&str>) -> Answer<Page<Indexed>> {
        self.call("query", self.sandbox.indexed(account, page))
            .await
    }
}

impl Queue for World {
    async fn send(&self, bodies: &[String], delay: i64) -> Answer<()> {
        if self.is_sabotaged(Sabotage::LoseMessages) {
            return Ok(());
        }
        self.call("send", self.sandbox.send(bodies, delay)).await
    }
}

impl Topics for World {
    async fn publish(&self, topic: Topic, message: &Message) -> Answer<()> {
        if self.is_sabotaged(Sabotage::LoseNotices) {
            return Ok(());
        }
        let publish = async {
            self.transcribe(|| {
                let subject = &message.subject;
                let attributes = &message.attributes;
                let body = message.body.replace('\n', "\\n");
                format!("published to {topic}: {subject} {attributes:?} {body}")
            });
            self.publish_times.borrow_mut().push(self.now());
            self.sandbox.publish(topic, message).await
        };
        self.call("publish", publish).await
    }
}
