//! CloudTrail: which trails log, and what it has recorded.

use std::time::Duration;

use anyhow::Result;
use aws_sdk_cloudtrail::{
    operation::get_event_selectors::GetEventSelectorsOutput,
    primitives::DateTime,
    types::{AdvancedFieldSelector, LookupAttribute, LookupAttributeKey, ReadWriteType},
};
use jiff::Timestamp;
use serde_json::Value;

use super::answer;
use crate::aws::{Aws, region};

/// `LookupEvents` takes two calls a second.
const LOOKUP_PAUSE: Duration = Duration::from_millis(500);

pub struct Trail {
    pub name: String,
    pub arn: String,
    /// The only region in which it can be started.
    pub home_region: String,
    /// Each of these is `None` if it is closed to the caller, as an organization's trail may be to a member.
    pub is_logging: Option<bool>,
    pub has_writes: Option<bool>,
}

impl Aws {
    fn cloudtrail(&self, region_name: &str) -> aws_sdk_cloudtrail::Client {
        let config = aws_sdk_cloudtrail::config::Builder::from(&self.patient());
        aws_sdk_cloudtrail::Client::from_conf(config.region(region(region_name)).build())
    }

    /// The trails that cover a region of this account, those of all regions and of the organization included.
    pub async fn trails(&self, region_name: &str) -> Result<Vec<Trail>> {
        let request = self.cloudtrail(region_name).describe_trails();
        let found = answer(request.include_shadow_trails(true).send()).await?;
        let mut trails = Vec::new();
        for trail in found.trail_list() {
            let home_region = trail.home_region().unwrap_or(region_name);
            let home = self.cloudtrail(home_region);
            let arn = trail.trail_arn().unwrap_or_default();
            // One trail that cannot be read must not hide another that is logging.
            let status = answer(home.get_trail_status().name(arn).send()).await;
            let selectors = answer(home.get_event_selectors().trail_name(arn).send()).await;
            trails.push(Trail {
                name: trail.name().unwrap_or(arn).to_owned(),
                arn: arn.to_owned(),
                home_region: home_region.to_owned(),
                is_logging: status.ok().map(|status| status.is_logging == Some(true)),
                has_writes: selectors.ok().as_ref().map(has_writes),
            });
        }
        Ok(trails)
    }

    /// The records of one kind of call that mention a text. CloudTrail keeps them with no trail too, some minutes late.
    pub async fn logged_calls(
        &self,
        name: &str,
        mention: &str,
        since: Timestamp,
    ) -> Result<Vec<Value>> {
        let kind = LookupAttribute::builder()
            .attribute_key(LookupAttributeKey::EventName)
            .attribute_value(name)
            .build()?;
        let request = self
            .cloudtrail(&self.region)
            .lookup_events()
            .lookup_attributes(kind)
            .start_time(DateTime::from_secs(since.as_second()));
        let mut pages = request.into_paginator().send();
        let mut records = Vec::new();
        while let Some(output) = answer(pages.try_next()).await? {
            let texts = output
                .events()
                .iter()
                .filter_map(|event| event.cloud_trail_event());
            for text in texts.filter(|text| text.contains(mention)) {
                records.push(serde_json::from_str(text)?);
            }
            tokio::time::sleep(LOOKUP_PAUSE).await;
        }
        Ok(records)
    }
}

/// Whether a trail logs S3's management events that write.
fn has_writes(selectors: &GetEventSelectorsOutput) -> bool {
    let admits = |field: &AdvancedFieldSelector| {
        let value = match field.field() {
            "eventCategory" => "Management",
            "readOnly" => "false",
            "eventSource" => "s3.amazonaws.com",
            _ => return true,
        };
        let names = |values: &[String]| values.iter().any(|named| named == value);
        (field.equals().is_empty() || names(field.equals())) && !names(field.not_equals())
    };
    let mut basic = selectors.event_selectors().iter();
    basic.any(|it| {
        it.include_management_events != Some(false)
            && it.read_write_type != Some(ReadWriteType::ReadOnly)
    }) || selectors
        .advanced_event_selectors()
        .iter()
        .any(|it| it.field_selectors().iter().all(admits))
}

#[cfg(test)]
mod tests {
    use aws_sdk_cloudtrail::types::{AdvancedEventSelector, EventSelector};

    use super::*;

    #[test]
    fn a_trail_counts_only_if_it_logs_management_writes() {
        let basic = |management, kind| {
            let selector = EventSelector::builder()
                .include_management_events(management)
                .read_write_type(kind)
                .build();
            has_writes(
                &GetEventSelectorsOutput::builder()
                    .event_selectors(selector)
                    .build(),
            )
        };
        assert!(basic(true, ReadWriteType::WriteOnly) && basic(true, ReadWriteType::All));
        assert!(!basic(true, ReadWriteType::ReadOnly) && !basic(false, ReadWriteType::All));

        let advanced = |fields: &[(&str, &str)]| {
            let fields = fields.iter().map(|(name, value)| {
                AdvancedFieldSelector::builder()
                    .field(*name)
                    .equals(*value)
                    .build()
                    .unwrap()
            });
            let selector = AdvancedEventSelector::builder()
                .set_field_selectors(Some(fields.collect()))
                .build()
                .unwrap();
            has_writes(
                &GetEventSelectorsOutput::builder()
                    .advanced_event_selectors(selector)
                    .build(),
            )
        };
        assert!(advanced(&[("eventCategory", "Management")]));
        assert!(
            !advanced(&[("eventCategory", "Data")])
                && !advanced(&[("eventCategory", "Management"), ("readOnly", "true")])
        );
    }
}
