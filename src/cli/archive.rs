//! Records with their histories, for `audit` and `history`. An item that cannot be read is named, and hides no other.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::report::Skipped;
use crate::{
    domain::model::{About, Bucket},
    watcher::{
        handler::{
            history,
            store::{self, Stored},
        },
        notify,
        ports::{Item, Table, all_pages},
        record::{Destination, Entry, Record, RuleStore},
    },
};

pub struct Archive {
    /// By partition.
    pub files: BTreeMap<String, File>,
    now: Timestamp,
}

/// All that the table has of one bucket or account.
#[derive(Default)]
pub struct File {
    /// Without its rules. A deleted bucket's expires long before its history.
    pub record: Option<Record>,
    entries: Vec<Entry>,
    pub skipped: Vec<Skipped>,
    /// As the index has it, which tells even of a record that cannot be read.
    indexed: Option<Bucket>,
}

impl Archive {
    pub fn new(now: Timestamp) -> Self {
        Self {
            files: BTreeMap::new(),
            now,
        }
    }

    /// Reads one partition, unless it has been read.
    pub async fn fetch(&mut self, table: &impl Table, partition: &str) -> Result<&File> {
        if !self.files.contains_key(partition) {
            // The record first: what it owes the history is there by the time that it no longer does.
            let head = store::head(table, partition).await?;
            self.take(table, Vec::from_iter(head)).await;
            let items = all_pages(async |page| table.range(partition, history::PREFIX, page).await);
            let items = items.await.context("cannot read the history")?;
            self.take(table, items).await;
        }
        Ok(self.files.entry(partition.to_owned()).or_default())
    }

    /// Takes in the records and entries among `items`. A large record needs the table for its other pieces.
    pub async fn take(&mut self, table: &impl Table, items: Vec<Item>) {
        for item in items {
            let is_entry = item.key.sort.starts_with(history::PREFIX);
            // DynamoDB takes days to remove what has expired.
            let has_expired = item.expires.is_some_and(|expires| expires <= self.now);
            if has_expired || !(is_entry || item.key.sort == store::HEAD) {
                continue;
            }
            let partition = item.key.partition.clone();
            let file = self.files.entry(partition.clone()).or_default();
            let taken = if is_entry {
                store::parse(&item).map(|entry| file.entries.push(entry))
            } else {
                file.indexed = item.indexed.as_ref().and_then(|row| row.bucket());
                let stored = Stored::open(table, Some(item), None).await;
                stored.map(|stored| file.keep(stored))
            };
            if let Err(cause) = taken {
                file.skipped.push(Skipped::new(&partition, &cause));
            }
        }
    }
}

impl File {
    fn keep(&mut self, stored: Option<Stored>) {
        let Some(Stored { mut record, .. }) = stored else {
            return;
        };
        record.rules = RuleStore::default();
        self.entries.append(&mut record.owed_history);
        for outgoing in std::mem::take(&mut record.outbox) {
            if !outgoing.delivered.contains(&Destination::History) {
                self.entries.push(Entry::Notice {
                    time: outgoing.decided,
                    notice: Box::new(notify::fitted(&outgoing.notice)),
                });
            }
        }
        self.record = Some(record);
    }

    pub fn is_empty(&self) -> bool {
        self.record.is_none() && self.entries.is_empty() && self.skipped.is_empty()
    }

    /// Oldest first, with those that the record has yet to file.
    pub fn entries(&self) -> Vec<&Entry> {
        let mut entries: Vec<&Entry> = self.entries.iter().collect();
        entries.sort_by_key(|entry| entry.time());
        let mut unique: Vec<&Entry> = Vec::with_capacity(entries.len());
        for entry in entries {
            let at_once = unique.iter().rev();
            let mut at_once = at_once.take_while(|other| other.time() == entry.time());
            if at_once.all(|other| *other != entry) {
                unique.push(entry);
            }
        }
        unique
    }

    /// Where the bucket was last.
    pub fn bucket(&self) -> Option<&Bucket> {
        let recorded = self.record.iter().map(|record| &record.about);
        let told = self.entries.iter().rev().filter_map(|entry| match entry {
            Entry::Spell { about, .. } => Some(about),
            Entry::Notice { notice, .. } => Some(&notice.about),
            _ => None,
        });
        let last = recorded.chain(told).next().and_then(About::bucket);
        last.or(self.indexed.as_ref())
    }
}
