//! Stacks as AWS has them: as deployed, and as a change set would leave them.

use std::{collections::BTreeMap, rc::Rc};

use anyhow::{Context, Result, ensure};

use super::{Stack, Template, Value, stack::MAX_NESTING};
use crate::{
    domain::model::{
        Arn, Bucket, is_account,
        text::{inline, quoted},
    },
    tools::plan::{Gap, Place},
};

/// What AWS shows in place of a `NoEcho` parameter.
pub const MASK: &str = "****";

/// Whether AWS has written, in place of some of this text, that only the deployment will tell.
pub fn has_placeholder(text: &str) -> bool {
    text.contains("{{IntrinsicFunction:") || text.contains("{{changeSet:")
}

/// What `plan` asks of CloudFormation.
pub trait Stacks {
    /// `None` for a stack that only waits for its first change set.
    async fn deployed(&self, name: &str) -> Result<Option<DescribedStack>>;
    /// A change set's name needs its stack's, and its ARN does not.
    async fn change_set(&self, name: &str, stack: Option<&str>) -> Result<ChangeSet>;
}

#[derive(Clone, Default)]
pub struct DescribedStack {
    pub id: String,
    pub name: String,
    pub template: String,
    pub parameters: BTreeMap<String, String>,
    /// Those that a change set gives with `UsePreviousValue`.
    pub kept_parameters: Vec<String>,
    pub resolved_parameters: BTreeMap<String, String>,
    /// `None` if a change set leaves them as they are.
    pub tags: Option<BTreeMap<String, String>>,
    pub physical_ids: BTreeMap<String, String>,
    /// The ARN of each, by logical id.
    pub nested_stacks: BTreeMap<String, String>,
}

#[derive(Clone, Default)]
pub struct ChangeSet {
    pub stack: DescribedStack,
    /// By logical id.
    pub changes: BTreeMap<String, ReportedChange>,
}

/// What CloudFormation itself says of a resource that changes.
#[derive(Clone, Default)]
pub struct ReportedChange {
    /// Each detail's attribute, such as `Properties` or `Tags`, and the property's name.
    pub targets: Vec<(String, Option<String>)>,
    pub nested_change_set: Option<String>,
}

impl ReportedChange {
    pub fn may_change(&self, property: &str) -> bool {
        let is_about = |(attribute, name): &(String, Option<String>)| match attribute.as_str() {
            "Properties" => name.as_deref().is_none_or(|name| name == property),
            attribute => attribute == property,
        };
        self.targets.is_empty() || self.targets.iter().any(is_about)
    }
}

impl ChangeSet {
    /// Fails unless one in this state says what will change. One that failed for finding nothing to change does.
    pub fn ensure_ready(status: &str, reason: &str) -> Result<()> {
        let is_empty = means_no_change(reason);
        let reason = if reason.is_empty() {
            String::new()
        } else {
            format!(" ({})", inline(reason))
        };
        ensure!(
            status == "CREATE_COMPLETE" || (status == "FAILED" && is_empty),
            "the change set is not ready: its status is {}{reason}",
            inline(status)
        );
        Ok(())
    }
}

/// CloudFormation fails a change set that would change nothing. It has one wording with a transform, and one without.
pub fn means_no_change(reason: &str) -> bool {
    reason.contains("didn't contain changes") || reason.contains("No updates are to be performed")
}

/// The account and region in a stack's ARN, or else these.
pub fn place_of(stack_id: &str, fallback: &Place) -> Place {
    let arn = Arn::parse(stack_id);
    Place {
        account: arn
            .map(|arn| arn.account)
            .filter(|it| is_account(it))
            .map(str::to_owned)
            .or(fallback.account.clone()),
        region: arn
            .map(|arn| arn.region)
            .filter(|it| Bucket::is_region(it))
            .map(str::to_owned)
            .or(fallback.region.clone()),
    }
}

/// A deployed stack with all that are nested in it. `None` if nothing is deployed yet.
pub async fn stack(aws: &impl Stacks, name: &str, fallback: &Place) -> Result<Option<Stack>> {
    stack_at(aws, name, fallback, 0).await
}

