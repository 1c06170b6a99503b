//! Goes through a stack's resources for its buckets, and for whatever may hide one.

mod nested;

use std::{path::Path, rc::Rc};

use anyhow::{Context, Result, ensure};

use super::{
    BUCKET, Declared, Hole, Side, Stack, Template, Value,
    evaluate::{Budget, Evaluator, Loops, MapEntry, truth},
    stack::MAX_NESTING,
    template::Tree,
};
use crate::{
    domain::{
        model::text::inline,
        policy::yaml::{Node, Pair},
    },
    tools::plan::{Gap, Source},
};

/// Those of a bucket that bear on its name and its three settings.
pub const PROPERTIES: [&str; 7] = [
    "BucketName",
    "BucketNamePrefix",
    "BucketNamespace",
    "LifecycleConfiguration",
    "ObjectLockEnabled",
    "Tags",
    "VersioningConfiguration",
];

/// Whether `typed` differs from `meant` only by letter case, by stray spaces or quotes, or by one slip of the finger.
/// CloudFormation would refuse it, but what it stands for must not pass as absent.
fn is_misspelling(typed: &str, meant: &str) -> bool {
    let letters = |text: &str| -> String {
        let kept = text.chars().filter(char::is_ascii_alphanumeric);
        kept.map(|letter| letter.to_ascii_lowercase()).collect()
    };
    typed != meant && strsim::osa_distance(&letters(typed), &letters(meant)) <= 1
}

/// The first key of a bucket that is nearly one of those that are read.
fn misspelled_key(resource: &Node) -> Option<&str> {
    let outer = resource.pairs().iter().map(|pair| pair.key.as_str());
    let mut outer = outer.filter(|key| is_misspelling(key, "Properties"));
    outer.next().or_else(|| {
        let inner = resource.field("Properties")?.pairs().iter();
        inner
            .map(|pair| pair.key.as_str())
            .find(|key| PROPERTIES.iter().any(|meant| is_misspelling(key, meant)))
    })
}

/// Reads the template of a nested stack. `None` if there is no such file.
pub type ReadTemplate<'a> = &'a dyn Fn(&Path) -> Result<Option<Rc<Template>>>;

/// Makes a [`Side`] of one or more stacks.
pub struct StackWalk<'a> {
    side: Side,
    budget: &'a Budget,
    read_template: ReadTemplate<'a>,
}

/// What the stacks around a resource pass on to it.
#[derive(Clone, Default)]
struct Around {
    key: String,
    address: String,
    depth: usize,
    conditions: Vec<Value>,
    /// A `NoEcho` parameter is passed down, so any value may hold it.
    has_secrets: bool,
}

impl<'a> StackWalk<'a> {
    pub fn new(read_template: ReadTemplate<'a>, budget: &'a Budget) -> Self {
        Self {
            side: Side::default(),
            budget,
            read_template,
        }
    }

    /// `key` pairs the stack with the other side's, and `label` is what the report calls it. Either may be empty.
    pub fn add(&mut self, stack: &Stack, key: &str, label: &str) -> Result<()> {
        self.budget.allow_for(&stack.template);
        let start = |text: &str| {
            if text.is_empty() {
                String::new()
            } else {
                format!("{text}/")
            }
        };
        self.stack(
            stack,
            &Around {
                key: start(key),
                address: start(label),
                ..Around::default()
            },
        )
    }

    pub fn finish(self) -> Side {
        self.side
    }

    fn stack(&mut self, stack: &Stack, around: &Around) -> Result<()> {
        ensure!(
            around.depth <= MAX_NESTING,
            "its stacks are nested more than {MAX_NESTING} deep, or one holds itself"
        );
        self.budget.spend(size_of::<Stack>())?;
        let evaluator = Evaluator::new(stack, self.budget)?;
        let mut reader = StackReader {
            evaluator,
            around,
            side: &mut self.side,
            nested: Vec::new(),
        };
        reader.resources(self.read_template)?;
        for (nested, around) in reader.nested {
            let read = self.stack(&nested, &around);
            match around.depth {
                1 => read.with_context(|| {
                    format!(
                        "in the nested stack {}",
                        inline(around.address.trim_end_matches('/'))
                    )
                })?,
                _ => read?,
            }
        }
        Ok(())
    }
}

