//! Reading many buckets, of the user's account or of a sandbox.

use std::{path::PathBuf, rc::Rc};

use anyhow::{Context, Result, bail};
use clap::Args;
use futures::{StreamExt, stream};
use jiff::Timestamp;

use super::{
    Login,
    progress::{self, AT_ONCE},
};
use crate::{
    domain::model::{Bucket, Lifecycle, Read, Refusal, Snapshot, Versioning},
    watcher::{
        ports::{Buckets, all_pages},
        sandbox::SandboxFile,
    },
};

#[derive(Args)]
pub struct BucketSource {
    /// Read this sandbox file in place of AWS
    #[arg(long, value_name = "FILE")]
    sandbox: Option<PathBuf>,
}

impl BucketSource {
    /// Reads the named buckets, or all, and visits each in no fixed order.
    pub async fn each(
        &self,
        login: &Login,
        names: &[String],
        visit: impl FnMut(Bucket, Snapshot),
    ) -> Result<()> {
        let Some(path) = &self.sandbox else {
            let aws = login.aws().await?;
            return read(&aws, &aws.caller()?.account, &aws.region, names, visit).await;
        };
        let file = SandboxFile::load(path)?;
        let (account, region) = file.place(None);
        read(
            &file.open(&account, &region, Timestamp::now()),
            &account,
            &region,
            names,
            visit,
        )
        .await
    }
}

async fn read(
    s3: &impl Buckets,
    account: &str,
    region: &str,
    names: &[String],
    mut visit: impl FnMut(Bucket, Snapshot),
) -> Result<()> {
    let names: std::collections::BTreeSet<&String> = names.iter().collect();
    let buckets = if names.is_empty() {
        let listed = all_pages(async |page| s3.list(account, None, page).await).await;
        listed.context("cannot list the account's buckets")?
    } else {
        names
            .into_iter()
            .map(|name| Bucket::new(name, account, region))
            .collect()
    };
    let progress = progress::bar("Reading buckets", Some(buckets.len()));
    let mut reads = stream::iter(&buckets)
        .map(|bucket| s3.read(bucket))
        .buffer_unordered(AT_ONCE);
    while let Some((bucket, snapshot)) = reads.next().await {
        visit(bucket, snapshot);
        progress.inc(1);
    }
    Ok(())
}

/// What a bucket's rules do cannot be told without both.
pub fn rules_and_state(name: &str, snapshot: &Snapshot) -> Result<(Rc<Lifecycle>, Versioning)> {
    let Snapshot::Present(reads) = snapshot else {
        bail!("there is no bucket {name}")
    };
    let (what, cause) = match (&reads.lifecycle, &reads.versioning) {
        (Read::Value(lifecycle), Read::Value(versioning)) => {
            return Ok((lifecycle.clone(), *versioning));
        }
        (Read::Refused(cause) | Read::Failed(cause), _) => ("lifecycle", cause),
        (_, Read::Refused(cause) | Read::Failed(cause)) => ("versioning", cause),
    };
    let advice = if reads.all_refused() && Refusal::of(cause) == Refusal::Rights {
        ". For a bucket of another account, give a --profile of that account"
    } else {
        ""
    };
    bail!("cannot read the {what} of {name}: {cause}{advice}")
}
