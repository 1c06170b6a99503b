//! Whose bucket is it? S3 answers a wrong expected owner with a plain denial, so a refusal may mean that the bucket is
//! closed to us, that it is in another of our accounts, or that it is nobody's whom we watch.

use anyhow::{Context, Result};

use super::{Invocation, job::CheckJob, variables::Swept};
use crate::{
    domain::model::{Read, Snapshot},
    watcher::{
        decide::Look,
        ports::{Failure, Ports},
        record::Record,
    },
};

pub(super) enum Whose {
    Ours(Look),
    /// The name belongs to somebody else. To us the bucket is missing.
    Strangers(Look),
}

impl<P: Ports> Invocation<'_, P> {
    pub(super) fn watches(&self, account: &str) -> bool {
        let is_swept = match &self.setup.swept {
            Swept::Listed(accounts) => {
                accounts.is_empty() || accounts.iter().any(|it| it == account)
            }
            Swept::Organization => true,
        };
        account == self.account || (self.setup.reaches_members && is_swept)
    }

    pub(super) async fn explain_refusal(
        &self,
        check: &CheckJob,
        record: Option<&Record>,
        mut look: Look,
    ) -> Result<Whose> {
        if let Some(known) = record.and_then(Record::known_bucket)
            && known.account != look.bucket.account
            && shows_nothing(&look)
        {
            // A call from another account is logged there too, and may name that account as the bucket's.
            look = self.look(known, look.began).await;
        }
        let was_just_listed = check.trigger.is_sweep() && !check.unlisted && check.due.is_none();
        if was_just_listed || self.may_be_ours(&look).await? {
            return Ok(Whose::Ours(look));
        }
        // The name may have gone to another of our accounts. If checks that still name the old one found it missing,
        // the new bucket would never settle.
        if let Some(sighted) = record.and_then(Record::sighted_bucket)
            && sighted.account != look.bucket.account
            && self.watches(&sighted.account)
        {
            let there = self.look(sighted, look.began).await;
            if self.may_be_ours(&there).await? {
                return Ok(Whose::Ours(there));
            }
        }
        look.snapshot = Snapshot::Missing;
        Ok(Whose::Strangers(look))
    }

    /// `false` only if the look was refused, and the account's listing proves that it has no such bucket.
    async fn may_be_ours(&self, look: &Look) -> Result<bool> {
        if !is_refused(look) {
            return Ok(true);
        }
        let bucket = &look.bucket;
        let listing = match self
            .ports
            .list(&bucket.account, Some(&bucket.name), None)
            .await
        {
            Err(Failure::Refused(_)) => return Ok(true),
            answer => answer.context("cannot list the account's buckets")?,
        };
        let is_listed = listing
            .items
            .iter()
            .any(|listed| listed.name == bucket.name);
        Ok(is_listed || listing.next.is_some())
    }
}

fn shows_nothing(look: &Look) -> bool {
    look.snapshot.reads().is_some_and(|reads| !reads.any_read())
}

/// Nothing was read, and not only for failures that a retry may cure.
fn is_refused(look: &Look) -> bool {
    let outcomes = look.snapshot.reads().map(|reads| reads.outcomes());
    let mut outcomes = outcomes.iter().flatten();
    shows_nothing(look) && outcomes.any(|(_, read)| matches!(read, Read::Refused(_)))
}
