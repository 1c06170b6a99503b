//! YAML or JSON as a tree that keeps every scalar as it was typed, and where it stood.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
    rc::Rc,
};

use granit_parser::{Event, Parser, ScalarStyle, Span};

use super::mistakes::Mistake;
use crate::domain::model::text::quoted;

const NODE_WEIGHT: usize = 64;

/// What differs between the kinds of file that are read as a tree.
pub struct Dialect {
    /// What messages call such a file.
    pub noun: &'static str,
    /// What an empty one lacks.
    pub needs: &'static str,
    pub max_depth: usize,
    /// What the tree may weigh with every alias written out: its text, and `NODE_WEIGHT` for each node.
    pub max_weight: usize,
    /// Read as CloudFormation does: `!Ref x` is a map with the one key `!Ref`, and a bare `yes` is `true`.
    pub is_cloudformation: bool,
}

const POLICY: Dialect = Dialect {
    noun: "policy",
    needs: "`version: 1` and `policies`",
    max_depth: 32,
    max_weight: 16 << 20,
    is_cloudformation: false,
};

#[derive(Debug)]
pub struct Node {
    /// Bytes of the source. For a list or a map, only where it starts.
    pub place: Range<usize>,
    pub value: Value,
}

impl Node {
    /// A tagged node becomes the value of a map whose one key is the tag.
    fn under(self, tag: Option<String>) -> Self {
        let Some(key) = tag else { return self };
        let place = self.place.clone();
        let pair = Pair {
            key,
            place: place.clone(),
            value: Rc::new(self),
        };
        Self {
            place,
            value: Value::Map(vec![pair]),
        }
    }
}

#[derive(Debug)]
pub enum Value {
    Nothing,
    Text(String),
    List(Vec<Rc<Node>>),
    Map(Vec<Pair>),
}

#[derive(Clone, Debug)]
pub struct Pair {
    pub key: String,
    pub place: Range<usize>,
    pub value: Rc<Node>,
}

/// The tree of a policy.
pub fn parse(source: &str, mistakes: &mut Vec<Mistake>) -> Result<Rc<Node>, Mistake> {
    parse_as(&POLICY, source, mistakes)
}

/// Repeated keys go to `mistakes`, since reading can go on past them. An `Err` is a mistake that ends it.
pub fn parse_as(
    dialect: &Dialect,
    source: &str,
    mistakes: &mut Vec<Mistake>,
) -> Result<Rc<Node>, Mistake> {
    let mut tree = Tree {
        dialect,
        mistakes,
        open: Vec::new(),
        anchors: HashMap::new(),
        weight: 0,
        root: None,
    };
    for event in Parser::new_from_str(source) {
        let (event, span) = event.map_err(|error| {
            let at = error.marker().byte_offset().unwrap_or(0);
            let mistake = Mistake::new(at..at, format!("this is not valid YAML: {}", error.info()));
            match likely_cause(source) {
                Some(cause) => mistake.help(cause),
                None => mistake,
            }
        })?;
        tree.take(event, &span)?;
    }
    tree.root.ok_or_else(|| {
        Mistake::new(
            0..0,
            format!("the file is empty: it needs {}", dialect.needs),
        )
    })
}

/// What text that is copied from a web page, a chat or an editor brings along. The parser stumbles over it, often on a
/// later line.
fn likely_cause(source: &str) -> Option<String> {
    source.lines().zip(1..).find_map(|(line, number)| {
        let cause = if line.contains('\u{a0}') {
            "has a no-break space; type a plain one"
        } else if line.starts_with("```") {
            "is a code fence of Markdown; remove it"
        } else if line.trim_start().starts_with("//") {
            "is a `//` comment, which neither YAML nor JSON has"
        } else {
            return None;
        };
        Some(format!("line {number} {cause}"))
    })
}

struct Tree<'a> {
    dialect: &'a Dialect,
    mistakes: &'a mut Vec<Mistake>,
    open: Vec<Collection>,
    anchors: HashMap<usize, (Rc<Node>, usize)>,
    weight: usize,
    root: Option<Rc<Node>>,
}

struct Collection {
    place: Range<usize>,
    anchor: usize,
    tag: Option<String>,
    weight_before: usize,
    children: Vec<Rc<Node>>,
}

