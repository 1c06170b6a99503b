//! `accept --change`.
//!
//! Nothing is written until the whole group is found to be as it was shown. Each record that is accepted keeps the
//! group's id, so that a second run can count the buckets which the first one finished.

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;

use super::{BucketChange, Difference, FORBIDDEN, GroupId};
use crate::{
    cli::{
        Exit, deployment::Deployment, output, progress, selection::Selection, status::fleet::Fleet,
    },
    domain::model::{
        Bucket, Setting, Settings, Trigger,
        text::{counted, listed},
    },
    domain::wording,
    watcher::{
        handler::{
            Job,
            store::{self, Stored},
        },
        ports::{Clock, Indexed, Queue, Table},
        record::{Entry, Record},
    },
};

pub async fn run(
    deployment: &Deployment,
    id: &GroupId,
    selection: &Selection,
    reason: &str,
) -> Result<Exit> {
    let fleet = Fleet::load(deployment, selection).await?;
    let waiting: Vec<(&Record, BucketChange)> = fleet
        .buckets
        .iter()
        .filter_map(|record| Some((record, change_in(record, id)?)))
        .collect();
    let mut members: Vec<Bucket> = waiting
        .iter()
        .map(|(_, change)| change.bucket.clone())
        .collect();
    let mut done = Vec::new();
    if !id.has_members(&members) {
        done = accepted_earlier(deployment, id, selection).await?;
        done.retain(|bucket| !members.contains(bucket));
        members.extend_from_slice(&done);
    }
    let flags = selection.arguments();
    let look_again = format!(
        "so nothing was accepted. Look again: bucketwatch status --by-change{flags}{}",
        deployment.flags
    );
    ensure!(
        id.has_members(&members),
        "the buckets with that change are not those that were shown, {look_again}"
    );

    ensure!(
        waiting.iter().all(|(_, change)| !change.is_forbidden),
        FORBIDDEN
    );

    // The time of the reads, so that an owner's change since then still counts.
    let now = Timestamp::now();
    let confirmed = progress::each("Reading buckets", &waiting, async |(record, change)| {
        let name = &change.bucket.name;
        let is_same = is_as_last_read(deployment, record, change).await;
        let is_same =
            is_same.with_context(|| format!("cannot read {name}, so nothing was accepted"))?;
        ensure!(is_same, "{name} has changed again, {look_again}");
        Ok(())
    });
    confirmed.try_collect::<()>().await?;

    let acceptor = Acceptor {
        ports: &deployment.aws,
        id,
        by: deployment.decider(reason)?,
        now,
        history_days: deployment.history_days,
    };
    let accepted = progress::each("Accepting", &members, |bucket| acceptor.accept(bucket));
    accepted.try_collect::<()>().await?;

    let mut text = format!(
        "{} that change on {}",
        output::good("Accepted"),
        counted(members.len() as u64, "bucket")
    );
    if !done.is_empty() {
        text += &format!(", {} of them in an earlier run", done.len());
    }
    text += ". Its findings resolve once their reads have settled.\n";
    if let Some((_, change)) = waiting.first() {
        let staying = listed(
            change
                .open
                .iter()
                .filter(|open| !open.can_be_accepted)
                .map(|open| open.finding.title()),
            "and",
        );
        if !staying.is_empty() {
            text += &format!("{staying} stays open, since the policy itself forbids it.\n");
        }
    }
    for (record, change) in waiting
        .iter()
        .filter(|(_, change)| change.difference.setting == Setting::Lifecycle)
    {
        if let Some(disarmed) = record.braked_rules() {
            text += &wording::brake::how_to_switch_on(
                change.bucket,
                &deployment.flags,
                &disarmed,
                &record.open_findings(),
            );
        }
    }
    output::print(&text)?;
    Ok(Exit::Clean)
}

