//! The ports on AWS, a file for each service. No type of the SDK leaves this module.

mod brake;
mod connections;
mod dynamodb;
mod failure;
#[cfg(feature = "cli")]
pub mod inspect;
mod lifecycle;
mod messaging;
#[cfg(feature = "cli")]
mod objects;
#[cfg(feature = "cli")]
pub mod operate;
mod probe;
#[cfg(feature = "cli")]
mod profile;
mod s3;
#[cfg(feature = "cli")]
mod scan;

mod write_back;

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::BTreeMap,
    error::Error,
    time::Duration,
};

use anyhow::{Context, Result};
use aws_config::{
    BehaviorVersion, Region, SdkConfig, identity::IdentityCache,
    stalled_stream_protection::StalledStreamProtectionConfig, sts::AssumeRoleProvider,
    timeout::TimeoutConfig,
};
use aws_sdk_s3::{
    config::SharedCredentialsProvider,
    error::{ProvideErrorMetadata, SdkError},
};
use jiff::Timestamp;

use self::failure::Fault;
use crate::{
    domain::model::Arn,
    watcher::ports::{Clock, MAX_CALL_SECONDS, Resources},
};

/// Leaves room for a second attempt on a connection that hangs.
const MAX_ATTEMPT: Duration = Duration::from_secs(5);
/// Calls end this long before the invocation's deadline, so that it can still say what failed.
const MARGIN: Duration = Duration::from_millis(500);
/// Of each kind of client. Beyond it, reuse would make memory grow with the fleet.
const MAX_CACHED_CLIENTS: usize = 256;

/// Clients are made at their first use, and reused.
pub struct Aws {
    config: SdkConfig,
    pub region: String,
    pub resources: Resources,
    member_role: Option<String>,
    caller: OnceCell<Caller>,
    deadline: Cell<Option<Timestamp>>,
    members: ClientCache<String, SdkConfig>,
    s3: ClientCache<(String, String), aws_sdk_s3::Client>,
    s3_control: ClientCache<(String, String), aws_sdk_s3control::Client>,
    sns: ClientCache<String, aws_sdk_sns::Client>,
    sqs: OnceCell<aws_sdk_sqs::Client>,
    dynamodb: OnceCell<aws_sdk_dynamodb::Client>,
}

/// Whose credentials these are: the function's, or a person's.
#[derive(Clone)]
pub struct Caller {
    pub arn: String,
    pub partition: String,
    pub account: String,
}

impl Caller {
    pub fn of(arn: &str) -> Result<Self> {
        let Arn {
            partition, account, ..
        } = Arn::parse(arn).with_context(|| format!("{arn:?} is not an ARN"))?;
        Ok(Self {
            arn: arn.to_owned(),
            partition: partition.to_owned(),
            account: account.to_owned(),
        })
    }
}

impl Aws {
    pub async fn for_function(resources: Resources, member_role: Option<String>) -> Result<Self> {
        let loader =
            aws_config::defaults(BehaviorVersion::latest()).http_client(connections::shared_pool());
        Ok(Self {
            resources,
            member_role,
            ..Self::load(loader).await?
        })
    }

    async fn load(loader: aws_config::ConfigLoader) -> Result<Self> {
        let config = loader
            .timeout_config(
                TimeoutConfig::builder()
                    .operation_attempt_timeout(MAX_ATTEMPT)
                    .build(),
            )
            // No body is streamed, so the time-outs catch a stall without a watch on every byte.
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .load()
            .await;
        Self::with(config)
    }

    fn with(config: SdkConfig) -> Result<Self> {
        Ok(Self {
            region: config
                .region()
                .context("AWS_REGION is not set")?
                .to_string(),
            config,
            resources: Resources::default(),
            member_role: None,
            caller: OnceCell::new(),
            deadline: Cell::new(None),
            members: ClientCache::default(),
            s3: ClientCache::default(),
            s3_control: ClientCache::default(),
            sns: ClientCache::default(),
            sqs: OnceCell::new(),
            dynamodb: OnceCell::new(),
        })
    }

    /// Lambda says whose function this is only with each invocation.
    pub fn begin(&self, function: &Caller, deadline: Timestamp) {
        self.caller.get_or_init(|| function.clone());
        self.deadline.set(Some(deadline));
    }

    /// Every call of the function's ports goes through here, for its time-out and to tell a refusal from a transient failure.
    fn call<T, E>(
        &self,
        request: impl Future<Output = Result<T, SdkError<E>>>,
    ) -> impl Future<Output = Result<T, Fault>>
    where
        E: Error + ProvideErrorMetadata + 'static,
    {
        // An SDK's future takes many kilobytes. An `async fn` would hold it in place, and so would each of its callers.
        let request = Box::pin(request);
        async move {
            let limit = self.time_for_a_call();
            match tokio::time::timeout(limit, request).await {
                Ok(answer) => answer.map_err(Fault::from),
                Err(_) => Err(Fault::transient(format!(
                    "no answer within {:.1} s",
                    limit.as_secs_f32()
                ))),
            }
        }
    }

    fn time_for_a_call(&self) -> Duration {
        let longest = Duration::from_secs(MAX_CALL_SECONDS.unsigned_abs());
        let Some(deadline) = self.deadline.get() else {
            return longest;
        };
        let left = Duration::try_from(self.now().duration_until(deadline)).unwrap_or_default();
        left.saturating_sub(MARGIN).min(longest)
    }

    fn partition(&self) -> &str {
        self.caller.get().map_or("aws", |caller| &caller.partition)
    }

    /// The configuration that acts in an account. Its cache keeps a member role's credentials until they near expiry.
    async fn config_in(&self, account: &str) -> SdkConfig {
        let is_foreign = self
            .caller
            .get()
            .is_some_and(|caller| caller.account != account);
        let role = match &self.member_role {
            Some(role) if is_foreign => role,
            _ => return self.config.clone(),
        };
        let assume = async || {
            let arn = self.role_arn(account, role);
            self.config_as(&arn, "bucketwatch").await
        };
        self.members.get(account.to_owned(), assume).await
    }

    /// `role` is a name, with its path if it has one.
    fn role_arn(&self, account: &str, role: &str) -> String {
        let resource = format!("role/{}", role.trim_start_matches('/'));
        Arn::of_iam(self.partition(), account, &resource).to_string()
    }

    /// The role is assumed at the first call, and again when its credentials run out.
    async fn config_as(&self, role_arn: &str, session: &str) -> SdkConfig {
        let provider = AssumeRoleProvider::builder(role_arn)
            .session_name(session)
            .configure(&self.config)
            .build()
            .await;
        self.config
            .to_builder()
            .identity_cache(IdentityCache::lazy().build())
            .credentials_provider(SharedCredentialsProvider::new(provider))
            .build()
    }
}

impl Clock for Aws {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    async fn pause(&self, seconds: i64) {
        tokio::time::sleep(Duration::from_secs(seconds.unsigned_abs())).await;
    }
}

fn region(name: &str) -> Region {
    Region::new(name.to_owned())
}

struct ClientCache<K, V>(RefCell<BTreeMap<K, V>>);

impl<K, V> Default for ClientCache<K, V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Ord, V: Clone> ClientCache<K, V> {
    async fn get(&self, key: K, make: impl AsyncFnOnce() -> V) -> V {
        if let Some(cached) = self.0.borrow().get(&key) {
            return cached.clone();
        }
        let made = Box::pin(make()).await;
        let mut all = self.0.borrow_mut();
        if all.len() >= MAX_CACHED_CLIENTS {
            all.clear();
        }
        all.entry(key).or_insert(made).clone()
    }
}
