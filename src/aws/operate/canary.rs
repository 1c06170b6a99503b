//! A drill's writes. Each takes the canary's mark and not a name, and none of them touches an object.

use anyhow::Result;
use aws_sdk_s3::types::{
    BucketLifecycleConfiguration, BucketVersioningStatus, ExpirationStatus, LifecycleExpiration,
    LifecycleRule, LifecycleRuleFilter, Tag, Tagging, VersioningConfiguration,
};

use super::{BUCKET_IS_BUSY, BUCKET_IS_NEW, waiting_out};
use crate::{aws::Aws, domain::model::Tags, watcher::handler::canary::Mark};

/// Far off, in case someone puts objects into a canary that was left behind.
const EXPIRY_DAYS: i32 = 3_650;

#[derive(Debug, PartialEq, Eq)]
pub enum Removal {
    Gone,
    HoldsObjects,
}

/// These are for a caller in the canary's own account and region.
impl Aws {
    async fn s3_of(&self, mark: &Mark) -> aws_sdk_s3::Client {
        self.s3(&mark.bucket.account, &mark.bucket.region).await
    }

    pub async fn create_canary(&self, mark: &Mark, tags: &Tags) -> Result<()> {
        self.create_bucket(&mark.bucket.name, tags).await
    }

    pub async fn put_canary_versioning(&self, mark: &Mark, is_enabled: bool) -> Result<()> {
        let status = if is_enabled {
            BucketVersioningStatus::Enabled
        } else {
            BucketVersioningStatus::Suspended
        };
        let request = self
            .s3_of(mark)
            .await
            .put_bucket_versioning()
            .bucket(&mark.bucket.name)
            .expected_bucket_owner(&mark.bucket.account)
            .versioning_configuration(VersioningConfiguration::builder().status(status).build());
        waiting_out(&BUCKET_IS_NEW, || request.clone().send()).await?;
        Ok(())
    }

    /// One rule, which expires the objects under this prefix.
    pub async fn put_canary_rule(&self, mark: &Mark, prefix: &str) -> Result<()> {
        let rule = LifecycleRule::builder()
            .id("drill")
            .status(ExpirationStatus::Enabled)
            .filter(LifecycleRuleFilter::builder().prefix(prefix).build())
            .expiration(LifecycleExpiration::builder().days(EXPIRY_DAYS).build())
            .build()?;
        let request = self
            .s3_of(mark)
            .await
            .put_bucket_lifecycle_configuration()
            .bucket(&mark.bucket.name)
            .expected_bucket_owner(&mark.bucket.account)
            .lifecycle_configuration(
                BucketLifecycleConfiguration::builder()
                    .rules(rule)
                    .build()?,
            );
        waiting_out(&BUCKET_IS_NEW, || request.clone().send()).await?;
        Ok(())
    }

    pub async fn put_canary_tags(&self, mark: &Mark, tags: &Tags) -> Result<()> {
        let mut tagging = Tagging::builder();
        for (key, value) in tags {
            tagging = tagging.tag_set(Tag::builder().key(key).value(value).build()?);
        }
        let request = self
            .s3_of(mark)
            .await
            .put_bucket_tagging()
            .bucket(&mark.bucket.name)
            .expected_bucket_owner(&mark.bucket.account)
            .tagging(tagging.build()?);
        waiting_out(&BUCKET_IS_NEW, || request.clone().send()).await?;
        Ok(())
    }

    pub async fn delete_canary(&self, mark: &Mark) -> Result<Removal> {
        let request = self
            .s3_of(mark)
            .await
            .delete_bucket()
            .bucket(&mark.bucket.name)
            .expected_bucket_owner(&mark.bucket.account);
        match waiting_out(&[BUCKET_IS_BUSY], || request.clone().send()).await {
            Err(fault) if fault.is("BucketNotEmpty") => Ok(Removal::HoldsObjects),
            Err(fault) if !fault.is("NoSuchBucket") => Err(fault.into()),
            _ => Ok(Removal::Gone),
        }
    }
}
