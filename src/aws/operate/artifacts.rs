//! The bucket from which CloudFormation takes the function's package.

use std::time::Duration;

use anyhow::Result;
use aws_config::timeout::TimeoutConfig;
use aws_sdk_s3::types::{CreateBucketConfiguration, Tag};

use super::{BUCKET_IS_NEW, answer, waiting_out};
use crate::{aws::Aws, domain::model::Tags};

/// A few megabytes, on a slow line.
const MAX_UPLOAD: Duration = Duration::from_secs(600);

impl Aws {
    /// Creates the bucket if there is none. Its name can be guessed, so the put makes sure whose it is.
    pub async fn upload(&self, bucket: &str, key: &str, bytes: &[u8]) -> Result<()> {
        let account = &self.caller()?.account;
        let s3 = self.s3(account, &self.region).await;
        let put = || {
            let timeouts = TimeoutConfig::builder().operation_attempt_timeout(MAX_UPLOAD);
            let request = s3
                .put_object()
                .bucket(bucket)
                .key(key)
                .expected_bucket_owner(account)
                .body(bytes.to_vec().into())
                .customize()
                .config_override(aws_sdk_s3::Config::builder().timeout_config(timeouts.build()));
            request.send()
        };
        match answer(put()).await {
            Err(fault) if fault.is("NoSuchBucket") => {
                self.create_bucket(bucket, &Tags::new()).await?;
                waiting_out(&BUCKET_IS_NEW, put).await?
            }
            written => written?,
        };
        Ok(())
    }

    /// In the caller's account and region. An organization may demand that the `tags` come with the request.
    pub(super) async fn create_bucket(&self, name: &str, tags: &Tags) -> Result<()> {
        let s3 = self.s3(&self.caller()?.account, &self.region).await;
        let mut request = s3.create_bucket().bucket(name);
        // S3 refuses us-east-1 as a location, and an empty configuration too.
        let location = (self.region != "us-east-1").then(|| self.region.as_str().into());
        if location.is_some() || !tags.is_empty() {
            let mut configuration =
                CreateBucketConfiguration::builder().set_location_constraint(location);
            for (key, value) in tags {
                configuration = configuration.tags(Tag::builder().key(key).value(value).build()?);
            }
            request = request.create_bucket_configuration(configuration.build());
        }
        match answer(request.send()).await {
            // The SDK sends the request again if the first answer is lost.
            Err(fault) if fault.is("BucketAlreadyOwnedByYou") => Ok(()),
            created => Ok(created.map(drop)?),
        }
    }
}
