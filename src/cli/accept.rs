//! `accept`: a person takes a bucket's present state, or one change on many buckets, as accepted.

use anyhow::{Context, Result, ensure};
use clap::Args;
use jiff::Timestamp;
use strum::VariantArray;

use super::{
    Exit, Login, bucket_name,
    changes::{self, GroupId},
    deployment::{Stack, reason},
    output,
    selection::Selection,
};
use crate::{
    domain::model::{Setting, text::listed},
    domain::wording,
    watcher::decide::Acceptance,
    watcher::handler::{Job, store::Stored},
};

#[derive(Args)]
pub struct AcceptCommand {
    #[arg(value_parser = bucket_name, required_unless_present = "change", requires = "fingerprint", conflicts_with = "Selection")]
    bucket: Option<String>,
    /// From `status BUCKET`, so that only what you saw is accepted
    #[arg(long, requires = "bucket")]
    fingerprint: Option<String>,
    /// From `status --by-change`: accept that change on those buckets, and nothing else
    #[arg(long, value_name = "FINGERPRINT", value_parser = GroupId::parse, conflicts_with = "bucket")]
    change: Option<GroupId>,
    #[command(flatten)]
    selection: Selection,
    /// Why. It goes into the history and the notice
    #[arg(long, value_parser = reason)]
    reason: String,
    #[command(flatten)]
    stack: Stack,
}

impl AcceptCommand {
    pub async fn run(self, login: &Login) -> Result<Exit> {
        let deployment = self.stack.find(login).await?;
        let aws = &deployment.aws;
        ensure!(!aws.resources.queue_url.is_empty(), "QUEUE_URL is not set");
        if let Some(id) = &self.change {
            return changes::accept::run(&deployment, id, &self.selection, &self.reason).await;
        }
        let shown = self.fingerprint.unwrap_or_default();
        let (bucket, mut stored) = deployment.known(&self.bucket.unwrap_or_default()).await?;
        // The time of the read, so that an owner's change since then still counts.
        let now = Timestamp::now();
        let (present, is_live) = deployment.present(&bucket, &stored.record).await?;
        let (fingerprint, by) = (present.fingerprint(), deployment.decider(&self.reason)?);
        let mut acceptance = Acceptance::default();
        let mut entry = None;
        let accept = |stored: &mut Stored| {
            ensure!(
                stored.record.known_bucket() == Some(&bucket),
                "{} was deleted meanwhile",
                bucket.name
            );
            ensure!(
                shown.trim().eq_ignore_ascii_case(&fingerprint.to_string())
                    && (is_live || stored.record.last_read() == present),
                "{0} does not have that fingerprint now, so nothing was accepted. Look again: bucketwatch status {0}{1}",
                bucket.name,
                deployment.flags
            );
            acceptance = stored.record.accept(&present, &by, now);
            entry = Some(stored.record.owe_acceptance(&by, now));
            Ok(true)
        };
        stored.update(aws, accept).await?;

        let mut recorded = Ok(());
        if let Some(entry) = entry {
            let days = deployment.history_days;
            recorded = entry.write(aws, &stored.partition, days).await;
        }
        let queued = Job::check(&bucket, by).send(aws, 0).await;
        recorded
            .and(queued)
            .context("the state is accepted, but run this again")?;

        let is_refused = |setting| setting == Setting::Lifecycle && acceptance.has_refused_rules;
        let settings = Setting::VARIANTS.iter().copied();
        let accepted = settings.filter(|&it| present.knows(it) && !is_refused(it));
        output::print(&format!(
            "{} the present {} of {}.\n",
            output::good("Accepted"),
            listed(accepted, "and"),
            bucket.name
        ))?;
        for open in &stored.record.open {
            let finding = &open.finding;
            let fate = if open.can_be_accepted && open.accepted_by.is_some() {
                "resolves once its reads have settled"
            } else {
                "stays open, since the policy itself forbids it"
            };
            output::print(&format!("{} {fate}.\n", finding.title()))?;
        }
        if let Some(disarmed) = &acceptance.still_off {
            output::print(&wording::brake::how_to_switch_on(
                &bucket,
                &deployment.flags,
                disarmed,
                &stored.record.open_findings(),
            ))?;
        }
        ensure!(
            !acceptance.has_refused_rules,
            "the lifecycle was not accepted: it newly breaks a floor with `brake`. Mend the rules, or change the floor"
        );
        Ok(Exit::Clean)
    }
}
