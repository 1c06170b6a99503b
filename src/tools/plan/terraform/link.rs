//! Which bucket does a resource configure, when its `bucket` is unknown until the apply?
//!
//! The plan keeps only what each expression refers to. Those references are followed through variables, outputs and
//! `for_each`, and count if they lead to exactly one bucket.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    address::{Address, Segment, segments},
    configuration::{Expression, Module},
    document::{BUCKET, Document, ResourceChange, is_embedded},
};

/// References followed for one resource. It ends cycles, and keeps the whole plan's cost linear.
const MAX_REFERENCES: usize = 500;

pub struct Links<'a> {
    document: &'a Document,
    root: &'a Module,
    /// What exists after the apply.
    instances: BTreeMap<Address<'a>, &'a ResourceChange>,
    /// The one new bucket, if the plan has no other source of a bucket's name that is unknown.
    only_new_bucket: Option<&'a ResourceChange>,
}

struct Search<'a> {
    budget: usize,
    found: BTreeMap<&'a str, &'a ResourceChange>,
    /// The trail ended at a local, which plans leave out.
    met_a_local: bool,
}

/// Where an expression is evaluated.
#[derive(Clone, Copy)]
struct Site<'s, 'a> {
    modules: &'s [Segment<'a>],
    /// The `for_each` of the block that it stands in, and that instance's key.
    within: Option<(&'a Expression, &'a str)>,
    /// The key by which an expression further out picks from this one's value.
    picked: &'a str,
}

impl<'a> Links<'a> {
    pub fn new(document: &'a Document) -> Self {
        let staying = || {
            document
                .changes()
                .iter()
                .filter(|resource| resource.exists_after)
        };
        let makes_buckets = |kind: &str| kind == BUCKET || is_embedded(kind);
        let mut new =
            staying().filter(|resource| resource.has_unknown_id && makes_buckets(&resource.kind));
        let only_new_bucket = match (new.next(), new.next()) {
            (Some(only), None) if only.kind == BUCKET => Some(only),
            _ => None,
        };
        Self {
            document,
            root: &document.configuration.root_module,
            instances: staying()
                .map(|resource| (Address::parse(&resource.address), resource))
                .collect(),
            only_new_bucket,
        }
    }

