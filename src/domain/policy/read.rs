//! Reading values out of the YAML tree. A reader notes its mistake and returns `None`, so one run finds them all.

use std::{collections::BTreeMap, fmt::Display, ops::Range, str::FromStr};

use jiff::civil::Date;
use strum::VariantArray;

use super::{
    Age, Pattern,
    mistakes::Mistake,
    yaml::{Node, Pair, Value},
};
use crate::domain::model::{
    text::{listed, quoted},
    time::{parse_instant, utc_date},
};

/// Floors are held against ceilings pair by pair, so a list needs a limit of its own.
const MAX_LIST_LENGTH: usize = 5000;

pub struct Reader {
    pub mistakes: Vec<Mistake>,
}

/// A map whose keys are fixed. Whatever has not been asked for by the time of [`Fields::finish`] is unknown.
pub struct Fields<'a> {
    pub reader: &'a mut Reader,
    pub place: Range<usize>,
    pairs: &'a [Pair],
    asked: Vec<&'static str>,
    forbidden: Vec<&'static str>,
}

impl<'a> Fields<'a> {
    /// Where the key stands, if it is there.
    pub fn place_of(&self, key: &str) -> Option<Range<usize>> {
        self.pairs
            .iter()
            .find(|pair| pair.key == key)
            .map(|pair| pair.place.clone())
    }

    pub fn optional<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&mut Reader, &Node) -> Option<T>,
    ) -> Option<T> {
        self.asked.push(key);
        let pair = self.pairs.iter().find(|pair| pair.key == key)?;
        if matches!(pair.value.value, Value::Nothing) {
            // Left out, most keys mean "all". Taking an unfinished line for that would widen an exemption unseen.
            let cause = format!("`{key}` has no value");
            let place = pair.place.clone();
            return match key {
                "exemptions" => None,
                "until" => self.reader.refuse(
                    Mistake::meaningless(place, cause)
                        .help("give the last day, or remove the key if there is to be no end"),
                ),
                _ => self.reader.refuse(Mistake::new(place, cause)),
            };
        }
        read(self.reader, &pair.value)
    }

    pub fn or_default<T: Default>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&mut Reader, &Node) -> Option<T>,
    ) -> T {
        self.optional(key, read).unwrap_or_default()
    }

    pub fn required<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&mut Reader, &Node) -> Option<T>,
    ) -> Option<T> {
        self.need_one_of(&[key]);
        self.optional(key, read)
    }

    pub fn need_one_of(&mut self, keys: &[&str]) {
        if keys.iter().all(|key| self.place_of(key).is_none()) {
            let keys = keys.iter().map(|key| format!("`{key}`"));
            let cause = format!("{} is missing", listed(keys, "or"));
            self.reader
                .mistakes
                .push(Mistake::new(self.place.clone(), cause));
        }
    }

    /// Notes a mistake at the key, if it is there.
    pub fn refuse_key(&mut self, key: &str, cause: &str, help: &str) {
        if let Some(place) = self.place_of(key) {
            self.reader
                .mistakes
                .push(Mistake::new(place, cause).help(help));
        }
    }

    /// Refuses a key that belongs elsewhere, with a better reason than that it is unknown.
    pub fn forbid(&mut self, key: &'static str, cause: &str, help: &str) {
        self.forbidden.push(key);
        self.refuse_key(key, cause, help);
    }

    fn finish(self) {
        let is_known = |key: &str| self.asked.contains(&key) || self.forbidden.contains(&key);
        for pair in self.pairs.iter().filter(|pair| !is_known(&pair.key)) {
            let mistake = Mistake::new(
                pair.place.clone(),
                format!("unknown key {}", quoted(&pair.key)),
            );
            self.reader
                .mistakes
                .push(mistake.suggesting(&pair.key, &self.asked));
        }
    }
}

impl Reader {
    pub fn refuse<T>(&mut self, mistake: Mistake) -> Option<T> {
        self.mistakes.push(mistake);
        None
    }

    fn expected<T>(&mut self, node: &Node, what: &str) -> Option<T> {
        let found = match &node.value {
            Value::Nothing => "nothing".to_owned(),
            Value::Text(text) => quoted(text),
            Value::List(_) => "a list".to_owned(),
            Value::Map(_) => "a map".to_owned(),
        };
        self.refuse(Mistake::new(
            node.place.clone(),
            format!("expected {what}, found {found}"),
        ))
    }

    /// `example` shows the reader of a mistake what belongs here.
    pub fn fields<T>(
        &mut self,
        node: &Node,
        example: &str,
        read: impl FnOnce(&mut Fields) -> Option<T>,
    ) -> Option<T> {
        let Value::Map(pairs) = &node.value else {
            return self.expected(node, &format!("a map such as `{example}`"));
        };
        let mut fields = Fields {
            reader: self,
            place: node.place.clone(),
            pairs,
            asked: Vec::new(),
            forbidden: Vec::new(),
        };
        let value = read(&mut fields);
        fields.finish();
        value
    }

