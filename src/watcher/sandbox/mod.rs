//! The ports in memory, with a clock that moves only when it is told to.

mod file;

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use jiff::Timestamp;

pub use self::file::SandboxFile;
use crate::{
    domain::lifecycle::Disarmed,
    domain::model::{
        Bucket, ChangeKind, Claim, Lifecycle, Message, OtherTags, Read, Reads, Snapshot, Tags,
        Topic, Versioning, time::Seconds,
    },
    watcher::ports::{
        Answer, Buckets, Clock, Failure, Indexed, Item, Key, Page, Queue, Table, Topics,
    },
};

/// DynamoDB's limit, which the store must keep to here as well.
const MAX_ITEM_BYTES: usize = 400_000;
const PAGE: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contents {
    pub versioning: Versioning,
    pub lifecycle: Rc<Lifecycle>,
    pub tags: Tags,
    pub mfa_delete: bool,
}

impl Default for Contents {
    fn default() -> Self {
        Self {
            versioning: Versioning::Unversioned,
            lifecycle: Rc::default(),
            tags: Tags::new(),
            mfa_delete: false,
        }
    }
}

impl Contents {
    pub fn reads(&self) -> Reads {
        let Self {
            versioning,
            lifecycle,
            tags,
            mfa_delete,
        } = self.clone();
        Reads {
            versioning: Read::Value(versioning),
            lifecycle: Read::Value(lifecycle),
            tags: Read::Value(tags),
            mfa_delete,
        }
    }

    /// Does what the call did. Tells whether its event says enough for that.
    fn apply(&mut self, change: &ChangeKind) -> bool {
        match change {
            ChangeKind::Versioning(claim) => claim
                .value()
                .map(|state| self.versioning = *state)
                .is_some(),
            ChangeKind::Lifecycle(claim) => claim
                .value()
                .map(|rules| self.lifecycle = rules.clone())
                .is_some(),
            ChangeKind::Tags(edit) => {
                for key in self.tags.clone().keys().chain(edit.named.keys()) {
                    // Where CloudTrail made a number of a value that is there already, its spelling stays.
                    let claim = edit
                        .claim(key)
                        .filter(|claim| !claim.agrees_with(&self.tags.get(key).cloned()));
                    match claim.as_ref().and_then(Claim::value) {
                        Some(Some(value)) => self.tags.insert(key.clone(), value.clone()),
                        Some(None) => self.tags.remove(key),
                        None => None,
                    };
                }
                edit.others != OtherTags::Unknown
                    && edit.named.values().all(|claim| claim.value().is_some())
            }
            ChangeKind::Created(_) | ChangeKind::Deleted => true,
        }
    }
}

#[derive(Default)]
pub struct Sandbox {
    clock: Cell<Timestamp>,
    pub buckets: RefCell<BTreeMap<String, (Bucket, Contents)>>,
    pub items: RefCell<BTreeMap<Key, Item>>,
    /// By when they are due, and then in the order sent.
    queue: RefCell<BTreeMap<(Timestamp, u64), String>>,
    sent: Cell<u64>,
    pub published: RefCell<Vec<(Topic, Message)>>,
    /// The buckets that answer every read with this refusal or failure.
    pub closed: RefCell<BTreeMap<String, Failure>>,
    pub refuses_deletes: Cell<bool>,
    /// The answer to every call that is part of a repair.
    pub repairs_fail: RefCell<Option<Failure>>,
    pub seconds_for_a_publish: Cell<i64>,
}

impl Sandbox {
    pub fn at(now: Timestamp) -> Self {
        Self {
            clock: Cell::new(now),
            ..Self::default()
        }
    }

    /// The clock never goes back.
    pub fn advance_to(&self, time: Timestamp) {
        self.clock.set(self.clock.get().max(time));
    }

    pub fn add(&self, bucket: Bucket, contents: Contents) {
        self.buckets
            .borrow_mut()
            .insert(bucket.name.clone(), (bucket, contents));
    }

