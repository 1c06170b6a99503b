//! What `plan` is given to judge: a file of any kind, a `cdk.out`, or a change set in AWS.

use std::{
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;

use crate::{
    cli::{Login, account, key_and_value},
    domain::model::text::{listed, quoted, shell_word},
    files::{self, Zipped},
    tools::plan::{
        Fallback, Kind, Place, Plan,
        cloudformation::{
            self, Stack, Template, Value,
            assembly::{self, Labelled, Templates},
            change_set, deployed,
        },
        terraform,
    },
};

const STACK_NAME: &str = "AWS::StackName";

#[derive(Args)]
pub struct Input {
    /// What `terraform show -json PLAN` prints, a CloudFormation or SAM template, a cdk.out, or a described change set
    #[arg(value_name = "FILE", required_unless_present = "change_set")]
    pub file: Option<PathBuf>,
    /// The template or cdk.out that is deployed now [default: the stack is new]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["deployed", "change_set"])]
    before: Option<PathBuf>,
    /// Compare with this stack in AWS, and take its parameters and its buckets' names from there
    #[arg(long, value_name = "STACK")]
    deployed: Option<String>,
    /// Judge this change set in AWS. A name in place of its ARN needs --deployed
    #[arg(long, value_name = "ARN", conflicts_with_all = ["file", "parameter", "stack_tag"])]
    change_set: Option<String>,
    /// A parameter of the template, and of the one before. In a cdk.out, STACK:KEY=VALUE is for one stack
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    parameter: Vec<(String, String)>,
    /// A parameter that has another value in the template before
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value, requires = "before")]
    before_parameter: Vec<(String, String)>,
    /// A tag of the stack, which its buckets get too. Give all: as in a deploy, they replace the stack's tags
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    stack_tag: Vec<(String, String)>,
    /// The buckets' account, where the plan does not show it. --region does the same for their region
    #[arg(long, value_name = "ID", value_parser = account)]
    account: Option<String>,
    /// Terraform's root module, whose files show dynamic blocks and give SARIF its lines [default: the plan's directory]
    #[arg(long, value_name = "DIR")]
    source: Option<PathBuf>,
}

enum Contents {
    Text(Kind, String),
    Assembly(PathBuf),
}

impl Input {
    pub fn source(&self) -> Option<&Path> {
        self.source
            .as_deref()
            .or(self.file.as_deref().and_then(Path::parent))
    }

    pub async fn forecast(&self, login: &Login) -> Result<Plan> {
        let fallback = Fallback {
            account: self.account.as_deref(),
            region: login.region.as_deref(),
            source: self.source(),
        };
        let place = Place::from(fallback);
        let Some(path) = &self.file else {
            let name = self.change_set.as_deref().unwrap_or_default();
            ensure!(
                name.starts_with("arn:") || self.deployed.is_some(),
                "give the change set's ARN, or name its stack with --deployed"
            );
            let aws = login.aws().await?;
            let (before, after) =
                deployed::change_set(&aws, name, self.deployed.as_deref(), &place).await?;
            let before: Vec<_> = before.into_iter().map(unlabelled).collect();
            return cloudformation::forecast(&before, &[unlabelled(after)], &Templates::default());
        };
        let judged = match read(path)? {
            Contents::Text(Kind::TerraformPlan, text) => terraform::forecast(text, fallback)
                .and_then(|plan| self.alone("a Terraform plan", plan)),
            Contents::Text(Kind::ChangeSet, text) => change_set::forecast(&text, &place)
                .and_then(|plan| self.alone("a change set", plan)),
            contents => self.templates(path, contents, &place, login).await,
        };
        judged.with_context(|| format!("cannot judge {}", files::shown(path)))
    }

    /// A flag that was passed over in silence would look as if it had been obeyed.
    fn alone(&self, what: &str, plan: Plan) -> Result<Plan> {
        let has_values = !self.parameter.is_empty() || !self.stack_tag.is_empty();
        ensure!(
            self.before.is_none() && self.deployed.is_none() && !has_values,
            "it is {what}, and --before, --deployed, --parameter and --stack-tag are for templates"
        );
        Ok(plan)
    }

    async fn templates(
        &self,
        path: &Path,
        contents: Contents,
        place: &Place,
        login: &Login,
    ) -> Result<Plan> {
        let templates = Templates::default();
        let mut after = stacks(path, contents, place, &templates)?;
        let mut before = Vec::new();
        if let Some(path) = &self.before {
            before = stacks(path, read(path)?, place, &templates)
                .with_context(|| format!("--before {}", files::shown(path)))?;
            let lacks_names = |stacks: &[Labelled]| stacks.iter().any(|it| it.stack.name.is_none());
            ensure!(
                !(lacks_names(&before) && after.len() > 1
                    || lacks_names(&after) && before.len() > 1),
                "one template cannot be compared with several stacks; give a cdk.out on both sides"
            );
            give_values(&mut before, &self.parameter);
            ensure_declared(&before, &self.before_parameter)?;
            give_values(&mut before, &self.before_parameter);
        }
        if let Some(name) = &self.deployed {
            let stack = deployed::stack(&login.aws().await?, name, place).await?;
            after = vec![successor(after, stack.as_ref(), name)?];
            before.extend(stack.map(unlabelled));
        }
        ensure_declared(&after, &self.parameter)?;
        give_values(&mut after, &self.parameter);
        let has_assumed_tags = self.give_tags(&mut before, &mut after);

        let mut plan = cloudformation::forecast(&before, &after, &templates)?;
        let is_shared = |key: &&String| {
            *key != STACK_NAME && self.before_parameter.iter().all(|(other, _)| other != *key)
        };
        let shared = listed(
            self.parameter
                .iter()
                .map(|(key, _)| key)
                .filter(is_shared)
                .map(|key| quoted(key)),
            "and",
        );
        if self.before.is_some() && !shared.is_empty() {
            plan.notes.push(format!("The value of {shared} is taken to be the same before. If it changes, pass --before-parameter too."));
        }
        if has_assumed_tags {
            plan.notes
                .push("The stack's tags are taken to be the same before.".to_owned());
        }
        Ok(plan)
    }