async fn stack_at(
    aws: &impl Stacks,
    name: &str,
    fallback: &Place,
    depth: usize,
) -> Result<Option<Stack>> {
    ensure!(
        depth <= MAX_NESTING,
        "its stacks are nested more than {MAX_NESTING} deep"
    );
    let context = || format!("cannot read the stack {}", quoted(name));
    let Some(described) = aws.deployed(name).await.with_context(context)? else {
        return Ok(None);
    };
    let mut stack = described.to_stack(fallback).with_context(context)?;
    for (logical_id, arn) in &described.nested_stacks {
        let nested = Box::pin(stack_at(aws, arn, fallback, depth + 1)).await?;
        stack
            .nested
            .extend(nested.map(|nested| (logical_id.clone(), nested)));
    }
    Ok(Some(stack))
}

/// A change set's stack before it, if there is one, and after it.
pub async fn change_set(
    aws: &impl Stacks,
    name: &str,
    stack_name: Option<&str>,
    fallback: &Place,
) -> Result<(Option<Stack>, Stack)> {
    let set = aws
        .change_set(name, stack_name)
        .await
        .with_context(|| format!("cannot read the change set {}", quoted(name)))?;
    let before = stack(aws, &set.stack.id, fallback).await?;
    let after = applied(aws, set, before.as_ref(), fallback, 0).await?;
    Ok((before, after))
}

async fn applied(
    aws: &impl Stacks,
    set: ChangeSet,
    before: Option<&Stack>,
    fallback: &Place,
    depth: usize,
) -> Result<Stack> {
    ensure!(
        depth <= MAX_NESTING,
        "its stacks are nested more than {MAX_NESTING} deep"
    );
    let mut after = set
        .stack
        .to_stack(fallback)
        .context("cannot read the change set's template")?;
    // Two masks look alike whatever is behind them. Only `changes` can tell that the value stays.
    for name in set
        .stack
        .parameters
        .iter()
        .filter(|(_, value)| *value == MASK)
        .map(|(name, _)| name)
    {
        after
            .parameters
            .insert(name.clone(), Value::volatile(Gap::Masked(name.clone())));
    }
    if let Some(before) = before {
        let kept = before
            .parameters
            .iter()
            .filter(|(name, _)| set.stack.kept_parameters.contains(name));
        after
            .parameters
            .extend(kept.map(|(name, value)| (name.clone(), value.clone())));
        if set.stack.tags.is_none() {
            after.tags = before.tags.clone();
        }
        let untouched = before
            .nested
            .iter()
            .filter(|(logical_id, _)| !set.changes.contains_key(*logical_id));
        after
            .nested
            .extend(untouched.map(|(logical_id, nested)| (logical_id.clone(), left_alone(nested))));
    }
    for (logical_id, change) in &set.changes {
        if let Some(arn) = &change.nested_change_set {
            let nested = aws
                .change_set(arn, None)
                .await
                .with_context(|| format!("cannot read the change set of {}", quoted(logical_id)))?;
            let earlier = before.and_then(|before| before.nested.get(logical_id));
            let nested = Box::pin(applied(aws, nested, earlier, fallback, depth + 1)).await?;
            after.nested.insert(logical_id.clone(), nested);
        }
    }
    after.reported = Some(set.changes);
    Ok(after)
}

fn left_alone(stack: &Stack) -> Stack {
    let nested = stack
        .nested
        .iter()
        .map(|(logical_id, nested)| (logical_id.clone(), left_alone(nested)));
    Stack {
        reported: Some(BTreeMap::new()),
        nested: nested.collect(),
        ..stack.clone()
    }
}

impl DescribedStack {
    fn to_stack(&self, fallback: &Place) -> Result<Stack> {
        let mut template = Template::parse(&self.template, None)?;
        template.is_read_back = true;
        let parameter = |(name, text): (&String, &String)| {
            let value = match text.as_str() {
                MASK => Value::stable(Gap::Masked(name.clone()), name),
                // In a nested change set, for what its parent has yet to make.
                _ if has_placeholder(text) => Value::volatile(Gap::OnlyAtDeployment(name.clone())),
                _ => Value::literal(text),
            };
            (name.clone(), value)
        };
        // No tag can have a real `?`.
        let tag = |(key, text): (&String, &String)| {
            if text.contains('?') {
                (key.clone(), Value::stable(Gap::Garbled, text))
            } else {
                (key.clone(), Value::text(text))
            }
        };
        let tags = self.tags.iter().flatten().map(tag);
        Ok(Stack {
            name: Some(self.name.clone()),
            id: Some(self.id.clone()),
            parameters: self.parameters.iter().map(parameter).collect(),
            resolved_parameters: self.resolved_parameters.clone(),
            tags: Value::map(tags),
            physical_ids: self.physical_ids.clone(),
            ..Stack::new(Rc::new(template), place_of(&self.id, fallback))
        })
    }
}
