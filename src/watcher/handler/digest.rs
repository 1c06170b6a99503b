//! The text and chat topics are read by people: a few notices at a time, and the rest in a digest for each team.
//!
//! A notice that waits for a digest is an *entry*: an item with a job of its own, so that a sweep's thousands of writers
//! never contend. The first job to run takes the team's turn, sends all of the team's entries and clears them. The
//! other jobs then find their entries gone.

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use tracing::{info, warn};

use super::{Invocation, Job, pace::Sender, shared::partition, store};
use crate::{
    domain::model::{
        Fingerprint, Notice, Topic,
        time::{DAY, Seconds},
    },
    watcher::{
        notify::digest::{Brief, Digest},
        ports::{Item, Key, MAX_CALL_SECONDS, Ports},
    },
};

/// Bounds one invocation's work. The rest have jobs of their own, and make the next digest.
const MAX_IN_DIGEST: usize = 2_000;
/// How long a turn lasts unless it is renewed.
const TURN_SECONDS: i64 = 15;
/// So many entries are cleared between two looks at how long the turn still lasts.
const CLEARED_AT_ONCE: usize = 100;
const WRITES_AT_ONCE: usize = 16;
/// How every entry's sort key begins.
const ENTRIES: &str = "digest";
/// The body of an entry that was sent, and that the table would not delete.
const SENT: &str = "null";
/// An unreadable entry is named in a digest once in so many days.
const NAMED_DAYS: i64 = 30;

/// `digest#RANK#NOTICE`, or with a team `digest-TEAM#RANK#NOTICE`, so that a team's entries are read worst first.
fn entry_key(topic: Topic, notice: &Notice) -> Key {
    let team = notice
        .about
        .team()
        .map(|team| format!("-{}", Fingerprint::of(&team)))
        .unwrap_or_default();
    let rank = Brief::of(notice).urgency();
    Key::new(
        partition(topic),
        format!("{ENTRIES}{team}#{rank}#{}", notice.id),
    )
}

/// The part of an entry's sort key that all entries of its team share.
fn team_part(entry: &str) -> &str {
    entry.split_once('#').map_or(entry, |(team, _)| team)
}

/// The right to send one team's digest.
struct Turn {
    key: Key,
    version: u64,
    until: Timestamp,
}