    /// Tells whether a stack before has got them too, because its file says nothing of tags.
    fn give_tags(&self, before: &mut [Labelled], after: &mut [Labelled]) -> bool {
        if self.stack_tag.is_empty() {
            return false;
        }
        let tag = |(key, value): &(String, String)| (key.clone(), Value::text(value));
        let tags = Value::map(self.stack_tag.iter().map(tag));
        for labelled in after {
            labelled.stack.tags = tags.clone();
        }
        let mut has_assumed = false;
        for labelled in before {
            if self.before.is_some() && !has_tags(&labelled.stack) {
                labelled.stack.tags = tags.clone();
                has_assumed = true;
            }
        }
        has_assumed
    }
}

fn has_tags(stack: &Stack) -> bool {
    !stack.tags.clone().into_fields().is_empty()
}

fn give_values(stacks: &mut [Labelled], parameters: &[(String, String)]) {
    for labelled in stacks {
        for (key, value) in parameters {
            match name_in(labelled, key) {
                Some(STACK_NAME) => _ = labelled.stack.name.get_or_insert(value.clone()),
                Some(name) => {
                    let parameters = &mut labelled.stack.parameters;
                    parameters.insert(name.to_owned(), Value::literal(value));
                }
                None => {}
            }
        }
    }
}

/// The parameter that `KEY` or `STACK:KEY` names in this stack, if the stack has it.
fn name_in<'a>(labelled: &Labelled, key: &'a str) -> Option<&'a str> {
    let is_this = |name| labelled.label == name || labelled.stack.name.as_deref() == Some(name);
    let name = match key.rsplit_once(':') {
        _ if key == STACK_NAME => return Some(key),
        Some((stack, name)) if is_this(stack) => name,
        _ => key,
    };
    labelled
        .stack
        .template
        .parameters
        .contains_key(name)
        .then_some(name)
}

/// A misspelled parameter would leave the default to be judged in its place.
fn ensure_declared(stacks: &[Labelled], parameters: &[(String, String)]) -> Result<()> {
    for (key, _) in parameters {
        if stacks
            .iter()
            .all(|labelled| name_in(labelled, key).is_none())
        {
            let declared = stacks
                .iter()
                .flat_map(|it| it.stack.template.parameters.keys());
            let nearest = declared
                .min_by_key(|name| strsim::levenshtein(&name.to_lowercase(), &key.to_lowercase()));
            let hint = nearest
                .map(|name| format!("; the nearest is {}", quoted(name)))
                .unwrap_or_default();
            bail!("it has no parameter {}{hint}", quoted(key));
        }
    }
    Ok(())
}

/// The one of these stacks that is to be deployed over this one. As with `deploy`, it keeps the values that it has.
fn successor(mut stacks: Vec<Labelled>, deployed: Option<&Stack>, name: &str) -> Result<Labelled> {
    let name = deployed
        .and_then(|stack| stack.name.as_deref())
        .unwrap_or(name);
    stacks.retain(|it| it.stack.name.as_deref().is_none_or(|own| own == name));
    if let (Some(deployed), [_, _, ..]) = (deployed, stacks.as_slice()) {
        stacks.retain(|it| it.stack.place == deployed.place);
    }
    let mut next = stacks
        .pop()
        .with_context(|| format!("it has no stack named {}", quoted(name)))?;
    next.stack.name = Some(name.to_owned());
    if let Some(deployed) = deployed {
        let mut parameters = deployed.parameters.clone();
        parameters.append(&mut next.stack.parameters);
        next.stack.parameters = parameters;
        next.stack.id = deployed.id.clone();
        next.stack.place = deployed.place.clone();
        if !has_tags(&next.stack) {
            next.stack.tags = deployed.tags.clone();
        }
    }
    Ok(next)
}

fn unlabelled(stack: Stack) -> Labelled {
    Labelled {
        label: String::new(),
        stack,
    }
}

fn stacks(
    path: &Path,
    contents: Contents,
    place: &Place,
    templates: &Templates,
) -> Result<Vec<Labelled>> {
    match contents {
        Contents::Assembly(folder) => assembly::stacks(&folder, place, templates),
        Contents::Text(_, text) => {
            let template = Rc::new(Template::parse(&text, Some(path))?);
            Ok(vec![unlabelled(Stack::new(template, place.clone()))])
        }
    }
}

fn read(path: &Path) -> Result<Contents> {
    if path.is_dir() {
        return Ok(Contents::Assembly(path.to_owned()));
    }
    let shown = files::shown(path);
    let text = files::read_text(path, terraform::MAX_FILE_BYTES).map_err(|error| match error.downcast_ref() {
        Some(Zipped) => anyhow!(
            "{shown} is a binary plan; run `terraform show -json {} > plan.json` (or the same with `tofu`), and give that",
            shell_word(&shown)
        ),
        None => error,
    })?;
    Ok(match Kind::of(&text) {
        Kind::Assembly => Contents::Assembly(path.with_file_name("")),
        kind => Contents::Text(kind, text),
    })
}
