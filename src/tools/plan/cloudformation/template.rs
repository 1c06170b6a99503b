//! A template as it is written, in YAML or JSON.

use std::{collections::BTreeMap, path::Path, rc::Rc};

use anyhow::{Result, anyhow, bail, ensure};

use crate::{
    domain::policy::yaml::{self, Dialect, Node, Pair},
    tools::plan::Origin,
};

const DIALECT: Dialect = Dialect {
    noun: "template",
    needs: "`Resources`",
    max_depth: 100,
    max_weight: 64 << 20,
    is_cloudformation: true,
};

/// Transforms by AWS that leave buckets as they are written, or that are carried out here.
const UNDERSTOOD_TRANSFORMS: [&str; 4] = [
    "AWS::Serverless-",
    "AWS::LanguageExtensions",
    "AWS::SecretsManager-",
    "AWS::CodeDeployBlueGreen",
];

pub struct Template {
    root: Rc<Node>,
    /// `None` for one that came from AWS, or from within a Terraform plan.
    pub file: Option<Rc<Path>>,
    line_ends: Vec<usize>,
    pub parameters: BTreeMap<String, Rc<Node>>,
    /// The bytes of its text.
    pub size: usize,
    /// It comes from `GetTemplate`, which gives a `?` for each character that is not ASCII.
    pub is_read_back: bool,
}

impl Template {
    /// CloudFormation takes 1 MB. CDK writes its templates with more white space than it sends.
    pub const MAX_FILE_BYTES: u64 = 8 << 20;

    /// The error completes "cannot judge FILE: …".
    pub fn parse(text: &str, file: Option<&Path>) -> Result<Self> {
        let template = Self::parse_any(text, file)?;
        // `aws cloudformation get-template` prints it under this key: JSON as it is, and YAML in a string.
        let body = template.root.field("TemplateBody").cloned();
        let is_read_back = body.is_some();
        let template = match body {
            None => template,
            Some(body) => match body.text() {
                Some(text) => Self::parse_any(text, None)?,
                None => Self {
                    root: body,
                    ..template
                },
            },
        };
        match template.section("Resources").map(|node| &node.value) {
            Some(yaml::Value::Map(_)) => {}
            Some(_) => bail!("its Resources are not a map"),
            None => bail!("it is not a template: it has no Resources"),
        }
        let declared = template
            .section("Parameters")
            .map_or(&[][..], |node| node.pairs());
        let parameters = declared
            .iter()
            .map(|pair| (pair.key.clone(), pair.value.clone()))
            .collect();
        Ok(Self {
            parameters,
            is_read_back,
            ..template
        })
    }

    fn parse_any(text: &str, file: Option<&Path>) -> Result<Self> {
        ensure!(
            text.len() as u64 <= Self::MAX_FILE_BYTES,
            "it is larger than a template's limit of {} MiB",
            Self::MAX_FILE_BYTES >> 20
        );
        let line_ends: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
        let mut mistakes = Vec::new();
        let parsed = yaml::parse_as(&DIALECT, text, &mut mistakes);
        let root = mistakes
            .into_iter()
            .next()
            .map_or(parsed, Err)
            .map_err(|mistake| {
                let (at, cause) = mistake.into_parts();
                anyhow!("{cause} (line {})", line_of(&line_ends, at))
            })?;
        Ok(Self {
            root,
            file: file.map(Rc::from),
            line_ends,
            parameters: BTreeMap::new(),
            size: text.len(),
            is_read_back: false,
        })
    }

    pub fn section(&self, name: &str) -> Option<&Rc<Node>> {
        self.root.field(name)
    }

    pub fn line(&self, byte: usize) -> usize {
        line_of(&self.line_ends, byte)
    }

    pub fn origin(&self, pair: &Pair) -> Origin {
        match &self.file {
            Some(file) => Origin::Line(file.clone(), self.line(pair.place.start)),
            None => Origin::Unknown,
        }
    }

    /// The first macro that is given the whole template, and the key that calls it.
    pub fn first_macro(&self) -> Option<(&str, &Pair)> {
        let calls = ["Transform", "Fn::Transform"]
            .into_iter()
            .filter_map(|key| self.root.pair(key));
        calls.into_iter().find_map(|call| {
            let transforms = call
                .value
                .items()
                .unwrap_or(std::slice::from_ref(&call.value));
            let mut names = transforms.iter().map(|transform| transform.macro_name());
            let is_understood = |name: &str| {
                UNDERSTOOD_TRANSFORMS
                    .iter()
                    .any(|known| name.starts_with(known))
            };
            Some((names.find(|name| !is_understood(name))?, call))
        })
    }
}

fn line_of(line_ends: &[usize], byte: usize) -> usize {
    line_ends.partition_point(|end| *end < byte) + 1
}

/// Ways to look into a template's tree.
pub trait Tree {
    fn text(&self) -> Option<&str>;
    fn items(&self) -> Option<&[Rc<Node>]>;
    /// None unless it is a map.
    fn pairs(&self) -> &[Pair];

    fn pair(&self, key: &str) -> Option<&Pair> {
        self.pairs().iter().find(|pair| pair.key == key)
    }

    fn field(&self, key: &str) -> Option<&Rc<Node>> {
        Some(&self.pair(key)?.value)
    }

    /// The function that it calls, without `Fn::` or `!`, and the argument.
    fn call(&self) -> Option<(&str, &Rc<Node>)> {
        let [Pair { key, value, .. }] = self.pairs() else {
            return None;
        };
        let name = match key.as_str() {
            "Ref" | "Condition" => key,
            _ if key.starts_with("Fn::ForEach::") => return None,
            _ => key.strip_prefix("Fn::").or(key.strip_prefix('!'))?,
        };
        Some((name, value))
    }

    /// Of the argument of a `Transform`.
    fn macro_name(&self) -> &str {
        let named = self.field("Name").and_then(|name| name.text());
        self.text().or(named).unwrap_or("Fn::Transform")
    }
}

impl Tree for Node {
    fn text(&self) -> Option<&str> {
        match &self.value {
            yaml::Value::Text(text) => Some(text),
            _ => None,
        }
    }

    fn items(&self) -> Option<&[Rc<Node>]> {
        match &self.value {
            yaml::Value::List(items) => Some(items),
            _ => None,
        }
    }

    fn pairs(&self) -> &[Pair] {
        match &self.value {
            yaml::Value::Map(pairs) => pairs,
            _ => &[],
        }
    }
}
