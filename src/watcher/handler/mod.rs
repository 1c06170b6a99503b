//! The function: event → read → decide → store → restore and notify, on whichever ports it is given.

pub mod canary;
mod chunks;
mod digest;
mod drill;
pub mod history;
pub mod incidents;
mod job;
mod members;
mod metrics;
mod outbox;
mod pace;
mod publish;
mod reconcile;
mod repairs;
mod shared;
pub mod store;
mod sweep;
#[cfg(test)]
pub mod tests;
pub mod variables;
mod whose;

use std::{cell::RefCell, collections::BTreeMap};

use anyhow::{Result, ensure};
use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent, SqsMessage};
use futures::future::join_all;
use jiff::Timestamp;
use serde_json::Value;
use tracing::{error, info};

use self::reconcile::IncomingCheck;
pub use self::{job::Job, metrics::Metrics, variables::Setup};
use crate::{
    domain::model::time::Seconds,
    watcher::{
        event::{Payload, Request},
        ports::{MAX_CALL_SECONDS, Ports},
    },
};

/// One run of the function.
pub struct Invocation<'a, P> {
    pub ports: &'a P,
    pub setup: &'a Setup,
    /// The function's own.
    pub account: &'a str,
    pub region: &'a str,
    pub deadline: Timestamp,
    pub metrics: RefCell<Metrics>,
}

impl<P: Ports> Invocation<'_, P> {
    /// An error makes Lambda run the payload again.
    pub async fn handle(&self, payload: Value) -> Result<Value> {
        match Payload::parse(payload)? {
            Payload::Queue(batch) => Ok(serde_json::to_value(self.handle_batch(batch).await)?),
            Payload::Requests(requests) => {
                let mut outcome = Ok(Value::Null);
                for request in requests {
                    let own = self.handle_request(request).await;
                    outcome = own.and(outcome);
                }
                outcome
            }
        }
    }

    pub async fn handle_request(&self, request: Request) -> Result<()> {
        match request {
            Request::Ignored(why) => {
                info!(why, "ignored");
                Ok(())
            }
            Request::Unplaced(call) => {
                self.metrics.borrow_mut().unplaced_events += 1;
                // These two may have been for an access point. Any other changed some bucket, so it must become a
                // dead letter, whose alarm tells people.
                ensure!(
                    call.ends_with("Resource"),
                    "the {call} record names no bucket"
                );
                info!(
                    why = format!("the {call} record names no bucket"),
                    "ignored"
                );
                Ok(())
            }
            Request::Sweep => self.start_sweep().await,
            Request::Check(target) => self.handle_check(IncomingCheck::manual(target)).await,
            Request::Event(event) => {
                self.handle_check(IncomingCheck::event(*event, self.ports.now()))
                    .await
            }
        }
    }

    /// Each message fails alone. Those for one record run in turn, as they would only collide.
    async fn handle_batch(&self, batch: SqsEvent) -> SqsBatchResponse {
        let mut lanes: BTreeMap<Option<String>, Vec<(SqsMessage, Result<Job>)>> = BTreeMap::new();
        for message in batch.records {
            let job = Job::decode(message.body.as_deref().unwrap_or_default());
            let lane = job
                .as_ref()
                .ok()
                .and_then(Job::lane)
                .or(message.message_id.clone());
            lanes.entry(lane).or_default().push((message, job));
        }
        let run_lane = async |lane: Vec<(SqsMessage, Result<Job>)>| {
            let mut failed = Vec::new();
            for (message, job) in lane {
                let is_retry = message
                    .attributes
                    .get("ApproximateReceiveCount")
                    .is_none_or(|count| count != "1");
                if let Err(cause) = async { self.run(job?, is_retry).await }.await {
                    error!(
                        message_id = message.message_id,
                        cause = format!("{cause:#}"),
                        "failed"
                    );
                    failed.push(message.message_id.unwrap_or_default());
                }
            }
            failed
        };
        let mut response = SqsBatchResponse::default();
        response.set_failures(join_all(lanes.into_values().map(run_lane)).await.concat());
        response
    }

    pub async fn run(&self, job: Job, is_retry: bool) -> Result<()> {
        match job {
            Job::Check(check) => {
                self.handle_check(IncomingCheck::queued(*check, is_retry))
                    .await
            }
            Job::Deliver { partition } => self.resume_delivery(&partition).await,
            Job::Digest { topic, entry } => self.send_digest(topic, &entry).await,
            Job::Stranded { topic, page } => self.requeue_entries(topic, page).await,
            Job::Accounts { page, seen } => self.sweep_members(page, seen).await,
            Job::Dismiss { account, page } => self.dismiss(account, page).await,
            Job::Unwatch { account, bucket } => self.unwatch(&account, &bucket).await,
            Job::List {
                account,
                after,
                page,
            } => self.list_buckets(&account, after, page).await,
            Job::Slice(slice) => self.fan_out(slice).await,
            Job::Swept { account, listed_at } => self.finish_sweep(&account, listed_at).await,
        }
    }

    /// Whether there is time to make so many more calls in a row.
    fn has_time_for(&self, calls: i64) -> bool {
        self.ports.now().plus(calls * MAX_CALL_SECONDS) < self.deadline
    }
}
