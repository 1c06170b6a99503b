//! The organization, and the StackSet that puts `member.yaml` into its accounts.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use aws_sdk_cloudformation::types::{
    AutoDeployment, CallAs, Capability, ConcurrencyMode, DeploymentTargets, ManagedExecution,
    Parameter, PermissionModels, RegionConcurrencyType, StackInstanceDetailedStatus,
    StackInstanceStatus, StackSetOperationPreferences, StackSetOperationStatus,
};

use super::{answer, stacks::values};
use crate::{
    aws::Aws,
    tools::deploy::{
        members::{Instance, Place},
        parameters::Values,
    },
};

const POLL: Duration = Duration::from_secs(2);

pub struct Organization {
    pub id: String,
    pub management_account: String,
}

pub struct StackSet {
    name: String,
    call_as: CallAs,
    pub template: String,
    pub parameters: Values,
    /// The organizational units that it deploys to.
    units: Vec<String>,
    /// The administration and execution roles of one that is not managed by the service.
    roles: Option<(String, String)>,
}

impl Aws {
    fn organizations(&self) -> aws_sdk_organizations::Client {
        aws_sdk_organizations::Client::new(&self.patient())
    }

    pub async fn organization(&self) -> Result<Organization> {
        let output = answer(self.organizations().describe_organization().send()).await?;
        let organization = output.organization.context("there is none")?;
        Ok(Organization {
            id: organization.id.context("it has no id")?,
            management_account: organization
                .master_account_id
                .context("it has no management account")?,
        })
    }

    fn call_as(&self, organization: Option<&Organization>) -> Result<CallAs> {
        let account = &self.caller()?.account;
        Ok(match organization {
            Some(organization) if organization.management_account != *account => {
                CallAs::DelegatedAdmin
            }
            _ => CallAs::SelfValue,
        })
    }

    pub async fn find_stack_set(
        &self,
        name: &str,
        organization: Option<&Organization>,
    ) -> Result<Option<StackSet>> {
        let call_as = self.call_as(organization)?;
        let request = self
            .cloudformation()
            .describe_stack_set()
            .call_as(call_as.clone());
        let output = match answer(request.stack_set_name(name).send()).await {
            Err(fault) if fault.is("StackSetNotFoundException") => return Ok(None),
            output => output?,
        };
        Ok(output.stack_set.map(|set| StackSet {
            name: name.to_owned(),
            call_as,
            template: set.template_body.unwrap_or_default(),
            parameters: values(set.parameters),
            units: set.organizational_unit_ids.unwrap_or_default(),
            roles: match set.permission_model {
                Some(PermissionModels::ServiceManaged) => None,
                _ => set.administration_role_arn.zip(set.execution_role_name),
            },
        }))
    }

    /// It has no instances yet. Once it has, accounts that join the organization get theirs by themselves.
    pub async fn create_stack_set(
        &self,
        name: &str,
        organization: &Organization,
        template: &str,
        parameters: &Values,
    ) -> Result<StackSet> {
        let call_as = self.call_as(Some(organization))?;
        let automatic = AutoDeployment::builder()
            .enabled(true)
            .retain_stacks_on_account_removal(false);
        let request = self
            .cloudformation()
            .create_stack_set()
            .stack_set_name(name)
            .call_as(call_as.clone())
            .permission_model(PermissionModels::ServiceManaged)
            .auto_deployment(automatic.build())
            // An account that joins starts an operation. One of ours then waits for it, and is not refused.
            .managed_execution(ManagedExecution::builder().active(true).build())
            .capabilities(Capability::CapabilityNamedIam)
            .template_body(template)
            .set_parameters(Some(listed(parameters)));
        answer(request.send()).await?;
        Ok(StackSet {
            name: name.to_owned(),
            call_as,
            template: template.to_owned(),
            parameters: parameters.clone(),
            units: Vec::new(),
            roles: None,
        })
    }