impl Tree<'_> {
    fn take(&mut self, event: Event, span: &Span) -> Result<(), Mistake> {
        let place = span.byte_range().unwrap_or(0..0);
        let Dialect {
            noun,
            max_depth,
            is_cloudformation,
            ..
        } = *self.dialect;
        let is_tagged = event.tag().is_some();
        let tag = event
            .tag()
            .filter(|tag| !tag.is_yaml_core_schema())
            .map(|tag| tag.original());
        if tag.is_some() && !is_cloudformation {
            return Err(Mistake::new(
                place,
                format!("a {noun} cannot use YAML tags such as `!Ref`; write the value itself"),
            ));
        }
        match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                ..
            } => {
                let weight_before = self.weight;
                self.weigh(NODE_WEIGHT + value.len(), &place)?;
                let is_plain = matches!(style, ScalarStyle::Plain { .. });
                let reads_booleans = is_plain && is_cloudformation && !is_tagged;
                let value = match &*value {
                    "" | "~" | "null" | "Null" | "NULL" if is_plain => Value::Nothing,
                    "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON"
                        if reads_booleans =>
                    {
                        Value::Text("true".to_owned())
                    }
                    "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF"
                        if reads_booleans =>
                    {
                        Value::Text("false".to_owned())
                    }
                    _ => Value::Text(value.into_owned()),
                };
                self.finish(Node { place, value }.under(tag), anchor_id, weight_before)
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                if self.open.len() == max_depth {
                    return Err(Mistake::new(
                        place,
                        format!("this is nested more than {max_depth} levels deep"),
                    ));
                }
                let place = place.start..place.start;
                let weight_before = self.weight;
                self.weigh(NODE_WEIGHT, &place)?;
                self.open.push(Collection {
                    place,
                    anchor: anchor_id,
                    tag,
                    weight_before,
                    children: Vec::new(),
                });
                Ok(())
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Collection {
                    place,
                    anchor,
                    tag,
                    weight_before,
                    children,
                }) = self.open.pop()
                else {
                    return Ok(());
                };
                let is_map = matches!(event, Event::MappingEnd { .. });
                let value = if is_map {
                    Value::Map(self.pairs(&children))
                } else {
                    Value::List(children)
                };
                self.finish(Node { place, value }.under(tag), anchor, weight_before)
            }
            Event::Alias { anchor_id, .. } => {
                let Some((node, weight)) = self.anchors.get(&anchor_id).cloned() else {
                    return Err(Mistake::new(
                        place,
                        "an alias cannot stand inside its own anchor",
                    ));
                };
                self.weigh(weight, &place)?;
                self.attach(node)
            }
            _ => Ok(()),
        }
    }

    fn weigh(&mut self, weight: usize, place: &Range<usize>) -> Result<(), Mistake> {
        self.weight += weight;
        if self.weight > self.dialect.max_weight {
            let cause = format!(
                "with its aliases written out, the {} is larger than {} MiB",
                self.dialect.noun,
                self.dialect.max_weight >> 20
            );
            return Err(Mistake::new(place.clone(), cause));
        }
        Ok(())
    }

    fn finish(&mut self, node: Node, anchor: usize, weight_before: usize) -> Result<(), Mistake> {
        let node = Rc::new(node);
        if anchor != 0 {
            self.anchors
                .insert(anchor, (node.clone(), self.weight - weight_before));
        }
        self.attach(node)
    }

    fn attach(&mut self, node: Rc<Node>) -> Result<(), Mistake> {
        match (self.open.last_mut(), &self.root) {
            (Some(parent), _) => parent.children.push(node),
            // A stray `---` before or after the policy.
            (None, _) if matches!(node.value, Value::Nothing) => {}
            (None, None) => self.root = Some(node),
            (None, Some(_)) => {
                return Err(Mistake::new(
                    node.place.clone(),
                    format!("a {} file holds one YAML document", self.dialect.noun),
                ));
            }
        }
        Ok(())
    }

    /// A map's own keys, then those that `<<` merges into it.
    fn pairs(&mut self, children: &[Rc<Node>]) -> Vec<Pair> {
        let mut pairs = Vec::new();
        let mut merged = Vec::new();
        let mut keys = BTreeSet::new();
        for [key, value] in children.as_chunks().0 {
            let place = key.place.clone();
            match (&key.value, &value.value) {
                (Value::Text(key), Value::List(maps)) if key == "<<" => merged.extend(maps),
                (Value::Text(key), _) if key == "<<" => merged.push(value),
                (Value::Text(key), _) if keys.insert(key) => {
                    pairs.push(Pair {
                        key: key.clone(),
                        place,
                        value: value.clone(),
                    });
                }
                (Value::Text(key), _) => {
                    self.mistakes.push(Mistake::new(
                        place,
                        format!("the key {} is repeated", quoted(key)),
                    ));
                }
                _ => self
                    .mistakes
                    .push(Mistake::new(place, "a key must be text; put it in quotes")),
            }
        }
        for node in merged {
            match &node.value {
                Value::Map(more) => {
                    pairs.extend(more.iter().filter(|pair| keys.insert(&pair.key)).cloned())
                }
                _ => self.mistakes.push(Mistake::new(
                    node.place.clone(),
                    "`<<` merges maps, and this is not one",
                )),
            }
        }
        pairs
    }
}
