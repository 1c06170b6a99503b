//! The drill itself. It sees the function's work through the table, so it subscribes to nothing and changes no stack.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde_json::json;
use strum::VariantArray;
use tokio::time::{Instant, sleep};

use super::{
    canary::read_all,
    report::{DrillReport, Step},
};
use crate::{
    aws::{Aws, operate::Invoked},
    cli::{deployment::Deployment, doctor},
    domain::model::{
        Finding, Notice, Reads, Settings, Status, Tags, Versioning, rules::RuleStatus,
    },
    tools::drill::{Broken, DrillHarm, Link},
    watcher::{
        handler::{
            canary::{self, Mark, NAME_PREFIX, RECEIPT_PREFIX, Receipt},
            history::{self, Entry},
            store::{self, Stored},
        },
        ports::Buckets,
    },
};

const POLL: Duration = Duration::from_millis(250);
/// Events come within seconds. After this long, it is worth looking for a fault that no more waiting would cure.
const SUSPICIOUS: Duration = Duration::from_secs(20);
/// CloudTrail's times are whole seconds, and each harm must be seen to come after what went before it.
const APART: Duration = Duration::from_millis(1_100);
const ACCEPTED_VALUE: &str = "accepted";

pub struct Run<'a> {
    pub deployment: &'a Deployment,
    /// The user, in the canary's account and region.
    pub there: &'a Aws,
    pub mark: &'a Mark,
    /// Those that the user gave. The canary keeps them throughout.
    pub tags: Tags,
    pub timeout: Duration,
    /// No record of the drill's calls is older.
    pub since: Timestamp,
}

/// A broken link is what a drill is there to find. Any other error means that it could not tell.
enum Stop {
    Broken(Broken),
    Error(anyhow::Error),
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

impl Run<'_> {
    pub async fn all(&self, report: &mut DrillReport) -> Result<()> {
        report.begin(&self.mark.bucket)?;
        let mut step = Step::named("set up");
        let outcome = self.set_up(&mut step, &mut report.calls).await;
        if !conclude(report, step, outcome)? {
            return Ok(());
        }
        for &harm in DrillHarm::VARIANTS {
            sleep(APART).await;
            let mut step = Step::named(harm);
            report.calls.push(harm.event());
            let outcome = self.follow(harm, &mut step).await;
            if !conclude(report, step, outcome)? {
                return Ok(());
            }
        }
        match doctor::delivery::subscribers(self.deployment)
            .await?
            .trouble()
        {
            Some(trouble) => report.broken("reach a subscriber", Link::Topic.broken(trouble)),
            None => Ok(()),
        }
    }

    async fn set_up(&self, step: &mut Step, calls: &mut Vec<&'static str>) -> Result<(), Stop> {
        let began = Instant::now();
        let written = async {
            self.there.put_canary_versioning(self.mark, true).await?;
            self.there.put_canary_rule(self.mark, "tmp/").await?;
            self.there
                .put_canary_tags(self.mark, &self.tags_with(ACCEPTED_VALUE))
                .await
        };
        written.await.context("cannot set the canary up")?;
        // Were one of these still on its way, it could be taken for the event of a harm.
        let events = [
            DrillHarm::SuspendVersioning,
            DrillHarm::DropFilter,
            DrillHarm::PutBucketTagging,
        ]
        .map(DrillHarm::event);
        calls.extend(events);
        for event in events {
            self.event(event, &[], began).await?;
        }
        step.event_seconds = Some(seconds_since(began));
        canary::note_heard(&self.deployment.aws, &self.mark.bucket, Timestamp::now()).await?;

        let is_set_up = |settings: &Settings| {
            DrillHarm::VARIANTS
                .iter()
                .all(|harm| self.is_as_set_up(*harm, settings))
        };
        let settings = self
            .poll(Instant::now(), async || self.read_if(is_set_up).await)
            .await?;
        let settings = settings.context("S3's reads do not show how the canary was set up")?;
        let mut stored = self.check_now().await?;
        // Waiting for its reads to settle would take minutes, and prove nothing.
        let by = self.deployment.decider("The start of a drill")?;
        let accept = |stored: &mut Stored| {
            stored.record.accept(&settings, &by, Timestamp::now());
            Ok(true)
        };
        stored.update(&self.deployment.aws, accept).await?;
        Ok(())
    }

