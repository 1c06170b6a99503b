//! Records in the table. One conditional write of a record's head is the commit point.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tracing::warn;

use super::chunks::{Packed, Packer};
use crate::{
    domain::model::{
        About, Fingerprint, Lifecycle, UnknownFields,
        time::{DAY, Seconds},
    },
    watcher::{
        ports::{Clock, Indexed, Item, Key, Table},
        record::{Record, format_1},
    },
};

/// Of every item. Raise it, and migrate in [`Stored::assemble`], when a stored type changes in a way that
/// [`crate::watcher::record`] does not allow within a format.
pub const FORMAT: u64 = 2;
/// Each lost race means that someone else has made progress.
pub const MAX_TRIES: usize = 12;
/// A record, and the thirty or so sets of rules that it can point to, must fit an item together.
const MAX_INLINE_RECORD_BYTES: usize = 64_000;
pub(super) const MAX_INLINE_RULES_BYTES: usize = 8_000;
/// A deleted bucket is remembered for longer than a dead letter is kept, so that late events are put in their place.
const TOMBSTONE_DAYS: i64 = 30;
pub const HEAD: &str = "record";
/// The version of the record that wrote the chunk comes next in its sort key.
const CHUNK: &str = "chunk#";

pub fn bucket_partition(name: &str) -> String {
    format!("bucket#{name}")
}

pub fn account_partition(account: &str) -> String {
    format!("account#{account}")
}

pub const ORGANIZATION_PARTITION: &str = "organization#";

pub fn partition_of(row: &Indexed) -> String {
    if row.region.is_some() {
        bucket_partition(&row.name)
    } else {
        row.name.clone()
    }
}

/// An item in its first version, which never expires.
pub fn item(key: Key, body: &impl Serialize) -> Result<Item> {
    Ok(Item {
        key,
        format: FORMAT,
        version: 1,
        body: serde_json::to_string(body)?,
        expires: None,
        indexed: None,
    })
}

/// Refuses a newer format, so that it is never overwritten with less than it held.
pub fn parse<T: DeserializeOwned>(item: &Item) -> Result<T> {
    let Key { partition, sort } = &item.key;
    let format = item.format;
    ensure!(
        format <= FORMAT,
        "{partition} has format {format}, and this release knows only {FORMAT}: upgrade bucketwatch"
    );
    serde_json::from_str(&item.body)
        .with_context(|| format!("the {sort} of {partition} is damaged"))
}

#[derive(Serialize, Deserialize)]
struct Head<R> {
    record: Packed<R>,
    rules: BTreeMap<Fingerprint, Packed<Rc<Lifecycle>>>,
    #[serde(flatten)]
    unknown: UnknownFields,
}

impl<R> Head<R> {
    fn chunks(&self) -> Chunks {
        let of_rules = |(id, rules): (&Fingerprint, &Packed<_>)| match rules {
            Packed::Inline(_) => None,
            Packed::Chunks(names) => Some((id.clone(), names.clone())),
        };
        Chunks {
            record: self.record.chunks().to_vec(),
            rules: self.rules.iter().filter_map(of_rules).collect(),
        }
    }
}

/// The sort keys that a head points to.
#[derive(Clone, Default, PartialEq)]
struct Chunks {
    record: Vec<String>,
    rules: BTreeMap<Fingerprint, Vec<String>>,
}

impl Chunks {
    fn names(&self) -> BTreeSet<&String> {
        self.rules.values().flatten().chain(&self.record).collect()
    }
}

/// A record, and what is needed to write its next version.
#[derive(Clone)]
pub struct Stored {
    pub record: Record,
    pub partition: String,
    /// 0 until it is first written.
    pub version: u64,
    chunks: Chunks,
    unknown: UnknownFields,
}

pub async fn head(table: &impl Table, partition: &str) -> Result<Option<Item>> {
    table
        .get(&Key::new(partition, HEAD))
        .await
        .context("cannot read the table")
}

