//! Whether the brake can act wherever the policy asks for it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow};
use futures::TryStreamExt;
use jiff::Timestamp;

use super::{Diagnosis, function::ProbeAnswer, ok, problem, unknown};
use crate::{
    cli::{
        access::{Access, Accounts},
        deployment::Deployment,
        progress,
    },
    domain::{
        model::{
            Bucket,
            text::{inline, some_of},
        },
        policy::{BrakeMode, NamedPolicy, Policy},
    },
    tools::deploy::{
        members,
        parameters::{self, Values},
    },
    watcher::handler::store::{self, Stored},
};

pub struct Demand {
    /// The error says why the deployed policy is not known.
    policy: Result<Policy>,
    /// The known buckets that a policy with the brake matches, if their tags are left aside.
    buckets: Vec<Bucket>,
}

fn asks(policy: &NamedPolicy) -> bool {
    policy.lifecycle.brake || policy.versioning.restore
}

impl Demand {
    pub fn of(answer: &ProbeAnswer) -> Self {
        let health = answer.health().map_err(|cause| anyhow!("{cause}"));
        let policy = health.and_then(|health| {
            let policy = Policy::parse(&health.policy.name, &health.policy_text);
            policy.map_err(|_| anyhow!("this command line cannot read the deployed policy"))
        });
        Self {
            policy,
            buckets: Vec::new(),
        }
    }

    pub fn see(&mut self, bucket: Bucket) {
        let mut policies = self.policy.iter().flat_map(|policy| &policy.policies);
        if policies.any(|policy| asks(policy) && policy.applies_to.locates(&bucket)) {
            self.buckets.push(bucket);
        }
    }

    pub async fn judge(self, deployment: &Deployment, access: &Access) -> Result<Diagnosis> {
        let policy = self.policy?;
        let Some(asking) = policy.policies.iter().find(|policy| asks(policy)) else {
            return Ok(ok("No policy asks for the brake."));
        };
        let right = parameters::brake(&deployment.described)?;
        if right.mode != BrakeMode::On {
            return Ok(problem(
                format!(
                    "The policy {} asks for the brake, and the stack's Brake is {}.",
                    inline(&asking.name),
                    right.mode
                ),
                "Deploy with --parameter Brake=on, and list the buckets in BrakeBuckets.",
            ));
        }
        let buckets = matched_by_tags_too(deployment, &policy, self.buckets).await?;
        let outside: Vec<_> = buckets
            .iter()
            .map(|it| &it.name)
            .filter(|name| !right.covers(name))
            .collect();
        if !outside.is_empty() {
            return Ok(problem(
                format!(
                    "A policy asks for the brake on {}, which BrakeBuckets does not list.",
                    some_of(outside)
                ),
                "Add them to BrakeBuckets, or take them out of that policy.",
            ));
        }
        of_members(deployment, &access.sign_in(&deployment.aws).await?, buckets).await
    }
}

/// Reads only the records of those buckets for which the tags decide.
async fn matched_by_tags_too(
    deployment: &Deployment,
    policy: &Policy,
    buckets: Vec<Bucket>,
) -> Result<Vec<Bucket>> {
    let now = Timestamp::now();
    let matched = async |bucket: Bucket| {
        if policy
            .scope(&bucket, None, None, now)
            .policies
            .into_iter()
            .any(asks)
        {
            return anyhow::Ok(Some(bucket));
        }
        let stored = Stored::load(&deployment.aws, &store::bucket_partition(&bucket.name)).await?;
        let is_asked = stored.is_some_and(|Stored { record, .. }| {
            let scope = policy.scope(
                &bucket,
                record.last_read().tags.as_ref(),
                record.accepted().tags.as_ref(),
                now,
            );
            scope.policies.into_iter().any(asks)
        });
        Ok(is_asked.then_some(bucket))
    };
    let matched: Vec<_> = progress::each("Reading tags", buckets, matched)
        .try_collect()
        .await?;
    Ok(matched.into_iter().flatten().collect())
}

/// A role's rights cannot be tried without a write, so this reads the parameters of the stack that made the role.
async fn of_members(
    deployment: &Deployment,
    accounts: &Accounts<'_>,
    buckets: Vec<Bucket>,
) -> Result<Diagnosis> {
    let home = deployment.home()?;
    let mut by_account: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for bucket in buckets
        .into_iter()
        .filter(|bucket| bucket.account != home.account)
    {
        by_account
            .entry(bucket.account)
            .or_default()
            .push(bucket.name);
    }
    if by_account.is_empty() {
        return Ok(ok(
            "The brake may write to every known bucket for which a policy asks.",
        ));
    }
    let name = members::stack_name(deployment.output("HomeBusName")?);
    let mut from_set = in_stack_set(deployment, &name).await.unwrap_or_default();
    let mut forbidding = Vec::new();
    let mut unread = None;
    for (account, names) in by_account {
        let own_stack = async {
            let stack = accounts
                .enter(&account, &home.region)
                .await?
                .stack(&name)
                .await;
            stack.with_context(|| format!("cannot read the stack {name} in {account}"))
        };
        let parameters = match from_set.remove(&account) {
            Some(parameters) => Ok(parameters),
            None => own_stack.await,
        };
        match parameters.and_then(|values| parameters::brake(&values)) {
            Ok(right)
                if right.mode == BrakeMode::On && names.iter().all(|name| right.covers(name)) => {}
            Ok(_) => forbidding.push(account.clone()),
            Err(cause) => unread = Some(cause),
        }
    }
    Ok(match unread {
        _ if !forbidding.is_empty() => problem(
            format!(
                "The member role in {} may not brake every bucket for which a policy asks.",
                some_of(forbidding)
            ),
            "Deploy again, which gives each member stack the home stack's Brake and BrakeBuckets.",
        ),
        Some(cause) => unknown(cause),
        None => ok(
            "The brake may write to every known bucket for which a policy asks, in member accounts too.",
        ),
    })
}

/// The parameters of each account whose role a StackSet makes. An instance that is out of date is not known to have any.
async fn in_stack_set(deployment: &Deployment, name: &str) -> Result<BTreeMap<String, Values>> {
    let aws = &deployment.aws;
    let organization = aws.organization().await.ok();
    let set = aws.find_stack_set(name, organization.as_ref()).await?;
    let set = set.context("there is no StackSet")?;
    let instances = aws.instances(&set).await?.into_iter();
    Ok(instances
        .filter(|instance| instance.place.region == aws.region)
        .map(|instance| match instance.failure {
            None => (instance.place.account, set.parameters.clone()),
            Some(_) => (instance.place.account, Values::new()),
        })
        .collect())
}
