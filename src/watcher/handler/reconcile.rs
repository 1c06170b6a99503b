//! One check of one bucket. An event, a recheck, a sweep and a request all take this same path.

use anyhow::{Context, Result, anyhow, bail};
use futures::{future::OptionFuture, join};
use jiff::Timestamp;
use tracing::info;

use super::{
    Invocation,
    job::{CheckJob, Job},
    outbox::take_lease,
    store::{self, MAX_TRIES, Stored},
    whose::Whose,
};
use crate::{
    domain::model::{About, Bucket, Reads, Snapshot, Trigger, time::Seconds},
    watcher::{
        decide::{Attempt, Cause, Look, Schedule, decide},
        event::{Event, Target},
        ports::Ports,
        record::Record,
    },
};

/// One check to make.
pub(super) struct IncomingCheck {
    pub check: CheckJob,
    arrival: Arrival,
}

/// How a check reached the function.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Arrival {
    Event,
    Request,
    Queue { is_retry: bool },
}

impl IncomingCheck {
    pub fn event(event: Event, arrived: Timestamp) -> Self {
        let check = CheckJob::new(event.target.clone(), event.trigger.clone());
        Self {
            check: CheckJob {
                change: Some(event.arriving(arrived)),
                ..check
            },
            arrival: Arrival::Event,
        }
    }

    pub fn manual(target: Target) -> Self {
        Self {
            check: CheckJob::new(target, Trigger::manual()),
            arrival: Arrival::Request,
        }
    }

    pub fn queued(check: CheckJob, is_retry: bool) -> Self {
        Self {
            check,
            arrival: Arrival::Queue { is_retry },
        }
    }

    /// When its event arrived, unless this is the event's recheck.
    fn arrived(&self) -> Option<Timestamp> {
        match (self.arrival, &self.check.change) {
            (Arrival::Event, Some(change)) => Some(change.arrived),
            _ => None,
        }
    }

    fn attempt(&self, decided: &Decided) -> Attempt {
        let is_first_try = matches!(
            self.arrival,
            Arrival::Event | Arrival::Queue { is_retry: false }
        );
        let is_early = self.check.due.is_some_and(|due| decided.look.began < due);
        if is_first_try && !is_early && !decided.has_lost_a_race {
            Attempt::First
        } else {
            Attempt::Doubtful
        }
    }
}

/// A decision that has been stored, or needed no storing.
struct Decided {
    stored: Stored,
    look: Look,
    holds_lease: bool,
    /// The first time at which the record was due before. Whoever made it so has queued a wake-up.
    promised: Option<Timestamp>,
    /// A write that was answered late can seem a lost race, and then the promise is this invocation's own.
    has_lost_a_race: bool,
}