struct StackReader<'a> {
    evaluator: Evaluator<'a>,
    around: &'a Around,
    side: &'a mut Side,
    /// Found, and not yet read.
    nested: Vec<(Stack, Around)>,
}

impl<'a> StackReader<'a> {
    fn resources(&mut self, read_template: ReadTemplate) -> Result<()> {
        let template = self.evaluator.template();
        let Some(section) = template.section("Resources") else {
            return Ok(());
        };
        let mut entries = self.evaluator.entries(section, &Loops::default())?;
        let rewriter = template
            .first_macro()
            .map(|(name, call)| (call, Value::volatile(Gap::Macro(name.to_owned()))));
        entries.open.extend(rewriter.clone());
        for (pair, unknown) in entries.open {
            self.hole(&pair.key, pair, self.around.key.clone(), unknown);
        }
        for entry in entries.known {
            let resource = &entry.pair.value;
            let kind = resource.field("Type").and_then(|kind| kind.text());
            let is_stack = matches!(
                kind,
                Some("AWS::CloudFormation::Stack" | "AWS::Serverless::Application")
            );
            let opaque = match (
                kind,
                resource
                    .field("Fn::Transform")
                    .or(resource.field("!Transform")),
            ) {
                (Some("AWS::CloudFormation::StackSet"), _) => {
                    Some(Gap::NoTemplate("a stack set is not read"))
                }
                (Some(kind), _) if kind.ends_with("::MODULE") => {
                    Some(Gap::NoTemplate("a module is not read"))
                }
                (Some(kind), _) if is_misspelling(kind, BUCKET) => {
                    Some(Gap::Misspelled(kind.to_owned()))
                }
                (Some(kind), _) if kind != BUCKET && !is_stack => continue,
                (_, Some(call)) => Some(Gap::Macro(call.macro_name().to_owned())),
                (None, None) => Some(Gap::NotUnderstood("Type".to_owned())),
                (Some(_), None) => None,
            };
            let Some(conditions) = self.conditions(&entry)? else {
                continue;
            };
            if let Some(gap) = opaque {
                self.opaque(&entry, gap, true)?;
            } else if is_stack {
                if rewriter.is_none() {
                    self.nested_stack(&entry, conditions, read_template)?;
                }
            } else {
                let mut bucket = self.bucket(&entry, conditions)?;
                if template.is_read_back {
                    bucket.properties.doubt_question_marks();
                }
                if let Some((_, unknown)) = &rewriter {
                    bucket.properties = unknown.clone();
                }
                self.side
                    .buckets
                    .insert(format!("{}{}", self.around.key, entry.key), bucket);
            }
        }
        Ok(())
    }

    /// Those that are undecided. `None` if the resource is surely not made.
    fn conditions(&self, entry: &MapEntry<'a>) -> Result<Option<Vec<Value>>> {
        let mut undecided = self.around.conditions.clone();
        if let Some(name) = entry.pair.value.field("Condition") {
            let condition = self.evaluator.condition(name, &entry.loops)?;
            match truth(&condition) {
                Some(false) => return Ok(None),
                Some(true) => {}
                None => undecided.push(condition),
            }
        }
        Ok(Some(undecided))
    }

    fn attribute(&self, entry: &MapEntry<'a>, name: &str) -> Result<Value> {
        let node = entry.pair.value.field(name);
        node.map_or(Ok(Value::Nothing), |node| {
            self.evaluator.value(node, &entry.loops)
        })
    }

    fn source(&self, name: &str, pair: &Pair) -> Source {
        Source {
            address: format!("{}{name}", self.around.address),
            origin: self.evaluator.template().origin(pair),
        }
    }

