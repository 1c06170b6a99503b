//! Reading a deployment's records for `status`. One that cannot be read is skipped and named, and hides no other.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use futures::StreamExt;
use jiff::Timestamp;

use crate::{
    cli::{
        deployment::Deployment,
        progress,
        report::{ExemptionList, ListedExemption, Skipped},
        selection::Selection,
    },
    domain::{
        model::time::{DAY, Seconds},
        policy::PolicySource,
    },
    watcher::{
        handler::store::{self, Stored},
        ports::Indexed,
        record::{Blind, Record, Watching},
    },
};

/// An account that has left is shown for so long. After that only an audit has it.
const DAYS_AFTER_LEAVING: i64 = 30;

pub struct Fleet {
    /// Those that may have something to show.
    pub buckets: Vec<Record>,
    /// By partition, with the organization's.
    pub accounts: BTreeMap<String, Record>,
    pub skipped: Vec<Skipped>,
    /// Those that were asked for by id, and that the deployment does not watch.
    pub unknown_accounts: BTreeSet<String>,
    /// A sentence for each team that was asked for, and that no bucket has.
    pub unknown_teams: Vec<String>,
    pub now: Timestamp,
    /// How many of the selected buckets each account has.
    sizes: BTreeMap<String, usize>,
}

impl Fleet {
    fn new() -> Self {
        Self {
            buckets: Vec::new(),
            accounts: BTreeMap::new(),
            skipped: Vec::new(),
            unknown_accounts: BTreeSet::new(),
            unknown_teams: Vec::new(),
            now: Timestamp::now(),
            sizes: BTreeMap::new(),
        }
    }

    /// Of the buckets' records it reads only those that the index flags, unless it needs their teams.
    pub async fn load(deployment: &Deployment, selection: &Selection) -> Result<Self> {
        let mut fleet = Self::new();
        let mut partitions = Vec::new();
        fleet
            .unknown_accounts
            .extend(selection.account.iter().cloned());
        let visit = |row: Indexed| {
            fleet.unknown_accounts.remove(&row.account);
            if !selection.has_account(&row.account) {
                return;
            }
            if row.region.is_none() || row.flagged || selection.has_teams() {
                partitions.push(store::partition_of(&row));
            } else {
                fleet.count(&row.account);
            }
        };
        progress::each_indexed(&deployment.aws, visit).await?;
        fleet.read(deployment, &partitions, selection).await;
        let teams = fleet.buckets.iter().filter_map(|it| it.watching.team());
        fleet.unknown_teams = selection.notes_on_unknown_teams(&teams.collect());
        // Whoever names an account wants to hear of it, however long ago it left.
        if selection.account.is_empty() {
            fleet.forget_accounts_long_gone();
        }
        Ok(fleet)
    }

    /// One bucket, with the record that says whether sweeps reach it.
    pub async fn around(deployment: &Deployment, record: &Record) -> Self {
        let mut fleet = Self::new();
        let account = record
            .bucket()
            .map(|it| store::account_partition(&it.account));
        fleet
            .read(deployment, account.as_slice(), &Selection::default())
            .await;
        fleet.add_bucket(record.clone());
        fleet
    }

    async fn read(
        &mut self,
        deployment: &Deployment,
        partitions: &[String],
        selection: &Selection,
    ) {
        let load = async |partition| (partition, Stored::load(&deployment.aws, partition).await);
        let mut records = progress::each(
            "Reading records",
            partitions.iter().map(String::as_str),
            load,
        );
        while let Some((partition, loaded)) = records.next().await {
            match loaded.map(|stored| stored.map(|stored| stored.record)) {
                Ok(Some(record)) if record.bucket().is_none() => {
                    self.accounts.insert(partition.to_owned(), record);
                }
                Ok(Some(record)) if selection.has_team(record.watching.team()) => {
                    self.add_bucket(record)
                }
                Ok(_) => {}
                Err(cause) => self.skipped.push(Skipped::new(partition, &cause)),
            }
        }
    }

    fn add_bucket(&mut self, record: Record) {
        if let Some(bucket) = record.bucket() {
            self.count(&bucket.account);
            self.buckets.push(record);
        }
    }

    fn count(&mut self, account: &str) {
        *self.sizes.entry(account.to_owned()).or_default() += 1;
    }

    fn forget_accounts_long_gone(&mut self) {
        let long_ago = self.now.plus(-DAYS_AFTER_LEAVING * DAY);
        self.accounts.retain(|partition, record| {
            let spell = record.watching.spell.as_ref();
            let is_gone = spell
                .is_some_and(|it| it.coverage.blind == Some(Blind::Left) && it.from < long_ago);
            if is_gone {
                self.sizes
                    .retain(|account, _| store::account_partition(account) != *partition);
            }
            !is_gone
        });
        self.buckets.retain(|record| {
            record
                .bucket()
                .is_some_and(|it| self.sizes.contains_key(&it.account))
        });
    }

    pub fn total(&self) -> usize {
        self.sizes.values().sum()
    }

    pub fn buckets_in(&self, account: &str) -> usize {
        self.sizes.get(account).copied().unwrap_or(0)
    }

    pub fn account(&self, account: &str) -> Option<&Record> {
        self.accounts.get(&store::account_partition(account))
    }

    /// Why sweeps do not reach an account, if they do not.
    pub fn why_unwatched(&self, account: &str) -> Option<String> {
        let record = self.account(account)?;
        match record.watching.account_gap(self.now) {
            Some(gap) => Some(gap.why),
            // An earlier release noted only the finding.
            None => record.open.first().map(|open| open.finding.summary.clone()),
        }
    }

    /// That of the latest sweep.
    pub fn release(&self) -> Option<&str> {
        let swept = self
            .accounts
            .values()
            .filter(|record| record.watching.release.is_some());
        swept
            .max_by_key(|record| record.written_at)?
            .watching
            .release
            .as_deref()
    }

    /// That of each account's last sweep, and any that has judged a bucket since.
    pub fn policy_files(&self) -> Vec<(Timestamp, PolicySource)> {
        let swept = self.accounts.values().filter_map(|record| {
            let spell = record.watching.spell.as_ref()?;
            Some((spell.from, spell.coverage.policy_file.clone()?))
        });
        let since = self.buckets.iter().filter_map(|record| {
            let Watching {
                read_at, judged_by, ..
            } = &record.watching;
            let account = self.account(&record.bucket()?.account);
            let swept_at = account.and_then(|account| account.watching.read_at.0);
            let read_at = read_at.0.filter(|time| swept_at < Some(*time))?;
            Some((read_at, judged_by.0.clone()?))
        });
        swept.chain(since).collect()
    }

    /// With `is_whole`, also those that cover none of the buckets that were read.
    pub fn exemptions(&self, is_whole: bool) -> Vec<ListedExemption> {
        let mut list = ExemptionList::default();
        let mut add = |record: &Record| {
            let name = record.bucket().map(|bucket| bucket.name.as_str());
            for terms in record
                .watching
                .coverage()
                .iter()
                .flat_map(|it| &it.exemptions)
            {
                list.add(terms, name);
            }
        };
        self.buckets.iter().for_each(&mut add);
        if is_whole {
            self.accounts.values().for_each(add);
        }
        list.finish()
    }
}
