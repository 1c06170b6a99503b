//! Carrying out what a record holds: first the repairs, then the notices, in order.
//!
//! Only the holder of the record's lease does so, and no call of its outlasts the lease. If it is killed, whoever comes
//! after the lease takes over, and at worst repeats a notice under the same id.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow};
use futures::{future::join_all, join};
use jiff::Timestamp;
use tracing::info;

use super::{Invocation, Job, store::Stored};
use crate::{
    domain::model::{Fingerprint, Notice, Status, Topic, time::Seconds},
    watcher::{
        decide::Outcome,
        notify,
        ports::{MAX_CALL_SECONDS, Ports},
        record::{Destination, Entry, Lease, Outgoing, Repair},
    },
};

const LEASE_SECONDS: i64 = 20;

/// Takes the lease in a record that is about to be committed, if anything is owed and nobody held it at `seen`.
pub(super) fn take_lease(stored: &mut Stored, seen: Timestamp, now: Timestamp) -> bool {
    let record = &mut stored.record;
    if record.is_leased(seen) {
        return false;
    }
    record.lease = record.owes_anything().then(|| Lease {
        until: now.plus(LEASE_SECONDS),
        granted: stored.version.saturating_add(1),
    });
    record.lease.is_some()
}

/// Whether the record still has the lease that its version `granted` gave.
fn holds(stored: &Stored, granted: u64) -> bool {
    let lease = stored.record.lease;
    lease.is_some_and(|lease| lease.granted == granted)
}

enum Sent {
    Yes,
    /// The lease would not last. It is renewed, and the notice is tried again.
    OutOfTime,
}

/// What got through before the first failure, if there was one.
struct Progress<T> {
    done: Vec<T>,
    failure: Option<anyhow::Error>,
}