    fn bucket(&self, entry: &MapEntry<'a>, conditions: Vec<Value>) -> Result<Declared> {
        let stack = self.evaluator.stack;
        self.evaluator
            .budget
            .spend(4 * size_of::<Declared>() + stack.tags.weight() + self.around.address.len())?;
        let stays = |property: &&str| {
            let reported = stack.reported.as_ref();
            reported.is_some_and(|changes| {
                changes
                    .get(&entry.key)
                    .is_none_or(|it| !it.may_change(property))
            })
        };
        let mut bucket = Declared {
            source: self.source(&entry.key, entry.pair),
            place: stack.place.clone(),
            conditions,
            stack_tags: stack.tags.clone(),
            deletion_policy: self.attribute(entry, "DeletionPolicy")?,
            update_replace_policy: self.attribute(entry, "UpdateReplacePolicy")?,
            physical_name: stack.physical_ids.get(&entry.key).cloned(),
            confirmed: PROPERTIES.into_iter().filter(stays).collect(),
            ..Declared::default()
        };
        if let Some(key) = misspelled_key(&entry.pair.value) {
            bucket.properties = Value::volatile(Gap::Misspelled(key.to_owned()));
            return Ok(bucket);
        }
        let Some(written) = entry.pair.value.field("Properties") else {
            return Ok(bucket);
        };
        let entries = self.evaluator.entries(written, &entry.loops)?;
        if written.call().is_some() || written.pairs().is_empty() || !entries.open.is_empty() {
            self.evaluator.saw_secret.set(self.around.has_secrets);
            bucket.properties = match self.evaluator.value(written, &entry.loops)? {
                Value::Text(_) | Value::List(_) => {
                    Value::volatile(Gap::NotUnderstood("Properties".to_owned()))
                }
                properties => properties,
            };
            if self.evaluator.saw_secret.get() {
                bucket.secret = PROPERTIES.map(str::to_owned).into();
            }
            return Ok(bucket);
        }
        let mut properties = Vec::new();
        for MapEntry { key, pair, loops } in entries.known {
            if PROPERTIES.contains(&key.as_str()) {
                self.evaluator.saw_secret.set(self.around.has_secrets);
                properties.push((key.clone(), self.evaluator.value(&pair.value, &loops)?));
                bucket
                    .secret
                    .extend(self.evaluator.saw_secret.get().then(|| key.clone()));
                bucket.origins.insert(key, stack.template.origin(pair));
            }
        }
        bucket.properties = Value::map(properties);
        Ok(bucket)
    }

    fn hole(&mut self, name: &str, pair: &Pair, within: String, inputs: Value) {
        let gap = inputs
            .first_unknown()
            .map_or_else(|| Gap::NotUnderstood(name.to_owned()), |it| it.gap.clone());
        let hole = Hole {
            source: self.source(name, pair),
            place: self.evaluator.stack.place.clone(),
            gap,
            within,
            inputs,
        };
        self.side
            .holes
            .insert(format!("{}{name}", self.around.key), hole);
    }

    /// A resource that may hold buckets. `is_pinned` says that the same properties give the same buckets.
    fn opaque(&mut self, entry: &MapEntry<'a>, gap: Gap, is_pinned: bool) -> Result<()> {
        let is_pinned = is_pinned && matches!(gap, Gap::NoTemplate(_));
        let mut inputs = vec![if is_pinned {
            Value::stable(gap, &())
        } else {
            Value::volatile(gap)
        }];
        inputs.push(self.attribute(entry, "Properties")?);
        inputs.push(self.evaluator.stack.tags.clone());
        inputs.extend(self.conditions(entry)?.into_iter().flatten());
        let reported = self.evaluator.stack.reported.as_ref();
        if reported.is_some_and(|changes| changes.contains_key(&entry.key)) {
            inputs.push(Value::volatile(Gap::NotInChangeSet));
        }
        let within = format!("{}{}/", self.around.key, entry.key);
        self.hole(&entry.key, entry.pair, within, Value::List(inputs));
        Ok(())
    }
}
