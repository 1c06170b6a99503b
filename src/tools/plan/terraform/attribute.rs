//! A planned value together with what the plan does not know of it.

use jiff::Timestamp;
use serde_json::{Value, value::Index};

use crate::{
    domain::model::{Tags, time::parse_instant},
    tools::plan::Gap,
};

pub type Known<T> = Result<T, Gap>;

pub fn unknown(name: &str) -> Gap {
    Gap::UnknownUntilApply(name.to_owned())
}

pub fn odd(name: &str) -> Gap {
    Gap::NotUnderstood(name.to_owned())
}

pub trait At {
    /// A field or an item, and `null` where there is none.
    fn at(&self, index: impl Index) -> &Value;
}

impl At for Value {
    fn at(&self, index: impl Index) -> &Value {
        self.get(index).unwrap_or(&Value::Null)
    }
}

/// A resource on one side of its change, or a block within it.
///
/// Providers spell "not set" as nothing, `null`, `""` or an unknown value. Each comes out as `None`.
#[derive(Clone, Copy)]
pub struct Object<'a> {
    pub value: &'a Value,
    /// The same shape, with `true` for what is unknown.
    pub unknown: &'a Value,
    /// The arguments as written, where the plan shows them.
    pub written: &'a Value,
}

pub fn any_true(mask: &Value) -> bool {
    match mask {
        Value::Array(items) => items.iter().any(any_true),
        Value::Object(fields) => fields.values().any(any_true),
        flag => flag == true,
    }
}

impl<'a> Object<'a> {
    pub fn known(value: &'a Value) -> Self {
        Self {
            value,
            unknown: &Value::Null,
            written: &Value::Null,
        }
    }

    pub fn is_unknown(self, name: &str) -> bool {
        self.unknown == true || self.unknown.at(name) == true
    }

    pub fn is_written(self, name: &str) -> bool {
        !self.written.at(name).is_null()
    }

    /// Whether it is unknown only because the provider will fill in its default.
    pub fn is_left_out(self, name: &str) -> bool {
        self.is_unknown(name) && self.written.is_object() && !self.is_written(name)
    }

    fn scalar<T>(
        self,
        name: &'static str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Known<Option<T>> {
        if self.is_unknown(name) {
            return if self.is_left_out(name) {
                Ok(None)
            } else {
                Err(unknown(name))
            };
        }
        match self.value.at(name) {
            value if value.is_null() || value == "" => Ok(None),
            value => read(value).map(Some).ok_or_else(|| odd(name)),
        }
    }

    pub fn text(self, name: &'static str) -> Known<Option<&'a str>> {
        self.scalar(name, Value::as_str)
    }

    pub fn flag(self, name: &'static str) -> Known<bool> {
        Ok(self.scalar(name, Value::as_bool)?.unwrap_or(false))
    }

    pub fn date(self, name: &'static str) -> Known<Option<Timestamp>> {
        self.scalar(name, |value| parse_instant(value.as_str()?))
    }

    /// Until version 5.86 the provider kept in strings those numbers for which 0 is not "none".
    pub fn number<T: TryFrom<u64>>(self, name: &'static str) -> Known<Option<T>> {
        // A tool that has rewritten the plan may have made 3.0 of 3.
        let whole = |value: &Value| {
            value
                .as_f64()
                .filter(|it| it.fract() == 0.0 && *it >= 0.0)
                .map(|it| it as u64)
        };
        self.scalar(name, |value| {
            value
                .as_u64()
                .or(whole(value))
                .or_else(|| value.as_str()?.parse().ok())?
                .try_into()
                .ok()
        })
    }

    /// It is unknown, and the plan does not show whether it is written: the block is `dynamic`.
    pub fn may_be_left_out(self, name: &str) -> bool {
        self.unknown.at(name) == true && !self.written.is_object()
    }

    /// A number for which 0 means "none".
    pub fn positive<T: TryFrom<u64> + Default + PartialEq>(
        self,
        name: &'static str,
    ) -> Known<Option<T>> {
        Ok(self.number(name)?.filter(|number| *number != T::default()))
    }

    pub fn tags(self, name: &'static str) -> Known<Tags> {
        if self.unknown == true || any_true(self.unknown.at(name)) {
            return Err(unknown(name));
        }
        let set = self
            .scalar(name, Value::as_object)?
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null());
        set.map(|(key, value)| {
            Ok((
                key.clone(),
                value.as_str().ok_or_else(|| odd(name))?.to_owned(),
            ))
        })
        .collect()
    }

    pub fn blocks(self, name: &'static str) -> Known<Vec<Self>> {
        if self.is_unknown(name) {
            return Err(unknown(name));
        }
        let values = self
            .scalar(name, Value::as_array)?
            .map_or(&[][..], Vec::as_slice);
        // Blocks pair up with their source only if none is `dynamic`, and if the provider has kept their order.
        let is_ordered = values.len() == 1 || name.ends_with("rule");
        let written = self
            .written
            .at(name)
            .as_array()
            .filter(|written| is_ordered && written.len() == values.len());
        let block = |(place, value): (usize, &'a Value)| {
            let written = written
                .and_then(|written| written.get(place))
                .unwrap_or(&Value::Null);
            let is_block = value.is_object() || value.is_null();
            is_block
                .then_some(Self {
                    value,
                    unknown: self.unknown.at(name).at(place),
                    written,
                })
                .ok_or_else(|| odd(name))
        };
        values.iter().enumerate().map(block).collect()
    }

    pub fn block(self, name: &'static str) -> Known<Option<Self>> {
        Ok(self.blocks(name)?.first().copied())
    }
}
