//! From the properties of an `AWS::S3::Bucket` to the settings that S3 is given.

use std::{collections::BTreeMap, rc::Rc, str::FromStr};

use jiff::Timestamp;

use super::{Value, evaluate::truth};
use crate::{
    domain::model::{
        Lifecycle, Versioning,
        rules::{
            AbortUpload, And, Expiration, Filter, MAX_RULES, NoncurrentExpiration,
            NoncurrentTransition, Rule, RuleStatus, Tag, Transition,
        },
        time::parse_instant,
    },
    tools::plan::{Forecast, Gap},
};

/// More tags or transitions than S3 takes in one rule.
const MAX_IN_A_RULE: usize = 20;

/// Any other key is a mistake, and a misspelled `Prefix` would make a rule look wider or a misspelled action harmless.
const RULE_KEYS: [&str; 16] = [
    "AbortIncompleteMultipartUpload",
    "ExpirationDate",
    "ExpirationInDays",
    "ExpiredObjectDeleteMarker",
    "Id",
    "NoncurrentVersionExpiration",
    "NoncurrentVersionExpirationInDays",
    "NoncurrentVersionTransition",
    "NoncurrentVersionTransitions",
    "ObjectSizeGreaterThan",
    "ObjectSizeLessThan",
    "Prefix",
    "Status",
    "TagFilters",
    "Transition",
    "Transitions",
];

type Known<T> = Result<T, Gap>;

fn gap_in(value: &Value, name: &str) -> Gap {
    match value {
        Value::Unknown(unknown) => unknown.gap.clone(),
        _ => Gap::NotUnderstood(name.to_owned()),
    }
}

fn scalar<T>(parent: &Value, name: &str, read: impl FnOnce(&str) -> Option<T>) -> Known<Option<T>> {
    match parent.field(name) {
        Value::Nothing => Ok(None),
        value => value
            .as_text()
            .and_then(read)
            .map(Some)
            .ok_or_else(|| gap_in(value, name)),
    }
}

fn parsed<T: FromStr>(parent: &Value, name: &str) -> Known<Option<T>> {
    scalar(parent, name, |text| text.parse().ok())
}

fn required<T>(found: Known<Option<T>>, name: &str) -> Known<T> {
    found?.ok_or_else(|| Gap::NotUnderstood(name.to_owned()))
}

/// A parameter of the type `Number` may be given as `30.0`.
fn number<T: FromStr>(parent: &Value, name: &str) -> Known<Option<T>> {
    scalar(parent, name, |text| {
        text.trim().trim_end_matches(".0").parse().ok()
    })
}

fn date(parent: &Value, name: &str) -> Known<Option<Timestamp>> {
    scalar(parent, name, parse_instant).map_err(|gap| match gap {
        Gap::NotUnderstood(_) => Gap::NotADate(name.to_owned()),
        unknown => unknown,
    })
}

fn object<'a>(parent: &'a Value, name: &str) -> Known<Option<&'a Value>> {
    match parent.field(name) {
        Value::Nothing => Ok(None),
        value @ Value::Map(_) => Ok(Some(value)),
        value => Err(gap_in(value, name)),
    }
}

fn list<'a>(parent: &'a Value, name: &str, most: usize) -> Known<&'a [Value]> {
    match parent.field(name) {
        Value::Nothing => Ok(&[]),
        Value::List(items) if items.len() <= most => Ok(items),
        value => Err(gap_in(value, name)),
    }
}

/// `None` if the properties say nothing of it.
pub fn versioning(properties: &Value) -> Known<Option<Versioning>> {
    let Some(configuration) = object(properties, "VersioningConfiguration")? else {
        // Object Lock turns versioning on, for good.
        let is_locked = scalar(properties, "ObjectLockEnabled", |text| {
            truth(&Value::text(text))
        })?;
        return Ok((is_locked == Some(true)).then_some(Versioning::Enabled));
    };
    let status = scalar(configuration, "Status", |text| {
        text.parse()
            .ok()
            .filter(|it| *it != Versioning::Unversioned)
    });
    required(status, "Status").map(Some)
}