impl<P: Ports> Invocation<'_, P> {
    /// Whether the topic may have this notice now. If an earlier try left it for the digest, it stays there, since
    /// that try may have died before it queued the entry's job.
    pub(super) async fn claim_slot(&self, topic: Topic, notice: &Notice) -> Result<bool> {
        if self.get(&entry_key(topic, notice)).await?.is_some() {
            return Ok(false);
        }
        let team = notice.about.team().map(str::to_owned);
        self.take_slot(topic, &Sender::Notice { team }).await
    }

    pub(super) async fn join_digest(&self, topic: Topic, notice: &Notice) -> Result<()> {
        let item = store::item(entry_key(topic, notice), &Brief::of(notice))?;
        self.put(&item).await?;
        info!(notice = %notice.id, %topic, "left for the digest");
        let job = Job::Digest {
            topic,
            entry: item.key.sort,
        };
        job.send(self.ports, self.setup.config.settle).await
    }

    /// Queues a job for each entry that still waits, since an outage may have used up all tries of its first job.
    pub(super) async fn requeue_entries(
        &self,
        topic: Topic,
        mut page: Option<String>,
    ) -> Result<()> {
        loop {
            let found = self
                .ports
                .range(&partition(topic), ENTRIES, page.as_deref())
                .await
                .context("cannot read the table")?;
            let waiting = found.items.into_iter().filter(|item| item.body != SENT);
            let jobs: Vec<Job> = waiting
                .map(|item| Job::Digest {
                    topic,
                    entry: item.key.sort,
                })
                .collect();
            Job::send_all(&jobs, self.ports, self.setup.config.settle).await?;
            page = found.next;
            if page.is_none() {
                return Ok(());
            }
            if !self.has_time_for(3) {
                return Job::Stranded { topic, page }.send(self.ports, 0).await;
            }
        }
    }

    pub(super) async fn send_digest(&self, topic: Topic, entry: &str) -> Result<()> {
        let own = Key::new(partition(topic), entry);
        let Some(mut turn) = self.wait_for_turn(&own).await? else {
            return Ok(());
        };
        let done = match self.publish_digest(topic, &own, &mut turn).await {
            Ok(done) => done,
            Err(cause) => {
                self.end_turn(&turn).await?;
                return Err(cause);
            }
        };
        // If this fails, the turn is left to run out, so that the digest is not repeated at once.
        self.clear(&done, &mut turn).await?;
        self.end_turn(&turn).await
    }

    /// `None` once another turn has sent the entry. Waiting here, rather than through the queue, keeps chains of messages
    /// short however long the backlog is.
    async fn wait_for_turn(&self, own: &Key) -> Result<Option<Turn>> {
        let key = Key::new(
            &own.partition,
            team_part(&own.sort).replacen(ENTRIES, "turn", 1),
        );
        while self.waiting_entry(own).await?.is_some() {
            let (taken_until, version) = self.shared::<Option<Timestamp>>(&key).await?;
            let now = self.ports.now();
            let until = now.plus(TURN_SECONDS);
            if taken_until < Some(now) && self.replace_shared(&key, &until, version).await? {
                return Ok(Some(Turn {
                    key,
                    version: version + 1,
                    until,
                }));
            }
            ensure!(
                self.has_time_for(1),
                "another invocation is still sending a digest"
            );
            self.ports.pause(1).await;
        }
        Ok(None)
    }

    /// Renews the turn if the next call could outlast it.
    async fn keep_turn(&self, turn: &mut Turn) -> Result<()> {
        let now = self.ports.now();
        if now.plus(MAX_CALL_SECONDS) < turn.until {
            return Ok(());
        }
        turn.until = now.plus(TURN_SECONDS);
        let is_renewed = self
            .replace_shared(&turn.key, &turn.until, turn.version)
            .await?;
        ensure!(is_renewed, "another invocation has taken over the digest");
        turn.version += 1;
        Ok(())
    }

    async fn end_turn(&self, turn: &Turn) -> Result<()> {
        self.replace_shared(&turn.key, &None::<Timestamp>, turn.version)
            .await?;
        Ok(())
    }

    /// Returns the entries that are done with.
    async fn publish_digest(&self, topic: Topic, own: &Key, turn: &mut Turn) -> Result<Vec<Key>> {
        let mut digest = Digest::default();
        let mut done = Vec::new();
        for entry in self.entries_with(own).await? {
            match store::parse::<Option<Brief>>(&entry) {
                Ok(brief) => {
                    digest.briefs.extend(brief);
                    done.push(entry.key);
                }
                // It stays where it is: a newer release may have written it, and can send it.
                Err(cause) => {
                    let entry = entry.key.sort;
                    warn!(%topic, entry, cause = format!("{cause:#}"), "skipped a digest's entry");
                    if self.get(&named_key(topic, &entry)).await?.is_none() {
                        digest.unreadable.push(entry);
                    }
                }
            }
        }
        if digest.briefs.is_empty() && digest.unreadable.is_empty() {
            return Ok(done);
        }
        while !self.take_slot(topic, &Sender::Digest).await? {
            ensure!(self.has_time_for(2), "the topic has no room for a digest");
            self.keep_turn(turn).await?;
            self.ports.pause(1).await;
        }
        self.keep_turn(turn).await?;
        let message = digest.message(topic, &self.setup.config.command_flags);
        self.publish(topic, &message, false)
            .await
            .with_context(|| format!("cannot publish a digest to the {topic} topic"))?;
        info!(%topic, notices = digest.briefs.len(), "published a digest");
        for entry in &digest.unreadable {
            if let Err(cause) = self.put_marker(named_key(topic, entry), NAMED_DAYS).await {
                warn!(%topic, entry, %cause, "the next digest will name it again");
            }
        }
        Ok(done)
    }

    /// The worst entries of a team, with `own` among them. None if the turn before has sent `own`: the others have
    /// jobs of their own.
    async fn entries_with(&self, own: &Key) -> Result<Vec<Item>> {
        let Some(entry) = self.waiting_entry(own).await? else {
            return Ok(Vec::new());
        };
        let prefix = format!("{}#", team_part(&own.sort));
        let mut entries = vec![entry];
        let mut waiting = 1;
        let mut page = None;
        loop {
            let found = self
                .ports
                .range(&own.partition, &prefix, page.as_deref())
                .await
                .context("cannot read the table")?;
            for entry in found.items.into_iter().filter(|entry| entry.key != *own) {
                if waiting == MAX_IN_DIGEST {
                    return Ok(entries);
                }
                waiting += usize::from(entry.body != SENT);
                // What was sent already is taken along to be deleted, as far as there is room.
                if entry.body != SENT || entries.len() < MAX_IN_DIGEST {
                    entries.push(entry);
                }
            }
            page = found.next;
            if page.is_none() {
                return Ok(entries);
            }
        }
    }

    /// Deletes the entries. Where the table refuses that, it overwrites them, or each entry's job would send the whole
    /// digest again.
    async fn clear(&self, entries: &[Key], turn: &mut Turn) -> Result<()> {
        let mut can_delete = true;
        for keys in entries.chunks(CLEARED_AT_ONCE) {
            self.keep_turn(turn).await?;
            if can_delete && let Err(cause) = self.ports.delete(keys).await {
                warn!(%cause, "cannot delete a digest's entries, so they are marked as sent");
                can_delete = false;
            }
            if !can_delete {
                stream::iter(keys)
                    .map(Ok)
                    .try_for_each_concurrent(WRITES_AT_ONCE, |key| self.put_marker(key.clone(), 1))
                    .await
                    .context("cannot clear the digest")?;
            }
        }
        Ok(())
    }

    async fn waiting_entry(&self, key: &Key) -> Result<Option<Item>> {
        Ok(self.get(key).await?.filter(|item| item.body != SENT))
    }

    /// An item that holds nothing, and that the table removes by itself.
    async fn put_marker(&self, key: Key, days: i64) -> Result<()> {
        let item = Item {
            expires: Some(self.ports.now().plus(days * DAY)),
            ..store::item(key, &())?
        };
        self.put(&item).await
    }
}

/// Marks an unreadable entry that a digest has named.
fn named_key(topic: Topic, entry: &str) -> Key {
    Key::new(partition(topic), format!("named#{entry}"))
}