impl Stored {
    pub fn new(partition: String, about: About) -> Self {
        Self {
            record: Record::new(about),
            partition,
            version: 0,
            chunks: Chunks::default(),
            unknown: UnknownFields::default(),
        }
    }

    pub async fn load(table: &impl Table, partition: &str) -> Result<Option<Self>> {
        Self::open(table, head(table, partition).await?, None).await
    }

    /// Fetches the chunks that a head points to, but for those of the rules that are `at_hand`.
    pub async fn open(
        table: &impl Table,
        mut item: Option<Item>,
        at_hand: Option<&Rc<Lifecycle>>,
    ) -> Result<Option<Self>> {
        while let Some(first) = item {
            if let Some(stored) = Self::assemble(table, &first, at_hand).await? {
                return Ok(Some(stored));
            }
            // A chunk is gone, so the head must have moved on.
            item = head(table, &first.key.partition).await?;
            ensure!(
                item.as_ref() != Some(&first),
                "the record of {} is damaged: a piece is missing",
                first.key.partition
            );
        }
        Ok(None)
    }

    /// `None` if a chunk is gone.
    async fn assemble(
        table: &impl Table,
        item: &Item,
        at_hand: Option<&Rc<Lifecycle>>,
    ) -> Result<Option<Self>> {
        let migrate = |old| serde_json::from_value(format_1::migrate(old));
        match item.format {
            1 => Self::unpack(table, item, at_hand, migrate).await,
            _ => Self::unpack(table, item, at_hand, Ok).await,
        }
    }

    async fn unpack<R: DeserializeOwned>(
        table: &impl Table,
        item: &Item,
        at_hand: Option<&Rc<Lifecycle>>,
        migrate: impl Fn(R) -> serde_json::Result<Record>,
    ) -> Result<Option<Self>> {
        let partition = item.key.partition.clone();
        let head: Head<R> = parse(item)?;
        let chunks = head.chunks();
        let Some(record) = head.record.fetch(table, &partition).await? else {
            return Ok(None);
        };
        let mut record =
            migrate(record).with_context(|| format!("the record of {partition} is damaged"))?;
        for (id, packed) in head.rules {
            let rules = match at_hand {
                Some(rules) if chunks.rules.contains_key(&id) && Fingerprint::of(rules) == id => {
                    Some(rules.clone())
                }
                _ => packed.fetch(table, &partition).await?,
            };
            let Some(rules) = rules else { return Ok(None) };
            record.rules.0.insert(id, rules);
        }
        Ok(Some(Self {
            record,
            partition,
            version: item.version,
            chunks,
            unknown: head.unknown,
        }))
    }

    /// Writes the next version, and returns whether it could. If not, someone else has written one: load it again.
    pub async fn commit(&mut self, ports: &(impl Table + Clock)) -> Result<bool> {
        self.record.written_at = Some(ports.now());
        let version = self.version.saturating_add(1);
        let mut packer = Packer {
            partition: &self.partition,
            // With the version in its name, a chunk that is being deleted cannot be one that is being written.
            prefix: format!("{CHUNK}{version}#"),
            format: FORMAT,
            expires: None,
            chunks: Vec::new(),
        };
        let head = self.pack(&mut packer)?;
        let indexed = self.indexed();
        let tombstone_ends = ports.now().plus(TOMBSTONE_DAYS * DAY);
        let item = Item {
            version,
            expires: indexed.is_none().then_some(tombstone_ends),
            indexed,
            ..item(Key::new(&self.partition, HEAD), &head)?
        };
        let write = async {
            packer.write(ports).await?;
            anyhow::Ok(ports.swap(&item).await?)
        };
        let has_won = write.await.context("cannot write to the table")?;

        let chunks = head.chunks();
        if chunks != self.chunks
            && let Err(cause) = self.tidy(ports, &chunks, has_won).await
        {
            // They only take up room, and must not hold up a notice.
            warn!(
                partition = self.partition,
                cause = format!("{cause:#}"),
                "unused chunks stay"
            );
        }
        if has_won {
            self.version = version;
            self.chunks = chunks;
        }
        Ok(has_won)
    }

