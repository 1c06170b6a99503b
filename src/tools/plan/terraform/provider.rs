//! What a provider's configuration says about its buckets: where they are, and which tags it adds or hides.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{
    address::Address,
    attribute::At,
    configuration::{Block, Expression, ProviderBlock},
    document::{Document, StateModule},
};
use crate::{
    domain::model::{Arn, Bucket, Tags, is_account},
    tools::plan::{Fallback, Gap, Keys, Place, UnseenTags},
};

/// Two providers that have the same of these sign in to one account.
const CREDENTIALS: [&str; 8] = [
    "access_key",
    "allowed_account_ids",
    "assume_role",
    "assume_role_with_web_identity",
    "profile",
    "role_arn",
    "shared_config_files",
    "shared_credentials_files",
];

/// `None` is what the plan does not show.
#[derive(Debug, Default)]
pub struct Provider {
    pub place: Place,
    pub default_tags: Option<Tags>,
    /// What `ignore_tags` leaves out, or may.
    ignored: Vec<(Keys, Gap)>,
}

impl Provider {
    /// `is_written` says that the apply writes the bucket's tags.
    pub fn unseen_tags(&self, is_written: bool) -> Vec<UnseenTags> {
        let ignored = self.ignored.iter().map(|(keys, gap)| UnseenTags {
            keys: keys.clone(),
            gap: gap.clone(),
            // A tag that is surely ignored is surely left alone.
            is_written: is_written && *gap == Gap::MayBeIgnoredByProvider,
        });
        [UnseenTags::of_aws()].into_iter().chain(ignored).collect()
    }
}

/// The arguments of one `provider` block.
#[derive(Clone, Copy)]
struct Arguments<'a> {
    block: &'a ProviderBlock,
    document: &'a Document,
}

impl Arguments<'_> {
    fn value(self, json: &Value) -> Option<Value> {
        let modules = Address::parse(&self.block.module_address).modules;
        let expression = Expression::of(json);
        // `var.accounts[var.environment]`
        if let [map, key] = expression.distinct_references().as_slice() {
            let key = self.document.value_of(key, &modules)?.as_str()?;
            return self.document.value_of(map, &modules)?.get(key).cloned();
        }
        self.document.evaluate(&expression, &modules).cloned()
    }

    /// A variable may be the list, or its one item.
    fn texts(self, json: &Value) -> Option<Vec<String>> {
        match self.value(json)? {
            Value::String(only) => Some(vec![only]),
            Value::Null => Some(Vec::new()),
            list => Vec::deserialize(list).ok(),
        }
    }

    fn argument(&self, name: &str) -> &Value {
        self.block.expressions.at(name)
    }

    fn account(self) -> Option<String> {
        let allowed = self
            .texts(self.argument("allowed_account_ids"))
            .and_then(|ids| <[String; 1]>::try_from(ids).ok());
        let roles =
            ["assume_role", "assume_role_with_web_identity"].map(|name| self.argument(name));
        let role = roles
            .into_iter()
            .find(|role| !role.is_null())
            .and_then(|role| match role.as_array() {
                Some(chain) => self.value(chain.last()?.at("role_arn")),
                None => self.value(role)?.get("role_arn").cloned(),
            });
        // A variable may be the ARN, or only the account in it.
        let assumed = role
            .as_ref()
            .and_then(Value::as_str)
            .map(|arn| Arn::parse(arn).map_or(arn, |arn| arn.account).to_owned());
        allowed
            .into_iter()
            .flatten()
            .chain(assumed)
            .find(|account| is_account(account))
    }

    fn region(self) -> Option<String> {
        let region = self.value(self.argument("region"))?.as_str()?.to_owned();
        let is_whole =
            region.split('-').count() >= 3 && region.ends_with(|c: char| c.is_ascii_digit());
        (is_whole && Bucket::is_region(&region)).then_some(region)
    }

    fn default_tags(self) -> Option<Tags> {
        match self.argument("default_tags").at(0).at("tags") {
            Value::Null => Some(Tags::new()),
            tags => Tags::deserialize(self.value(tags)?).ok(),
        }
    }

    fn ignored(self) -> Vec<(Keys, Gap)> {
        let listed = |name| match self.argument("ignore_tags").at(0).at(name) {
            Value::Null => Some(Vec::new()),
            list => self.texts(list),
        };
        let (Some(keys), Some(prefixes)) = (listed("keys"), listed("key_prefixes")) else {
            return vec![(Keys::Prefixed(String::new()), Gap::MayBeIgnoredByProvider)];
        };
        let keys = keys
            .into_iter()
            .map(Keys::Exactly)
            .chain(prefixes.into_iter().map(Keys::Prefixed));
        keys.map(|keys| (keys, Gap::IgnoredByProvider)).collect()
    }

    fn credentials(self) -> String {
        CREDENTIALS
            .map(|name| self.argument(name).to_string())
            .concat()
    }
}

