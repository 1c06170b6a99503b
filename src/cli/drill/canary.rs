//! The canary's life. Only a bucket that has a mark in the table is ever written to or deleted.

use std::{convert::Infallible, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use jiff::Timestamp;
use serde::de::DeserializeOwned;

use crate::{
    aws::{Aws, operate::Removal},
    cli::{access::Accounts, deployment::Deployment, output},
    domain::model::{
        Bucket, Tags,
        text::visible,
        time::{DAY, Seconds},
    },
    tools::{deploy::members::Place, drill},
    watcher::{
        handler::{
            canary::{self, MARK_PREFIX, MARKS, Mark, NAME_PREFIX},
            store,
        },
        ports::{Failure, Item, Key, Table, all_pages},
    },
};

const HEARTBEAT: Duration = Duration::from_secs(10);
/// A drill that has been silent for this long is dead.
const SILENT_SECONDS: i64 = 45;
/// For so long after its deletion, S3's reads may still show a bucket.
const STALE_SECONDS: i64 = 60;

pub async fn create(
    deployment: &Deployment,
    there: &Aws,
    place: Place,
    tags: &Tags,
) -> Result<Mark> {
    // In us-east-1, creating a bucket that one has already succeeds. So the name must be one that nobody can have.
    let mut random = [0; 12];
    getrandom::fill(&mut random).context("cannot draw a name for the canary")?;
    let name = format!("{NAME_PREFIX}{}", hex::encode(random));
    let mark = Mark {
        bucket: Bucket::new(&name, &place.account, &place.region),
        tag_key: drill::tag_key(&deployment.described).to_owned(),
        until: Timestamp::now().plus(DAY),
        is_deleted: false,
    };
    mark.policy()
        .map_err(|_| anyhow!("the first of RestoreTagKeys is not a key that a bucket can have"))?;
    beat(&deployment.aws, &mark).await?;
    mark.save(&deployment.aws).await?;
    if let Err(cause) = there.create_canary(&mark, tags).await {
        // After any other failure the bucket may exist, and its mark must stay for the next drill to find.
        if matches!(cause.downcast_ref(), Some(Failure::Refused(_))) {
            mark.remove(&deployment.aws).await?;
        }
        bail!(
            "cannot create the canary in {place}: {cause:#}. If a new bucket must have tags there, give --tag"
        );
    }
    Ok(mark)
}

fn heartbeat_key(mark: &Mark) -> Key {
    Key::new(canary::partition(&mark.bucket.name), "alive")
}

async fn beat(home: &Aws, mark: &Mark) -> Result<()> {
    let now = Timestamp::now();
    let item = Item {
        expires: Some(now.plus(DAY)),
        ..store::item(heartbeat_key(mark), &now)?
    };
    home.put(&item).await.context("cannot write to the table")
}

/// Keeps another drill from taking this canary for a leftover.
pub async fn stay_alive(home: &Aws, mark: &Mark) -> Infallible {
    loop {
        tokio::time::sleep(HEARTBEAT).await;
        // The next beat makes up for one that fails.
        _ = beat(home, mark).await;
    }
}

pub async fn remove(home: &Aws, there: &Aws, mut mark: Mark) -> Result<()> {
    // First, since the deletion's own notice is a drill's only while the mark holds.
    mark.until = mark.until.max(Timestamp::now().plus(STALE_SECONDS));
    mark.save(home).await?;
    if there.delete_canary(&mark).await? == Removal::HoldsObjects {
        mark.remove(home).await?;
        output::aside(&format!(
            "Someone has put objects into the canary {}, so it stays, and is watched as any other bucket from now on. Take off its rule, which expires them.",
            mark.bucket.name
        ));
        return Ok(());
    }
    mark.until = Timestamp::now().plus(STALE_SECONDS);
    mark.is_deleted = true;
    mark.save(home).await
}

/// Returns whether none is left. One that cannot be removed does not stop this drill.
pub async fn remove_leftovers(home: &Aws, accounts: &Accounts<'_>) -> Result<bool> {
    let mut is_tidy = true;
    for mark in read_all::<Mark>(home, MARKS, MARK_PREFIX).await? {
        if !is_standing_canary(&mark) {
            continue;
        }
        let Bucket {
            name,
            account,
            region,
            ..
        } = mark.bucket.clone();
        let beat = home
            .get(&heartbeat_key(&mark))
            .await
            .context("cannot read the table")?;
        if is_running(
            beat.as_ref().map(store::parse).transpose()?,
            Timestamp::now(),
        ) {
            output::aside(&format!(
                "The canary {name} is left alone: its drill was running within the last minute."
            ));
            is_tidy = false;
            continue;
        }
        let removed = async { remove(home, &accounts.enter(&account, &region).await?, mark).await };
        match removed.await {
            Ok(()) => output::aside(&format!("Cleaned up after the drill of {name}.")),
            Err(cause) => {
                output::aside(&visible(&format!(
                    "An earlier drill's canary {name} stays: {cause:#}."
                )));
                is_tidy = false;
            }
        }
    }
    Ok(is_tidy)
}

/// Once a canary is deleted, its name is anyone's.
fn is_standing_canary(mark: &Mark) -> bool {
    !mark.is_deleted && mark.bucket.name.starts_with(NAME_PREFIX)
}

fn is_running(last_beat: Option<Timestamp>, now: Timestamp) -> bool {
    last_beat.is_some_and(|beat| now < beat.plus(SILENT_SECONDS))
}

pub async fn read_all<T: DeserializeOwned>(
    table: &Aws,
    partition: &str,
    prefix: &str,
) -> Result<Vec<T>> {
    let items = all_pages(async |page| table.range(partition, prefix, page).await);
    let items = items.await.context("cannot read the table")?;
    items.iter().map(store::parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_canary_that_was_not_deleted_is_ours_to_delete() {
        let is_ours = |name: &str, is_deleted| {
            is_standing_canary(&Mark {
                bucket: Bucket::new(name, "111122223333", "us-east-1"),
                tag_key: String::new(),
                until: Timestamp::MIN,
                is_deleted,
            })
        };
        assert!(is_ours("bucketwatch-drill-1f", false));
        assert!(!is_ours("bucketwatch-drill-1f", true));
        assert!(!is_ours("backups", false));
    }

    #[test]
    fn a_drill_is_dead_once_it_has_missed_several_beats() {
        let now = Timestamp::UNIX_EPOCH;
        let running =
            [Some(-30), Some(-45), None].map(|ago| is_running(ago.map(|ago| now.plus(ago)), now));
        assert_eq!(running, [true, false, false]);
    }
}
