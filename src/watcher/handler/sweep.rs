//! A sweep fans out through the queue: accounts → listings → slices → one check for each bucket.
//!
//! Each step streams, and hands the rest to another invocation when it has had its share. So neither an invocation
//! nor a chain of messages grows with the fleet, and one failing bucket or account holds up no other.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use jiff::Timestamp;
use tracing::info;

use super::{
    Invocation,
    job::{CheckJob, Job, Slice},
    store::{self, Stored},
};
use crate::{
    domain::{
        checks::{self, Listing, Violation},
        model::{About, Bucket, Topic, Trigger},
    },
    watcher::{
        ports::{Failure, Indexed, Ports},
        record::Record,
    },
};

const SLICE: usize = 250;
/// An account can have a million buckets. A listing is handed on after so many, so that a failure repeats only a part.
const MAX_LISTED: usize = 250_000;

impl<P: Ports> Invocation<'_, P> {
    pub(super) async fn start_sweep(&self) -> Result<()> {
        let members = Job::Accounts {
            page: None,
            seen: None,
        };
        let mut jobs = vec![Job::list(self.account), members];
        for &topic in &self.setup.topics {
            if topic != Topic::Json {
                jobs.push(Job::Stranded { topic, page: None });
            }
        }
        info!("sweep started");
        Job::send_all(&jobs, self.ports, 0).await
    }

    /// Earlier slices have covered the names up to `after`.
    pub(super) async fn list_buckets(
        &self,
        account: &str,
        mut after: Option<String>,
        mut page: Option<String>,
    ) -> Result<()> {
        let mut waiting = Vec::new();
        let mut listed = 0;
        loop {
            let found = match self.ports.list(account, None, page.as_deref()).await {
                Err(Failure::Refused(cause)) => {
                    let closed = checks::unlistable(Listing::Buckets, &cause);
                    let partition = store::account_partition(account);
                    return self.note_closed(&partition, account, &closed).await;
                }
                found => found.with_context(|| format!("cannot list the buckets of {account}"))?,
            };
            listed += found.items.len();
            waiting.extend(found.items);
            page = found.next;
            if page.is_none() || listed >= MAX_LISTED || !self.has_time_for(2) {
                break;
            }
            let rest = waiting.split_off(waiting.len() / SLICE * SLICE);
            Job::send_all(&slices(account, &waiting, &mut after), self.ports, 0).await?;
            waiting = rest;
        }
        let mut jobs = slices(account, &waiting, &mut after);
        let account = account.to_owned();
        jobs.push(match page {
            Some(_) => Job::List {
                account,
                after,
                page,
            },
            None => Job::Slice(Slice {
                account,
                buckets: Vec::new(),
                after,
                through: None,
            }),
        });
        Job::send_all(&jobs, self.ports, 0).await
    }

    /// Checks a slice's buckets, and the known ones in its range that the listing no longer has.
    pub(super) async fn fan_out(&self, slice: Slice) -> Result<()> {
        let Slice {
            account,
            buckets,
            after: mut page,
            through,
        } = slice;
        let checks: Vec<Job> = buckets
            .iter()
            .map(|bucket| Job::check(bucket, Trigger::sweep()))
            .collect();
        Job::send_all(&checks, self.ports, 0).await?;

        let listed: BTreeSet<&String> = buckets.iter().map(|bucket| &bucket.name).collect();
        let is_in_range = |name: &String| through.as_ref().is_none_or(|last| name <= last);
        loop {
            let known = self.ports.indexed(&account, page.as_deref()).await;
            let known = known.context("cannot read the table's index")?;
            let checks: Vec<Job> = known
                .items
                .iter()
                .filter(|row| is_in_range(&row.name) && !listed.contains(&row.name))
                .filter_map(Indexed::bucket)
                .map(|bucket| check_of_unlisted(&bucket))
                .collect();
            Job::send_all(&checks, self.ports, 0).await?;
            page = known.next.filter(is_in_range);
            if page.is_none() {
                break;
            }
        }
        if through.is_none() {
            // By then the other slices have fanned out, so it comes after their checks.
            let listed_at = Some(self.ports.now());
            let swept = Job::Swept { account, listed_at };
            swept.send(self.ports, self.setup.config.settle).await?;
        }
        Ok(())
    }

    pub(super) async fn finish_sweep(
        &self,
        account: &str,
        listed_at: Option<Timestamp>,
    ) -> Result<()> {
        let note = |record: &mut Record| {
            let now = self.ports.now();
            record.note_listed(&self.setup.config, listed_at.unwrap_or(now), now);
        };
        self.update_account(&store::account_partition(account), account, note)
            .await?;
        self.metrics.borrow_mut().sweeps_finished += u64::from(account == self.account);
        info!(account, "sweep finished");
        Ok(())
    }

    pub(super) async fn note_closed(
        &self,
        partition: &str,
        account: &str,
        closed: &Violation,
    ) -> Result<()> {
        self.metrics.borrow_mut().failed_reads += 1;
        let note =
            |record: &mut Record| record.note_closed(&self.setup.config, closed, self.ports.now());
        self.update_account(partition, account, note).await
    }

    /// Changes the record of an account or of the organization, and sends what it then owes.
    pub(super) async fn update_account(
        &self,
        partition: &str,
        account: &str,
        change: impl Fn(&mut Record),
    ) -> Result<()> {
        let stored = Stored::load(self.ports, partition).await?;
        let stored = stored.unwrap_or_else(|| {
            let account = account.to_owned();
            Stored::new(partition.to_owned(), About::Account { account })
        });
        self.commit_and_deliver(stored, |stored| change(&mut stored.record))
            .await
    }
}

/// Cuts `buckets` into slices, and moves `after` past them.
fn slices(account: &str, buckets: &[Bucket], after: &mut Option<String>) -> Vec<Job> {
    let slice = |buckets: &[Bucket]| {
        // S3 promises no order. With the greatest name so far, the ranges still meet and leave no gap.
        let greatest = buckets.iter().map(|bucket| bucket.name.clone()).max();
        let through = greatest.max(after.clone());
        Job::Slice(Slice {
            account: account.to_owned(),
            buckets: buckets.to_vec(),
            after: std::mem::replace(after, through.clone()),
            through,
        })
    };
    buckets.chunks(SLICE).map(slice).collect()
}

fn check_of_unlisted(bucket: &Bucket) -> Job {
    Job::from(CheckJob {
        unlisted: true,
        ..CheckJob::new(bucket.into(), Trigger::sweep())
    })
}