    /// Has the function read the canary, and returns the record that it made.
    async fn check_now(&self) -> Result<Stored, Stop> {
        let bucket = &self.mark.bucket;
        let request =
            json!({"bucket": bucket.name, "account": bucket.account, "region": bucket.region});
        let function = self.deployment.output("FunctionName")?;
        if let Invoked::Failed(cause) = self.deployment.aws.invoke(function, &request).await? {
            return Err(Stop::Broken(self.why_no_notice(Some(cause)).await?));
        }
        match self.stored().await? {
            Some(stored) if super::diagnose::has_read_all(&stored.record) => Ok(stored),
            _ => Err(Stop::Broken(self.why_no_notice(None).await?)),
        }
    }

    async fn follow(&self, harm: DrillHarm, step: &mut Step) -> Result<(), Stop> {
        let earlier_events = self.receipts().await?;
        let earlier_notices = self.notices().await?;
        let began = Instant::now();
        self.inflict(harm)
            .await
            .with_context(|| format!("cannot make the call {}", harm.event()))?;
        self.event(harm.event(), &earlier_events, began).await?;
        step.event_seconds = Some(seconds_since(began));

        let told = self
            .poll(began, async || self.told(harm, &earlier_notices).await)
            .await?;
        if told.is_none() {
            return Err(Stop::Broken(self.why_no_notice(None).await?));
        }
        step.notice_seconds = Some(seconds_since(began));

        step.remark = harm.out_of_reach(
            &self.deployment.described,
            &self.mark.bucket.name,
            NAME_PREFIX,
        );
        if step.remark.is_some() {
            return Ok(());
        }
        let repaired = self
            .poll(began, async || self.repaired(harm, &earlier_notices).await)
            .await?;
        let unseen = || {
            Err(format!(
                "No read of the canary shows that {}.",
                harm.repair()
            ))
        };
        repaired
            .unwrap_or_else(unseen)
            .map_err(|cause| Stop::Broken(Link::Write.broken(cause)))?;
        step.repaired = true;
        step.remark = Some(harm.repair().to_owned());
        Ok(())
    }

    async fn inflict(&self, harm: DrillHarm) -> Result<()> {
        match harm {
            DrillHarm::DropFilter => self.there.put_canary_rule(self.mark, "").await,
            DrillHarm::SuspendVersioning => {
                self.there.put_canary_versioning(self.mark, false).await
            }
            DrillHarm::PutBucketTagging => {
                self.there
                    .put_canary_tags(self.mark, &self.tags_with("replaced"))
                    .await
            }
            DrillHarm::TagResource => {
                let tag = Tags::from([(self.mark.tag_key.clone(), "overwritten".to_owned())]);
                Ok(self.there.tag(&self.mark.bucket, &tag).await?)
            }
        }
    }

    /// If the user has given the drill's own key, its accepted value is the user's.
    fn tags_with(&self, value: &str) -> Tags {
        let mut tags = self.tags.clone();
        if value != ACCEPTED_VALUE || !tags.contains_key(&self.mark.tag_key) {
            tags.insert(self.mark.tag_key.clone(), value.to_owned());
        }
        tags
    }

    fn is_as_set_up(&self, harm: DrillHarm, settings: &Settings) -> bool {
        match harm {
            DrillHarm::DropFilter => settings
                .lifecycle
                .as_ref()
                .is_some_and(|lifecycle| lifecycle.rules.len() == 1),
            DrillHarm::SuspendVersioning => settings.versioning == Some(Versioning::Enabled),
            DrillHarm::PutBucketTagging | DrillHarm::TagResource => {
                let key = &self.mark.tag_key;
                settings.tags.as_ref().and_then(|tags| tags.get(key))
                    == self.tags_with(ACCEPTED_VALUE).get(key)
            }
        }
    }

    fn is_repaired(&self, harm: DrillHarm, settings: &Settings) -> bool {
        let mut rules = settings
            .lifecycle
            .iter()
            .flat_map(|lifecycle| &lifecycle.rules);
        self.is_as_set_up(harm, settings)
            && (harm != DrillHarm::DropFilter
                || rules.all(|rule| rule.status == RuleStatus::Disabled))
    }

    /// Waits for the function to get an event of this name that is new, and not of its own write.
    async fn event(&self, name: &str, earlier: &[Receipt], began: Instant) -> Result<(), Stop> {
        let own_roles = [
            self.deployment.output("FunctionRoleArn")?,
            self.deployment.output("MemberRoleName")?,
        ]
        .map(last_part);
        let is_awaited = |receipt: &Receipt| {
            let is_own = receipt
                .actor
                .as_deref()
                .is_some_and(|actor| own_roles.contains(&last_part(actor)));
            // The lifecycle's call has a longer name in the API, which records may have too.
            receipt.event.starts_with(name) && !is_own && !earlier.contains(receipt)
        };
        let mut next_search = began + SUSPICIOUS;
        while !self.receipts().await?.iter().any(is_awaited) {
            if began.elapsed() >= self.timeout {
                return Err(Stop::Broken(
                    self.silence(name).await?.likeliest_cause(name),
                ));
            }
            if Instant::now() >= next_search {
                if let Some(broken) = self.silence(name).await?.certain_cause(name) {
                    return Err(Stop::Broken(broken));
                }
                next_search = Instant::now() + SUSPICIOUS;
            }
            sleep(POLL).await;
        }
        Ok(())
    }

