//! The grammar of `tags`.

use std::ops::RangeInclusive;

use crate::domain::{
    model::text::quoted,
    policy::{
        TagProtection, TagRules,
        mistakes::Mistake,
        owners::owners,
        read::{Fields, Reader},
        yaml::{Node, Pair, Value},
    },
};

pub fn tags(fields: &mut Fields) -> Option<TagRules> {
    let values = |reader: &mut Reader, pair: &Pair| reader.patterns(&pair.value);
    Some(TagRules {
        require: fields.or_default("require", |reader, node| reader.by_tag(node, values)),
        protect: fields.or_default("protect", |reader, node| {
            reader.by_tag(node, tag_protection)
        }),
    })
}

fn tag_protection(reader: &mut Reader, pair: &Pair) -> Option<TagProtection> {
    if pair.key.to_ascii_lowercase().starts_with("aws:") {
        let cause = "a key that starts with `aws:` belongs to AWS, and cannot be protected";
        reader
            .mistakes
            .push(Mistake::new(pair.place.clone(), cause));
    } else if let Some(fault) = tag_key_fault(&pair.key) {
        reader.mistakes.push(Mistake::new(
            pair.place.clone(),
            format!("S3 would reject this key: {fault}"),
        ));
    }
    if matches!(pair.value.value, Value::Nothing) {
        return Some(TagProtection::default());
    }
    reader.fields(&pair.value, "{value: '4711', restore: true}", |fields| {
        if fields.place_of("value").is_some() {
            let help = "a pinned value binds everybody, and an owner may change the value";
            fields.refuse_key("owners", "`value` and `owners` cannot go together", help);
        }
        Some(TagProtection {
            value: fields.optional("value", pinned_value),
            owners: fields.or_default("owners", owners),
            restore: fields.or_default("restore", Reader::switch),
        })
    })
}

fn pinned_value(reader: &mut Reader, node: &Node) -> Option<String> {
    let value = reader.text(node)?;
    match tag_value_fault(&value) {
        Some(fault) => reader.refuse(Mistake::new(
            node.place.clone(),
            format!("S3 would reject this value: {fault}"),
        )),
        None => Some(value),
    }
}

/// Why S3 would reject this as a tag's key, if it would.
pub fn tag_key_fault(key: &str) -> Option<String> {
    tag_fault(key, 1..=128)
}

pub fn tag_value_fault(value: &str) -> Option<String> {
    tag_fault(value, 0..=256)
}

fn tag_fault(text: &str, lengths: RangeInclusive<usize>) -> Option<String> {
    let allowed = |c: &char| {
        c.is_alphanumeric() || (c.is_whitespace() && !c.is_control()) || "_.:/=+-@".contains(*c)
    };
    if let Some(odd) = text.chars().find(|c| !allowed(c)) {
        return Some(format!(
            "it has {}, and only letters, numbers, spaces and _ . : / = + - @ are allowed",
            quoted(&odd.to_string())
        ));
    }
    (!lengths.contains(&text.chars().count())).then(|| {
        format!(
            "it must have {} to {} characters",
            lengths.start(),
            lengths.end()
        )
    })
}
