//! As much of `terraform show -json PLAN` as bears on buckets. The rest is skipped while it is parsed.

use std::{collections::BTreeMap, fmt, marker::PhantomData};

use anyhow::{Result, anyhow, bail, ensure};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, IgnoredAny, SeqAccess, Visitor},
};
use serde_json::Value;

use super::{SourceFiles, attribute::At, configuration::Configuration};
use crate::{
    domain::model::{
        is_account,
        text::{inline, quoted},
    },
    files::json_mistake,
};

pub const BUCKET: &str = "aws_s3_bucket";
pub const VERSIONING: &str = "aws_s3_bucket_versioning";
pub const LIFECYCLE: &str = "aws_s3_bucket_lifecycle_configuration";
pub const AWSCC_BUCKET: &str = "awscc_s3_bucket";
pub const CLOUD_CONTROL: &str = "aws_cloudcontrolapi_resource";
/// Each holds a CloudFormation template, or names one.
pub const STACKS: [&str; 5] = [
    "aws_cloudformation_stack",
    "aws_cloudformation_stack_set",
    "aws_serverlessapplicationrepository_cloudformation_stack",
    "awscc_cloudformation_stack",
    "awscc_cloudformation_stack_set",
];
const HOW_TO_MAKE_ONE: &str = "run `terraform plan -out=tfplan`, then `terraform show -json tfplan > plan.json` (or the same with `tofu`)";

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a plan")]
pub struct Document {
    format_version: Option<String>,
    errored: bool,
    pub complete: Option<bool>,
    resource_changes: Option<Sieved<ResourceChange>>,
    /// What was changed outside Terraform: from what it last applied to what it has just read.
    pub resource_drift: Sieved<ResourceChange>,
    pub configuration: Configuration,
    pub variables: BTreeMap<String, Variable>,
    pub prior_state: State,
    #[serde(skip)]
    pub source_files: SourceFiles,
    planned_values: Option<IgnoredAny>,
    // Each of these marks a file that is easily taken for a plan.
    lineage: Option<IgnoredAny>,
    encrypted_data: Option<IgnoredAny>,
    #[serde(rename = "@level")]
    log_level: Option<IgnoredAny>,
}

impl Document {
    pub fn parse(text: &str) -> Result<Self> {
        let not_a_plan = |cause: &str| {
            anyhow!(
                "it is not a plan in JSON ({cause}), nor a template with Resources; for Terraform, {HOW_TO_MAKE_ONE}"
            )
        };
        let mut input = serde_json::Deserializer::from_str(text);
        let document =
            Self::deserialize(&mut input).map_err(|error| not_a_plan(&json_mistake(&error)))?;
        ensure!(
            document.log_level.is_none(),
            "it is the log of `terraform plan -json`; {HOW_TO_MAKE_ONE}"
        );
        input
            .end()
            .map_err(|error| not_a_plan(&json_mistake(&error)))?;
        ensure!(
            document.encrypted_data.is_none(),
            "it is encrypted; run `tofu show -json` on the plan, and give that"
        );
        let has_changes = document.planned_values.is_some() || document.resource_changes.is_some();
        match (&document.format_version, has_changes || document.errored) {
            (Some(version), true) => ensure!(
                matches!(version.split('.').next(), Some("0" | "1")),
                "its format_version is {}, and only 0 and 1 are known",
                quoted(version)
            ),
            (None, _) if document.lineage.is_none() => {
                return Err(not_a_plan("it has no format_version"));
            }
            _ => bail!("it is a state, which says nothing of what is to change; {HOW_TO_MAKE_ONE}"),
        }
        ensure!(
            !document.errored,
            "planning failed, so it lacks changes; mend the error and plan again"
        );
        if let Some(odd) = document
            .changes()
            .iter()
            .find(|resource| resource.actions.contains(&Verb::Other))
        {
            bail!(
                "it has an action on {} that this release does not know",
                inline(&odd.address)
            );
        }
        Ok(document)
    }

    pub fn changes(&self) -> &[ResourceChange] {
        self.resource_changes
            .as_ref()
            .map_or(&[], |changes| &changes.0)
    }
}

pub fn may_be_about_buckets(kind: &str) -> bool {
    kind.starts_with(BUCKET) || is_embedded(kind)
}

/// Whether a resource of this kind describes its buckets in CloudFormation's terms.
pub fn is_embedded(kind: &str) -> bool {
    kind == AWSCC_BUCKET || kind == CLOUD_CONTROL || STACKS.contains(&kind)
}

