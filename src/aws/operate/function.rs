//! The deployed function, from outside.

use anyhow::{Context, Result};
use aws_sdk_cloudwatch::{
    primitives::DateTime,
    types::{Dimension, Statistic},
};
use aws_sdk_lambda::primitives::Blob;
use jiff::Timestamp;
use serde_json::Value;

use super::answer;
use crate::{
    aws::Aws,
    domain::model::{Arn, time::Seconds},
};

pub enum Invoked {
    Answered(Value),
    /// It did not start, crashed, timed out or returned an error.
    Failed(String),
}

impl Aws {
    fn lambda(&self) -> aws_sdk_lambda::Client {
        aws_sdk_lambda::Client::new(&self.patient())
    }

    /// An error says nothing of the function: it is the caller who could not ask.
    pub async fn invoke(&self, function: &str, payload: &Value) -> Result<Invoked> {
        // Few attempts, or a throttled function would keep its caller waiting for a minute.
        let config = aws_sdk_lambda::config::Builder::from(&self.patient())
            .retry_config(aws_config::retry::RetryConfig::standard());
        let request = aws_sdk_lambda::Client::from_conf(config.build())
            .invoke()
            .function_name(function)
            .payload(Blob::new(payload.to_string()));
        let output = match answer(request.send()).await {
            Err(fault) if fault.code.as_deref().is_some_and(is_about_the_function) => {
                return Ok(Invoked::Failed(fault.failure.to_string()));
            }
            output => output
                .map_err(anyhow::Error::from)
                .context("cannot invoke the function")?,
        };
        let body = output.payload.map(Blob::into_inner).unwrap_or_default();
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        Ok(match output.function_error {
            None => Invoked::Answered(body),
            Some(kind) => {
                let message = body.get("errorMessage").and_then(Value::as_str);
                Invoked::Failed(message.map_or(kind, str::to_owned))
            }
        })
    }

    pub async fn reserved_concurrency(&self, function: &str) -> Result<Option<i32>> {
        let request = self.lambda().get_function_concurrency();
        let output = answer(request.function_name(function).send()).await?;
        Ok(output.reserved_concurrent_executions)
    }

    /// The sum of one of Lambda's own metrics, from then until now.
    pub async fn function_metric(
        &self,
        function: &str,
        metric: &str,
        since: Timestamp,
    ) -> Result<u64> {
        let request = aws_sdk_cloudwatch::Client::new(&self.patient())
            .get_metric_statistics()
            .namespace("AWS/Lambda")
            .metric_name(metric)
            .dimensions(
                Dimension::builder()
                    .name("FunctionName")
                    .value(function)
                    .build(),
            )
            .start_time(DateTime::from_secs(since.as_second()))
            // The end is exclusive, and the present minute counts too.
            .end_time(DateTime::from_secs(Timestamp::now().plus(60).as_second()))
            .period(60)
            .statistics(Statistic::Sum);
        let output = answer(request.send()).await?;
        let sums = output.datapoints().iter().filter_map(|point| point.sum);
        Ok(sums.sum::<f64>() as u64)
    }

    /// The id and state of each mapping from this queue to the function.
    pub async fn triggers(&self, function: &str, queue_url: &str) -> Result<Vec<(String, String)>> {
        let queue = queue_url.rsplit('/').next().unwrap_or_default();
        let request = self.lambda().list_event_source_mappings();
        let output = answer(request.function_name(function).send()).await?;
        let mappings = output.event_source_mappings.into_iter().flatten();
        Ok(mappings
            .filter(|it| {
                let source = it.event_source_arn().and_then(Arn::parse);
                source.is_some_and(|arn| arn.resource == queue)
            })
            .filter_map(|it| it.uuid.zip(it.state))
            .collect())
    }

    /// The function's resource policy, which says who may invoke it. Empty if it has none.
    pub async fn function_policy(&self, function: &str) -> Result<String> {
        match answer(self.lambda().get_policy().function_name(function).send()).await {
            Err(fault) if fault.is("ResourceNotFoundException") => Ok(String::new()),
            output => Ok(output?.policy.unwrap_or_default()),
        }
    }
}

fn is_about_the_function(code: &str) -> bool {
    code.starts_with("KMS")
        || [
            "InvalidRuntimeException",
            "InvalidZipFileException",
            "ResourceNotFoundException",
            "ResourceNotReadyException",
            "TooManyRequestsException",
        ]
        .contains(&code)
}
