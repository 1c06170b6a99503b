//! What `deploy`, `drill`, `doctor` and `plan` do on AWS, with their user's rights. The function links none of it.

mod artifacts;
mod canary;
mod function;
mod rules;
mod stack_sets;
mod stacks;
mod templates;
mod trails;

use std::{error::Error, time::Duration};

use anyhow::{Context, Result};
use aws_config::{SdkConfig, retry::RetryConfig, timeout::TimeoutConfig};
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};

pub use self::{
    canary::Removal,
    function::Invoked,
    rules::EventRule,
    stack_sets::{Organization, StackSet},
    stacks::{ChangeSetRequest, ProposedChangeSet},
    trails::Trail,
};
use super::{Aws, Fault, region};

/// Longer than the function's own time-out, since an invocation is waited for.
const MAX_ATTEMPT: Duration = Duration::from_secs(75);
/// CloudFormation and CloudTrail throttle at a few calls a second.
const MAX_ATTEMPTS: u32 = 8;
/// S3 answers so while another change to the same bucket is still spreading. The SDK does not try again.
const BUCKET_IS_BUSY: &str = "OperationAborted";
/// A bucket that has just been created can also be unknown to a part of S3.
const BUCKET_IS_NEW: [&str; 2] = [BUCKET_IS_BUSY, "NoSuchBucket"];
const BUCKET_PAUSE: Duration = Duration::from_secs(1);
const MAX_BUCKET_PAUSES: usize = 15;

impl Aws {
    /// The same person in another region.
    pub fn in_region(&self, name: &str) -> Result<Self> {
        let mut there = Self::with(self.config.to_builder().region(region(name)).build())?;
        there.caller.clone_from(&self.caller);
        Ok(there)
    }

    /// The same person in a role of another account.
    pub async fn in_role(&self, account: &str, role: &str) -> Result<Self> {
        let arn = self.role_arn(account, role);
        let there = Self::with(self.config_as(&arn, "bucketwatch-operator").await)?;
        there
            .sign_in()
            .await
            .with_context(|| format!("cannot assume {arn}"))?;
        Ok(there)
    }

    /// The function's time-outs are cut to fit its leases. A person would rather wait.
    fn patient(&self) -> SdkConfig {
        let timeouts = TimeoutConfig::builder()
            .connect_timeout(Duration::from_secs(5))
            .operation_attempt_timeout(MAX_ATTEMPT)
            .operation_timeout(2 * MAX_ATTEMPT);
        self.config
            .to_builder()
            .timeout_config(timeouts.build())
            .retry_config(RetryConfig::standard().with_max_attempts(MAX_ATTEMPTS))
            .build()
    }
}

/// For a client that is [`Aws::patient`].
async fn answer<T, E>(request: impl Future<Output = Result<T, SdkError<E>>>) -> Result<T, Fault>
where
    E: Error + ProvideErrorMetadata + 'static,
{
    Box::pin(request).await.map_err(Fault::from)
}

/// Makes a call to a bucket, and again for some seconds while it is answered with one of these codes.
async fn waiting_out<T, E, F>(codes: &[&str], send: impl Fn() -> F) -> Result<T, Fault>
where
    E: Error + ProvideErrorMetadata + 'static,
    F: Future<Output = Result<T, SdkError<E>>>,
{
    for _ in 0..MAX_BUCKET_PAUSES {
        match answer(send()).await {
            Err(fault) if codes.iter().any(|code| fault.is(code)) => {
                tokio::time::sleep(BUCKET_PAUSE).await;
            }
            outcome => return outcome,
        }
    }
    answer(send()).await
}