pub fn lifecycle(properties: &Value) -> Forecast<Rc<Lifecycle>> {
    let mut reader = RuleReader::default();
    let lifecycle = match reader.lifecycle(properties) {
        Ok(lifecycle) => Rc::new(lifecycle),
        Err(gap) => return Forecast::Unknown(gap),
    };
    match reader.first_gap {
        None => Forecast::Known(lifecycle),
        Some(gap) => Forecast::Partly(lifecycle, gap),
    }
}

/// Leaves out each rule or action that cannot be read, so that the others are still judged.
#[derive(Default)]
struct RuleReader {
    first_gap: Option<Gap>,
}

impl RuleReader {
    fn or_left_out<T: Default>(&mut self, read: Known<T>) -> T {
        read.unwrap_or_else(|gap| {
            self.first_gap.get_or_insert(gap);
            T::default()
        })
    }

    fn lifecycle(&mut self, properties: &Value) -> Known<Lifecycle> {
        let Some(configuration) = object(properties, "LifecycleConfiguration")? else {
            return Ok(Lifecycle::default());
        };
        if *configuration.field("Rules") == Value::Nothing {
            return Err(Gap::NotUnderstood("Rules".to_owned()));
        }
        let mut rules = Vec::new();
        for written in list(configuration, "Rules", MAX_RULES)? {
            let mut of_rule = Self::default();
            let rule = of_rule.rule(written).map(Some);
            let rule = of_rule.or_left_out(rule);
            // What is open in a rule that is switched off does not matter.
            if parsed(written, "Status") != Ok(Some(RuleStatus::Disabled)) {
                self.first_gap = self.first_gap.take().or(of_rule.first_gap);
            }
            rules.extend(rule);
        }
        let minimum_size =
            self.or_left_out(parsed(configuration, "TransitionDefaultMinimumObjectSize"));
        Ok(Lifecycle {
            rules,
            minimum_size: minimum_size.unwrap_or_default(),
        })
    }

    fn rule(&mut self, rule: &Value) -> Known<Rule> {
        let Value::Map(fields) = rule else {
            return Err(gap_in(rule, "Rules"));
        };
        if let Some(odd) = fields.keys().find(|key| !RULE_KEYS.contains(&key.as_str())) {
            return Err(Gap::Misspelled(odd.clone()));
        }
        Ok(Rule {
            id: rule.field("Id").as_text().map(str::to_owned),
            status: required(parsed(rule, "Status"), "Status")?,
            prefix: None,
            filter: Some(filter(rule)?),
            expiration: self.or_left_out(expiration(rule)),
            transitions: self.or_left_out(each(rule, "Transition", transition)),
            noncurrent_version_expiration: self.or_left_out(noncurrent_expiration(rule)),
            noncurrent_version_transitions: self.or_left_out(each(
                rule,
                "NoncurrentVersionTransition",
                noncurrent_transition,
            )),
            abort_incomplete_multipart_upload: self.or_left_out(abort_upload(rule)),
        })
    }
}

fn filter(rule: &Value) -> Known<Filter> {
    let tag = |tag: &Value| {
        Ok(Tag {
            key: required(parsed(tag, "Key"), "Key")?,
            value: parsed(tag, "Value")?.unwrap_or_default(),
        })
    };
    let and = And {
        prefix: parsed(rule, "Prefix")?,
        tags: list(rule, "TagFilters", MAX_IN_A_RULE)?
            .iter()
            .map(tag)
            .collect::<Known<_>>()?,
        object_size_greater_than: number(rule, "ObjectSizeGreaterThan")?,
        object_size_less_than: number(rule, "ObjectSizeLessThan")?,
    };
    Ok(Filter {
        and: Some(and),
        ..Filter::default()
    })
}