impl<P: Ports> Invocation<'_, P> {
    /// For the holder of the lease.
    pub(super) async fn deliver(&self, stored: &mut Stored) -> Result<()> {
        let Some(Lease { granted, .. }) = stored.record.lease else {
            return Ok(());
        };
        let transient = self.make_repairs(stored, granted).await?;
        // Others may append to the outbox meanwhile.
        while holds(stored, granted) {
            self.send_round(stored, granted).await?;
        }
        // The notice has gone out all the same, and the retry tries the repair again.
        transient.map_or(Ok(()), |cause| Err(anyhow!("cannot repair: {cause}")))
    }

    /// Makes the repairs that are due, and commits their outcome. Returns a failure that a retry may cure.
    async fn make_repairs(&self, stored: &mut Stored, granted: u64) -> Result<Option<String>> {
        let (Some(bucket), Some(_)) = (stored.record.bucket(), stored.record.intents().next())
        else {
            return Ok(None);
        };
        let outcomes = self.repair(bucket, stored).await;
        let outcome = |repair: &Repair| match outcomes.iter().find(|(it, _)| it == repair) {
            Some((_, outcome)) => outcome.clone(),
            None => Outcome::Failed("it was not tried".to_owned()),
        };
        let conclude = |stored: &mut Stored| {
            if !holds(stored, granted) {
                return Ok(false);
            }
            let settle = self.setup.config.settle;
            stored.record.conclude(outcome, self.ports.now(), settle);
            self.renew_lease(stored);
            Ok(true)
        };
        stored.update(self.ports, conclude).await?;
        Ok(outcomes.into_iter().find_map(|(_, outcome)| match outcome {
            Outcome::Failed(cause) => Some(cause),
            _ => None,
        }))
    }

    /// Sends as much as fits the lease to every destination at once, and commits what got through.
    async fn send_round(&self, stored: &mut Stored, granted: u64) -> Result<()> {
        let topics = self.setup.topics.iter().copied().map(Destination::Topic);
        let destinations: BTreeSet<Destination> = topics.chain([Destination::History]).collect();
        let sends = destinations.iter().map(|&to| self.send_all(stored, to));
        let (sent, filed) = join!(join_all(sends), self.file_all(stored));
        let has_failed = sent.iter().any(|it| it.failure.is_some()) || filed.failure.is_some();

        // Even without the lease, what was sent is ticked off.
        let tick_off = |stored: &mut Stored| {
            let record = &mut stored.record;
            for (&to, progress) in destinations.iter().zip(&sent) {
                for id in &progress.done {
                    if let Some(outgoing) = record.outgoing(id) {
                        outgoing.delivered.insert(to);
                    }
                }
            }
            record
                .outbox
                .retain(|it| !it.delivered.is_superset(&destinations));
            record.owed_history.retain(|it| !filed.done.contains(it));
            record.bound_outbox();
            record.drop_unused_rules();
            if holds(stored, granted) {
                if has_failed {
                    stored.record.lease = None;
                }
                self.renew_lease(stored);
            }
            Ok(true)
        };
        let ticked = stored.update(self.ports, tick_off).await;
        let mut failures = sent.into_iter().filter_map(|progress| progress.failure);
        match failures.next().or(filed.failure) {
            Some(failure) => Err(failure),
            None => ticked.map(drop),
        }
    }

    /// Gives the lease up if there is no work to go on with.
    fn renew_lease(&self, stored: &mut Stored) {
        let record = &mut stored.record;
        if !record.owes_anything() {
            record.lease = None;
        }
        if let Some(lease) = &mut record.lease {
            lease.until = self.ports.now().plus(LEASE_SECONDS);
        }
    }

    /// Whether a call that starts now ends before the lease does.
    pub(super) fn fits_lease(&self, stored: &Stored) -> bool {
        let call_ends = self.ports.now().plus(MAX_CALL_SECONDS);
        stored.record.is_leased(call_ends)
    }

    /// Stops at the first failure, so that no destination gets notices out of order.
    async fn send_all(&self, stored: &Stored, to: Destination) -> Progress<Fingerprint> {
        let mut done = Vec::new();
        let outbox = stored.record.outbox.iter();
        let owed = outbox.filter(|outgoing| !outgoing.delivered.contains(&to));
        for outgoing in owed.take_while(|_| self.fits_lease(stored)) {
            match self.send(outgoing, to, stored).await {
                Ok(Sent::Yes) => done.push(outgoing.notice.id.clone()),
                Ok(Sent::OutOfTime) => break,
                Err(cause) => {
                    let failure = Some(cause);
                    return Progress { done, failure };
                }
            }
        }
        Progress {
            done,
            failure: None,
        }
    }

    /// Writes the entries that no notice carries to the history.
    async fn file_all(&self, stored: &Stored) -> Progress<Entry> {
        let mut done = Vec::new();
        let owed = stored.record.owed_history.iter();
        for entry in owed.take_while(|_| self.fits_lease(stored)) {
            let days = self.setup.history_days;
            if let Err(cause) = entry
                .write_with(&stored.record.rules, self.ports, &stored.partition, days)
                .await
            {
                let failure = Some(cause);
                return Progress { done, failure };
            }
            done.push(entry.clone());
        }
        Progress {
            done,
            failure: None,
        }
    }

    async fn send(&self, outgoing: &Outgoing, to: Destination, stored: &Stored) -> Result<Sent> {
        let notice = &*self.as_sent(&outgoing.notice);
        let Destination::Topic(topic) = to else {
            let entry = Entry::Notice {
                time: outgoing.decided,
                notice: Box::new(notify::fitted(notice)),
            };
            entry
                .write(self.ports, &stored.partition, self.setup.history_days)
                .await?;
            return Ok(Sent::Yes);
        };
        let goes_alone =
            topic == Topic::Json || (outgoing.urgent && self.claim_slot(topic, notice).await?);
        // Claiming a slot takes calls of its own, and may have used up the lease.
        if !self.fits_lease(stored) {
            return Ok(Sent::OutOfTime);
        }
        if !goes_alone {
            self.join_digest(topic, notice).await?;
            return Ok(Sent::Yes);
        }
        let message = notify::message(notice, topic, &self.setup.config.command_flags);
        let is_overdue = stored.record.is_outbox_stuck(self.ports.now());
        self.publish(topic, &message, is_overdue)
            .await
            .with_context(|| format!("cannot publish to the {topic} topic"))?;
        info!(notice = %notice.id, %topic, subject = message.subject, "published");
        if self.setup.topics.first() == Some(&topic) {
            self.count_delay(notice);
        }
        Ok(Sent::Yes)
    }

    /// A resolution waits for reads to settle, by design, and so does not count.
    fn count_delay(&self, notice: &Notice) {
        let is_alert = notice.trigger.caused && notice.status() != Status::Resolved;
        if let (true, Some(changed)) = (is_alert, notice.trigger.time) {
            let delay = changed.seconds_until(self.ports.now()).max(0);
            self.metrics.borrow_mut().notice_delays.push(delay);
        }
    }

    /// Commits a change to an account's record, and sends what the record owes or has it sent later.
    pub(super) async fn commit_and_deliver(
        &self,
        mut stored: Stored,
        mut change: impl FnMut(&mut Stored),
    ) -> Result<()> {
        let mut holds_lease = false;
        let with_lease = |stored: &mut Stored| {
            let before = stored.record.clone();
            let now = self.ports.now();
            change(stored);
            holds_lease = take_lease(stored, now, now);
            Ok(stored.record != before)
        };
        stored.update(self.ports, with_lease).await?;
        match stored.record.lease {
            _ if holds_lease => Box::pin(self.deliver(&mut stored)).await,
            Some(lease) => {
                Job::Deliver {
                    partition: stored.partition,
                }
                .send(self.ports, self.ports.now().seconds_until(lease.until))
                .await
            }
            None => Ok(()),
        }
    }

    pub(super) async fn resume_delivery(&self, partition: &str) -> Result<()> {
        match Stored::load(self.ports, partition).await? {
            Some(stored) => self.commit_and_deliver(stored, |_| {}).await,
            None => Ok(()),
        }
    }
}