/// JSON that is kept as text until it is needed. As a tree it would take ten times the memory.
#[derive(Default)]
pub struct Packed(Box<str>);

impl Packed {
    pub fn of(value: &Value) -> Self {
        Self(value.to_string().into())
    }

    pub fn unpack(&self) -> Value {
        serde_json::from_str(&self.0).unwrap_or_default()
    }
}

/// What is kept of an item of a long list.
pub trait Sieve: Sized {
    type Whole: DeserializeOwned;

    fn keep(whole: Self::Whole) -> Option<Self>;
}

/// A list that never holds more than one of its items whole.
pub struct Sieved<T>(pub Vec<T>);

impl<T> Default for Sieved<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Sieve> Deserialize<'de> for Sieved<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Items<T>(PhantomData<T>);

        impl<'de, T: Sieve> Visitor<'de> for Items<T> {
            type Value = Sieved<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a list of resources")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
                let mut kept = Vec::new();
                while let Some(whole) = items.next_element()? {
                    kept.extend(T::keep(whole));
                }
                kept.shrink_to_fit();
                Ok(Sieved(kept))
            }
        }

        input.deserialize_seq(Items(PhantomData))
    }
}

pub struct ResourceChange {
    pub address: String,
    pub mode: Mode,
    pub kind: String,
    /// Two make a replacement, in the order in which it is done.
    pub actions: Vec<Verb>,
    /// Its `bucket` before, and after.
    pub bucket_before: Option<String>,
    pub bucket_after: Option<String>,
    pub exists_after: bool,
    pub has_unknown_id: bool,
    sides: Packed,
}

impl ResourceChange {
    pub fn unpack(&self) -> Sides {
        let mut sides = self.sides.unpack();
        let mut take = |name| sides.get_mut(name).map(Value::take).unwrap_or_default();
        Sides {
            before: take("before"),
            after: take("after"),
            after_unknown: take("after_unknown"),
            before_sensitive: take("before_sensitive"),
            after_sensitive: take("after_sensitive"),
        }
    }
}

#[derive(Deserialize)]
#[serde(expecting = "a resource change")]
pub struct WholeResourceChange {
    address: String,
    #[serde(default)]
    mode: Mode,
    #[serde(rename = "type")]
    kind: String,
    change: WholeChange,
}

#[derive(Deserialize)]
#[serde(expecting = "a change")]
struct WholeChange {
    actions: Vec<Verb>,
    #[serde(flatten)]
    sides: Value,
}

impl Sieve for ResourceChange {
    type Whole = WholeResourceChange;

    fn keep(
        WholeResourceChange {
            address,
            mode,
            kind,
            change,
        }: Self::Whole,
    ) -> Option<Self> {
        let sides = &change.sides;
        let bucket = |side| {
            sides
                .at(side)
                .at("bucket")
                .as_str()
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
        };
        may_be_about_buckets(&kind).then(|| Self {
            address,
            mode,
            kind,
            actions: change.actions,
            bucket_before: bucket("before"),
            bucket_after: bucket("after"),
            exists_after: !sides.at("after").is_null(),
            has_unknown_id: sides.at("after_unknown").at("id") == true,
            sides: Packed::of(sides),
        })
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Managed,
    #[serde(other)]
    Data,
}

#[derive(Default)]
pub struct Sides {
    /// As refreshed while planning, so it includes whatever `resource_drift` reports.
    pub before: Value,
    pub after: Value,
    pub after_unknown: Value,
    pub before_sensitive: Value,
    pub after_sensitive: Value,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verb {
    NoOp,
    Create,
    Read,
    Update,
    Delete,
    Forget,
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Variable {
    pub value: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct State {
    pub values: StateValues,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StateValues {
    pub root_module: StateModule,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StateModule {
    pub resources: Sieved<CallerIdentity>,
    pub child_modules: Vec<StateModule>,
}

/// What `data "aws_caller_identity"` found.
pub struct CallerIdentity {
    pub address: String,
    pub account: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StateResource {
    address: String,
    #[serde(rename = "type")]
    kind: String,
    values: Option<Identity>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Identity {
    account_id: Value,
}

impl Sieve for CallerIdentity {
    type Whole = StateResource;

    fn keep(
        StateResource {
            address,
            kind,
            values,
        }: StateResource,
    ) -> Option<Self> {
        let account = values?.account_id.as_str()?.to_owned();
        (kind == "aws_caller_identity" && is_account(&account)).then_some(Self { address, account })
    }
}
