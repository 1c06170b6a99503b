//! CloudFormation's stacks and change sets.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use aws_sdk_cloudformation::types::{
    Capability, ChangeAction, ChangeSetStatus, ChangeSetType, EventFilter, HookFailureMode,
    OperationEvent, Parameter, Replacement, ResourceToImport,
};
use jiff::Timestamp;

use super::answer;
use crate::{
    aws::Aws,
    tools::{
        deploy::{
            DeployedStack, StackAction, StackChange, StackEvent,
            parameters::{Given, Values},
            template::TABLE,
        },
        plan::cloudformation::deployed::means_no_change,
    },
};

const POLL: Duration = Duration::from_millis(500);
/// An operation's events are fetched this often at first, and less often as it goes on.
const MAX_POLL: Duration = Duration::from_secs(3);

pub struct ChangeSetRequest<'a> {
    pub stack: &'a str,
    pub is_new: bool,
    pub template: &'a str,
    pub parameters: Given,
    /// Makes this table the stack's own, and nothing else.
    pub import_table: Option<&'a str>,
}

pub struct ProposedChangeSet {
    id: String,
    name: String,
    stack_id: String,
    is_new: bool,
    /// CloudFormation found nothing to do, and would not execute it.
    pub is_empty: bool,
    pub changes: Vec<StackChange>,
}

impl Aws {
    pub(super) fn cloudformation(&self) -> aws_sdk_cloudformation::Client {
        aws_sdk_cloudformation::Client::new(&self.patient())
    }

    pub async fn find_stack(&self, name: &str) -> Result<Option<DeployedStack>> {
        let request = self.cloudformation().describe_stacks().stack_name(name);
        let output = match answer(request.send()).await {
            // CloudFormation has no code of its own for this.
            Err(fault) if fault.failure.to_string().contains("does not exist") => return Ok(None),
            output => output?,
        };
        let stack = output.stacks.into_iter().flatten().next().map(|stack| {
            let outputs = stack.outputs.into_iter().flatten();
            DeployedStack {
                status: stack
                    .stack_status
                    .map(|it| it.to_string())
                    .unwrap_or_default(),
                parameters: values(stack.parameters),
                outputs: outputs
                    .filter_map(|it| it.output_key.zip(it.output_value))
                    .collect(),
            }
        });
        Ok(stack.filter(|stack| stack.status != "DELETE_COMPLETE"))
    }

    /// The physical id of each of the stack's resources, by its logical id.
    pub async fn resources_of(&self, stack: &str) -> Result<Values> {
        let request = self.cloudformation().describe_stack_resources();
        let output = answer(request.stack_name(stack).send()).await?;
        let resources = output.stack_resources.into_iter().flatten();
        Ok(resources
            .filter_map(|it| it.logical_resource_id.zip(it.physical_resource_id))
            .collect())
    }

    /// Waits until CloudFormation has worked out the changes. It makes none.
    pub async fn propose(&self, request: ChangeSetRequest<'_>) -> Result<ProposedChangeSet> {
        let parameters = request.parameters.into_iter().map(|(key, value)| {
            let parameter = Parameter::builder().parameter_key(key);
            match value {
                Some(value) => parameter.parameter_value(value).build(),
                None => parameter.use_previous_value(true).build(),
            }
        });
        let name = format!("bucketwatch-{}", Timestamp::now().as_microsecond());
        let create = self
            .cloudformation()
            .create_change_set()
            .stack_name(request.stack)
            .change_set_name(&name)
            // With a token, the SDK's retry after a lost answer is not refused as a second request.
            .client_token(&name)
            .template_body(request.template)
            .set_parameters(Some(parameters.collect()))
            .capabilities(Capability::CapabilityNamedIam)
            .capabilities(Capability::CapabilityAutoExpand);
        let create = match request.import_table {
            Some(name) => create
                .change_set_type(ChangeSetType::Import)
                .resources_to_import(
                    ResourceToImport::builder()
                        .resource_type("AWS::DynamoDB::Table")
                        .logical_resource_id(TABLE)
                        .resource_identifier("TableName", name)
                        .build(),
                ),
            None if request.is_new => create.change_set_type(ChangeSetType::Create),
            None => create.change_set_type(ChangeSetType::Update),
        };
        let created = answer(create.send()).await?;
        let mut change_set = ProposedChangeSet {
            id: created
                .id
                .context("CloudFormation gave the change set no id")?,
            stack_id: created
                .stack_id
                .context("CloudFormation gave the stack no id")?,
            name,
            is_new: request.is_new,
            is_empty: false,
            changes: Vec::new(),
        };
        if let Err(cause) = self.read_changes(&mut change_set).await {
            // The cause matters more than a change set that stays behind.
            _ = self.withdraw(change_set).await;
            return Err(cause);
        }
        Ok(change_set)
    }

    async fn read_changes(&self, change_set: &mut ProposedChangeSet) -> Result<()> {
        let request = self
            .cloudformation()
            .describe_change_set()
            .change_set_name(&change_set.id);
        let mut page = None;
        loop {
            let output = answer(request.clone().set_next_token(page.clone()).send()).await?;
            let reason = output.status_reason.unwrap_or_default();
            match output.status {
                Some(ChangeSetStatus::CreatePending | ChangeSetStatus::CreateInProgress) => {
                    tokio::time::sleep(POLL).await;
                    continue;
                }
                Some(ChangeSetStatus::CreateComplete) => {}
                _ if means_no_change(&reason) => change_set.is_empty = true,
                _ => bail!("{}", self.failed_check(change_set).await.unwrap_or(reason)),
            }
            let changes = output.changes.into_iter().flatten();
            change_set
                .changes
                .extend(changes.filter_map(|it| it.resource_change).map(change));
            page = output.next_token;
            if page.is_none() {
                return Ok(());
            }
        }
    }

