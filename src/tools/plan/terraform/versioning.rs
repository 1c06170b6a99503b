//! What a plan does to a bucket's versioning.

use strum::VariantArray;

use super::{
    attribute::{At, Known, Object, odd},
    gather::{Parts, Resource},
};
use crate::{
    domain::model::{
        Setting,
        Versioning::{self, Enabled, Suspended, Unversioned},
    },
    tools::plan::{Forecast, Gap, Outlook},
};

/// `has_unlinked` says that the plan has a versioning resource whose bucket could not be found.
pub fn outlook(parts: &Parts, has_unlinked: bool) -> Outlook<Versioning> {
    let can_suspend = parts.creator().is_none() && !parts.refreshed().is_some_and(is_locked);
    let separate = parts
        .versioning
        .iter()
        .filter_map(|resource| Some((resource, separate_write(resource, can_suspend)?)));
    let inline = parts
        .buckets
        .iter()
        .filter_map(|resource| Some((resource, inline_write(resource)?)));
    let writes: Vec<(&Resource, Known<Versioning>)> = separate.chain(inline).collect();
    let writer = writes.first().map(|(resource, _)| *resource);

    let before = as_read(parts);
    let untouched = match parts.creator().and_then(Resource::after) {
        Some(bucket) if is_locked(bucket) => Forecast::Known(Enabled),
        Some(_) => Forecast::Known(Unversioned),
        None => before.clone(),
    };
    let any = |gap| {
        Forecast::one_of(
            [Enabled, Suspended]
                .iter()
                .chain(untouched.values())
                .copied(),
            gap,
        )
    };
    let may_be_written =
        has_unlinked && parts.creator().is_some() && !parts.versioning.iter().any(Resource::writes);
    let after = match writes
        .iter()
        .map(|(_, state)| state.clone())
        .collect::<Known<Vec<_>>>()
    {
        Err(gap) => any(gap),
        Ok(_) if may_be_written => any(Gap::Unlinked(Setting::Versioning)),
        Ok(states) if states.is_empty() => untouched,
        Ok(states) => Forecast::one_of(states, Gap::Race(Setting::Versioning)),
    };
    let last_applied = writer
        .and_then(Resource::last_applied)
        .and_then(|resource| {
            let was_enabled = is_enabled(resource) == Ok(Some(true));
            status(resource).ok().or(was_enabled.then_some(Enabled))
        });
    Outlook {
        before: (!parts.is_new()).then_some(before),
        after,
        last_applied,
        is_written: writer.is_some() || parts.creator().is_some(),
        is_sensitive: parts.is_sensitive(&["versioning_configuration", "versioning"]),
        source: parts.source(writer.or(parts.versioning.first())),
    }
}

fn as_read(parts: &Parts) -> Forecast<Versioning> {
    let mut resources = parts.versioning.iter().filter_map(Resource::before);
    let read = resources.find_map(|resource| status(resource).ok());
    match (read, parts.refreshed().map(is_enabled)) {
        (Some(state), _) => Forecast::Known(state),
        (None, Some(Ok(Some(true)))) => Forecast::Known(Enabled),
        (None, Some(Ok(Some(false)))) => {
            Forecast::OneOf(vec![Unversioned, Suspended], Gap::UnversionedOrSuspended)
        }
        _ => Forecast::OneOf(
            Versioning::VARIANTS.to_vec(),
            Gap::Unmanaged(Setting::Versioning),
        ),
    }
}

/// Deleting the resource suspends versioning. "Disabled" makes no call, whether it is created or deleted.
fn separate_write(resource: &Resource, can_suspend: bool) -> Option<Known<Versioning>> {
    let suspends =
        resource.removes() && can_suspend && resource.before().map(status) != Some(Ok(Unversioned));
    if suspends {
        return Some(Ok(Suspended));
    }
    let written = status(resource.after()?);
    (resource.writes() && written != Ok(Unversioned)).then_some(written)
}

/// `None` if the inline block changes nothing.
fn inline_write(resource: &Resource) -> Option<Known<Versioning>> {
    let after = resource.after()?;
    if resource.leaves_out("versioning") {
        return None;
    }
    let was_enabled =
        !resource.creates() && resource.before().map(is_enabled) == Some(Ok(Some(true)));
    match is_enabled(after).transpose()? {
        Ok(enabled) if enabled == was_enabled => None,
        enabled => Some(enabled.map(|enabled| if enabled { Enabled } else { Suspended })),
    }
}

fn status(resource: Object) -> Known<Versioning> {
    match resource
        .block("versioning_configuration")?
        .map(|block| block.text("status"))
        .transpose()?
        .flatten()
    {
        Some("Enabled") => Ok(Enabled),
        Some("Suspended") => Ok(Suspended),
        Some("Disabled") => Ok(Unversioned),
        _ => Err(odd("status")),
    }
}

fn is_enabled(bucket: Object) -> Known<Option<bool>> {
    bucket
        .block("versioning")?
        .map(|block| block.flag("enabled"))
        .transpose()
}

/// Object Lock turns versioning on, for good.
fn is_locked(bucket: Object) -> bool {
    bucket.value.at("object_lock_enabled") == true
        || bucket
            .value
            .at("object_lock_configuration")
            .at(0)
            .at("object_lock_enabled")
            == "Enabled"
}
