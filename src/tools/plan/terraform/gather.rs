//! Sorts a plan's resources by the bucket that they are about.

use std::{collections::BTreeMap, rc::Rc};

use serde_json::Value;

use super::{
    SourceFiles,
    address::Address,
    attribute::{At, Object, any_true},
    configuration::Block,
    document::{BUCKET, Document, LIFECYCLE, Mode, ResourceChange, Sides, VERSIONING, Verb},
    link::Links,
};
use crate::tools::plan::{Origin, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BucketKey<'a> {
    Name(&'a str),
    /// The address of a bucket whose name is unknown.
    Unnamed(&'a str),
    /// The address of a resource whose bucket could not be found.
    Unlinked(&'a str),
}

/// One resource, as far as it is about one bucket. A replacement can leave one bucket for another.
#[derive(Clone, Copy)]
pub struct PackedResource<'a> {
    pub resource: &'a ResourceChange,
    pub drift: Option<&'a ResourceChange>,
    pub was_here: bool,
    pub will_be_here: bool,
}

/// A [`PackedResource`] with its values unpacked. Only one bucket's are at a time.
pub struct Resource<'a> {
    packed: PackedResource<'a>,
    pub block: Option<&'a Block>,
    pub source: Source,
    change: Sides,
    written: Value,
    last_applied: Value,
    source_files: &'a SourceFiles,
}

impl<'a> Resource<'a> {
    pub fn new(packed: PackedResource<'a>, document: &'a Document) -> Self {
        let address = &packed.resource.address;
        let block = document
            .configuration
            .root_module
            .block(&Address::parse(address));
        Self {
            packed,
            block,
            source: Source {
                address: address.clone(),
                origin: origin(address, document),
            },
            source_files: &document.source_files,
            change: packed.resource.unpack(),
            written: block
                .map(|block| block.arguments.unpack())
                .unwrap_or_default(),
            last_applied: packed
                .drift
                .map(|drift| drift.unpack().before)
                .unwrap_or_default(),
        }
    }

    pub fn before(&self) -> Option<Object<'_>> {
        self.packed
            .was_here
            .then(|| Object::known(&self.change.before))
    }

    pub fn after(&self) -> Option<Object<'_>> {
        self.packed.will_be_here.then_some(Object {
            value: &self.change.after,
            unknown: &self.change.after_unknown,
            written: &self.written,
        })
    }

    /// The resource as Terraform left it, if someone has changed it since.
    pub fn last_applied(&self) -> Option<Object<'_>> {
        self.last_applied
            .is_object()
            .then(|| Object::known(&self.last_applied))
    }

    /// Whether this is a new bucket whose inline `block` is unknown only because it is not written.
    ///
    /// Since version 4 the provider computes such a block, and a plan shows that just as it shows a `dynamic` block over
    /// an unknown value. Only the source tells them apart. Version 3 computes neither `lifecycle_rule` nor `cors_rule`.
    pub fn leaves_out(&self, block: &str) -> bool {
        let Some(after) = self.after() else {
            return false;
        };
        if !self.creates() || !after.is_unknown(block) || after.is_written(block) {
            return false;
        }
        let is_version_3 = after
            .value
            .at("cors_rule")
            .as_array()
            .is_some_and(Vec::is_empty);
        if is_version_3 && block == "lifecycle_rule" {
            return false;
        }
        let source = self.source_files.block(&self.source.origin);
        !source.is_some_and(|source| source.dynamic.contains(block))
    }

    fn does(&self, verb: Verb) -> bool {
        self.packed.resource.actions.contains(&verb)
    }

    pub fn creates(&self) -> bool {
        self.packed.will_be_here && self.does(Verb::Create)
    }

    pub fn writes(&self) -> bool {
        self.creates() || (self.packed.will_be_here && self.does(Verb::Update))
    }

    pub fn deletes(&self) -> bool {
        self.packed.was_here && self.does(Verb::Delete)
    }

    /// Deletes, and does not then create it again.
    pub fn removes(&self) -> bool {
        let ends_by_creating = self.packed.resource.actions.last() == Some(&Verb::Create);
        self.deletes() && !(self.packed.will_be_here && ends_by_creating)
    }

    /// The marks of what is sensitive, before and after.
    pub fn masks(&self) -> [&Value; 2] {
        [&self.change.before_sensitive, &self.change.after_sensitive]
    }

    pub fn is_sensitive(&self, name: &str) -> bool {
        self.masks()
            .iter()
            .any(|mask| **mask == true || any_true(mask.at(name)))
    }
}

