//! Buckets that Terraform describes in CloudFormation's terms: in a stack's template, or through Cloud Control.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use serde_json::Value as Json;

use super::{
    attribute::{At, Object, unknown},
    document::{
        AWSCC_BUCKET, CLOUD_CONTROL, Document, Mode, ResourceChange, STACKS, Verb, is_embedded,
    },
    gather::{PackedResource, Resource},
    provider::Providers,
};
use crate::{
    domain::model::{Bucket, text::capitalized},
    tools::plan::{
        Gap, Place, Plan, PlannedBucket, Tool,
        cloudformation::{
            self, Budget, Declared, Hole, Side, Stack, StackWalk, Template, Value, deployed::MASK,
        },
    },
};

/// The attributes that hold a template, or values for one.
const INPUTS: [&str; 10] = [
    "bucket_name",
    "desired_state",
    "lifecycle_configuration",
    "parameters",
    "semantic_version",
    "tags",
    "tags_all",
    "template_body",
    "template_url",
    "versioning_configuration",
];

pub fn add_to(plan: &mut Plan, document: &Document, providers: &Providers) {
    let budget = Budget::new();
    for listed in document
        .changes()
        .iter()
        .filter(|resource| resource.mode == Mode::Managed)
    {
        if !is_embedded(&listed.kind) {
            continue;
        }
        let packed = PackedResource {
            resource: listed,
            drift: None,
            was_here: listed.actions != [Verb::Create],
            will_be_here: listed.exists_after,
        };
        let resource = Resource::new(packed, document);
        let place = providers.of_block(resource.block).place.clone();
        let embedded = Embedded {
            listed,
            resource: &resource,
            place,
            budget: &budget,
        };
        if let Some(part) = embedded.forecast() {
            plan.buckets.extend(
                part.buckets
                    .into_iter()
                    .map(|bucket| embedded.adopt(bucket)),
            );
            plan.unread
                .extend(part.unread.into_iter().map(|mut unread| {
                    unread.source.origin = resource.source.origin.clone();
                    unread.is_written &= resource.writes() || resource.deletes();
                    unread
                }));
        }
    }
}

struct Embedded<'a> {
    listed: &'a ResourceChange,
    resource: &'a Resource<'a>,
    place: Place,
    budget: &'a Budget,
}

