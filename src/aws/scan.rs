//! The whole table, for an audit. Only this finds the history of a bucket that has been deleted.

use anyhow::Result;

use super::{Aws, dynamodb};
use crate::watcher::ports::Item;

impl Aws {
    /// Gives every item to `visit`, a page of up to a megabyte at a time.
    pub async fn each_page(&self, mut visit: impl AsyncFnMut(Vec<Item>)) -> Result<()> {
        let request = self
            .dynamodb()
            .scan()
            .table_name(&self.resources.table)
            .consistent_read(true);
        let mut pages = request.into_paginator().send();
        while let Some(page) = self.call(pages.try_next()).await? {
            let items = page
                .items
                .into_iter()
                .flatten()
                .map(dynamodb::decode_one_of_many);
            visit(items.collect::<Result<_, _>>()?).await;
        }
        Ok(())
    }
}
