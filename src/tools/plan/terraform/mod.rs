//! Terraform's and OpenTofu's plans: from `show -json` to a forecast of each bucket.

mod address;
mod attribute;
mod configuration;
mod document;
mod embedded;
mod gather;
mod lifecycle;
mod link;
mod provider;
mod rules;
mod source;
mod tags;
#[cfg(test)]
mod tests;
mod versioning;

use anyhow::Result;
use strum::VariantArray;

pub use self::source::SourceFiles;
use self::{
    attribute::{At, Object},
    document::{Document, LIFECYCLE, VERSIONING},
    gather::{BucketKey, Parts, Resource},
    provider::Providers,
};
use super::{Action, Fallback, Forecast, Gap, Name, Place, Plan, PlannedBucket, Tool};
use crate::domain::model::{Bucket, Setting, Versioning, is_account};

/// Enough for some 50,000 resources.
pub const MAX_FILE_BYTES: u64 = 256 << 20;

/// It takes the text, to free it before the forecast is made. The error completes "cannot judge FILE: …".
pub fn forecast(text: String, fallback: Fallback) -> Result<Plan> {
    let mut document = Document::parse(&text)?;
    document.source_files = SourceFiles::under(fallback.source);
    drop(text);
    let gathered = gather::gather(&document);
    let providers = Providers::of(&document, fallback);
    let has_unlinked = |kind| {
        let unlinked = gathered
            .iter()
            .filter(|(key, _)| matches!(key, BucketKey::Unlinked(_)));
        unlinked
            .flat_map(|(_, resources)| resources)
            .any(|packed| packed.resource.kind == kind)
    };
    let unlinked = UnlinkedKinds {
        versioning: has_unlinked(VERSIONING),
        lifecycle: has_unlinked(LIFECYCLE),
    };
    let buckets = gathered.iter().map(|(key, resources)| {
        bucket(
            *key,
            &Parts::new(resources, &document),
            &providers,
            unlinked,
        )
    });
    let mut plan = Plan {
        buckets: buckets.collect(),
        is_partial: document.complete == Some(false),
        ..Plan::default()
    };
    embedded::add_to(&mut plan, &document, &providers);
    Ok(plan)
}

/// Whether the plan has a resource of each kind whose bucket could not be found.
#[derive(Clone, Copy)]
struct UnlinkedKinds {
    versioning: bool,
    lifecycle: bool,
}

fn bucket(
    key: BucketKey,
    parts: &Parts,
    providers: &Providers,
    unlinked: UnlinkedKinds,
) -> PlannedBucket {
    let provider = providers.of_block(parts.all().find_map(|resource| resource.block));
    let attribute = |name, is_valid: fn(&str) -> bool| {
        let mut sides = parts
            .all()
            .flat_map(|resource| resource.after().into_iter().chain(resource.before()));
        sides.find_map(|side: Object| {
            Some(
                side.text(name)
                    .ok()?
                    .filter(|text| is_valid(text))?
                    .to_owned(),
            )
        })
    };
    let tags = tags::outlook(parts, provider);
    let mut bucket = PlannedBucket {
        tool: Tool::Terraform,
        name: match key {
            BucketKey::Name(name) => Name::Known(name.to_owned()),
            _ => Name::Prefixed(attribute("bucket_prefix", |_| true).unwrap_or_default()),
        },
        is_name_sensitive: parts.is_sensitive(&["bucket"]),
        source: parts.source(None),
        place: Place {
            account: attribute("expected_bucket_owner", is_account)
                .or(provider.place.account.clone()),
            region: attribute("region", Bucket::is_region).or(provider.place.region.clone()),
        },
        action: Action::Unchanged,
        // A deletion goes by the state, whatever the new configuration says.
        is_emptied: parts
            .refreshed()
            .is_some_and(|bucket| bucket.value.at("force_destroy") == true),
        may_be_deleted: None,
        may_be_absent: None,
        versioning: versioning::outlook(parts, unlinked.versioning),
        lifecycle: lifecycle::outlook(parts, unlinked.lifecycle),
        unseen_tags: provider.unseen_tags(tags.is_written),
        tags,
        sensitive_tags: tags::sensitive_keys(parts),
    };
    if parts
        .buckets
        .iter()
        .filter(|bucket| bucket.creates())
        .count()
        > 1
    {
        bucket.versioning.after = Forecast::OneOf(
            Versioning::VARIANTS.to_vec(),
            Gap::Race(Setting::Versioning),
        );
        bucket.lifecycle.after =
            lifecycle::inexact(&bucket.lifecycle.after, Gap::Race(Setting::Lifecycle));
        bucket.tags.after = Forecast::Unknown(Gap::Race(Setting::Tags));
    }
    bucket.action = match (parts.creator(), parts.buckets.iter().any(Resource::deletes)) {
        (Some(_), true) => Action::Replaced,
        (Some(_), false) => Action::Created,
        (None, true) => Action::Deleted,
        (None, false) if bucket.writes_any() => Action::Changed,
        (None, false) => Action::Unchanged,
    };
    bucket
}