    /// Updates every instance, and tries those again that have failed.
    pub async fn update_stack_set(
        &self,
        set: &StackSet,
        template: &str,
        parameters: &Values,
    ) -> Result<()> {
        let (administration, execution) = set.roles.clone().unzip();
        let request = self
            .cloudformation()
            .update_stack_set()
            .stack_set_name(&set.name)
            .call_as(set.call_as.clone())
            .set_administration_role_arn(administration)
            .set_execution_role_name(execution)
            .capabilities(Capability::CapabilityNamedIam)
            .template_body(template)
            .set_parameters(Some(listed(parameters)))
            .operation_preferences(go_on_after_failures());
        let operation = answer(request.send()).await?.operation_id;
        self.finish(set, operation).await
    }

    /// In the units that the set has already, or else in the whole organization.
    pub async fn add_stack_set_regions(&self, set: &StackSet, regions: Vec<String>) -> Result<()> {
        let mut units = set.units.clone();
        if units.is_empty() {
            let roots = answer(self.organizations().list_roots().send())
                .await?
                .roots;
            units.extend(roots.into_iter().flatten().filter_map(|root| root.id));
        }
        let targets = DeploymentTargets::builder().set_organizational_unit_ids(Some(units));
        let request = self
            .cloudformation()
            .create_stack_instances()
            .stack_set_name(&set.name)
            .call_as(set.call_as.clone())
            .deployment_targets(targets.build())
            .set_regions(Some(regions))
            .operation_preferences(go_on_after_failures());
        let operation = answer(request.send()).await?.operation_id;
        self.finish(set, operation).await
    }

    /// With every failure tolerated, success says nothing of the accounts. The instances do.
    async fn finish(&self, set: &StackSet, operation: Option<String>) -> Result<()> {
        let request = self
            .cloudformation()
            .describe_stack_set_operation()
            .stack_set_name(&set.name)
            .call_as(set.call_as.clone())
            .set_operation_id(operation);
        loop {
            let output = answer(request.clone().send()).await?;
            let operation = output
                .stack_set_operation
                .context("the operation is gone")?;
            match operation.status {
                Some(StackSetOperationStatus::Succeeded) => return Ok(()),
                Some(StackSetOperationStatus::Stopped) => bail!("someone stopped the operation"),
                Some(StackSetOperationStatus::Failed) => {
                    bail!(
                        "the operation failed: {}",
                        operation.status_reason.unwrap_or_default()
                    )
                }
                _ => tokio::time::sleep(POLL).await,
            }
        }
    }

    /// Leaves out suspended accounts, in which nothing can be deployed or changed.
    pub async fn instances(&self, set: &StackSet) -> Result<Vec<Instance>> {
        let request = self
            .cloudformation()
            .list_stack_instances()
            .stack_set_name(&set.name)
            .call_as(set.call_as.clone());
        let mut summaries = request.into_paginator().items().send();
        let mut instances = Vec::new();
        while let Some(summary) = answer(summaries.try_next()).await? {
            let detail = summary
                .stack_instance_status
                .and_then(|it| it.detailed_status);
            if detail == Some(StackInstanceDetailedStatus::SkippedSuspendedAccount) {
                continue;
            }
            let is_current = summary.status == Some(StackInstanceStatus::Current);
            let reason = summary
                .status_reason
                .unwrap_or_else(|| "it is out of date".to_owned());
            instances.push(Instance {
                place: Place {
                    account: summary.account.unwrap_or_default(),
                    region: summary.region.unwrap_or_default(),
                },
                failure: (!is_current).then_some(reason),
            });
        }
        Ok(instances)
    }
}

fn listed(parameters: &Values) -> Vec<Parameter> {
    let parameter = |(key, value)| {
        Parameter::builder()
            .parameter_key(key)
            .parameter_value(value)
            .build()
    };
    parameters.iter().map(parameter).collect()
}

/// By default, one failed account stops all later accounts and regions.
fn go_on_after_failures() -> StackSetOperationPreferences {
    StackSetOperationPreferences::builder()
        .failure_tolerance_percentage(100)
        .max_concurrent_percentage(100)
        .concurrency_mode(ConcurrencyMode::SoftFailureTolerance)
        .region_concurrency_type(RegionConcurrencyType::Parallel)
        .build()
}