fn change_in<'a>(record: &'a Record, id: &GroupId) -> Option<BucketChange<'a>> {
    BucketChange::all_of(record)
        .into_iter()
        .find(|change| id.has_effect(&change.effect()))
}

async fn is_as_last_read(
    deployment: &Deployment,
    record: &Record,
    change: &BucketChange<'_>,
) -> Result<bool> {
    let (present, _) = deployment.present(change.bucket, record).await?;
    let since = Difference::between(&record.last_read(), &present);
    Ok(!since
        .iter()
        .any(|newer| newer.is_about_the_same(&change.difference)))
}

/// Their findings may have resolved, and then the index no longer flags them, so this reads every record.
async fn accepted_earlier(
    deployment: &Deployment,
    id: &GroupId,
    selection: &Selection,
) -> Result<Vec<Bucket>> {
    let mut partitions = Vec::new();
    let visit = |row: Indexed| {
        if row.region.is_some() && selection.has_account(&row.account) {
            partitions.push(store::partition_of(&row));
        }
    };
    progress::each_indexed(&deployment.aws, visit).await?;
    let records = progress::each("Looking for an earlier run", &partitions, |partition| {
        Stored::load(&deployment.aws, partition)
    });
    let marked = records.filter_map(async |loaded| {
        // One that cannot be read is then missing from the group, which is refused.
        let record = loaded.ok()??.record;
        let is_member =
            record.has_accepted_change(id.as_str()) && selection.has_team(record.watching.team());
        if is_member {
            record.bucket().cloned()
        } else {
            None
        }
    });
    Ok(marked.collect().await)
}

pub struct Acceptor<'a, P> {
    pub ports: &'a P,
    pub id: &'a GroupId,
    pub by: Trigger,
    pub now: Timestamp,
    pub history_days: i64,
}

impl<P: Table + Queue + Clock> Acceptor<'_, P> {
    pub async fn accept(&self, bucket: &Bucket) -> Result<()> {
        let accepted = self.accept_and_wake(bucket).await;
        accepted.with_context(|| format!("stopped at {}; run this again to finish", bucket.name))
    }

    async fn accept_and_wake(&self, bucket: &Bucket) -> Result<()> {
        let partition = store::bucket_partition(&bucket.name);
        let mut stored = Stored::load(self.ports, &partition)
            .await?
            .context("its record is gone")?;
        let mut entry = None;
        let accept = |stored: &mut Stored| {
            entry = self.accept_in(&mut stored.record)?;
            Ok(entry.is_some())
        };
        stored.update(self.ports, accept).await?;
        if let Some(entry) = entry {
            entry
                .write(self.ports, &partition, self.history_days)
                .await?;
        }
        if !stored.record.open.is_empty() || stored.record.owes_anything() {
            Job::check(bucket, self.by.clone())
                .send(self.ports, 0)
                .await?;
        }
        Ok(())
    }

    /// `None` if an earlier run has done it.
    fn accept_in(&self, record: &mut Record) -> Result<Option<Entry>> {
        let Some(Difference { setting, tag, .. }) =
            change_in(record, self.id).map(|change| change.difference)
        else {
            ensure!(
                record.has_accepted_change(self.id.as_str()),
                "it has changed meanwhile"
            );
            return Ok(None);
        };
        let read = record.last_read();
        let only = match setting {
            Setting::Versioning => Settings {
                versioning: read.versioning,
                ..Settings::default()
            },
            Setting::Lifecycle => Settings {
                lifecycle: read.lifecycle,
                ..Settings::default()
            },
            Setting::Tags => Settings::default(),
        };
        match tag {
            Some(key) => record.accept_tag(&key, &self.by, self.now),
            None => {
                let acceptance = record.accept(&only, &self.by, self.now);
                ensure!(
                    !acceptance.has_refused_rules,
                    "its rules newly break a floor with `brake`"
                );
            }
        }
        record.note_accepted_change(self.id.as_str());
        Ok(Some(record.owe_acceptance(&self.by, self.now)))
    }
}