    /// The bucket's resource or data source.
    pub fn bucket_of(&self, resource: &Address<'a>) -> Option<&'a ResourceChange> {
        let mut search = Search {
            budget: MAX_REFERENCES,
            found: BTreeMap::new(),
            met_a_local: false,
        };
        self.follow_argument(resource, &mut search)?;
        match search.found.pop_first() {
            _ if search.budget == 0 || !search.found.is_empty() => None,
            Some((_, bucket)) => Some(bucket),
            None if search.met_a_local => self.only_new_bucket,
            None => None,
        }
    }

    fn follow_argument(&self, resource: &Address<'a>, search: &mut Search<'a>) -> Option<()> {
        let block = self.root.block(resource)?;
        let site = Site {
            modules: &resource.modules,
            within: Some((&block.for_each, resource.key)),
            picked: "",
        };
        self.follow(&block.bucket, site, search)
    }

    fn follow(
        &self,
        expression: &'a Expression,
        mut site: Site<'_, 'a>,
        search: &mut Search<'a>,
    ) -> Option<()> {
        search.budget = search
            .budget
            .saturating_sub(expression.references.len().max(1));
        if search.budget == 0 {
            return None;
        }
        let references = expression.distinct_references();
        site.picked = self.picked_by(&references, site);
        for reference in references {
            // One that leads nowhere is a condition, an index, or the branch that is not taken.
            _ = self.follow_reference(&segments(reference), site, search);
        }
        Some(())
    }

    /// The key that an expression with these references picks by. Empty if the plan does not prove which.
    fn picked_by(&self, references: &[&'a str], site: Site<'_, 'a>) -> &'a str {
        let (indexes, others): (Vec<&str>, Vec<&str>) = references
            .iter()
            .partition(|it| matches!(**it, "count.index" | "each.key" | "each.value"));
        let value_of = |reference: &str| self.document.value_of(reference, site.modules);
        // A flag can only be a condition.
        let others: Vec<&str> = others
            .into_iter()
            .filter(|it| !value_of(it).is_some_and(Value::is_boolean))
            .collect();
        let is_computed = |it: &&str| {
            ["var.", "local.", "data."]
                .iter()
                .any(|kind| it.starts_with(kind))
        };
        match (others.as_slice(), indexes.as_slice(), site.within) {
            // A whole collection, from which an expression further out picks. The rest filters it.
            (_, [], _) if !site.picked.is_empty() => site.picked,
            ([collection, index], [], _) if index.starts_with("var.") => value_of(index)
                .and_then(|key| self.key_in(collection, key, site))
                .unwrap_or_default(),
            ([_, _, ..], ..) if others.iter().any(is_computed) => "",
            (_, [], _) | (_, _, None) => site.picked,
            (_, ["count.index" | "each.key"], Some((_, key))) => key,
            // Unless it is itself the bucket, `each.value` is the key only in a set.
            ([], ["each.value"], Some((_, key))) => key,
            ([collection, ..], ["each.value"], Some((for_each, key)))
                if self.is_keyed_by_value(for_each, collection, site) =>
            {
                key
            }
            _ => "",
        }
    }

    /// The key of that instance of a resource which a variable's value names.
    fn key_in(&self, resource: &'a str, key: &Value, site: Site<'_, 'a>) -> Option<&'a str> {
        let spellings = match key {
            Value::String(text) => [format!("[{key}]"), format!("[{text}]")],
            _ => [format!("[{key}]"), format!("[\"{key}\"]")],
        };
        let named = Address::within(site.modules.to_vec(), &segments(resource));
        spellings.iter().find_map(|key| {
            let resource: &'a ResourceChange = self.instances_by(&Address {
                key,
                ..named.clone()
            })?;
            Some(Address::parse(&resource.address).key)
        })
    }

    fn instances_by<'k>(&'k self, address: &Address<'k>) -> Option<&'a ResourceChange> {
        let instances: &BTreeMap<Address<'k>, &'a ResourceChange> = &self.instances;
        instances.get(address).copied()
    }

    /// Whether a `for_each` goes over a set, or over the same as the `collection` does.
    fn is_keyed_by_value(
        &self,
        for_each: &Expression,
        collection: &'a str,
        site: Site<'_, 'a>,
    ) -> bool {
        if let Some(value) = self.document.evaluate(for_each, site.modules) {
            return value.is_array();
        }
        let collection = segments(collection);
        let theirs = match collection.as_slice() {
            [Segment { name: "module", .. }, call, ..] => {
                let calls = self
                    .root
                    .descend(site.modules)
                    .map(|module| &module.module_calls);
                calls
                    .and_then(|calls| calls.get(call.name))
                    .map(|call| &call.for_each_expression)
            }
            _ => self
                .root
                .block(&Address::within(site.modules.to_vec(), &collection))
                .map(|block| &block.for_each),
        };
        theirs.is_some_and(|theirs| theirs.references == for_each.references)
    }

    fn follow_reference(
        &self,
        reference: &[Segment<'a>],
        site: Site<'_, 'a>,
        search: &mut Search<'a>,
    ) -> Option<()> {
        let [first, second, rest @ ..] = reference else {
            return None;
        };
        match (first.name, second.name) {
            ("each", "value") => {
                let (for_each, picked) = site.within?;
                self.follow(
                    for_each,
                    Site {
                        within: None,
                        picked,
                        ..site
                    },
                    search,
                )
            }
            ("var", name) => {
                let (call, modules) = site.modules.split_last()?;
                let block = self.root.descend(modules)?.module_calls.get(call.name)?;
                let picked = if second.key.is_empty() {
                    site.picked
                } else {
                    second.key
                };
                self.follow(
                    block.expressions.get(name)?,
                    Site {
                        modules,
                        within: Some((&block.for_each_expression, call.key)),
                        picked,
                    },
                    search,
                )
            }
            ("local", _) => {
                search.met_a_local = true;
                Some(())
            }
            ("module", _) => self.follow_outputs(*second, rest.first(), site, search),
            _ => {
                let address = self.instance(
                    Address::within(site.modules.to_vec(), reference),
                    site.picked,
                )?;
                let resource = *self.instances.get(address)?;
                if resource.kind != BUCKET {
                    return self.follow_argument(address, search);
                }
                // A bucket that exists has a known id, so it is not where an unknown one comes from.
                if resource.has_unknown_id {
                    search.found.insert(&resource.address, resource);
                }
                Some(())
            }
        }
    }

    /// After an index that is no constant, the plan does not say which output is meant.
    fn follow_outputs(
        &self,
        call: Segment<'a>,
        output: Option<&Segment<'a>>,
        site: Site<'_, 'a>,
        search: &mut Search<'a>,
    ) -> Option<()> {
        let outputs = &self
            .root
            .descend(site.modules)?
            .module_calls
            .get(call.name)?
            .module
            .outputs;
        let mut readings = vec![(call, site.picked)];
        if call.key.is_empty() && !site.picked.is_empty() {
            readings.push((
                Segment {
                    key: site.picked,
                    ..call
                },
                "",
            ));
        }
        for (call, picked) in readings {
            let modules = [site.modules, &[call]].concat();
            let site = Site {
                modules: &modules,
                within: None,
                picked,
            };
            match output {
                Some(output) => {
                    let picked = if output.key.is_empty() {
                        picked
                    } else {
                        output.key
                    };
                    self.follow(
                        &outputs.get(output.name)?.expression,
                        Site { picked, ..site },
                        search,
                    )?;
                }
                None => outputs
                    .values()
                    .try_for_each(|output| self.follow(&output.expression, site, search))?,
            }
        }
        Some(())
    }

    /// The instance that is named, the one that is picked, or the only one there is.
    fn instance(&self, named: Address<'a>, picked: &'a str) -> Option<&Address<'a>> {
        let exactly = |address: &Address<'a>| {
            self.instances
                .get_key_value(address)
                .map(|(address, _)| address)
        };
        if !named.key.is_empty() {
            return exactly(&named);
        }
        let mut all = (self
            .instances
            .range(named.clone()..)
            .map(|(address, _)| address))
        .take_while(|address| {
            (&address.modules, &address.resource) == (&named.modules, &named.resource)
        });
        match (all.next(), all.next()) {
            (only, None) => only,
            _ => exactly(&Address {
                key: picked,
                ..named.clone()
            }),
        }
    }
}