fn expiration(rule: &Value) -> Known<Option<Expiration>> {
    let removes_markers = scalar(rule, "ExpiredObjectDeleteMarker", |text| {
        truth(&Value::text(text))
    })?;
    let expiration = Expiration {
        days: number(rule, "ExpirationInDays")?,
        date: date(rule, "ExpirationDate")?,
        expired_object_delete_marker: removes_markers.filter(|removes| *removes),
    };
    Ok((expiration != Expiration::default()).then_some(expiration))
}

/// The list under the plural of `name`, and the one under `name` itself, which is the old spelling.
fn each<T>(rule: &Value, name: &str, read: fn(&Value) -> Known<T>) -> Known<Vec<T>> {
    let listed = list(rule, &format!("{name}s"), MAX_IN_A_RULE)?;
    listed.iter().chain(object(rule, name)?).map(read).collect()
}

fn transition(transition: &Value) -> Known<Transition> {
    Ok(Transition {
        days: number(transition, "TransitionInDays")?,
        date: date(transition, "TransitionDate")?,
        storage_class: storage_class(transition)?,
    })
}

fn noncurrent_transition(transition: &Value) -> Known<NoncurrentTransition> {
    Ok(NoncurrentTransition {
        noncurrent_days: number(transition, "TransitionInDays")?,
        newer_noncurrent_versions: number(transition, "NewerNoncurrentVersions")?,
        storage_class: storage_class(transition)?,
    })
}

/// `Glacier` is the old spelling of `GLACIER`.
fn storage_class(transition: &Value) -> Known<String> {
    required(
        scalar(transition, "StorageClass", |text| {
            Some(text.to_ascii_uppercase())
        }),
        "StorageClass",
    )
}

fn noncurrent_expiration(rule: &Value) -> Known<Option<NoncurrentExpiration>> {
    const OLD_SPELLING: &str = "NoncurrentVersionExpirationInDays";
    match (
        object(rule, "NoncurrentVersionExpiration")?,
        number(rule, OLD_SPELLING)?,
    ) {
        (None, None) => Ok(None),
        (None, noncurrent_days) => Ok(Some(NoncurrentExpiration {
            noncurrent_days,
            newer_noncurrent_versions: None,
        })),
        (Some(expiration), None) => Ok(Some(NoncurrentExpiration {
            noncurrent_days: Some(required(
                number(expiration, "NoncurrentDays"),
                "NoncurrentDays",
            )?),
            newer_noncurrent_versions: number(expiration, "NewerNoncurrentVersions")?,
        })),
        (Some(_), Some(_)) => Err(Gap::NotUnderstood(OLD_SPELLING.to_owned())),
    }
}

fn abort_upload(rule: &Value) -> Known<Option<AbortUpload>> {
    let Some(abort) = object(rule, "AbortIncompleteMultipartUpload")? else {
        return Ok(None);
    };
    let days = required(number(abort, "DaysAfterInitiation"), "DaysAfterInitiation")?;
    Ok(Some(AbortUpload {
        days_after_initiation: Some(days),
    }))
}

/// The stack's tags, with the resource's own over them. A value may be unknown, but no key.
pub fn tags(stack_tags: &Value, properties: &Value) -> Known<BTreeMap<String, Value>> {
    let mut tags = match stack_tags {
        Value::Nothing => BTreeMap::new(),
        Value::Map(tags) => tags.clone(),
        other => return Err(gap_in(other, "Tags")),
    };
    match properties.field("Tags") {
        // The spelling of SAM's nested applications.
        Value::Map(own) => tags.extend(own.clone()),
        _ => {
            for tag in list(properties, "Tags", usize::MAX)? {
                let value = match tag.field("Value") {
                    Value::Nothing => Value::text(""),
                    value => value.clone(),
                };
                tags.insert(required(parsed(tag, "Key"), "Key")?, value);
            }
        }
    }
    Ok(tags)
}

/// Why this tag's value is not text.
pub fn gap_in_tag(value: &Value) -> Option<Gap> {
    value.as_text().is_none().then(|| gap_in(value, "Value"))
}
