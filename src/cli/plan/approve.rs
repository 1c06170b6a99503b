//! `plan --approve`: tells the deployment what is about to happen to each bucket.

#[cfg(test)]
mod tests;

use anyhow::{Context, Result};
use futures::TryStreamExt;

use super::report::{PlanReport, Strictness, VerdictReport};
use crate::{
    cli::{approver::Approver, progress},
    domain::model::{Bucket, Status, text::visible},
    tools::plan::Action,
    watcher::ports::{Clock, Table},
};

/// A run that fails anyway stops its pipeline, and would leave an approval behind that anyone could use.
pub async fn approve<P: Table + Clock>(
    approver: &Approver<'_, P>,
    report: &mut PlanReport,
    strictness: Strictness,
) -> Result<()> {
    let obstacle = if report.could_not_tell(strictness) {
        Some("a part of the plan is not judged")
    } else if report.failing().any(|planned| !planned.approvable) {
        Some("the plan has findings that no approval settles")
    } else if report
        .buckets
        .iter()
        .all(|bucket| bucket.verdict.approval.is_none())
    {
        Some("the plan shows no change to a named bucket that the policy looks at")
    } else {
        None
    };
    if let Some(obstacle) = obstacle {
        report
            .notes
            .push(format!("Nothing was approved: {obstacle}."));
        return Ok(());
    }
    let changed: Vec<_> = report
        .buckets
        .iter_mut()
        .filter(|bucket| bucket.verdict.approval.is_some())
        .collect();
    let approvals = progress::each("Approving", changed, |bucket| {
        approve_bucket(approver, bucket)
    });
    let notes: Vec<Option<String>> = approvals.try_collect().await?;
    report.notes.extend(notes.into_iter().flatten());
    Ok(())
}

/// Returns a note if the deployment should know the bucket, and does not.
async fn approve_bucket<P: Table + Clock>(
    approver: &Approver<'_, P>,
    report: &mut VerdictReport,
) -> Result<Option<String>> {
    let verdict = &mut report.verdict;
    let Some((name, planned)) = &verdict.approval else {
        return Ok(None);
    };
    let shown = visible(&verdict.name);
    // The function's first look says where the bucket really is.
    let account = verdict.account.as_deref().unwrap_or_default();
    let bucket = Bucket::new(name, account, verdict.region.as_deref().unwrap_or_default());
    let settled = verdict.findings.iter().filter(|it| it.approvable);
    let effects = settled.map(|it| format!("{}: {}", it.finding.title(), it.finding.summary));
    let approved = approver.record(&bucket, planned, effects.collect()).await;
    let approved =
        approved.with_context(|| format!("cannot approve {shown}, so run this again"))?;

    let is_amiss = !approved.is_known && verdict.action != Action::Created;
    let note = is_amiss.then(|| {
        format!(
            "The deployment does not know {shown} yet. Is it the one that watches this account?"
        )
    });
    for settled in verdict.findings.iter_mut().filter(|it| it.approvable) {
        settled.finding.status = Status::Noted;
        settled.finding.fix = "Nothing. It is approved.".to_owned();
    }
    report.approved = Some(approved);
    Ok(note)
}