    /// Makes the change that an event tells of. Tells whether the event says enough for that.
    pub fn apply(&self, bucket: &Bucket, change: &ChangeKind) -> bool {
        let mut buckets = self.buckets.borrow_mut();
        let tags = match change {
            ChangeKind::Deleted => {
                buckets.remove(&bucket.name);
                return true;
            }
            ChangeKind::Created(tags) => tags.clone(),
            _ => Tags::new(),
        };
        buckets
            .entry(bucket.name.clone())
            .or_insert_with(|| {
                (
                    bucket.clone(),
                    Contents {
                        tags,
                        ..Contents::default()
                    },
                )
            })
            .1
            .apply(change)
    }

    /// Takes the next message that is due by `until`, and moves the clock to its time.
    pub fn receive(&self, until: Timestamp) -> Option<String> {
        let ((due, _), body) = self
            .queue
            .borrow_mut()
            .first_entry()
            .filter(|next| next.key().0 <= until)?
            .remove_entry();
        self.advance_to(due);
        Some(body)
    }
}

/// The first of `items`, which must be in the order of their names.
fn page<T>(items: impl Iterator<Item = T>, name: impl Fn(&T) -> &String) -> Answer<Page<T>> {
    let items: Vec<T> = items.take(PAGE).collect();
    Ok(Page {
        next: items.get(PAGE - 1).map(|last| name(last).clone()),
        items,
    })
}

fn after(name: &str, page: Option<&str>) -> bool {
    page.is_none_or(|last| last < name)
}

impl Clock for Sandbox {
    fn now(&self) -> Timestamp {
        self.clock.get()
    }

    async fn pause(&self, seconds: i64) {
        self.advance_to(self.now().plus(seconds));
    }
}

impl Sandbox {
    fn with_contents<T>(&self, bucket: &Bucket, act: impl FnOnce(&mut Contents) -> T) -> Answer<T> {
        if let Some(failure) = self.repairs_fail.borrow().clone() {
            return Err(failure);
        }
        match self.buckets.borrow_mut().get_mut(&bucket.name) {
            Some((_, contents)) => Ok(act(contents)),
            None => Err(Failure::Refused("NoSuchBucket".into())),
        }
    }
}

impl Buckets for Sandbox {
    type RulesAsRead = Rc<Lifecycle>;

    async fn read(&self, bucket: &Bucket) -> (Bucket, Snapshot) {
        fn failed<T>(failure: &Failure) -> Read<T> {
            match failure.clone() {
                Failure::Refused(cause) => Read::Refused(cause),
                Failure::Transient(cause) => Read::Failed(cause),
            }
        }
        let buckets = self.buckets.borrow();
        let Some((found, contents)) = buckets.get(&bucket.name) else {
            return (bucket.clone(), Snapshot::Missing);
        };
        let failure = match self.closed.borrow().get(&bucket.name) {
            Some(failure) => failure.clone(),
            None if found.account != bucket.account => Failure::Refused("AccessDenied".into()),
            None => return (found.clone(), Snapshot::Present(contents.reads())),
        };
        let reads = Reads {
            versioning: failed(&failure),
            lifecycle: failed(&failure),
            tags: failed(&failure),
            mfa_delete: false,
        };
        (bucket.clone(), Snapshot::Present(reads))
    }

    async fn list(
        &self,
        account: &str,
        prefix: Option<&str>,
        last: Option<&str>,
    ) -> Answer<Page<Bucket>> {
        let buckets = self.buckets.borrow();
        let rest = buckets
            .range(last.unwrap_or_default().to_owned()..)
            .map(|(_, (bucket, _))| bucket);
        let wanted = rest.filter(|it| {
            after(&it.name, last)
                && it.account == account
                && it.name.starts_with(prefix.unwrap_or_default())
        });
        page(wanted.cloned(), |bucket| &bucket.name)
    }