impl<P: Ports> Invocation<'_, P> {
    /// Does all that can be done before it fails for any one part.
    pub(super) async fn reconcile(&self, incoming: IncomingCheck) -> Result<()> {
        let settle = self.setup.config.settle;
        let recheck = incoming.arrived().map(|arrived| arrived.plus(settle));
        let queue_recheck = recheck.map(|due| {
            let check = CheckJob {
                due: Some(due),
                ..incoming.check.clone()
            };
            Job::from(check).send(self.ports, settle)
        });
        let (queued, checked) = join!(
            OptionFuture::from(queue_recheck),
            // This future and that of a delivery are large. On the heap, they are not copied by each caller above.
            Box::pin(self.check(&incoming, recheck))
        );
        let context = || format!("checking {}", incoming.check.target.bucket);
        checked.with_context(context)?;
        queued.unwrap_or(Ok(())).with_context(context)
    }

    /// Decides, delivers, and makes sure of the next look. An event has queued its own `recheck` for that time.
    async fn check(&self, incoming: &IncomingCheck, recheck: Option<Timestamp>) -> Result<()> {
        let IncomingCheck { check, arrival } = incoming;
        let cause = Cause {
            trigger: check.trigger.clone(),
            change: check.change.clone(),
            is_recheck: *arrival != Arrival::Event,
            is_retry: *arrival == Arrival::Queue { is_retry: true },
            is_wake_up: check.chain > 0,
        };
        let Some(mut decided) = self.record(check, &cause, incoming.arrived()).await? else {
            return Ok(());
        };
        let mut failure = None;
        if decided.holds_lease {
            failure = Box::pin(self.deliver(&mut decided.stored)).await.err();
        }
        let failed_read = decided
            .look
            .snapshot
            .reads()
            .and_then(Reads::transient_failure);
        let failure = failure.or(failed_read.map(|cause| anyhow!(cause)));

        let record = &decided.stored.record;
        let began = decided.look.began;
        let foreign_lease = match record.lease {
            Some(lease) if !decided.holds_lease => Some(lease.until),
            _ => None,
        };
        let schedule = Schedule {
            due: record.next_due(began, self.setup.config.settle),
            promised: decided.promised,
            recheck,
            foreign_lease,
            attempt: incoming.attempt(&decided),
            has_failed: failure.is_some(),
            chain: check.chain,
        };
        let woken = self.wake(check, record, schedule).await;
        let is_new = record.watching.since == Some(began);
        if is_new && !check.trigger.is_sweep() {
            self.enrol(&decided.look.bucket.account).await;
        }
        failure.map_or(woken, Err)
    }

    /// Looks, decides and commits, from the start again if someone else commits first.
    async fn record(
        &self,
        check: &CheckJob,
        cause: &Cause,
        arrived: Option<Timestamp>,
    ) -> Result<Option<Decided>> {
        let partition = store::bucket_partition(&check.target.bucket);
        let mut first = self.look_and_load(check, &partition, arrived).await?;
        for attempt in 0..MAX_TRIES {
            let both = match first.take() {
                Some(both) => Some(both),
                None => self.load_then_look(check, &partition).await?,
            };
            let Some((stored, look)) = both else {
                info!(
                    bucket = check.target.bucket,
                    "in an account that is not watched"
                );
                return Ok(None);
            };
            let record = stored.as_ref().map(|it| &it.record);
            let (look, deserves_record) = match self.explain_refusal(check, record, look).await? {
                // An event's bucket may be missing only because it is too new to be read.
                Whose::Ours(look) => {
                    let is_there = look.snapshot != Snapshot::Missing;
                    (look, is_there || cause.change.is_some())
                }
                Whose::Strangers(look) => (look, false),
            };
            if stored.is_none() && !deserves_record {
                info!(bucket = look.bucket.name, "no such bucket");
                return Ok(None);
            }
            let mut stored = stored.unwrap_or_else(|| {
                Stored::new(
                    partition.clone(),
                    About::Bucket {
                        bucket: look.bucket.clone(),
                    },
                )
            });
            let decision = decide(&self.setup.config, stored.record.clone(), &look, cause);
            let before = std::mem::replace(&mut stored.record, decision.record);
            let holds_lease = take_lease(&mut stored, look.began, self.ports.now());
            let changed = stored.record != before;
            if changed && !stored.commit(self.ports).await? {
                continue;
            }
            self.report(
                &look,
                cause,
                &before,
                &stored.record,
                decision.missed_events,
            );
            return Ok(Some(Decided {
                stored,
                look,
                holds_lease,
                promised: before.next_due(Timestamp::MIN, self.setup.config.settle),
                has_lost_a_race: attempt > 0,
            }));
        }
        bail!("others keep writing its record")
    }

    /// One round trip. `None` if the bucket's place is not given or not watched, or the read may be older than the record.
    async fn look_and_load(
        &self,
        check: &CheckJob,
        partition: &str,
        arrived: Option<Timestamp>,
    ) -> Result<Option<(Option<Stored>, Look)>> {
        let Target {
            bucket,
            account: Some(account),
            region: Some(region),
        } = &check.target
        else {
            return Ok(None);
        };
        if !self.watches(account) {
            return Ok(None);
        }
        let bucket = Bucket::new(bucket, account, region);
        let (head, look) = join!(
            store::head(self.ports, partition),
            self.look(&bucket, arrived.unwrap_or_else(|| self.ports.now()))
        );
        let rules = look
            .snapshot
            .reads()
            .and_then(|reads| reads.lifecycle.value());
        let stored = Stored::open(self.ports, head?, rules).await?;
        let is_overtaken = stored
            .as_ref()
            .is_some_and(|stored| stored.record.written_at > Some(look.began));
        Ok((!is_overtaken).then_some((stored, look)))
    }

    /// `None` if the bucket is in an account that is not watched, and no bucket of its name is known.
    async fn load_then_look(
        &self,
        check: &CheckJob,
        partition: &str,
    ) -> Result<Option<(Option<Stored>, Look)>> {
        let stored = Stored::load(self.ports, partition).await?;
        let known = stored.as_ref().and_then(|it| it.record.known_bucket());
        let named = match known {
            Some(known) => check.target.or(&known.account, &known.region),
            None => check.target.or(self.account, self.region),
        };
        let bucket = match known {
            _ if self.watches(&named.account) => &named,
            // The event may be the caller's record of a change to our bucket, or a stranger may have taken its name.
            Some(known) if self.watches(&known.account) => known,
            _ => return Ok(None),
        };
        let look = self.look(bucket, self.ports.now()).await;
        Ok(Some((stored, look)))
    }

    pub(super) async fn look(&self, bucket: &Bucket, began: Timestamp) -> Look {
        let (bucket, snapshot) = self.ports.read(bucket).await;
        Look {
            bucket,
            snapshot,
            began,
        }
    }

    async fn wake(&self, check: &CheckJob, record: &Record, schedule: Schedule) -> Result<()> {
        let Some(wake_up) = schedule.wake_up() else {
            return Ok(());
        };
        let target = record
            .bucket()
            .map_or_else(|| check.target.clone(), Target::from);
        let next = CheckJob {
            due: Some(wake_up.due),
            unlisted: check.unlisted,
            chain: check.chain.saturating_add(1),
            ..CheckJob::new(target, check.trigger.clone())
        };
        let delay = self.ports.now().seconds_until(wake_up.at);
        Job::from(next).send(self.ports, delay).await
    }

    fn report(
        &self,
        look: &Look,
        cause: &Cause,
        before: &Record,
        after: &Record,
        missed_events: u64,
    ) {
        let outcomes = look.snapshot.reads().into_iter().flat_map(Reads::outcomes);
        let unread: Vec<String> = outcomes
            .filter(|(_, read)| read.value().is_none())
            .map(|(setting, _)| setting.to_string())
            .collect();
        let is_new = |id: &&_| before.open.iter().all(|open| open.finding.id != **id);
        let opened = after
            .open
            .iter()
            .map(|open| &open.finding.id)
            .filter(is_new)
            .count() as u64;
        let mut metrics = self.metrics.borrow_mut();
        metrics.checks += 1;
        metrics.findings_opened += opened;
        metrics.failed_reads += unread.len() as u64;
        metrics.missed_events += missed_events;
        info!(
            bucket = look.bucket.name,
            account = look.bucket.account,
            region = look.bucket.region,
            trigger = cause.trigger.event,
            event_id = cause.trigger.event_id,
            actor = cause.trigger.actor,
            exists = look.snapshot != Snapshot::Missing,
            unread = (!unread.is_empty()).then(|| unread.join(",")),
            settled = after
                .next_due(look.began, self.setup.config.settle)
                .is_none(),
            open = after.open.len(),
            opened,
            notices = after.notices - before.notices,
            missed_events,
            "decided"
        );
    }
}
