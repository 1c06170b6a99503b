//! The grammar of a policy file: a function for each section, with that section's refusals.

mod matching;
mod tags;

use std::{collections::BTreeSet, ops::Range};

pub use self::tags::{tag_key_fault, tag_value_fault};
use self::{matching::matching, tags::tags};
use super::{
    Age, Ceiling, Exemption, Floor, LifecycleRules, NamedPolicy, Objects, Policy, PolicySource,
    Protection, VersioningRules,
    mistakes::Mistake,
    owners::owners,
    read::{Fields, Reader},
    yaml::{Node, Value},
};
use crate::domain::{
    lifecycle::{ObjectSet, Selection, words},
    model::{
        Versioning,
        text::{counted, quoted},
    },
};

pub fn policy(fields: &mut Fields) -> Option<Policy> {
    let version = fields.required("version", |reader, node| {
        reader.scalar(node, "version 1", |text| {
            matches!(text, "1" | "1.0").then_some(1)
        })
    });
    let mut names = BTreeSet::new();
    let policies = fields.required("policies", |reader, node| match &node.value {
        Value::List(items) if items.is_empty() => reader.refuse(Mistake::new(
            node.place.clone(),
            "there are no policies, so nothing would be checked",
        )),
        _ => reader.list(node, |reader, node| {
            reader.fields(node, "{name: all}", |fields| entry(fields, &mut names))
        }),
    });
    let exemptions = fields.or_default("exemptions", |reader, node| {
        reader.list(node, |reader, node| {
            reader.fields(node, "{match: {names: a}, reason: why}", exemption)
        })
    });
    let team_tag = fields.optional("team_tag", |reader, node| {
        let key = reader.words(node, "the key of a tag, such as Team")?;
        match tag_key_fault(&key) {
            Some(fault) => reader.refuse(Mistake::new(
                node.place.clone(),
                format!("S3 would reject this key: {fault}"),
            )),
            None => Some(key),
        }
    });
    Some(Policy {
        version: version?,
        policies: policies?,
        exemptions,
        team_tag,
        source: PolicySource::default(),
    })
}

fn entry(fields: &mut Fields, names: &mut BTreeSet<String>) -> Option<NamedPolicy> {
    let name = fields.required("name", |reader, node| {
        let name = reader.words(node, "a name")?;
        if !names.insert(name.clone()) {
            let cause = format!("another policy has the name {} already", quoted(&name));
            return reader.refuse(Mistake::new(node.place.clone(), cause));
        }
        Some(name)
    });
    let applies_to = fields.or_default("match", |reader, node| {
        reader.fields(node, "{names: 'logs-*'}", matching)
    });
    let versioning = fields.or_default("versioning", |reader, node| {
        reader.fields(node, "{allow: enabled}", versioning)
    });
    let lifecycle = fields.or_default("lifecycle", |reader, node| {
        reader.fields(node, "{protect: true}", lifecycle)
    });
    let tags = fields.or_default("tags", |reader, node| {
        reader.fields(node, "{require: {Owner: '*'}}", tags)
    });
    Some(NamedPolicy {
        name: name?,
        applies_to,
        versioning,
        lifecycle,
        tags,
    })
}

fn prefix(reader: &mut Reader, node: &Node) -> Option<String> {
    let prefix = reader.text(node)?;
    if let Some(fault) = words::odd_prefix(&prefix) {
        reader.mistakes.push(Mistake::doubtful(
            node.place.clone(),
            format!("this prefix {fault}"),
        ));
    }
    Some(prefix)
}

fn versioning(fields: &mut Fields) -> Option<VersioningRules> {
    let state = |reader: &mut Reader, node: &Node| reader.choice(node, "versioning state");
    let rules = VersioningRules {
        allow: fields.or_default("allow", |reader, node| reader.any_of(node, state)),
        protect: fields.optional("protect", protection),
        restore: fields.or_default("restore", Reader::switch),
    };
    let allows = |state| rules.allow.is_empty() || rules.allow.contains(&state);
    if rules.restore && !allows(Versioning::Enabled) {
        fields.refuse_key(
            "restore",
            "`restore` enables versioning, which `allow` forbids",
            "add `enabled` to `allow`",
        );
    } else if rules.restore && rules.protect.is_none() && allows(Versioning::Suspended) {
        fields.refuse_key(
            "restore",
            "`restore` has nothing to act for, since this policy lets versioning be suspended",
            "add `protect: true` or `allow: enabled`",
        );
    }
    Some(rules)
}

fn protection(reader: &mut Reader, node: &Node) -> Option<Protection> {
    if matches!(node.value, Value::Text(_)) {
        return reader.switch(node)?.then(Protection::default);
    }
    reader.fields(node, "{owners: 'arn:aws:iam::*:role/deploy'}", |fields| {
        Some(Protection {
            owners: fields.or_default("owners", owners),
        })
    })
}

