//! What an expression in a template comes to.

use std::{collections::BTreeMap, rc::Rc};

use serde::Serialize;

use crate::{domain::model::Fingerprint, tools::plan::Gap};

/// CloudFormation passes every scalar on as text, so `3` and `"3"` are one value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub enum Value {
    /// Left out, or `AWS::NoValue`.
    #[default]
    Nothing,
    Text(String),
    List(Vec<Value>),
    Map(BTreeMap<String, Value>),
    Unknown(Rc<Unknown>),
}

/// Two that are equal stand for one expression over the same inputs.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Unknown {
    #[serde(skip)]
    pub gap: Gap,
    identity: Fingerprint,
    /// It can come out differently at each deployment, though the template stays the same.
    is_volatile: bool,
    /// If it is text, how that begins.
    pub prefix: String,
}

impl Value {
    pub fn text(text: &str) -> Self {
        Self::Text(text.to_owned())
    }

    /// Unknown, and the same wherever `identity` is.
    pub fn stable(gap: Gap, identity: &impl Serialize) -> Self {
        Self::Unknown(Rc::new(Unknown {
            gap,
            identity: Fingerprint::of(identity),
            is_volatile: false,
            prefix: String::new(),
        }))
    }

    /// Unknown, and never sure to be what it was.
    pub fn volatile(gap: Gap) -> Self {
        Self::Unknown(Rc::new(Unknown {
            gap,
            identity: Fingerprint::default(),
            is_volatile: true,
            prefix: String::new(),
        }))
    }

    /// The result of a function that cannot be carried out on these inputs.
    pub fn derived(function: &str, inputs: &[Self], prefix: String) -> Self {
        let unknown = inputs.iter().find_map(Self::first_unknown);
        let gap = unknown.map_or_else(
            || Gap::OnlyAtDeployment(function.to_owned()),
            |it| it.gap.clone(),
        );
        Self::Unknown(Rc::new(Unknown {
            gap,
            identity: Fingerprint::of(&(function, inputs)),
            is_volatile: inputs.iter().any(Self::is_volatile),
            prefix,
        }))
    }

    /// The pieces as one text. However it is split into `Fn::Sub` and `Fn::Join`, the result is the same.
    pub fn concatenated(pieces: impl IntoIterator<Item = Self>) -> Self {
        let mut merged: Vec<Self> = Vec::new();
        for piece in pieces {
            match (merged.last_mut(), piece) {
                (_, Self::Nothing) => {}
                (_, Self::Text(text)) if text.is_empty() => {}
                (Some(Self::Text(start)), Self::Text(text)) => start.push_str(&text),
                (_, piece) => merged.push(piece),
            }
        }
        let prefix = match merged.as_slice() {
            [] => return Self::text(""),
            [Self::Text(whole)] => return Self::literal(whole),
            [only @ Self::Unknown(_)] => return only.clone(),
            [Self::Text(start), ..] => before_dynamic_reference(start).to_owned(),
            [Self::Unknown(start), ..] => start.prefix.clone(),
            _ => String::new(),
        };
        Self::derived("Fn::Join", &merged, prefix)
    }

    /// Text as a template has it, where `{{resolve:…}}` stands for a value that is kept elsewhere.
    pub fn literal(text: &str) -> Self {
        let start = before_dynamic_reference(text);
        if start == text {
            return Self::text(text);
        }
        let reference = Self::volatile(Gap::OnlyAtDeployment("{{resolve:…}}".to_owned()));
        Self::derived("", &[reference], start.to_owned())
    }

    /// Makes every text with a `?` unknown, since that may stand for any character that is not ASCII.
    pub fn doubt_question_marks(&mut self) {
        match self {
            Self::Text(text) if text.contains('?') => *self = Self::volatile(Gap::Garbled),
            Self::List(items) => items.iter_mut().for_each(Self::doubt_question_marks),
            Self::Map(fields) => fields.values_mut().for_each(Self::doubt_question_marks),
            Self::Nothing | Self::Text(_) | Self::Unknown(_) => {}
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// A map's field. Every field of what is unknown is unknown.
    pub fn field(&self, name: &str) -> &Self {
        match self {
            Self::Map(fields) => fields.get(name).unwrap_or(&Self::Nothing),
            Self::Unknown(_) => self,
            _ => &Self::Nothing,
        }
    }

    /// None unless it is a map.
    pub fn into_fields(self) -> BTreeMap<String, Self> {
        match self {
            Self::Map(fields) => fields,
            _ => BTreeMap::new(),
        }
    }

    pub fn first_unknown(&self) -> Option<&Unknown> {
        self.find_unknown(|_| true)
    }

    fn is_volatile(&self) -> bool {
        self.find_unknown(|unknown| unknown.is_volatile).is_some()
    }

    fn find_unknown(&self, is_wanted: fn(&Unknown) -> bool) -> Option<&Unknown> {
        match self {
            Self::Unknown(unknown) if is_wanted(unknown) => Some(unknown),
            Self::List(items) => items.iter().find_map(|item| item.find_unknown(is_wanted)),
            Self::Map(fields) => fields
                .values()
                .find_map(|item| item.find_unknown(is_wanted)),
            _ => None,
        }
    }

    pub fn is_surely(&self, other: &Self) -> bool {
        self == other && !self.is_volatile()
    }

    /// Roughly its bytes in memory.
    pub fn weight(&self) -> usize {
        let inner = match self {
            Self::Nothing => 0,
            Self::Text(text) => text.len(),
            Self::List(items) => items.iter().map(Self::weight).sum(),
            Self::Map(fields) => fields
                .iter()
                .map(|(key, item)| key.len() + item.weight())
                .sum(),
            Self::Unknown(unknown) => unknown.prefix.len(),
        };
        size_of::<Self>() + inner
    }

    /// From JSON in which `read_text` knows the marks of what is not shown.
    pub fn from_json(json: &serde_json::Value, read_text: fn(&str) -> Self) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Nothing,
            Json::String(text) => read_text(text),
            Json::Bool(_) | Json::Number(_) => Self::Text(json.to_string()),
            Json::Array(items) => {
                Self::list(items.iter().map(|item| Self::from_json(item, read_text)))
            }
            Json::Object(fields) => Self::map(
                fields
                    .iter()
                    .map(|(key, item)| (key.clone(), Self::from_json(item, read_text))),
            ),
        }
    }

    /// `AWS::NoValue` takes an item out.
    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Self::List(
            items
                .into_iter()
                .filter(|item| *item != Self::Nothing)
                .collect(),
        )
    }

    /// `AWS::NoValue` takes a field out.
    pub fn map(fields: impl IntoIterator<Item = (String, Self)>) -> Self {
        Self::Map(
            fields
                .into_iter()
                .filter(|(_, item)| *item != Self::Nothing)
                .collect(),
        )
    }
}

fn before_dynamic_reference(text: &str) -> &str {
    text.split_once("{{resolve:")
        .map_or(text, |(start, _)| start)
}
