//! What a plan does to a bucket's lifecycle.

use std::rc::Rc;

use super::{
    attribute::At,
    gather::{Parts, Resource},
    rules::{self, Rules},
};
use crate::{
    domain::model::{Lifecycle, Setting},
    tools::plan::{Forecast, Gap, Outlook},
};

const INLINE: &str = "lifecycle_rule";

/// `has_unlinked` says that the plan has a lifecycle resource whose bucket could not be found.
pub fn outlook(parts: &Parts, has_unlinked: bool) -> Outlook<Rc<Lifecycle>> {
    let is_fresh = parts.creator().is_some();
    let writes = writes(parts);
    let writer = writes.first().map(|(resource, _)| *resource);
    let unmanaged = Gap::Unmanaged(Setting::Lifecycle);
    let after = match writes.as_slice() {
        [(_, first), others @ ..] if others.iter().any(|(_, other)| other != first) => {
            inexact(first, Gap::Race(Setting::Lifecycle))
        }
        [(_, rules), ..] => rules.clone(),
        [] if is_fresh && has_unlinked => Forecast::Unknown(Gap::Unlinked(Setting::Lifecycle)),
        [] if is_fresh => rules::none(),
        [] => as_read(parts, unmanaged),
    };
    let last_applied = writer.and_then(|resource| {
        let applied = resource.last_applied()?;
        let is_inline = applied.value.at(INLINE).is_array();
        let rules = if is_inline {
            rules::inline(applied)
        } else {
            rules::read_back(applied)
        };
        rules.known().cloned()
    });
    Outlook {
        before: match writer {
            _ if parts.is_new() => None,
            None if !is_fresh => Some(after.clone()),
            _ => Some(as_read(parts, Gap::Overwrites)),
        },
        after,
        last_applied,
        is_written: writer.is_some() || is_fresh,
        is_sensitive: parts.is_sensitive(&["rule", INLINE]),
        source: parts.source(writer.or(parts.lifecycle.first())),
    }
}

fn writes<'p, 'a>(parts: &'p Parts<'a>) -> Vec<(&'p Resource<'a>, Rules)> {
    let separate = parts.lifecycle.iter().filter(|resource| resource.writes());
    let separate = separate
        .filter_map(|resource| Some((resource, rules::sent(resource.after()?, resource.before()))));
    let inline = parts
        .buckets
        .iter()
        .filter_map(|resource| Some((resource, inline_write(resource)?)));
    // A bucket's old resources are deleted before the bucket is.
    let removals = parts
        .lifecycle
        .iter()
        .filter(|resource| resource.removes() && parts.creator().is_none());
    separate
        .chain(inline)
        .chain(removals.map(|resource| (resource, rules::none())))
        .collect()
}

/// `None` if the inline blocks change nothing.
fn inline_write(resource: &Resource) -> Option<Rules> {
    let after = resource.after()?;
    if resource.leaves_out(INLINE) {
        return None;
    }
    let before = match resource.before() {
        Some(before) if !resource.creates() => rules::inline(before),
        _ => rules::none(),
    };
    Some(rules::inline(after)).filter(|rules| *rules != before)
}

/// The rules that Terraform read while planning. `gap` is why they may not be shown exactly.
fn as_read(parts: &Parts, gap: Gap) -> Rules {
    if let Some(resource) = parts.lifecycle.iter().find_map(Resource::before) {
        return match rules::read_back(resource) {
            Forecast::Partly(_, odd) => Forecast::Unknown(odd),
            rules => rules,
        };
    }
    let Some(bucket) = parts
        .refreshed()
        .filter(|bucket| bucket.value.at(INLINE).is_array())
    else {
        return Forecast::Unknown(gap);
    };
    let is_inline = parts.buckets.iter().any(|resource| {
        let is_in_source = resource
            .after()
            .is_some_and(|bucket| bucket.is_written(INLINE));
        is_in_source || (!resource.creates() && inline_write(resource).is_some())
    });
    // `aws_s3_bucket` reads any rules back, but without their size bounds and version counts.
    match rules::inline(bucket) {
        Forecast::Known(rules) if is_inline || rules.rules.is_empty() => Forecast::Known(rules),
        Forecast::Known(rules) => Forecast::Partly(rules, gap),
        _ => Forecast::Unknown(gap),
    }
}

pub fn inexact(rules: &Rules, gap: Gap) -> Rules {
    match rules.values().first() {
        Some(rules) => Forecast::Partly(rules.clone(), gap),
        None => Forecast::Unknown(gap),
    }
}
