//! A drill's bucket, and what `drill` and the function leave in the table for each other.
//!
//! Only its [`Mark`] makes a bucket a drill's. Whoever can write the table can accept any change anyway, while a name or
//! a tag could be anyone's.

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    domain::{
        model::{
            Bucket, Change,
            time::{DAY, Seconds},
        },
        policy::Policy,
    },
    watcher::{
        handler::store,
        ports::{Item, Key, Table},
    },
};

/// It proves nothing, and only spares every other bucket a look at the table.
pub const NAME_PREFIX: &str = "bucketwatch-drill-";
pub const MARKS: &str = "drill#";
pub const MARK_PREFIX: &str = "mark#";
pub const RECEIPT_PREFIX: &str = "event#";

/// It is written before the bucket is created, so that a drill which is killed leaves no bucket without one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub bucket: Bucket,
    /// The tag that the drill changes.
    pub tag_key: String,
    /// After this, a bucket of that name is judged as any other.
    pub until: Timestamp,
    /// The drill has deleted the bucket.
    pub is_deleted: bool,
}

impl Mark {
    pub fn key(name: &str) -> Key {
        Key::new(MARKS, format!("{MARK_PREFIX}{name}"))
    }

    pub async fn load(table: &impl Table, name: &str) -> Result<Option<Self>> {
        let item = table
            .get(&Self::key(name))
            .await
            .context("cannot read the table")?;
        item.as_ref().map(store::parse).transpose()
    }

    /// It outlasts its bucket by a day, for late events and rechecks.
    #[cfg(any(feature = "cli", test))]
    pub async fn save(&self, table: &impl Table) -> Result<()> {
        let item = Item {
            expires: self.is_deleted.then(|| self.until.plus(DAY)),
            ..store::item(Self::key(&self.bucket.name), self)?
        };
        table.put(&item).await.context("cannot write to the table")
    }

    pub async fn remove(&self, table: &impl Table) -> Result<()> {
        let removed = table.delete(&[Self::key(&self.bucket.name)]).await;
        removed.context("cannot write to the table")
    }

    /// A canary has a policy of its own, since the deployment's may not match it, or ask what it has not.
    pub fn policy(&self) -> Result<Policy> {
        let policy = json!({"version": 1, "policies": [{
            "name": "drill",
            "versioning": {"protect": true, "restore": true},
            "lifecycle": {"protect": true, "brake": true},
            "tags": {"protect": {&self.tag_key: {"restore": true}}},
        }]});
        Ok(Policy::parse("drill", &policy.to_string())?)
    }
}

/// Where the items of one run are.
pub fn partition(name: &str) -> String {
    format!("{MARKS}{name}")
}

fn heard_key(account: &str, region: &str) -> Key {
    Key::new(MARKS, format!("heard#{account}#{region}"))
}

/// For `doctor`, which learns from buckets' records where events come from. The canary's goes with the canary.
pub async fn note_heard(table: &impl Table, canary: &Bucket, now: Timestamp) -> Result<()> {
    let item = store::item(heard_key(&canary.account, &canary.region), &now)?;
    table.put(&item).await.context("cannot write to the table")
}

pub async fn was_heard(table: &impl Table, account: &str, region: &str) -> Result<bool> {
    let item = table.get(&heard_key(account, region)).await;
    Ok(item.context("cannot read the table")?.is_some())
}

/// The function's word that an event has reached it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    pub id: String,
    /// CloudTrail's name of the call.
    pub event: String,
    pub actor: Option<String>,
}

impl Receipt {
    pub async fn write(table: &impl Table, name: &str, change: &Change) -> Result<()> {
        let receipt = Self {
            id: change.trigger.event_id.clone().unwrap_or_default(),
            event: change.trigger.event.clone(),
            actor: change.trigger.actor.clone(),
        };
        let key = Key::new(partition(name), format!("{RECEIPT_PREFIX}{}", receipt.id));
        let item = Item {
            expires: Some(change.arrived.plus(DAY)),
            ..store::item(key, &receipt)?
        };
        table.put(&item).await.context("cannot write to the table")
    }
}
