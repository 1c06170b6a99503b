//! The policy: what buckets must look like, and which of their settings are protected.
//!
//! These types mirror the file, and their doc comments are what editors show from the JSON Schema.

mod brake;
mod conflicts;
mod examine;
mod mistakes;
mod overlap;
mod owners;
mod read;
mod scope;
mod sections;
mod source;
mod terms;
#[cfg(test)]
mod tests;
mod values;
pub mod yaml;

use std::collections::BTreeMap;

use jiff::civil::Date;
use schemars::JsonSchema;

use self::values::{List, Switch, Text};
pub use self::{
    brake::{BrakeMode, BrakeSwitch},
    examine::Scrutiny,
    mistakes::{PolicyError, Warnings},
    scope::{Guard, Scope},
    sections::{tag_key_fault, tag_value_fault},
    source::PolicySource,
    terms::ExemptionTerms,
    values::{Age, Pattern},
};
use crate::domain::{
    lifecycle::{ObjectSet, Selection},
    model::{Check, Fate, Tags, Versioning},
};

/// A bucketwatch policy.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(deny_unknown_fields, title = "bucketwatch policy")]
pub struct Policy {
    /// The version of this format.
    #[schemars(range(min = 1, max = 1))]
    #[expect(
        dead_code,
        reason = "there is one version so far, and only the schema asks for it"
    )]
    version: u64,
    /// Every policy that matches a bucket applies to it.
    #[schemars(with = "List<NamedPolicy>")]
    pub(crate) policies: Vec<NamedPolicy>,
    /// The only way to hide a finding.
    #[schemars(with = "Option<List<Exemption>>")]
    pub(crate) exemptions: Vec<Exemption>,
    /// The key of the bucket tag that says which team a bucket belongs to.
    #[schemars(with = "Option<Text>")]
    pub(crate) team_tag: Option<String>,
    #[schemars(skip)]
    pub(crate) source: PolicySource,
}

#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(deny_unknown_fields, rename = "Entry")]
pub struct NamedPolicy {
    /// Names the policy in findings.
    #[schemars(with = "Text")]
    pub name: String,
    /// Which buckets. Left out: all of them.
    #[schemars(rename = "match", with = "Option<Match>")]
    pub applies_to: Match,
    #[schemars(with = "Option<VersioningRules>")]
    pub versioning: VersioningRules,
    #[schemars(with = "Option<LifecycleRules>")]
    pub lifecycle: LifecycleRules,
    #[schemars(with = "Option<TagRules>")]
    pub tags: TagRules,
}

/// All the given keys must hold, each by any of its values.
#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Match {
    #[schemars(flatten)]
    pub location: Location,
    /// Bucket tags; `*` is a wildcard in values. Not allowed in an exemption.
    #[schemars(with = "Option<BTreeMap<String, List<Text>>>")]
    pub tags: BTreeMap<String, Vec<Pattern>>,
    /// Buckets to leave out: those that meet any item.
    #[schemars(with = "Option<List<Location>>")]
    pub except: Vec<Location>,
}

/// Buckets by what cannot change in their lifetime. All the given keys must hold, each by any of its values.
#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Location {
    /// Bucket names; `*` is a wildcard.
    #[schemars(with = "Option<List<Text>>")]
    pub names: Vec<Pattern>,
    /// Twelve-digit account ids.
    #[schemars(with = "Option<List<Text>>")]
    pub accounts: Vec<String>,
    #[schemars(with = "Option<List<String>>")]
    pub regions: Vec<String>,
}

#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct VersioningRules {
    /// The states that the bucket may be in.
    #[schemars(with = "Option<List<Versioning>>")]
    pub allow: Vec<Versioning>,
    /// Report any change from the accepted state.
    #[schemars(with = "Option<Switch<Protection>>")]
    pub protect: Option<Protection>,
    /// Switch suspended versioning back on, where the deployment's brake allows it.
    #[schemars(with = "Option<bool>")]
    pub restore: bool,
}

#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct LifecycleRules {
    /// Floors: no rule may delete these objects sooner.
    #[schemars(with = "Option<List<Floor>>")]
    pub keep: Vec<Floor>,
    /// Ceilings: the rules must have removed these objects by then.
    #[schemars(with = "Option<List<Ceiling>>")]
    pub expire: Vec<Ceiling>,
    /// Unfinished multipart uploads must be aborted, bucket-wide, within so many days.
    pub abort_uploads_within_days: Option<u64>,
    /// Report any change in what the rules do to objects.
    #[schemars(with = "Option<Switch<Protection>>")]
    pub protect: Option<Protection>,
    /// Switch off the rules that break this policy's `protect` or floors, where the deployment's brake allows it.
    #[schemars(with = "Option<bool>")]
    pub brake: bool,
}

