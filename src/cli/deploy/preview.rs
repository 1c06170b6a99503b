//! What a policy would open and resolve, found by running the function's own decision on each known bucket's record.

use std::collections::BTreeMap;

use anyhow::Result;
use futures::StreamExt;
use jiff::Timestamp;

use crate::{
    aws::Aws,
    cli::{output, progress, report::Skipped},
    domain::{
        model::{
            BrakeState, Check, Finding, Read, Reads, Snapshot, Status, Trigger, text::counted,
        },
        policy::{BrakeMode, Policy},
    },
    tools::deploy::parameters::{self, Values},
    watcher::{
        decide::{Cause, Config, Look, decide},
        handler::{
            Setup,
            store::{self, Stored},
        },
        record::Record,
    },
};

/// Of each kind. The rest are counted.
const MAX_SHOWN: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum PolicyEffect {
    Brakes,
    Restores,
    Opens,
    Resolves,
}

pub async fn show(aws: &Aws, policy: Policy, parameters: &Values) -> Result<()> {
    let trial = Trial::new(policy, parameters)?;
    let mut names = Vec::new();
    progress::each_indexed(aws, |row| {
        names.extend(row.bucket().map(|bucket| bucket.name))
    })
    .await?;
    let partitions: Vec<String> = names.iter().map(|it| store::bucket_partition(it)).collect();
    let load = async |partition| (partition, Stored::load(aws, partition).await);
    let partitions = partitions.iter().map(String::as_str);
    let mut records = progress::each("Trying the policy", partitions, load);
    let mut effects: BTreeMap<PolicyEffect, Tally> = BTreeMap::new();
    let mut skipped = Vec::new();
    while let Some((partition, loaded)) = records.next().await {
        let record = match loaded {
            Ok(Some(stored)) => stored.record,
            Ok(None) => continue,
            Err(cause) => {
                skipped.push(Skipped::new(partition, &cause).sentence() + "\n");
                continue;
            }
        };
        for (effect, finding) in trial.effects_on(&record, Timestamp::now()) {
            let tally = effects.entry(effect).or_default();
            tally.add(record.about.name(), finding);
        }
    }
    drop(records);
    let tried = names.len().saturating_sub(skipped.len());
    output::print(&(text(&effects, tried) + &skipped.concat()))
}

/// The function's decision with every repair as a dry run, so that each finding says what would be written.
struct Trial {
    config: Config,
    restores: bool,
    brakes: bool,
}

impl Trial {
    fn new(policy: Policy, parameters: &Values) -> Result<Self> {
        let mut config = Setup::new(policy).config;
        config.brake = parameters::brake(parameters)?;
        let brakes = config.brake.mode == BrakeMode::On;
        if brakes {
            config.brake.mode = BrakeMode::DryRun;
        }
        Ok(Self {
            config,
            restores: parameters::is_true(parameters, "RestoreTags"),
            brakes,
        })
    }

    fn effects_on(&self, record: &Record, now: Timestamp) -> Vec<(PolicyEffect, Finding)> {
        let Some(look) = last_look(record, now) else {
            return Vec::new();
        };
        let cause = Cause {
            trigger: Trigger::sweep(),
            change: None,
            is_recheck: true,
            is_retry: false,
            is_wake_up: false,
        };
        let before = record.open_findings();
        let after = decide(&self.config, record.clone(), &look, &cause)
            .record
            .open_findings();
        // Nothing was read just now, so nothing is learnt of what can be.
        let is_missing_from = |others: &[Finding], finding: &Finding| {
            finding.check != Check::Unreadable
                && others.iter().all(|other| other.key() != finding.key())
        };
        let mut effects = Vec::new();
        for finding in &after {
            let would_brake = finding
                .brake
                .as_ref()
                .is_some_and(|brake| brake.state == BrakeState::DryRun);
            let happenings = [
                (PolicyEffect::Brakes, self.brakes && would_brake),
                (
                    PolicyEffect::Restores,
                    self.restores && finding.would_restore.is_some(),
                ),
                (PolicyEffect::Opens, is_missing_from(&before, finding)),
            ];
            for (effect, _) in happenings.into_iter().filter(|(_, happens)| *happens) {
                effects.push((effect, finding.clone()));
            }
        }
        let resolved = before
            .into_iter()
            .filter(|finding| is_missing_from(&after, finding));
        effects.extend(resolved.map(|finding| (PolicyEffect::Resolves, finding)));
        effects
    }
}