    async fn accounts(&self, last: Option<&str>) -> Answer<Page<String>> {
        let accounts: BTreeSet<String> = self
            .buckets
            .borrow()
            .values()
            .map(|(bucket, _)| bucket.account.clone())
            .collect();
        page(
            accounts.into_iter().filter(|account| after(account, last)),
            |account| account,
        )
    }

    async fn tag(&self, bucket: &Bucket, tags: &Tags) -> Answer<()> {
        self.with_contents(bucket, |contents| contents.tags.extend(tags.clone()))
    }

    async fn enable_versioning(&self, bucket: &Bucket) -> Answer<()> {
        self.with_contents(bucket, |contents| contents.versioning = Versioning::Enabled)
    }

    async fn read_rules(&self, bucket: &Bucket) -> Answer<Rc<Lifecycle>> {
        self.with_contents(bucket, |contents| contents.lifecycle.clone())
    }

    async fn disable_rules(
        &self,
        bucket: &Bucket,
        _: Rc<Lifecycle>,
        disarmed: &Disarmed,
    ) -> Answer<()> {
        self.with_contents(bucket, |contents| contents.lifecycle = disarmed.written())
    }
}

impl Table for Sandbox {
    async fn get(&self, key: &Key) -> Answer<Option<Item>> {
        Ok(self.items.borrow().get(key).cloned())
    }

    async fn put(&self, item: &Item) -> Answer<()> {
        if item.body.len() > MAX_ITEM_BYTES {
            return Err(Failure::Refused("the item is too large".into()));
        }
        self.items
            .borrow_mut()
            .insert(item.key.clone(), item.clone());
        Ok(())
    }

    async fn swap(&self, item: &Item) -> Answer<bool> {
        let follows = self
            .items
            .borrow()
            .get(&item.key)
            .map_or(0, |was| was.version)
            + 1
            == item.version;
        if follows {
            self.put(item).await?;
        }
        Ok(follows)
    }

    async fn delete(&self, keys: &[Key]) -> Answer<()> {
        if self.refuses_deletes.get() {
            return Err(Failure::Refused("AccessDeniedException".into()));
        }
        keys.iter()
            .for_each(|key| _ = self.items.borrow_mut().remove(key));
        Ok(())
    }

    async fn range(&self, partition: &str, prefix: &str, last: Option<&str>) -> Answer<Page<Item>> {
        let items = self.items.borrow();
        let rest = items
            .range(Key::new(partition, last.unwrap_or(prefix))..)
            .map(|(_, item)| item);
        let wanted = rest.take_while(|item| {
            item.key.partition == partition && item.key.sort.starts_with(prefix)
        });
        page(
            wanted.filter(|item| after(&item.key.sort, last)).cloned(),
            |item| &item.key.sort,
        )
    }

    async fn indexed(&self, account: &str, last: Option<&str>) -> Answer<Page<Indexed>> {
        let items = self.items.borrow();
        let mut rows: Vec<&Indexed> = items
            .values()
            .flat_map(|item| &item.indexed)
            .filter(|row| row.account == account && after(&row.name, last))
            .collect();
        rows.sort_by_key(|row| &row.name);
        page(rows.into_iter().cloned(), |row| &row.name)
    }
}

impl Queue for Sandbox {
    async fn send(&self, bodies: &[String], delay: i64) -> Answer<()> {
        for body in bodies {
            self.queue.borrow_mut().insert(
                (
                    self.now().plus(delay),
                    self.sent.replace(self.sent.get() + 1),
                ),
                body.clone(),
            );
        }
        Ok(())
    }
}

impl Topics for Sandbox {
    async fn publish(&self, topic: Topic, message: &Message) -> Answer<()> {
        self.published.borrow_mut().push((topic, message.clone()));
        self.pause(self.seconds_for_a_publish.get()).await;
        Ok(())
    }
}
