//! Records an approval in a bucket's record and history, for `plan --approve` and `approve`.

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;

use super::deployment::Deployment;
use crate::{
    aws::Aws,
    domain::model::{
        About, Bucket, Planned, Trigger,
        text::{capitalized, listed},
        time::DAY,
    },
    watcher::{
        handler::{
            history::Entry,
            store::{self, Stored},
        },
        ports::{Clock, Table},
    },
};

pub struct Approver<'a, P> {
    pub ports: &'a P,
    pub by: Trigger,
    pub history_days: i64,
    /// In seconds.
    pub lasts: i64,
}

#[derive(Serialize)]
pub struct Approved {
    pub until: Timestamp,
    pub changes: Vec<String>,
    /// The findings that are open in the deployment, and that the change will settle too.
    pub settles: Vec<String>,
    /// The deployment has seen the bucket.
    #[serde(skip)]
    pub is_known: bool,
}

impl Approved {
    pub fn sentences(&self) -> String {
        let mut sentences = format!(
            "{}, until {}.",
            capitalized(&listed(&self.changes, "and")),
            self.until
        );
        if !self.settles.is_empty() {
            sentences += &format!(
                " The apply also settles what is open now: {}.",
                listed(&self.settles, "and")
            );
        }
        sentences
    }
}

impl<'a> Approver<'a, Aws> {
    pub fn of(deployment: &'a Deployment, reason: &str) -> Result<Self> {
        Ok(Self {
            ports: &deployment.aws,
            by: deployment.decider(reason)?,
            history_days: deployment.history_days,
            lasts: DAY,
        })
    }
}

impl<P: Table + Clock> Approver<'_, P> {
    /// Returns whether the bucket had an approval.
    pub async fn revoke(&self, name: &str) -> Result<bool> {
        let partition = store::bucket_partition(name);
        let time = self.ports.now();
        let revoke = async {
            let Some(mut stored) = Stored::load(self.ports, &partition).await? else {
                return Ok(false);
            };
            let had_one = stored
                .update(self.ports, |stored| Ok(stored.record.revoke(time)))
                .await?;
            if had_one {
                let entry = Entry::Revocation {
                    time,
                    by: self.by.clone(),
                };
                entry
                    .write(self.ports, &partition, self.history_days)
                    .await?;
            }
            anyhow::Ok(had_one)
        };
        revoke
            .await
            .with_context(|| format!("cannot revoke the approval of {name}, so run this again"))
    }

    /// `effects` say, for the history, what the change does to objects.
    pub async fn record(
        &self,
        bucket: &Bucket,
        planned: &Planned,
        effects: Vec<String>,
    ) -> Result<Approved> {
        let partition = store::bucket_partition(&bucket.name);
        let time = self.ports.now();
        // No sweep visits a record that only holds an approval.
        let blank = || {
            Stored::new(
                partition.clone(),
                About::Bucket {
                    bucket: bucket.clone(),
                },
            )
        };
        let mut stored = Stored::load(self.ports, &partition)
            .await?
            .unwrap_or_else(blank);
        let mut until = time;
        let approve = |stored: &mut Stored| {
            until = stored
                .record
                .approve_for(self.lasts, planned, &self.by, time);
            Ok(true)
        };
        stored.update(self.ports, approve).await?;

        let changes = planned.in_words().into_iter().chain(effects).collect();
        let entry = Entry::Approval {
            time,
            by: self.by.clone(),
            until,
            changes,
        };
        entry
            .write(self.ports, &partition, self.history_days)
            .await?;

        let open = stored.record.open.iter();
        let settled = open.filter(|open| open.can_be_accepted && planned.covers(&open.finding));
        Ok(Approved {
            until,
            changes: planned.in_words(),
            settles: settled.map(|open| open.finding.title()).collect(),
            is_known: stored.record.known_bucket().is_some(),
        })
    }
}
