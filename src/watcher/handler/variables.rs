//! The function's variables. A bad one stops it at start.

use std::{collections::BTreeMap, ops::RangeInclusive};

use anyhow::{Context, Result, bail, ensure};
use strum::VariantArray;

use super::metrics::Published;
use crate::{
    domain::{
        model::{Arn, Topic, is_account, text::shell_word},
        policy::{BrakeMode, BrakeSwitch, Policy},
    },
    watcher::{decide::Config, ports::Resources},
};

const SETTLE_SECONDS: i64 = 120;
/// The longest grace, which is also the default.
pub const GRACE_SECONDS: i64 = 900;
const HISTORY_DAYS: i64 = 400;

#[derive(Clone)]
pub struct Setup {
    pub config: Config,
    pub topics: Vec<Topic>,
    pub swept: Swept,
    pub history_days: i64,
    pub published_metrics: Published,
    /// It is for a drill's canary, whose notices say so.
    pub is_drill: bool,
    /// It has a way into other accounts: a member role or, in a sandbox, none is needed.
    pub reaches_members: bool,
}

/// The accounts that a sweep covers beside the function's own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Swept {
    Listed(Vec<String>),
    Organization,
}

impl Setup {
    /// As with no variable set, and every topic.
    pub fn new(policy: Policy) -> Self {
        let config = Config {
            policy,
            settle: SETTLE_SECONDS,
            grace: GRACE_SECONDS,
            restore_tags: false,
            brake: BrakeSwitch::default(),
            own_role: None,
            member_role: None,
            command_flags: String::new(),
        };
        Self {
            config,
            topics: Topic::VARIANTS.to_vec(),
            swept: Swept::Listed(Vec::new()),
            history_days: HISTORY_DAYS,
            published_metrics: Published::All,
            is_drill: false,
            reaches_members: true,
        }
    }
}

pub struct Variables(BTreeMap<String, String>);

impl<N: Into<String>, V: AsRef<str>> FromIterator<(N, V)> for Variables {
    /// An empty variable is an unset one.
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let trimmed = pairs
            .into_iter()
            .map(|(name, value)| (name.into(), value.as_ref().trim().to_owned()));
        Self(trimmed.filter(|(_, value)| !value.is_empty()).collect())
    }
}