    /// Deletes the chunks that are of no more use, now that a head with `chunks` has been written, or has lost its race.
    async fn tidy(&self, table: &impl Table, chunks: &Chunks, has_won: bool) -> Result<()> {
        let kept = chunks.names();
        // A search reads every chunk. So a winner makes one only when it has none left, to find those of dead writers.
        if !has_won || kept.is_empty() {
            return delete_unused_chunks(table, &self.partition).await;
        }
        let before = self.chunks.names();
        let unused = before
            .difference(&kept)
            .map(|name| Key::new(&self.partition, *name));
        let unused: Vec<Key> = unused.collect();
        if !unused.is_empty() {
            table.delete(&unused).await?;
        }
        Ok(())
    }

    fn pack(&self, packer: &mut Packer) -> Result<Head<&Record>> {
        let mut rules = BTreeMap::new();
        for (id, lifecycle) in &self.record.rules.0 {
            let packed = match self.chunks.rules.get(id) {
                Some(names) => Packed::Chunks(names.clone()),
                None => packer.pack(lifecycle.clone(), MAX_INLINE_RULES_BYTES)?,
            };
            rules.insert(id.clone(), packed);
        }
        Ok(Head {
            record: packer.pack(&self.record, MAX_INLINE_RECORD_BYTES)?,
            rules,
            unknown: self.unknown.clone(),
        })
    }

    /// Applies a change and commits it, anew on whatever others write meanwhile. `change` may refuse with an error,
    /// or return `false` for nothing to write.
    pub async fn update(
        &mut self,
        ports: &(impl Table + Clock),
        mut change: impl FnMut(&mut Self) -> Result<bool>,
    ) -> Result<bool> {
        for _ in 0..MAX_TRIES {
            if !change(self)? {
                return Ok(false);
            }
            if self.commit(ports).await? {
                return Ok(true);
            }
            *self = Self::load(ports, &self.partition)
                .await?
                .context("the record was deleted meanwhile")?;
        }
        bail!("others keep writing the record of {}", self.partition)
    }

    /// A sweep visits what is indexed. That takes in a deleted bucket for as long as its record owes a notice.
    fn indexed(&self) -> Option<Indexed> {
        let record = &self.record;
        let (account, name, region) = match &record.about {
            About::Bucket { .. } if record.known_bucket().is_none() && !record.owes_anything() => {
                return None;
            }
            About::Bucket { bucket } => {
                (&bucket.account, &bucket.name, Some(bucket.region.clone()))
            }
            About::Account { account } => (account, &self.partition, None),
        };
        let is_blind = record.watching.blind().is_some();
        let flagged = is_blind || !record.open.is_empty() || !record.exempted.is_empty();
        Some(Indexed {
            account: account.clone(),
            name: name.clone(),
            region,
            flagged,
            heard: !record.existence.heard.is_empty(),
        })
    }
}

/// Deletes the chunks that the head has let go of, and those of writers who lost a race or died.
///
/// A head points only to chunks of its own version, and to those that the head before it pointed to. So a chunk that
/// is no newer than some head, and that this head lacks, is never used again.
async fn delete_unused_chunks(table: &impl Table, partition: &str) -> Result<()> {
    let Some(item) = head(table, partition).await? else {
        return Ok(());
    };
    let chunks = parse::<Head<serde::de::IgnoredAny>>(&item)?.chunks();
    let used = chunks.names();
    let is_unused = |key: &Key| {
        let version = key.sort.split('#').nth(1).and_then(|it| it.parse().ok());
        version.is_some_and(|version: u64| version <= item.version) && !used.contains(&key.sort)
    };
    let mut unused = Vec::new();
    let mut page = None;
    loop {
        let found = table.range(partition, CHUNK, page.as_deref()).await?;
        let keys = found.items.into_iter().map(|chunk| chunk.key);
        unused.extend(keys.filter(is_unused));
        page = found.next;
        if page.is_none() {
            break;
        }
    }
    if !unused.is_empty() {
        table.delete(&unused).await?;
    }
    Ok(())
}