    /// A map whose keys are tag keys.
    pub fn by_tag<T>(
        &mut self,
        node: &Node,
        mut read: impl FnMut(&mut Self, &Pair) -> Option<T>,
    ) -> Option<BTreeMap<String, T>> {
        let Value::Map(pairs) = &node.value else {
            return self.expected(node, "a map with tag keys as its keys");
        };
        Some(
            pairs
                .iter()
                .filter_map(|pair| Some((pair.key.clone(), read(self, pair)?)))
                .collect(),
        )
    }

    pub fn list<T>(
        &mut self,
        node: &Node,
        mut read: impl FnMut(&mut Self, &Node) -> Option<T>,
    ) -> Option<Vec<T>> {
        match &node.value {
            Value::List(items) if items.len() > MAX_LIST_LENGTH => self.refuse(Mistake::new(
                node.place.clone(),
                format!("a list may have at most {MAX_LIST_LENGTH} items"),
            )),
            Value::List(items) => Some(items.iter().filter_map(|item| read(self, item)).collect()),
            _ => Some(vec![read(self, node)?]),
        }
    }

    /// A list of alternatives. An empty one could mean none or all, so it is refused.
    pub fn any_of<T>(
        &mut self,
        node: &Node,
        read: impl FnMut(&mut Self, &Node) -> Option<T>,
    ) -> Option<Vec<T>> {
        if matches!(&node.value, Value::List(items) if items.is_empty()) {
            return self.refuse(
                Mistake::new(node.place.clone(), "this list is empty")
                    .help("list at least one value"),
            );
        }
        self.list(node, read)
    }

    pub fn scalar<T>(
        &mut self,
        node: &Node,
        what: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Option<T> {
        let parsed = if let Value::Text(text) = &node.value {
            parse(text)
        } else {
            None
        };
        parsed.or_else(|| self.expected(node, what))
    }

    pub fn text(&mut self, node: &Node) -> Option<String> {
        self.scalar(node, "text", |text| Some(text.to_owned()))
    }

    pub fn words(&mut self, node: &Node, what: &str) -> Option<String> {
        self.scalar(node, what, |text| {
            Some(text.trim().to_owned()).filter(|text| !text.is_empty())
        })
    }

    pub fn pattern(&mut self, node: &Node) -> Option<Pattern> {
        self.text(node).map(|text| Pattern::new(&text))
    }

    pub fn patterns(&mut self, node: &Node) -> Option<Vec<Pattern>> {
        self.any_of(node, Self::pattern)
    }

    pub fn days(&mut self, node: &Node) -> Option<u64> {
        self.scalar(node, "a whole number of days", |text| {
            whole::<u32>(text).map(u64::from)
        })
    }

    pub fn age(&mut self, node: &Node) -> Option<Age> {
        self.scalar(
            node,
            "a whole number of days, or `forever`",
            |text| match whole::<u32>(text) {
                Some(days) => Some(Age(days.into())),
                None => text.eq_ignore_ascii_case("forever").then_some(Age::FOREVER),
            },
        )
    }

    pub fn bytes(&mut self, node: &Node) -> Option<u64> {
        self.scalar(node, "a whole number of bytes", whole)
    }

    pub fn switch(&mut self, node: &Node) -> Option<bool> {
        self.scalar(node, "`true` or `false`", |text| {
            match text.to_ascii_lowercase().as_str() {
                "true" | "yes" | "on" => Some(true),
                "false" | "no" | "off" => Some(false),
                _ => None,
            }
        })
    }

    pub fn date(&mut self, node: &Node) -> Option<Date> {
        // The day as it is written wins over the day that its offset would make it in UTC.
        self.scalar(node, "a date such as 2027-03-01", |text| {
            text.parse().ok().or(parse_instant(text).map(utc_date))
        })
    }

    pub fn choice<T: FromStr + VariantArray + Display>(
        &mut self,
        node: &Node,
        what: &str,
    ) -> Option<T> {
        let typed = self.text(node)?;
        typed.parse().ok().or_else(|| {
            let choices: Vec<String> = T::VARIANTS.iter().map(T::to_string).collect();
            let mistake = Mistake::new(
                node.place.clone(),
                format!("unknown {what} {}", quoted(&typed)),
            );
            self.refuse(mistake.suggesting(&typed, &choices))
        })
    }
}

/// A program that writes a policy may put `30.0` for 30. `30.000` is refused, since that is thirty thousand to some.
fn whole<T: FromStr>(text: &str) -> Option<T> {
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}