impl Variables {
    pub fn of_process() -> Self {
        std::env::vars_os()
            .map(|(name, value)| {
                (
                    name.to_string_lossy().into_owned(),
                    value.to_string_lossy().into_owned(),
                )
            })
            .collect()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn required(&self, name: &str) -> Result<&str> {
        self.get(name).with_context(|| format!("{name} is not set"))
    }

    fn number(&self, name: &str, range: RangeInclusive<i64>, default: i64) -> Result<i64> {
        let Some(text) = self.get(name) else {
            return Ok(default);
        };
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.with_context(|| {
            format!(
                "{name} is {text:?}, not a whole number from {} to {}",
                range.start(),
                range.end()
            )
        })
    }

    fn switch(&self, name: &str, default: bool) -> Result<bool> {
        let Some(text) = self.get(name) else {
            return Ok(default);
        };
        let value = text.to_ascii_lowercase().parse().ok();
        value.with_context(|| format!("{name} is {text:?}, not true or false"))
    }

    pub fn history_days(&self) -> Result<i64> {
        self.number("HISTORY_DAYS", 1..=36_500, HISTORY_DAYS)
    }

    pub fn resources(&self) -> Result<Resources> {
        let mut topic_arns = BTreeMap::new();
        for &topic in Topic::VARIANTS {
            let name = format!("{}_TOPIC_ARN", topic.to_string().to_uppercase());
            let Some(arn) = self.get(&name) else { continue };
            let is_topic = Arn::parse(arn).is_some_and(|arn| arn.service == "sns");
            ensure!(is_topic, "{name} is {arn:?}, not the ARN of an SNS topic");
            topic_arns.insert(topic, arn.to_owned());
        }
        ensure!(
            !topic_arns.is_empty(),
            "none of JSON_TOPIC_ARN, TEXT_TOPIC_ARN and CHAT_TOPIC_ARN is set"
        );
        Ok(Resources {
            table: self.required("STATE_TABLE")?.into(),
            queue_url: self.required("QUEUE_URL")?.into(),
            topic_arns,
        })
    }

    pub fn setup(&self, policy: Policy) -> Result<Setup> {
        let restore_tags = self.switch("RESTORE_TAGS", false)?;
        let own_role = self.get("FUNCTION_ROLE_ARN");
        let is_role = |text| Arn::parse(text).is_some_and(Arn::is_role);
        ensure!(
            own_role.is_none_or(is_role),
            "FUNCTION_ROLE_ARN is not the ARN of a role"
        );
        let brake = self.brake()?;
        let knows_itself = own_role.is_some() || self.get("SANDBOX_FILE").is_some();
        for (name, writes) in [
            ("RESTORE_TAGS", restore_tags),
            ("BRAKE", brake.mode == BrakeMode::On),
        ] {
            ensure!(
                knows_itself || !writes,
                "{name} needs FUNCTION_ROLE_ARN, to know the function's own writes"
            );
        }
        let member_role = self.get("MEMBER_ROLE_NAME");
        ensure!(
            member_role.is_none_or(|name| !name.contains([':', ' '])),
            "MEMBER_ROLE_NAME must be a role's name, not its ARN"
        );
        let swept = self.swept()?;
        ensure!(
            member_role.is_some() || swept == Swept::Listed(Vec::new()),
            "SWEEP_ACCOUNTS needs MEMBER_ROLE_NAME, to enter those accounts"
        );
        let flag = |flag: &str, name: &str| {
            self.get(name)
                .map(|value| format!(" --{flag} {}", shell_word(value)))
        };
        let config = Config {
            policy,
            settle: self.number("SETTLE_SECONDS", 1..=900, SETTLE_SECONDS)?,
            grace: self.number("GRACE_SECONDS", 0..=GRACE_SECONDS, GRACE_SECONDS)?,
            restore_tags,
            brake,
            own_role: own_role.map(str::to_owned),
            member_role: member_role.map(str::to_owned),
            command_flags: flag("stack", "STACK_NAME")
                .map(|stack| stack + &flag("region", "AWS_REGION").unwrap_or_default())
                .unwrap_or_default(),
        };
        Ok(Setup {
            config,
            topics: Topic::VARIANTS.to_vec(),
            swept,
            history_days: self.history_days()?,
            published_metrics: if self.switch("DETAILED_METRICS", true)? {
                Published::All
            } else {
                Published::ForAlarms
            },
            is_drill: false,
            reaches_members: member_role.is_some() || self.get("SANDBOX_FILE").is_some(),
        })
    }

    fn brake(&self) -> Result<BrakeSwitch> {
        let text = self.get("BRAKE").unwrap_or("off");
        let Ok(mode) = text.parse() else {
            bail!("BRAKE is {text:?}, not off, dry-run or on");
        };
        let buckets = self.get("BRAKE_BUCKETS").unwrap_or_default();
        BrakeSwitch::new(mode, buckets)
            .with_context(|| format!("BRAKE is {mode}, and BRAKE_BUCKETS is {buckets:?}"))
    }

    fn swept(&self) -> Result<Swept> {
        let text = self.get("SWEEP_ACCOUNTS").unwrap_or_default();
        if text.eq_ignore_ascii_case("organization") {
            return Ok(Swept::Organization);
        }
        let mut accounts: Vec<String> = text
            .split(',')
            .map(str::trim)
            .filter(|id| !id.is_empty())
            .map(str::to_owned)
            .collect();
        if let Some(odd) = accounts.iter().find(|id| !is_account(id)) {
            bail!(
                "SWEEP_ACCOUNTS has {odd:?}; it takes ids of twelve digits with commas between, or `organization`"
            );
        }
        accounts.sort();
        accounts.dedup();
        Ok(Swept::Listed(accounts))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn setup(pairs: &[(&str, &str)]) -> Result<Setup> {
        pairs
            .iter()
            .copied()
            .collect::<Variables>()
            .setup(Policy::of("{name: p, versioning: {protect: true}}"))
    }

    #[test]
    fn an_empty_variable_is_an_unset_one() {
        let setup = setup(&[
            ("SETTLE_SECONDS", ""),
            ("RESTORE_TAGS", " "),
            ("SWEEP_ACCOUNTS", ""),
            ("GRACE_SECONDS", "0"),
        ])
        .unwrap();
        assert_eq!(
            (
                setup.config.settle,
                setup.config.grace,
                setup.config.restore_tags
            ),
            (120, 0, false)
        );
    }

    #[test]
    fn each_bad_setting_is_named() {
        let cases = [
            ("SETTLE_SECONDS", "0", "from 1 to 900"),
            ("GRACE_SECONDS", "15m", "from 0 to 900"),
            ("RESTORE_TAGS", "yes", "true or false"),
            ("RESTORE_TAGS", "True", "needs FUNCTION_ROLE_ARN"),
            ("BRAKE", "true", "off, dry-run or on"),
            ("BRAKE", "Dry-Run", "BRAKE_BUCKETS is \"\""),
            ("BRAKE_BUCKETS", "logs/*", "logs/*"),
            ("FUNCTION_ROLE_ARN", "bucketwatch", "not the ARN"),
            (
                "MEMBER_ROLE_NAME",
                "arn:aws:iam::111122223333:role/x",
                "not its ARN",
            ),
            ("SWEEP_ACCOUNTS", "1234", "twelve digits"),
            ("SWEEP_ACCOUNTS", "organization", "needs MEMBER_ROLE_NAME"),
        ];
        for (name, value, cause) in cases {
            let error = setup(&[(name, value)]).err().unwrap().to_string();
            assert!(error.contains(name) && error.contains(cause), "{error}");
        }
    }

    #[test]
    fn a_deployment_needs_a_topic_a_table_and_a_queue() {
        let all = [
            (
                "CHAT_TOPIC_ARN",
                "arn:aws-cn:sns:cn-north-1:111122223333:chat",
            ),
            ("STATE_TABLE", "t"),
            ("QUEUE_URL", "q"),
        ];
        assert_eq!(
            Variables::from_iter(all)
                .resources()
                .unwrap()
                .topic_arns
                .into_keys()
                .collect::<Vec<_>>(),
            [Topic::Chat]
        );
        for (missing, _) in all {
            let rest: Variables = all
                .into_iter()
                .filter(|(name, _)| *name != missing)
                .collect();
            assert!(rest.resources().unwrap_err().to_string().contains(missing));
        }
    }
}