    /// If a change set fails one of CloudFormation's early checks, such as for a name that is taken, its own status
    /// names only the check. The resource and the cause are in its events.
    async fn failed_check(&self, change_set: &ProposedChangeSet) -> Option<String> {
        let request = self
            .cloudformation()
            .describe_events()
            .stack_name(&change_set.stack_id)
            .change_set_name(&change_set.id)
            .filters(EventFilter::builder().failed_events(true).build());
        let events = answer(request.send()).await.ok()?.operation_events?;
        let cause = |event: &OperationEvent| {
            let resource = event.logical_resource_id()?;
            Some(format!(
                "{resource} failed: {}",
                event.validation_status_reason()?
            ))
        };
        events
            .iter()
            .filter(|event| event.validation_failure_mode() != Some(&HookFailureMode::Warn))
            .find_map(cause)
    }

    /// Deletes a change set, and the empty stack that CloudFormation made to hold it.
    pub async fn withdraw(&self, change_set: ProposedChangeSet) -> Result<()> {
        let request = self.cloudformation().delete_change_set();
        answer(request.change_set_name(&change_set.id).send()).await?;
        if change_set.is_new {
            // Someone else may have created the stack in the meantime.
            let stack = self.find_stack(&change_set.stack_id).await?;
            if stack.is_some_and(|stack| stack.status == "REVIEW_IN_PROGRESS") {
                self.delete_stack(&change_set.stack_id).await?;
            }
        }
        Ok(())
    }

    /// Waits until it is gone.
    pub async fn delete_stack(&self, name: &str) -> Result<()> {
        answer(self.cloudformation().delete_stack().stack_name(name).send()).await?;
        while let Some(stack) = self.find_stack(name).await? {
            if stack.status == "DELETE_FAILED" {
                bail!("CloudFormation could not delete the stack");
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    /// Returns the operation's events, oldest first, once it has ended well or badly.
    pub async fn execute(
        &self,
        change_set: &ProposedChangeSet,
        mut show: impl FnMut(&StackEvent),
    ) -> Result<Vec<StackEvent>> {
        let stack = &change_set.stack_id;
        let mut newest = self
            .events_after(stack, None)
            .await?
            .pop()
            .map(|event| event.id);
        let request = self
            .cloudformation()
            .execute_change_set()
            .change_set_name(&change_set.id)
            .client_request_token(&change_set.name);
        answer(request.send()).await?;

        // The stack's status may be that of the last operation for a moment, so only its events tell the end.
        let mut events: Vec<StackEvent> = Vec::new();
        let mut pause = POLL;
        while !events.iter().any(StackEvent::ends_the_operation) {
            tokio::time::sleep(pause).await;
            pause = (pause + POLL / 2).min(MAX_POLL);
            let fresh = self.events_after(stack, newest.as_deref()).await;
            for event in
                fresh.context("lost sight of the stack, which CloudFormation goes on with")?
            {
                show(&event);
                newest = Some(event.id.clone());
                events.push(event);
            }
        }
        Ok(events)
    }

    /// Oldest first. With no event to start after, only the latest page.
    async fn events_after(&self, stack_id: &str, after: Option<&str>) -> Result<Vec<StackEvent>> {
        let request = self
            .cloudformation()
            .describe_stack_events()
            .stack_name(stack_id);
        let mut pages = request.into_paginator().send();
        let mut events = Vec::new();
        while let Some(page) = answer(pages.try_next()).await? {
            let newest_first = page.stack_events();
            let known = newest_first.iter().position(|it| it.event_id() == after);
            let fresh = newest_first.iter().take(known.unwrap_or(usize::MAX));
            events.extend(fresh.map(|it| stack_event(it, stack_id)));
            if known.is_some() || after.is_none() {
                break;
            }
        }
        events.reverse();
        Ok(events)
    }
}

pub(super) fn values(parameters: Option<Vec<Parameter>>) -> Values {
    let named = |it: Parameter| Some((it.parameter_key?, it.parameter_value.unwrap_or_default()));
    parameters.into_iter().flatten().filter_map(named).collect()
}

fn stack_event(event: &aws_sdk_cloudformation::types::StackEvent, stack_id: &str) -> StackEvent {
    let text = |field: Option<&str>| field.unwrap_or_default().to_owned();
    StackEvent {
        id: text(event.event_id()),
        resource: text(event.logical_resource_id()),
        is_of_stack: event.physical_resource_id() == Some(stack_id),
        status: text(event.resource_status().map(|status| status.as_str())),
        reason: text(event.resource_status_reason()),
    }
}

fn change(change: aws_sdk_cloudformation::types::ResourceChange) -> StackChange {
    let action = match (change.action, change.replacement) {
        (Some(ChangeAction::Add), _) => StackAction::Add,
        (Some(ChangeAction::Import), _) => StackAction::Import,
        (Some(ChangeAction::Remove), _) => StackAction::Remove,
        (Some(ChangeAction::Modify), Some(Replacement::True)) => StackAction::Replace,
        (Some(ChangeAction::Modify), Some(Replacement::False) | None) => StackAction::Modify,
        _ => StackAction::MayReplace,
    };
    StackChange {
        action,
        resource: change.logical_resource_id.unwrap_or_default(),
        kind: change.resource_type.unwrap_or_default(),
    }
}
