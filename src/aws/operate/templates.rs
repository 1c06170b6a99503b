//! A stack's template and parameters, as deployed or as a change set would leave them.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use aws_sdk_cloudformation::{
    Client,
    types::{Parameter, ResourceChange, StackStatus, Tag, TemplateStage},
};

use super::answer;
use crate::{
    aws::{Aws, region},
    domain::model::{Arn, Bucket},
    tools::plan::cloudformation::deployed::{ChangeSet, DescribedStack, ReportedChange, Stacks},
};

impl Aws {
    /// For the region in an ARN, which need not be that of bucketwatch's own stack.
    fn cloudformation_for(&self, name_or_arn: &str) -> Client {
        let mut config = aws_sdk_cloudformation::config::Builder::from(&self.patient());
        if let Some(name) = Arn::parse(name_or_arn)
            .map(|arn| arn.region)
            .filter(|it| Bucket::is_region(it))
        {
            config = config.region(region(name));
        }
        Client::from_conf(config.build())
    }
}

/// As it is once its macros have run, but with a `?` for each character that is not ASCII.
async fn template(client: &Client, stack: &str, change_set: Option<&str>) -> Result<String> {
    let request = client
        .get_template()
        .stack_name(stack)
        .set_change_set_name(change_set.map(str::to_owned))
        .template_stage(TemplateStage::Processed);
    let output = answer(request.send())
        .await
        .map_err(anyhow::Error::from)
        .context("cannot get its template")?;
    output.template_body.context("it has no template")
}

async fn physical_ids(client: &Client, stack: &str, described: &mut DescribedStack) -> Result<()> {
    let request = client.list_stack_resources().stack_name(stack);
    let mut resources = request.into_paginator().items().send();
    while let Some(resource) = answer(resources.try_next()).await? {
        let is_stack = resource.resource_type() == Some("AWS::CloudFormation::Stack");
        let ids = if is_stack {
            &mut described.nested_stacks
        } else {
            &mut described.physical_ids
        };
        ids.extend(
            resource
                .logical_resource_id
                .zip(resource.physical_resource_id)
                .filter(|(_, id)| !id.is_empty()),
        );
    }
    Ok(())
}

impl Stacks for Aws {
    async fn deployed(&self, name: &str) -> Result<Option<DescribedStack>> {
        let client = self.cloudformation_for(name);
        let output = answer(client.describe_stacks().stack_name(name).send()).await?;
        let stack = output
            .stacks
            .into_iter()
            .flatten()
            .next()
            .context("there is no such stack")?;
        if stack.stack_status() == Some(&StackStatus::ReviewInProgress) {
            return Ok(None);
        }
        let id = stack.stack_id().unwrap_or(name);
        let mut described = DescribedStack {
            id: id.to_owned(),
            name: stack.stack_name().unwrap_or(name).to_owned(),
            template: template(&client, id, None).await?,
            tags: Some(tags(stack.tags())),
            ..parameters(stack.parameters())
        };
        let listed = physical_ids(&client, id, &mut described).await;
        listed.context("cannot list its resources")?;
        Ok(Some(described))
    }

    async fn change_set(&self, name: &str, stack: Option<&str>) -> Result<ChangeSet> {
        let client = self.cloudformation_for(stack.unwrap_or(name));
        // Without the properties' values: with them, AWS may leave a resource out.
        let request = client
            .describe_change_set()
            .change_set_name(name)
            .set_stack_name(stack.map(str::to_owned));
        let first = answer(request.clone().send()).await?;
        let mut changes = first.changes().to_vec();
        let mut page = first.next_token.clone();
        while page.is_some() {
            let output = answer(request.clone().set_next_token(page).send()).await?;
            changes.extend(output.changes.into_iter().flatten());
            page = output.next_token;
        }
        let status = first
            .status()
            .map(|status| status.as_str())
            .unwrap_or_default();
        ChangeSet::ensure_ready(status, first.status_reason().unwrap_or_default())?;
        let id = first.stack_id().context("it names no stack")?;
        let stack = DescribedStack {
            id: id.to_owned(),
            name: first.stack_name().unwrap_or_default().to_owned(),
            template: template(&client, id, Some(first.change_set_id().unwrap_or(name))).await?,
            tags: first.tags.as_deref().map(tags),
            ..parameters(first.parameters())
        };
        let changes = changes
            .into_iter()
            .filter_map(|change| reported(change.resource_change?));
        Ok(ChangeSet {
            stack,
            changes: changes.collect(),
        })
    }
}

fn tags(tags: &[Tag]) -> BTreeMap<String, String> {
    let pair = |tag: &Tag| {
        Some((
            tag.key()?.to_owned(),
            tag.value().unwrap_or_default().to_owned(),
        ))
    };
    tags.iter().filter_map(pair).collect()
}

fn parameters(parameters: &[Parameter]) -> DescribedStack {
    let mut described = DescribedStack::default();
    for parameter in parameters {
        let Some(key) = parameter.parameter_key() else {
            continue;
        };
        if parameter.use_previous_value() == Some(true) {
            described.kept_parameters.push(key.to_owned());
        } else {
            described.parameters.insert(
                key.to_owned(),
                parameter.parameter_value().unwrap_or_default().to_owned(),
            );
        }
        described.resolved_parameters.extend(
            parameter
                .resolved_value()
                .map(|value| (key.to_owned(), value.to_owned())),
        );
    }
    described
}

fn reported(change: ResourceChange) -> Option<(String, ReportedChange)> {
    let targets = change.details().iter().filter_map(|detail| detail.target());
    let targets = targets.map(|target| {
        let attribute = target
            .attribute()
            .map(|attribute| attribute.as_str())
            .unwrap_or_default();
        (attribute.to_owned(), target.name.clone())
    });
    let reported = ReportedChange {
        targets: targets.collect(),
        nested_change_set: change.change_set_id.clone(),
    };
    Some((change.logical_resource_id?, reported))
}
