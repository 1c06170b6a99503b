//! A change set as `aws cloudformation describe-change-set` prints it.
//!
//! It lists only what changes, and shows values only with `--include-property-values`, and then not all of them.

use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;

use super::{
    Declared, Hole, Side, Value,
    compare::{NAMING, compare},
    deployed::{self, MASK, ReportedChange},
    properties,
    stack::BUCKET,
    walk::PROPERTIES,
};
use crate::{
    files::json_mistake,
    tools::plan::{Gap, Place, Plan, Source},
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ChangeSet {
    stack_id: String,
    status: String,
    status_reason: String,
    next_token: Option<String>,
    tags: serde_json::Value,
    changes: Vec<Change>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Change {
    resource_change: ResourceChange,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ResourceChange {
    action: String,
    logical_resource_id: String,
    physical_resource_id: Option<String>,
    resource_type: String,
    replacement: String,
    policy_action: String,
    details: Vec<Detail>,
    before_context: serde_json::Value,
    after_context: serde_json::Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Detail {
    target: Target,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Target {
    attribute: String,
    name: Option<String>,
}

/// The error completes "cannot judge FILE: …".
pub fn forecast(text: &str, fallback: &Place) -> Result<Plan> {
    let set: ChangeSet = serde_json::from_str(text)
        .map_err(|error| anyhow!("it is not a change set ({})", json_mistake(&error)))?;
    deployed::ChangeSet::ensure_ready(&set.status, &set.status_reason)?;
    ensure!(
        set.next_token.is_none(),
        "it is only the first page of a change set"
    );
    let place = deployed::place_of(&set.stack_id, fallback);
    let tags = Value::map([("Tags".to_owned(), Value::from_json(&set.tags, marked))]);
    let stack_tags =
        properties::tags(&Value::Nothing, &tags).map_or_else(Value::volatile, Value::Map);
    let mut before = Side::default();
    let mut after = Side::default();
    for Change {
        resource_change: change,
    } in set.changes
    {
        let key = change.logical_resource_id.clone();
        let source = Source {
            address: key.clone(),
            ..Source::default()
        };
        if matches!(
            change.resource_type.as_str(),
            "AWS::CloudFormation::Stack" | "AWS::CloudFormation::StackSet"
        ) {
            let gap = Gap::NoTemplate("its changes are not in this file");
            let inputs = Value::volatile(gap.clone());
            after.holes.insert(
                key.clone(),
                Hole {
                    source,
                    place: place.clone(),
                    gap,
                    within: format!("{key}/"),
                    inputs,
                },
            );
        } else if change.resource_type == BUCKET {
            let [old, new] = change.declared(Declared {
                source,
                place: place.clone(),
                stack_tags: stack_tags.clone(),
                ..Declared::default()
            });
            before.buckets.extend(old.map(|old| (key.clone(), old)));
            after.buckets.extend(new.map(|new| (key, new)));
        }
    }
    let mut plan = compare(before, after);
    plan.notes.push("A described change set has only the buckets that AWS says will change. --change-set reads them all.".to_owned());
    Ok(plan)
}

impl ResourceChange {
    fn declared(&self, blank: Declared) -> [Option<Declared>; 2] {
        let policy = match self.policy_action.as_str() {
            "" => None,
            action if action.ends_with("Retain") => Some(Value::text("Retain")),
            _ => Some(Value::text("Delete")),
        };
        let side = |json: &serde_json::Value| {
            let context = context(json);
            let attribute = |name| match (&policy, &context) {
                (Some(policy), _) => policy.clone(),
                (None, Some(context)) => context.field(name).clone(),
                (None, None) => Value::volatile(Gap::NotInChangeSet),
            };
            Declared {
                properties: context
                    .as_ref()
                    .map_or_else(|| self.unshown(), |it| it.field("Properties").clone()),
                deletion_policy: attribute("DeletionPolicy"),
                update_replace_policy: attribute("UpdateReplacePolicy"),
                ..blank.clone()
            }
        };
        let mut old = Declared {
            physical_name: self.physical_resource_id.clone(),
            ..side(&self.before_context)
        };
        let mut new = side(&self.after_context);
        // It shows the stack's tags only as they will be.
        let changes_tags = self
            .details
            .iter()
            .any(|detail| detail.target.attribute == "Tags");
        if changes_tags && new.keeps(&old, "Tags") {
            old.stack_tags = Value::volatile(Gap::NotInChangeSet);
        }
        // CloudFormation's own word on a replacement counts for more than the names that it shows.
        match self.replacement.as_str() {
            "False" => {
                for side in [&mut old, &mut new] {
                    if let Value::Map(properties) = &mut side.properties {
                        properties.retain(|name, _| {
                            self.physical_resource_id.is_none() || !NAMING.contains(&name.as_str())
                        });
                    }
                }
            }
            "True" => {
                if let Value::Map(properties) = &mut new.properties {
                    properties.insert("BucketNamespace".to_owned(), Value::text("another"));
                }
                if let Value::Map(properties) = &mut old.properties {
                    properties.remove("BucketNamespace");
                }
            }
            _ => {}
        }
        match self.action.as_str() {
            "Add" => [None, Some(new)],
            "Remove" => [Some(old), None],
            "Modify" => [Some(old), Some(new)],
            // An import changes nothing in the bucket.
            "Import" => [
                Some(Declared {
                    physical_name: old.physical_name,
                    ..new.clone()
                }),
                Some(new),
            ],
            _ => [
                Some(old),
                Some(Declared {
                    properties: Value::volatile(Gap::NotInChangeSet),
                    ..new
                }),
            ],
        }
    }

    /// Properties of which the change set says only whether they change.
    fn unshown(&self) -> Value {
        let targets = self
            .details
            .iter()
            .map(|Detail { target }| (target.attribute.clone(), target.name.clone()));
        let reported = ReportedChange {
            targets: targets.collect(),
            ..ReportedChange::default()
        };
        Value::map(PROPERTIES.into_iter().map(|property| {
            let value = match reported.may_change(property) {
                true => Value::volatile(Gap::NotInChangeSet),
                false => Value::stable(Gap::NotInChangeSet, &property),
            };
            (property.to_owned(), value)
        }))
    }
}

/// AWS gives it as JSON in a string, which some tools unpack. `None` if it is missing or cut short.
fn context(json: &serde_json::Value) -> Option<Value> {
    let unpacked = json
        .as_str()
        .and_then(|text| serde_json::from_str(text).ok());
    let json = unpacked.as_ref().unwrap_or(json);
    json.get("Properties")
        .is_some()
        .then(|| Value::from_json(json, marked))
}

fn marked(text: &str) -> Value {
    if deployed::has_placeholder(text) || text == MASK {
        Value::volatile(Gap::NotInChangeSet)
    } else if text.contains("(Truncated-Signature):") {
        Value::volatile(Gap::CutShortInChangeSet)
    } else {
        Value::literal(text)
    }
}