fn lifecycle(fields: &mut Fields) -> Option<LifecycleRules> {
    let floors = fields.or_default("keep", |reader, node| {
        reader.list(node, |reader, node| {
            Some((
                reader.fields(node, "{days: 365}", floor)?,
                node.place.clone(),
            ))
        })
    });
    let expire = fields.or_default("expire", |reader, node| {
        reader.list(node, |reader, node| {
            reader.fields(node, "{within_days: 90}", ceiling)
        })
    });
    let ceilings: Vec<(&Ceiling, Selection)> = expire
        .iter()
        .map(|ceiling| (ceiling, ceiling.selection()))
        .collect();
    let clashes = floors
        .iter()
        .filter_map(|(floor, place)| floor_above_ceiling(floor, place, &ceilings));
    fields.reader.mistakes.extend(clashes);
    let rules = LifecycleRules {
        keep: floors.into_iter().map(|(floor, _)| floor).collect(),
        expire,
        abort_uploads_within_days: fields.optional("abort_uploads_within_days", Reader::days),
        protect: fields.optional("protect", protection),
        brake: fields.or_default("brake", Reader::switch),
    };
    if rules.brake && rules.protect.is_none() && rules.keep.is_empty() {
        fields.refuse_key(
            "brake",
            "`brake` has nothing to act for in this policy",
            "add `protect: true`, or a floor under `keep`",
        );
    }
    Some(rules)
}

fn floor_above_ceiling(
    floor: &Floor,
    place: &Range<usize>,
    ceilings: &[(&Ceiling, Selection)],
) -> Option<Mistake> {
    let kept = floor.selection();
    ceilings.iter().find_map(|(ceiling, expired)| {
        let limits = [
            (floor.days, ceiling.within_days),
            (floor.old_version_days, ceiling.old_versions_within_days),
        ];
        let above = |(least, most): (Option<Age>, Option<u64>)| {
            least.zip(most).filter(|(least, most)| least.0 > *most)
        };
        let (least, most) = limits.into_iter().find_map(above)?;
        let objects = words::objects(&kept.overlap(expired)?);
        let most = counted(most, "day");
        let cause = format!(
            "this floor keeps {objects} {least}, but a ceiling wants them gone within {most}"
        );
        Some(
            Mistake::new(place.clone(), cause)
                .help("leave those objects out of one of the two with `except`"),
        )
    })
}

fn floor(fields: &mut Fields) -> Option<Floor> {
    fields.need_one_of(&["days", "old_version_days", "online_days"]);
    let days = fields.optional("days", Reader::age);
    let old_version_days = fields.optional("old_version_days", Reader::age);
    let online_days = fields.optional("online_days", Reader::age);
    Some(Floor {
        except: except(fields),
        objects: objects(fields)?,
        days,
        old_version_days,
        online_days,
    })
}

fn ceiling(fields: &mut Fields) -> Option<Ceiling> {
    fields.need_one_of(&["within_days", "old_versions_within_days"]);
    let within_days = fields.optional("within_days", Reader::days);
    let old_versions_within_days = fields.optional("old_versions_within_days", Reader::days);
    Some(Ceiling {
        except: except(fields),
        objects: objects(fields)?,
        within_days,
        old_versions_within_days,
    })
}

fn except(fields: &mut Fields) -> Vec<Objects> {
    let item = |reader: &mut Reader, node: &Node| reader.fields(node, "{prefix: logs/}", objects);
    fields.or_default("except", |reader, node| reader.list(node, item))
}

fn objects(fields: &mut Fields) -> Option<Objects> {
    let objects = Objects {
        prefix: fields.or_default("prefix", prefix),
        tags: fields.or_default("tags", |reader, node| {
            reader.by_tag(node, |reader, pair| reader.text(&pair.value))
        }),
        larger_than: fields.optional("larger_than", Reader::bytes),
        smaller_than: fields.optional("smaller_than", Reader::bytes),
    };
    if objects.set().intersect(&ObjectSet::everything()).is_none() {
        let help = "size bounds are exclusive, a key has at most 1,024 bytes, and an object at most 10 tags";
        return fields
            .reader
            .refuse(Mistake::new(fields.place.clone(), "no object can meet this").help(help));
    }
    Some(objects)
}

fn exemption(fields: &mut Fields) -> Option<Exemption> {
    let applies_to = fields.or_default("match", |reader, node| {
        reader.fields(node, "{names: 'legacy-*'}", |fields| {
            fields.forbid(
                "tags",
                "an exemption cannot match by `tags`",
                "whoever can tag a bucket could exempt it; match by `names`",
            );
            matching(fields)
        })
    });
    let check = |reader: &mut Reader, node: &Node| reader.choice(node, "check");
    let checks = fields.or_default("checks", |reader, node| reader.any_of(node, check));
    let subjects = fields.or_default("subjects", |reader, node| reader.any_of(node, Reader::text));
    let until = fields.optional("until", Reader::date);
    let reason = fields.required("reason", |reader, node| reader.words(node, "a reason"))?;
    Some(Exemption {
        applies_to,
        checks,
        subjects,
        reason,
        until,
    })
}