impl Embedded<'_> {
    fn forecast(&self) -> Option<Plan> {
        let side = |object: Option<Object>, key| {
            object
                .map(|object| self.side(object, key))
                .unwrap_or_default()
        };
        let before = self
            .resource
            .before()
            .filter(|object| object.value.is_object());
        match self.resource.after() {
            // A `removed` block leaves it all as it is.
            None if !self.resource.deletes() => None,
            // Under another key, everything in a replaced resource is removed and added.
            after if self.resource.deletes() => Some(cloudformation::compare(
                side(before, "old"),
                side(after, "new"),
            )),
            after if self.resource.writes() => Some(cloudformation::compare(
                side(before, "same"),
                side(after, "same"),
            )),
            _ => Some(cloudformation::compare(
                side(before, "same"),
                side(before, "same"),
            )),
        }
    }

    /// Makes it a bucket of this resource.
    fn adopt(&self, mut bucket: PlannedBucket) -> PlannedBucket {
        let is_sensitive = INPUTS.iter().any(|name| self.resource.is_sensitive(name));
        let sources = [
            &mut bucket.source,
            &mut bucket.versioning.source,
            &mut bucket.lifecycle.source,
            &mut bucket.tags.source,
        ];
        for source in sources {
            source.origin = self.resource.source.origin.clone();
        }
        bucket.is_name_sensitive |= is_sensitive;
        bucket.lifecycle.is_sensitive |= is_sensitive;
        bucket.tags.is_sensitive |= is_sensitive;
        if !STACKS.contains(&self.listed.kind.as_str()) {
            bucket.tool = Tool::CloudControl;
        }
        if !self.resource.writes() && !self.resource.deletes() {
            bucket.leave_alone();
        }
        bucket
    }

    fn side(&self, object: Object, key: &str) -> Side {
        let mut place = self.place.clone();
        if let Some(region) = object
            .value
            .at("region")
            .as_str()
            .filter(|it| Bucket::is_region(it))
        {
            place.region = Some(region.to_owned());
        }
        let properties = match self.listed.kind.as_str() {
            AWSCC_BUCKET => self.awscc_properties(object),
            CLOUD_CONTROL if object.value.at("type_name") != cloudformation::BUCKET => {
                return Side::default();
            }
            CLOUD_CONTROL => match object
                .value
                .at("desired_state")
                .as_str()
                .map(serde_json::from_str)
            {
                Some(Ok(json)) => Value::from_json(&json, Value::text),
                _ => Value::volatile(unknown("desired_state")),
            },
            kind => {
                // A stack set's buckets are in any account and region.
                let place = if kind.ends_with("_set") {
                    Place::default()
                } else {
                    place
                };
                return self
                    .stack(object, key, &place)
                    .unwrap_or_else(|gap| self.unread(object, key, place, gap));
            }
        };
        let bucket = Declared {
            source: self.resource.source.clone(),
            place,
            properties,
            ..Declared::default()
        };
        Side {
            buckets: BTreeMap::from([(key.to_owned(), bucket)]),
            ..Side::default()
        }
    }

    fn stack(&self, object: Object, key: &str, place: &Place) -> Result<Side, Gap> {
        let not_understood = |_| Gap::NotUnderstood("template_body".to_owned());
        // The body that was read back is not the one that a URL will give.
        let is_by_url = self.resource.writes()
            && object.unknown.is_object()
            && object.text("template_url") != Ok(None);
        let (Ok(Some(body)), false) = (object.text("template_body"), is_by_url) else {
            return Err(Gap::NoTemplate("the plan does not show its template"));
        };
        let template = Rc::new(Template::parse(body, None).map_err(not_understood)?);
        let given = attribute(object, "parameters", str::to_owned);
        let parameters = template
            .parameters
            .keys()
            .filter_map(|name| match given.field(name) {
                Value::Nothing => None,
                Value::Text(text) if text == MASK => {
                    Some((name.clone(), Value::volatile(Gap::Masked(name.clone()))))
                }
                value => Some((name.clone(), value.clone())),
            });
        let all_tags = attribute(object, "tags_all", str::to_owned);
        let stack = Stack {
            name: object.value.at("name").as_str().map(str::to_owned),
            parameters: parameters.collect(),
            tags: if all_tags == Value::Nothing {
                attribute(object, "tags", str::to_owned)
            } else {
                all_tags
            },
            ..Stack::new(template.clone(), place.clone())
        };
        let mut walk = StackWalk::new(&|_| Ok(None), self.budget);
        walk.add(&stack, key, &self.listed.address)
            .map_err(not_understood)?;
        Ok(walk.finish())
    }

    fn unread(&self, object: Object, key: &str, place: Place, gap: Gap) -> Side {
        let inputs = Value::list(INPUTS.map(|name| attribute(object, name, str::to_owned)));
        let inputs = if self.resource.writes() {
            Value::volatile(gap.clone())
        } else {
            inputs
        };
        let hole = Hole {
            source: self.resource.source.clone(),
            place,
            gap,
            within: format!("{key}/"),
            inputs,
        };
        Side {
            holes: BTreeMap::from([(key.to_owned(), hole)]),
            ..Side::default()
        }
    }

    /// Its attributes are CloudFormation's properties in snake case.
    fn awscc_properties(&self, object: Object) -> Value {
        let names = [
            "bucket_name",
            "lifecycle_configuration",
            "object_lock_enabled",
            "tags",
            "versioning_configuration",
        ];
        let before = if self.resource.creates() {
            None
        } else {
            self.resource.before()
        };
        Value::map(names.map(|name| {
            // The provider computes whatever is left out, at any depth, so a constant says more than the plan's value.
            let value = match (object.written.at(name).get("constant_value"), before) {
                (Some(constant), _) => converted(constant, &Json::Null, name, pascal_case),
                (None, Some(before)) if object.is_left_out(name) => {
                    attribute(before, name, pascal_case)
                }
                (None, _) => attribute(object, name, pascal_case),
            };
            (pascal_case(name), value)
        }))
    }
}

fn attribute(object: Object, name: &str, rename: fn(&str) -> String) -> Value {
    if object.is_left_out(name) {
        return Value::Nothing;
    }
    let mask = if object.unknown == true {
        object.unknown
    } else {
        object.unknown.at(name)
    };
    converted(object.value.at(name), mask, name, rename)
}

/// A planned value and its marks of what is unknown, as one.
fn converted(value: &Json, mask: &Json, name: &str, rename: fn(&str) -> String) -> Value {
    match value {
        _ if mask == true => Value::volatile(unknown(name)),
        Json::Array(items) => Value::list(
            items
                .iter()
                .enumerate()
                .map(|(at, item)| converted(item, mask.at(at), name, rename)),
        ),
        Json::Object(fields) => {
            // An unknown field is only in the mask.
            let keys = fields
                .keys()
                .chain(mask.as_object().into_iter().flat_map(|marks| marks.keys()));
            let fields: BTreeSet<&String> = keys.collect();
            Value::map(fields.into_iter().map(|key| {
                (
                    rename(key),
                    converted(value.at(key), mask.at(key), key, rename),
                )
            }))
        }
        scalar => Value::from_json(scalar, Value::text),
    }
}

fn pascal_case(name: &str) -> String {
    name.split('_').map(capitalized).collect()
}
