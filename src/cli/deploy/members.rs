//! The member stacks. One that fails stops no other.

use anyhow::{Context, Result};
use futures::StreamExt;

use crate::{
    aws::{
        Aws,
        operate::{ChangeSetRequest, Organization, StackSet},
    },
    cli::{Exit, access::Accounts, deployment::Deployment, output, progress},
    domain::model::text::{counted, some_of, visible},
    tools::deploy::{
        Start,
        members::{self, Instance, Members, Place},
        outcome,
        parameters::Values,
        template,
    },
};

/// `None` if the stack has no members.
pub fn described(members: &Members) -> Option<String> {
    let places = if members.is_organization {
        format!(
            "every account of the organization, in {}",
            some_of(&members.regions)
        )
    } else {
        let places = members.plain_stacks(None, &[]);
        (!places.is_empty()).then(|| some_of(places))?
    };
    Some(format!(
        "Member stacks get this stack's values for restoring and the brake: {places}.\n"
    ))
}

pub async fn deploy(deployment: &Deployment, stack: &str, accounts: &Accounts<'_>) -> Result<Exit> {
    let members = Members::of(deployment.home()?, &deployment.described);
    let stacks = MemberStacks {
        name: members::stack_name(stack),
        parameters: members.parameters(&deployment.described)?,
        members,
    };
    let mut failures = Vec::new();
    let mut management_account = None;
    let mut instances = match stacks
        .through_stack_set(&deployment.aws, &mut management_account)
        .await
    {
        Ok(instances) => instances,
        Err(cause) => {
            failures.push(format!("the StackSet {}: {cause:#}", stacks.name));
            Vec::new()
        }
    };

    let places = stacks
        .members
        .plain_stacks(management_account.as_deref(), &instances);

    let one = async |place: Place| {
        let deployed = stacks.as_plain_stack(accounts, &place).await;

        Instance {
            place,
            failure: deployed.err().map(|cause| format!("{cause:#}")),
        }
    };
    let deployed = progress::each("Deploying member stacks", places, one);
    instances.extend(deployed.collect::<Vec<_>>().await);

    let current = instances
        .iter()
        .filter(|instance| instance.failure.is_none())
        .count();
    if current > 0 {
        output::print(&format!(
            "Up to date: {}.\n",
            counted(current as u64, "member stack")
        ))?;
    }
    for Instance { place, failure } in instances {
        failures.extend(failure.map(|cause| format!("{place}: {cause}")));
    }
    if failures.is_empty() {
        return Ok(Exit::Clean);
    }
    for failure in failures {
        output::print(&format!(
            "{} {}\n",
            output::bad("FAILED"),
            visible(&failure)
        ))?;
    }
    output::print(
        "Those places are not watched as the stack says. Mend the cause, and run this again.\n",
    )?;
    Ok(Exit::CouldNotTell)
}

struct MemberStacks {
    name: String,
    parameters: Values,
    members: Members,
}

impl MemberStacks {
    /// Returns the StackSet's instances. Even where it fails, it sets the account that needs plain stacks.
    async fn through_stack_set(
        &self,
        aws: &Aws,
        management_account: &mut Option<String>,
    ) -> Result<Vec<Instance>> {
        if self.members.is_organization {
            let organization = aws
                .organization()
                .await
                .context("cannot find the organization")?;
            *management_account = Some(organization.management_account.clone());
            return self.in_organization(aws, &organization).await;
        }
        if !self.members.has_listed_accounts() {
            return Ok(Vec::new());
        }
        // Listed accounts need neither an organization nor the right to StackSets. If one was made by hand and is
        // missed here, the plain stack fails on the role that exists, and says so.
        let organization = aws.organization().await.ok();
        let Ok(Some(set)) = aws.find_stack_set(&self.name, organization.as_ref()).await else {
            return Ok(Vec::new());
        };
        self.update(aws, &set).await
    }

    async fn in_organization(
        &self,
        aws: &Aws,
        organization: &Organization,
    ) -> Result<Vec<Instance>> {
        let set = match aws.find_stack_set(&self.name, Some(organization)).await? {
            Some(set) => set,
            None => aws
                .create_stack_set(&self.name, organization, template::MEMBER, &self.parameters)
                .await
                .context("cannot create it. The management account must once have run `aws cloudformation activate-organizations-access`")?,
        };
        let instances = self.update(aws, &set).await?;
        let regions = self.members.regions_without(&instances);
        if regions.is_empty() {
            return Ok(instances);
        }
        output::aside(&format!(
            "Adding {} to the StackSet. This takes some minutes.",
            some_of(&regions)
        ));
        aws.add_stack_set_regions(&set, regions).await?;
        aws.instances(&set).await
    }

    async fn update(&self, aws: &Aws, set: &StackSet) -> Result<Vec<Instance>> {
        self.members.check_is_member(&set.parameters)?;
        let instances = aws.instances(set).await?;
        let is_current = set.template.trim() == template::MEMBER.trim()
            && set.parameters == self.parameters
            && instances.iter().all(|instance| instance.failure.is_none());
        if is_current {
            return Ok(instances);
        }
        output::aside("Updating the StackSet. This takes some minutes.");
        aws.update_stack_set(set, template::MEMBER, &self.parameters)
            .await?;
        aws.instances(set).await
    }

    async fn as_plain_stack(&self, accounts: &Accounts<'_>, place: &Place) -> Result<()> {
        let aws = accounts.enter(&place.account, &place.region).await?;
        let stack = aws.find_stack(&self.name).await?;
        let start = Start::of(&self.name, &place.region, stack.as_ref())?;
        if start != Start::Create
            && let Some(stack) = stack
        {
            self.members.check_is_member(&stack.parameters)?;
        }
        if start == Start::DeleteAndCreate {
            aws.delete_stack(&self.name).await?;
        }
        let parameters = self.parameters.iter();
        let request = ChangeSetRequest {
            stack: &self.name,
            is_new: start != Start::Update,
            template: template::MEMBER,
            parameters: parameters
                .map(|(name, value)| (name.clone(), Some(value.clone())))
                .collect(),
            import_table: None,
        };
        let change_set = aws.propose(request).await?;
        if change_set.is_empty {
            return aws.withdraw(change_set).await;
        }
        outcome(&aws.execute(&change_set, |_| {}).await?)
    }
}