#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Protection {
    /// ARNs of the roles and users whose changes are accepted; `*` is a wildcard.
    #[schemars(with = "Option<List<String>>")]
    pub owners: Vec<Pattern>,
}

#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Objects {
    /// The literal start of the key.
    #[schemars(with = "Option<Text>")]
    pub prefix: String,
    /// Object tags, matched exactly.
    #[schemars(with = "Option<BTreeMap<String, Text>>")]
    pub tags: Tags,
    /// In bytes, exclusive.
    pub larger_than: Option<u64>,
    /// In bytes, exclusive.
    pub smaller_than: Option<u64>,
}

impl Objects {
    fn set(&self) -> ObjectSet {
        ObjectSet::new(
            &self.prefix,
            self.tags.clone(),
            self.larger_than,
            self.smaller_than,
        )
    }

    fn without(&self, except: &[Self]) -> Selection {
        Selection {
            objects: self.set(),
            except: except.iter().map(Self::set).collect(),
        }
    }
}

#[derive(Clone, Debug, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Floor {
    #[schemars(flatten)]
    pub objects: Objects,
    /// Objects that the floor leaves out.
    #[schemars(with = "Option<List<Objects>>")]
    pub except: Vec<Objects>,
    /// Days from the write before which an object may not expire.
    pub days: Option<Age>,
    /// Days from being replaced before which an old version may not be deleted.
    pub old_version_days: Option<Age>,
    /// Days from the write before which an object may not move to GLACIER or DEEP_ARCHIVE.
    pub online_days: Option<Age>,
}

impl Floor {
    /// The age before which no object of this floor may meet `fate`.
    pub fn limit(&self, fate: Fate) -> Option<Age> {
        match fate {
            Fate::Expired => self.days,
            Fate::OldVersionDeleted => self.old_version_days,
            Fate::Archived => self.online_days,
        }
    }

    pub fn selection(&self) -> Selection {
        self.objects.without(&self.except)
    }
}

#[derive(Clone, Debug, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Ceiling {
    #[schemars(flatten)]
    pub objects: Objects,
    /// Objects that the ceiling leaves out.
    #[schemars(with = "Option<List<Objects>>")]
    pub except: Vec<Objects>,
    /// Days from the write until the data is gone, old version and all.
    pub within_days: Option<u64>,
    /// Days from being replaced until an old version is gone.
    pub old_versions_within_days: Option<u64>,
}

impl Ceiling {
    pub fn selection(&self) -> Selection {
        self.objects.without(&self.except)
    }
}

#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct TagRules {
    /// Keys that must be there, each with one of its values; `*` is a wildcard.
    #[schemars(with = "Option<BTreeMap<String, List<Text>>>")]
    pub require: BTreeMap<String, Vec<Pattern>>,
    /// Keys that may not change.
    #[schemars(with = "Option<BTreeMap<String, Option<TagProtection>>>")]
    pub protect: BTreeMap<String, TagProtection>,
}

#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct TagProtection {
    /// Pins the key to this value. Left out: it stays as accepted.
    #[schemars(with = "Option<Text>")]
    pub value: Option<String>,
    /// ARNs of the roles and users whose changes are accepted; `*` is a wildcard.
    #[schemars(with = "Option<List<String>>")]
    pub owners: Vec<Pattern>,
    /// Put the value back, where the deployment allows it.
    #[schemars(with = "Option<bool>")]
    pub restore: bool,
}

#[derive(Clone, Debug, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Exemption {
    /// Which buckets, but never by tags. Left out: all of them.
    #[schemars(rename = "match", with = "Option<Match>")]
    pub applies_to: Match,
    /// Left out: all checks.
    #[schemars(with = "Option<List<Check>>")]
    pub checks: Vec<Check>,
    /// Left out: all subjects.
    #[schemars(with = "Option<List<Text>>")]
    pub subjects: Vec<String>,
    #[schemars(with = "Text")]
    pub reason: String,
    /// The last day on which it holds, in UTC.
    #[schemars(with = "Option<String>", extend("format" = "date"))]
    pub until: Option<Date>,
}
