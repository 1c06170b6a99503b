//! All that the function asks of the world. `aws` answers with the real services, and `sandbox` from memory.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::domain::lifecycle::Disarmed;
use crate::domain::model::{Bucket, Lifecycle, Message, Snapshot, Tags, Topic};

/// No call takes longer than this many seconds, retries included. Leases count on it.
pub const MAX_CALL_SECONDS: i64 = 8;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// No retry will cure it, and the call had no effect.
    #[error("{0}")]
    Refused(String),
    /// A 5xx, throttling or a time-out. The call may have had its effect.
    #[error("{0}")]
    Transient(String),
}

pub type Answer<T> = Result<T, Failure>;

pub struct Page<T> {
    pub items: Vec<T>,
    /// Asks for the next page. An empty page may have one.
    pub next: Option<String>,
}

/// For a caller that has no deadline to keep between pages.
pub async fn all_pages<T>(
    mut fetch: impl AsyncFnMut(Option<&str>) -> Answer<Page<T>>,
) -> Answer<Vec<T>> {
    let mut page = fetch(None).await?;
    let mut all = page.items;
    while let Some(next) = page.next {
        page = fetch(Some(&next)).await?;
        all.append(&mut page.items);
    }
    Ok(all)
}

pub trait Ports: Clock + Buckets + Table + Queue + Topics {}
impl<P: Clock + Buckets + Table + Queue + Topics> Ports for P {}

/// Where a deployment keeps its state and sends its messages.
#[derive(Clone, Debug, Default)]
pub struct Resources {
    pub table: String,
    pub queue_url: String,
    pub topic_arns: BTreeMap<Topic, String>,
}

pub trait Clock {
    fn now(&self) -> Timestamp;
    async fn pause(&self, seconds: i64);
}

pub trait Buckets {
    /// One read of a bucket's rules, with whatever else it takes to write them back as they were.
    type RulesAsRead: AsRef<Lifecycle>;

    /// Reads all three settings at once. The bucket comes back with the region where it was found.
    async fn read(&self, bucket: &Bucket) -> (Bucket, Snapshot);
    async fn list(
        &self,
        account: &str,
        prefix: Option<&str>,
        page: Option<&str>,
    ) -> Answer<Page<Bucket>>;
    /// The organization's active accounts.
    async fn accounts(&self, page: Option<&str>) -> Answer<Page<String>>;
    /// Adds or overwrites these keys, and touches no other.
    async fn tag(&self, bucket: &Bucket, tags: &Tags) -> Answer<()>;
    async fn enable_versioning(&self, bucket: &Bucket) -> Answer<()>;
    async fn read_rules(&self, bucket: &Bucket) -> Answer<Self::RulesAsRead>;
    /// Writes `read` back with the rules of `disarmed` switched off. No port writes any other lifecycle.
    async fn disable_rules(
        &self,
        bucket: &Bucket,
        read: Self::RulesAsRead,
        disarmed: &Disarmed,
    ) -> Answer<()>;
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub partition: String,
    pub sort: String,
}

impl Key {
    pub fn new(partition: impl Into<String>, sort: impl Into<String>) -> Self {
        Self {
            partition: partition.into(),
            sort: sort.into(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub key: Key,
    pub format: u64,
    /// Counts the item's writes, from 1.
    pub version: u64,
    pub body: String,
    pub expires: Option<Timestamp>,
    pub indexed: Option<Indexed>,
}

/// What the table's index tells of a record without reading it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Indexed {
    pub account: String,
    /// A bucket's name, or for any other record its partition.
    pub name: String,
    /// Only a bucket has one.
    pub region: Option<String>,
    /// It has findings, open or exempted, or cannot be read.
    pub flagged: bool,
    /// An event has come for it.
    pub heard: bool,
}

impl Indexed {
    pub fn bucket(&self) -> Option<Bucket> {
        Some(Bucket::new(
            &self.name,
            &self.account,
            self.region.as_ref()?,
        ))
    }
}

pub trait Table {
    /// Always sees the last write.
    async fn get(&self, key: &Key) -> Answer<Option<Item>>;
    async fn put(&self, item: &Item) -> Answer<()>;
    /// Writes only over the version before the item's own, and tells whether it did.
    async fn swap(&self, item: &Item) -> Answer<bool>;
    async fn delete(&self, keys: &[Key]) -> Answer<()>;
    /// The items of a partition whose sort keys begin with `prefix`, in order.
    async fn range(&self, partition: &str, prefix: &str, page: Option<&str>) -> Answer<Page<Item>>;
    /// An account's indexed records in the order of their names, from after `page`. It may lag behind writes.
    async fn indexed(&self, account: &str, page: Option<&str>) -> Answer<Page<Indexed>>;
}

pub trait Queue {
    /// Each comes back to the function once or more, after at least `delay` seconds, of at most 900.
    async fn send(&self, bodies: &[String], delay: i64) -> Answer<()>;
}

pub trait Topics {
    async fn publish(&self, topic: Topic, message: &Message) -> Answer<()>;
}