/// Where a resource is written, as far as its modules are local. For a module from elsewhere, it is the call.
fn origin(address: &str, document: &Document) -> Origin {
    let address = Address::parse(address);
    let mut directory = String::new();
    let mut module = &document.configuration.root_module;
    let mut words: Vec<&str> = ["resource"]
        .into_iter()
        .chain(address.resource.split('.'))
        .collect();
    for segment in &address.modules {
        let is_local = |source: &str| source.starts_with("./") || source.starts_with("../");
        let Some(call) = module
            .module_calls
            .get(segment.name)
            .filter(|call| is_local(&call.source))
        else {
            words = vec!["module", segment.name];
            break;
        };
        directory += &format!("{}/", call.source);
        module = &call.module;
    }
    Origin::Block(Rc::new((
        directory,
        words.into_iter().map(str::to_owned).collect(),
    )))
}

/// All that a plan says of one bucket. At least one list has a resource.
#[derive(Default)]
pub struct Parts<'a> {
    pub buckets: Vec<Resource<'a>>,
    pub versioning: Vec<Resource<'a>>,
    pub lifecycle: Vec<Resource<'a>>,
}

impl<'a> Parts<'a> {
    pub fn new(resources: &[PackedResource<'a>], document: &'a Document) -> Self {
        let mut parts = Self::default();
        for packed in resources {
            let list = match packed.resource.kind.as_str() {
                VERSIONING => &mut parts.versioning,
                LIFECYCLE => &mut parts.lifecycle,
                _ => &mut parts.buckets,
            };
            list.push(Resource::new(*packed, document));
        }
        parts
    }

    pub fn all(&self) -> impl Iterator<Item = &Resource<'a>> + Clone {
        self.buckets
            .iter()
            .chain(&self.versioning)
            .chain(&self.lifecycle)
    }

    /// The resource that makes the bucket anew, without any settings.
    pub fn creator(&self) -> Option<&Resource<'a>> {
        self.buckets.iter().find(|bucket| bucket.creates())
    }

    /// The bucket as it was read while planning.
    pub fn refreshed(&self) -> Option<Object<'_>> {
        self.buckets.iter().find_map(Resource::before)
    }

    pub fn is_new(&self) -> bool {
        self.creator().is_some() && self.refreshed().is_none()
    }

    /// Of this resource or else of the bucket's first.
    pub fn source(&self, preferred: Option<&Resource>) -> Source {
        let first = self.all().next().map(|resource| &resource.source);
        preferred
            .map(|resource| &resource.source)
            .or(first)
            .cloned()
            .unwrap_or_default()
    }

    pub fn is_sensitive(&self, attributes: &[&str]) -> bool {
        self.all()
            .any(|resource| attributes.iter().any(|name| resource.is_sensitive(name)))
    }
}

pub fn gather(document: &Document) -> BTreeMap<BucketKey<'_>, Vec<PackedResource<'_>>> {
    let links = Links::new(document);
    let drifted = document.resource_drift.0.iter();
    let drifted: BTreeMap<&str, _> = drifted
        .map(|drift| (drift.address.as_str(), drift))
        .collect();
    let mut gathered: BTreeMap<BucketKey, Vec<PackedResource>> = BTreeMap::new();
    for resource in document.changes() {
        if resource.mode != Mode::Managed
            || ![BUCKET, VERSIONING, LIFECYCLE].contains(&resource.kind.as_str())
        {
            continue;
        }
        let from = resource.bucket_before.as_deref().map(BucketKey::Name);
        let to = resource.exists_after.then(|| key_after(resource, &links));
        let mut keys: Vec<BucketKey> = from.into_iter().chain(to).collect();
        keys.dedup();
        // Directory buckets share the lifecycle resource, and are not watched.
        keys.retain(|key| !matches!(key, BucketKey::Name(name) if name.ends_with("--x-s3")));
        for key in keys {
            gathered.entry(key).or_default().push(PackedResource {
                resource,
                drift: drifted.get(resource.address.as_str()).copied(),
                was_here: from == Some(key),
                will_be_here: to == Some(key),
            });
        }
    }
    gathered
}

fn key_after<'a>(resource: &'a ResourceChange, links: &Links<'a>) -> BucketKey<'a> {
    let bucket = match resource.bucket_after.is_some() || resource.kind == BUCKET {
        true => Some(resource),
        false => links.bucket_of(&Address::parse(&resource.address)),
    };
    match bucket {
        Some(bucket) => bucket
            .bucket_after
            .as_deref()
            .map_or(BucketKey::Unnamed(&bucket.address), BucketKey::Name),
        None => BucketKey::Unlinked(&resource.address),
    }
}