/// The plan's configurations of the AWS providers.
pub struct Providers<'a> {
    by_key: BTreeMap<&'a str, Provider>,
    /// What all of them share. It stands in where the plan does not say which one a resource has.
    common: Provider,
}

impl<'a> Providers<'a> {
    pub fn of(document: &'a Document, fallback: Fallback) -> Self {
        let is_aws = |block: &ProviderBlock| {
            let kind = block
                .full_name
                .rsplit('/')
                .next()
                .filter(|kind| !kind.is_empty());
            matches!(kind.unwrap_or(&block.name), "aws" | "awscc")
        };
        let blocks = document
            .configuration
            .provider_config
            .iter()
            .filter(|(_, block)| is_aws(block));
        let all: BTreeMap<&str, Arguments> = blocks
            .map(|(key, block)| (key.as_str(), Arguments { block, document }))
            .collect();

        let mut callers = BTreeMap::new();
        find_callers(
            &document.prior_state.values.root_module,
            document,
            &mut callers,
        );
        let shown = |key: &str, arguments: Arguments| {
            callers
                .get(key)
                .map(|it| (*it).to_owned())
                .or(arguments.account())
        };
        let accounts: BTreeMap<String, String> = all
            .iter()
            .filter_map(|(key, arguments)| Some((arguments.credentials(), shown(key, *arguments)?)))
            .collect();

        // --account and --region speak of the default provider, and of those that are set up like it.
        let only = if all.len() == 1 {
            all.values().next()
        } else {
            None
        };
        let default = all
            .get("aws")
            .or(only)
            .or(all.values().find(|it| it.block.alias.is_none()));
        let provider = |key: &str, arguments: Arguments| {
            let credentials = arguments.credentials();
            let mut account = shown(key, arguments);
            if arguments.block.module_address.is_empty() {
                account = account.or(accounts.get(&credentials).cloned());
            }
            if default.is_some_and(|default| default.credentials() == credentials) {
                account = account.or(fallback.account.map(str::to_owned));
            }
            let mut region = arguments.region();
            if default
                .is_some_and(|default| default.argument("region") == arguments.argument("region"))
            {
                region = region.or(fallback.region.map(str::to_owned));
            }
            Provider {
                place: Place { account, region },
                default_tags: arguments.default_tags(),
                ignored: arguments.ignored(),
            }
        };
        let by_key: BTreeMap<&str, Provider> = all
            .iter()
            .map(|(key, arguments)| (*key, provider(key, *arguments)))
            .collect();
        let common = common(&by_key.values().collect::<Vec<_>>(), fallback);
        Self { by_key, common }
    }

    /// A deleted resource has no block, and older plans do not say which provider a module inherits.
    pub fn of_block(&self, block: Option<&Block>) -> &Provider {
        block
            .and_then(|block| self.by_key.get(block.provider_config_key.as_str()))
            .unwrap_or(&self.common)
    }
}

fn common(all: &[&Provider], fallback: Fallback) -> Provider {
    fn shared<T: Clone + PartialEq>(
        all: &[&Provider],
        part: fn(&Provider) -> &Option<T>,
    ) -> Option<T> {
        let first = part(all.first()?);
        all.iter()
            .all(|other| part(other) == first)
            .then(|| first.clone())?
    }

    let ignored = match all {
        [] => {
            return Provider {
                place: fallback.into(),
                ..Provider::default()
            };
        }
        [only] => only.ignored.clone(),
        several => several
            .iter()
            .flat_map(|it| &it.ignored)
            .map(|(keys, _)| (keys.clone(), Gap::MayBeIgnoredByProvider))
            .collect(),
    };
    Provider {
        place: Place {
            account: shared(all, |it| &it.place.account),
            region: shared(all, |it| &it.place.region),
        },
        default_tags: shared(all, |it| &it.default_tags),
        ignored,
    }
}

/// The account that `data "aws_caller_identity"` found, by provider.
fn find_callers<'a>(
    module: &'a StateModule,
    document: &'a Document,
    callers: &mut BTreeMap<&'a str, &'a str>,
) {
    for caller in &module.resources.0 {
        if let Some(block) = document
            .configuration
            .root_module
            .block(&Address::parse(&caller.address))
        {
            callers.insert(&block.provider_config_key, &caller.account);
        }
    }
    for child in &module.child_modules {
        find_callers(child, document, callers);
    }
}