/// A look that finds the bucket as the function last read it.
fn last_look(record: &Record, now: Timestamp) -> Option<Look> {
    fn as_read<T>(value: Option<T>) -> Read<T> {
        value.map_or_else(|| Read::Refused(String::new()), Read::Value)
    }
    let last = record.last_read();
    Some(Look {
        bucket: record.known_bucket()?.clone(),
        snapshot: Snapshot::Present(Reads {
            versioning: as_read(last.versioning),
            lifecycle: as_read(last.lifecycle),
            tags: as_read(last.tags),
            mfa_delete: false,
        }),
        began: now,
    })
}

/// The worst few findings, and the count of all.
#[derive(Default)]
struct Tally {
    count: u64,
    worst: Vec<(String, Finding)>,
}

impl Tally {
    fn add(&mut self, bucket: String, finding: Finding) {
        self.count += 1;
        self.worst.push((bucket, finding));
        self.worst
            .sort_by(|(a, first), (b, second)| second.severity.cmp(&first.severity).then(a.cmp(b)));
        self.worst.truncate(MAX_SHOWN);
    }
}

fn text(effects: &BTreeMap<PolicyEffect, Tally>, buckets: usize) -> String {
    let buckets = counted(buckets as u64, "known bucket");
    if effects.is_empty() {
        return format!(
            "On the {buckets}, as last read, this policy opens and resolves nothing.\n"
        );
    }
    let mut text = format!(
        "{}\n",
        output::bold(&format!("On the {buckets}, as last read"))
    );
    for (effect, tally) in effects {
        let verb = match effect {
            PolicyEffect::Brakes => "apply the brake for",
            PolicyEffect::Restores => "put a tag back for",
            PolicyEffect::Opens => "open",
            PolicyEffect::Resolves => "resolve",
        };
        text += &format!(
            "This policy would {verb} {}:\n",
            counted(tally.count, "finding")
        );
        for (bucket, finding) in &tally.worst {
            text += &format!(
                "  {} {bucket}: {}\n",
                output::badge(finding.severity, Status::Open),
                finding.summary
            );
        }
        let rest = tally.count.saturating_sub(tally.worst.len() as u64);
        if rest > 0 {
            text += &format!("  and {}\n", counted(rest, "other"));
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        tools::deploy::parameters::values,
        watcher::{
            handler::tests::{World, expiry},
            ports::Clock,
        },
    };

    /// On a bucket with a harmful rule, which the deployed policy reports and does not brake.
    fn effects(policy: &str, parameters: &[(&str, &str)]) -> Vec<(PolicyEffect, Check)> {
        let mut world = World::knowing("lifecycle: {protect: true}", &[], &[("Team", "a")]);
        let event = world.put_rules(&[expiry(3, "")], "terraform");
        world.send([event]);
        let policy = Policy::of(&format!("{{name: p, {policy}}}"));
        let trial = Trial::new(policy, &values(parameters)).unwrap();
        let effects = trial.effects_on(&world.stored().record, world.sandbox.now());
        effects
            .into_iter()
            .map(|(effect, finding)| (effect, finding.check))
            .collect()
    }

    #[test]
    fn only_what_the_new_policy_changes_is_shown() {
        assert_eq!(effects("lifecycle: {protect: true}", &[]), []);
        assert_eq!(
            effects("versioning: {allow: enabled}", &[]),
            [
                (PolicyEffect::Opens, Check::VersioningState),
                (PolicyEffect::Resolves, Check::LifecycleWidened)
            ]
        );
    }

    #[test]
    fn a_write_is_shown_only_where_the_stack_would_make_it() {
        let braking = "lifecycle: {protect: true, brake: true}";
        let brake = |mode, buckets| effects(braking, &[("Brake", mode), ("BrakeBuckets", buckets)]);
        assert_eq!(
            brake("on", "data"),
            [(PolicyEffect::Brakes, Check::LifecycleWidened)]
        );
        assert_eq!(brake("dry-run", "data"), []);
        assert_eq!(brake("on", "other"), []);

        let pinning =
            "lifecycle: {protect: true}, tags: {protect: {Team: {value: b, restore: true}}}";
        let opens = (PolicyEffect::Opens, Check::TagChanged);
        assert_eq!(effects(pinning, &[]), [opens]);
        assert_eq!(
            effects(pinning, &[("RestoreTags", "true")]),
            [(PolicyEffect::Restores, Check::TagChanged), opens]
        );
    }
}