    /// `Some` once a notice of this harm has gone to every topic.
    async fn told(&self, harm: DrillHarm, earlier: &[Notice]) -> Result<Option<()>> {
        if self.findings(harm, earlier).await?.is_empty() {
            return Ok(None);
        }
        // The history is written beside the topics. The notice leaves the outbox only when all of them have it.
        let stored = self.stored().await?;
        Ok(stored
            .is_some_and(|stored| stored.record.outbox.is_empty())
            .then_some(()))
    }

    /// `Some` once a read shows the repair, or a notice its failure. That need not be the first notice: a recheck can
    /// find the harm before its event comes, and the brake waits for the event.
    async fn repaired(
        &self,
        harm: DrillHarm,
        earlier: &[Notice],
    ) -> Result<Option<Result<(), String>>> {
        if self
            .read_if(|settings| self.is_repaired(harm, settings))
            .await?
            .is_some()
        {
            return Ok(Some(Ok(())));
        }
        let latest = self.findings(harm, earlier).await?.pop();
        let refusal =
            latest.and_then(|it| it.restore_error.or(it.brake.and_then(|brake| brake.error)));
        Ok(refusal.map(|cause| Err(format!("The function could not repair it: {cause}."))))
    }

    /// What has been told of this harm, oldest first.
    async fn findings(&self, harm: DrillHarm, earlier: &[Notice]) -> Result<Vec<Finding>> {
        let notices = self.notices().await?.into_iter();
        let fresh = notices.filter(|notice| earlier.iter().all(|old| old.id != notice.id));
        let findings = fresh.flat_map(|notice| notice.findings);
        Ok(findings
            .filter(|it| it.check == harm.check() && it.status != Status::Resolved)
            .collect())
    }

    async fn read_if(&self, holds: impl Fn(&Settings) -> bool) -> Result<Option<Settings>> {
        let (_, snapshot) = self.there.read(&self.mark.bucket).await;
        let reads = snapshot.reads();
        ensure!(
            !reads.is_some_and(Reads::all_refused),
            "you may not read the canary's settings"
        );
        Ok(reads.map(Reads::settings).filter(holds))
    }

    async fn poll<T>(
        &self,
        began: Instant,
        look: impl AsyncFn() -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        loop {
            let found = look().await?;
            if found.is_some() || began.elapsed() >= self.timeout {
                return Ok(found);
            }
            sleep(POLL).await;
        }
    }

    async fn receipts(&self) -> Result<Vec<Receipt>> {
        read_all(
            &self.deployment.aws,
            &canary::partition(&self.mark.bucket.name),
            RECEIPT_PREFIX,
        )
        .await
    }

    async fn notices(&self) -> Result<Vec<Notice>> {
        let partition = store::bucket_partition(&self.mark.bucket.name);
        let entries = history::read(&self.deployment.aws, &partition, Timestamp::now()).await?;
        let notice = |entry| match entry {
            Entry::Notice { notice, .. } => Some(*notice),
            _ => None,
        };
        Ok(entries.into_iter().filter_map(notice).collect())
    }

    pub(super) async fn stored(&self) -> Result<Option<Stored>> {
        Stored::load(
            &self.deployment.aws,
            &store::bucket_partition(&self.mark.bucket.name),
        )
        .await
    }
}

/// Returns whether the drill can go on. After a failed repair it can, since events and notices still come.
fn conclude(report: &mut DrillReport, mut step: Step, outcome: Result<(), Stop>) -> Result<bool> {
    step.broken = match outcome {
        Ok(()) => None,
        Err(Stop::Broken(broken)) => Some(broken),
        Err(Stop::Error(error)) => return Err(error),
    };
    let goes_on = step
        .broken
        .as_ref()
        .is_none_or(|broken| broken.link == Link::Write);
    report.add(step)?;
    Ok(goes_on)
}

/// A role's name, from its ARN.
fn last_part(arn: &str) -> &str {
    arn.rsplit('/').next().unwrap_or(arn)
}

fn seconds_since(began: Instant) -> f64 {
    (began.elapsed().as_secs_f64() * 10.0).round() / 10.0
}
