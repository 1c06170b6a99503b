//! What the table says of sweeps, and of the accounts and regions that have buckets.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use futures::TryStreamExt;
use jiff::Timestamp;

use super::{Diagnosis, ok, problem};
use crate::{
    cli::{deployment::Deployment, progress},
    domain::model::{
        Bucket,
        text::{duration, some_of},
        time::Seconds,
    },
    tools::deploy::members::Place,
    watcher::{
        handler::{
            canary,
            store::{self, Stored},
        },
        ports::Indexed,
    },
};

#[derive(Default)]
pub struct FleetIndex {
    pub buckets: u64,
    /// For each place with buckets, whether an event has come from it.
    heard: BTreeMap<Place, bool>,
    unlisted: Vec<String>,
}

impl FleetIndex {
    pub async fn read(deployment: &Deployment, mut visit: impl FnMut(Bucket)) -> Result<Self> {
        let mut fleet = Self::default();
        let listed = progress::each_indexed(&deployment.aws, |row| {
            if let Some(bucket) = row.bucket() {
                visit(bucket);
            }
            fleet.add(row);
        });
        listed.await?;
        let ask_drills = async |(place, heard): (&Place, &mut bool)| {
            *heard =
                *heard || canary::was_heard(&deployment.aws, &place.account, &place.region).await?;
            anyhow::Ok(())
        };
        progress::each("Looking for drills", &mut fleet.heard, ask_drills)
            .try_collect::<()>()
            .await?;
        Ok(fleet)
    }

    fn add(&mut self, row: Indexed) {
        let account = row.account;
        match row.region {
            Some(region) => {
                self.buckets += 1;
                *self.heard.entry(Place { account, region }).or_default() |= row.heard;
            }
            None if !row.flagged => {}
            None if row.name == store::ORGANIZATION_PARTITION => {
                self.unlisted.push("the organization itself".to_owned())
            }
            None => self.unlisted.push(account),
        }
    }

    /// The home region, and those in which the home account has buckets.
    pub fn regions(&self, deployment: &Deployment) -> Result<BTreeSet<String>> {
        let home = deployment.home()?;
        let own = self
            .heard
            .keys()
            .filter(|place| place.account == home.account);
        Ok(own
            .chain([&home])
            .map(|place| place.region.clone())
            .collect())
    }

    pub fn of_accounts(&self, flags: &str) -> Diagnosis {
        if self.unlisted.is_empty() {
            return ok("No account has refused a sweep.");
        }
        problem(
            format!("Sweeps cannot list {}.", some_of(&self.unlisted)),
            format!(
                "Deploy again, which puts the member role there. Each cause is in: bucketwatch status{flags}"
            ),
        )
    }

    pub fn of_regions(&self, flags: &str) -> Diagnosis {
        let silent = || {
            self.heard
                .iter()
                .filter(|(_, heard)| !**heard)
                .map(|(place, _)| place)
        };
        let Some(Place { account, region }) = silent().next() else {
            return ok("Every region with a known bucket has sent an event.");
        };
        problem(
            format!("No event has ever come from {}.", some_of(silent())),
            format!(
                "Try the way from there: bucketwatch drill --account {account} --bucket-region {region}{flags}"
            ),
        )
    }
}

pub async fn sweep(deployment: &Deployment) -> Result<Diagnosis> {
    let partition = store::account_partition(&deployment.home()?.account);
    let stored = Stored::load(&deployment.aws, &partition).await?;
    let last = stored.and_then(|stored| stored.record.swept_at);
    let hours = deployment.output("SweepHours")?.parse();
    Ok(of_sweep(
        last.map(|last| last.seconds_until(Timestamp::now())),
        hours.context("SweepHours is not a number")?,
    ))
}

fn of_sweep(age: Option<i64>, period_hours: u16) -> Diagnosis {
    let fix = "Mend what the other checks name. Each deploy starts a sweep.";
    let Some(age) = age else {
        return problem(
            "No sweep has finished. The first takes a few minutes after a deploy.",
            fix,
        );
    };
    let summary = format!("The last sweep finished {} ago.", duration(age));
    if age > 2 * 3_600 * i64::from(period_hours) {
        problem(summary, fix)
    } else {
        ok(summary)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_is_overdue_after_two_periods() {
        let is_problem = |age| of_sweep(age, 6).trouble().is_some();
        assert_eq!(
            [None, Some(43_200), Some(43_201)].map(is_problem),
            [true, false, true]
        );
    }

    #[test]
    fn one_heard_bucket_speaks_for_its_account_and_region() {
        let mut fleet = FleetIndex::default();
        for (region, heard, flagged) in [
            (Some("us-east-1"), true, false),
            (Some("us-east-1"), false, true),
            (Some("eu-west-1"), false, false),
            (None, false, true),
        ] {
            fleet.add(Indexed {
                account: "111122223333".into(),
                name: "any".into(),
                region: region.map(Into::into),
                flagged,
                heard,
            });
        }
        let regions = fleet.of_regions("").trouble().unwrap();
        assert!(regions.starts_with("No event has ever come from eu-west-1 of 111122223333."));
        assert!(regions.ends_with("drill --account 111122223333 --bucket-region eu-west-1"));
        assert!(
            fleet
                .of_accounts("")
                .trouble()
                .unwrap()
                .starts_with("Sweeps cannot list 111122223333.")
        );
    }
}
