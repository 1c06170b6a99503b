//! A stack's parameters: those that are given, and those that keep their values.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::template;
use crate::domain::{
    model::text::{listed, quoted},
    policy::BrakeSwitch,
};

pub type Values = BTreeMap<String, String>;
/// As a change set takes them. `None` keeps the present value, and one that is left out gets its default.
pub type Given = BTreeMap<String, Option<String>>;

/// Reads `NAME=VALUE`, with the name in any case.
pub fn assignment(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    let known = template::home_parameters();
    match known
        .iter()
        .find(|known| known.eq_ignore_ascii_case(name.trim()))
    {
        Some(name) => Ok(((*name).to_owned(), tidied(name, value))),
        None => Err(format!(
            "there is no parameter {}. There are {}",
            quoted(name),
            listed(known, "and")
        )),
    }
}

/// The template takes lists with no spaces around their commas, and its fixed words only in lower case.
fn tidied(name: &str, value: &str) -> String {
    let value = items(value).collect::<Vec<_>>().join(",");
    match name {
        "Architecture" | "Brake" | "CreateTrail" | "DetailedMetrics" | "RestoreTags" => {
            value.to_ascii_lowercase()
        }
        _ => value,
    }
}

pub fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty())
}

/// The items of a parameter that is a list. A stack of an older release may lack the parameter.
pub fn list<'a>(values: &'a Values, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    items(values.get(name).map_or("", String::as_str))
}

pub fn is_true(values: &Values, name: &str) -> bool {
    values.get(name).is_some_and(|value| value == "true")
}

pub fn merged(given: &Values, present: &Values) -> Given {
    let value = |name: &str| match given.get(name) {
        Some(value) => Some(Some(value.clone())),
        None => present.contains_key(name).then_some(None),
    };
    let names = template::home_parameters().into_iter();
    names
        .filter_map(|name| Some((name.to_owned(), value(name)?)))
        .collect()
}

/// A line for each given value that is not the present one.
pub fn differences(given: &Values, present: &Values) -> Vec<String> {
    let line = |(name, value): (&String, &String)| match present.get(name) {
        Some(was) if was == value => None,
        Some(was) => Some(format!("{name} = {}, was {}", quoted(value), quoted(was))),
        None => Some(format!("{name} = {}", quoted(value))),
    };
    given.iter().filter_map(line).collect()
}

/// What a home or member stack lets the brake do.
pub fn brake(values: &Values) -> Result<BrakeSwitch> {
    let mode = values.get("Brake").map_or("off", String::as_str);
    let mode = mode.parse().context("Brake must be off, dry-run or on")?;
    let buckets = values.get("BrakeBuckets").map_or("", String::as_str);
    BrakeSwitch::new(mode, buckets).context("BrakeBuckets cannot be used")
}

#[cfg(test)]
pub fn values(pairs: &[(&str, &str)]) -> Values {
    pairs
        .iter()
        .map(|&(name, value)| (name.into(), value.into()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parameter_is_taken_as_people_type_it() {
        for (typed, name, value) in [
            ("restoretags=True", "RestoreTags", "true"),
            (
                "RestoreTagKeys=Cost Center, Team,",
                "RestoreTagKeys",
                "Cost Center,Team",
            ),
            ("NotificationEmail=", "NotificationEmail", ""),
        ] {
            assert_eq!(assignment(typed), Ok((name.into(), value.into())));
        }
        assert!(
            assignment("Restore=true")
                .unwrap_err()
                .contains("RestoreTags")
        );
        assert!(
            assignment("RestoreTags")
                .unwrap_err()
                .contains("NAME=VALUE")
        );
    }

    #[test]
    fn what_is_not_given_keeps_its_value_if_both_stack_and_template_have_it() {
        let given = values(&[("SweepHours", "1"), ("KmsKeyArn", "")]);
        let present = values(&[("SweepHours", "6"), ("RestoreTags", "true"), ("Gone", "x")]);
        let expected = [
            ("KmsKeyArn", Some("")),
            ("RestoreTags", None),
            ("SweepHours", Some("1")),
        ];
        let merged = merged(&given, &present);
        let merged: Vec<_> = merged
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_deref()))
            .collect();
        assert_eq!(merged, expected);
        assert_eq!(
            differences(&given, &present),
            ["KmsKeyArn = \"\"", "SweepHours = \"1\", was \"6\""]
        );
    }
}
