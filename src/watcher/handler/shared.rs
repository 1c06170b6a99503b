//! The items that invocations share beside the records: a topic's pace, its digests, and whether it is broken.

use anyhow::{Context, Result};
use serde::{Serialize, de::DeserializeOwned};

use super::{Invocation, store};
use crate::{
    domain::model::Topic,
    watcher::ports::{Item, Key, Ports},
};

pub(super) fn partition(topic: Topic) -> String {
    format!("people#{topic}")
}

impl<P: Ports> Invocation<'_, P> {
    pub(super) async fn get(&self, key: &Key) -> Result<Option<Item>> {
        self.ports.get(key).await.context("cannot read the table")
    }

    pub(super) async fn put(&self, item: &Item) -> Result<()> {
        let written = self.ports.put(item).await;
        written.context("cannot write to the table")
    }

    /// A small value that all invocations share, and its version. One that cannot be read starts afresh, since none of
    /// them is worth holding up a notice for.
    pub(super) async fn shared<T: DeserializeOwned + Default>(
        &self,
        key: &Key,
    ) -> Result<(T, u64)> {
        Ok(match self.get(key).await? {
            Some(item) => (store::parse(&item).unwrap_or_default(), item.version),
            None => (T::default(), 0),
        })
    }

    /// Tells whether the value still had this version, and so was replaced.
    pub(super) async fn replace_shared(
        &self,
        key: &Key,
        value: &impl Serialize,
        version: u64,
    ) -> Result<bool> {
        let item = Item {
            version: version + 1,
            ..store::item(key.clone(), value)?
        };
        let written = self.ports.swap(&item).await;
        written.context("cannot write to the table")
    }
}
