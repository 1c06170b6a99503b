//! The life of a finding: it opens at once, is told again only with other evidence, and resolves when reads settle.

use std::collections::BTreeMap;

use super::{
    Context, Reading,
    accepted::Moved,
    brake::Braking,
    draft::Draft,
    firing::{self, Firing},
    flapping,
    repair::{self, Inherited},
};
use crate::{
    domain::{
        checks::Violation,
        model::{
            Check, Finding, FindingKey, Fingerprint, Resolution, Setting, Status, Trigger,
            time::Seconds,
        },
        wording::{self, Aftermath, Overwritten, Standing},
    },
    watcher::record::{Open, Record, key_of},
};

/// What becomes of a bucket's findings. Working it out changes nothing; [`Update::apply`] does.
pub(super) struct Update {
    steps: Vec<Step>,
    /// `None` if a read failed, so that the list would be too short.
    exempted: Option<Vec<Finding>>,
}

pub(super) enum Step {
    /// It stays open, untold.
    Keep(Box<Open>),
    Fire(Box<Firing>),
    Note(Finding, Option<Trigger>),
    Resolve(Finding, Option<Trigger>),
}

/// All that the questions about one finding may look at.
pub(super) struct Judge<'a> {
    pub context: Context<'a>,
    pub record: &'a Record,
    pub reading: &'a Reading<'a>,
    pub moved: &'a Moved,
    pub braking: Option<&'a Braking>,
    /// An event has just shown that the brake overwrote a change.
    pub has_overwritten: bool,
}

impl Judge<'_> {
    pub fn update(&self, violations: &[Violation]) -> Update {
        let is_in_grace = self.record.memory.is_in_grace();
        let by_key = |open: &Open| (open.finding.key(), open.clone());
        let mut earlier: BTreeMap<FindingKey, Open> = self.record.open.iter().map(by_key).collect();
        let (mut hidden, shown): (Vec<_>, Vec<_>) = violations
            .iter()
            .cloned()
            .partition(|violation| violation.exemption.is_some());

        let mut steps = Vec::new();
        for violation in &shown {
            let earlier = earlier.remove(&violation.key());
            steps.extend(if is_in_grace && !violation.check().is_floor() {
                earlier.map(Box::new).map(Step::Keep)
            } else if violation.status() == Status::Noted {
                Some(self.note(violation))
            } else {
                firing::open_or_update(self, violation, earlier)
            });
        }
        for open in earlier.into_values() {
            let resolution = self.resolution(&open, &hidden);
            steps.push(self.resolve_if_settled(open, resolution));
        }

        hidden.retain(|violation| violation.status() == Status::Open && !is_in_grace);
        let exempted = || wording::findings(&hidden, self.context.now);
        Update {
            steps,
            exempted: self.reading.is_complete.then(exempted),
        }
    }

    fn note(&self, violation: &Violation) -> Step {
        let bucket = &self.reading.scope.bucket;
        let watched = self.context.watched(bucket, Standing::Unaccepted);
        let finding = watched.finding(violation, self.context.now);
        Step::Note(finding, self.reading.blame(&violation.key()))
    }

    /// Why an open finding no longer fires.
    fn resolution(&self, open: &Open, hidden: &[Violation]) -> Resolution {
        let key = open.finding.key();
        let scope = &self.reading.scope;
        // A finding that flaps stays open while its setting is right, and then nothing fires for an exemption to hide.
        let is_waiting = open
            .flapping
            .as_ref()
            .is_some_and(|it| it.ends_at.is_some());
        let is_exempt = is_waiting && scope.exemption(key.0, &key.1).is_some();
        if is_exempt || hidden.iter().any(|violation| violation.key() == key) {
            Resolution::Exempted
        } else if open.accepted_by.is_some() || self.moved.excused.contains(&key) {
            Resolution::Accepted
        } else if open.basis == self.basis(&open.finding)
            || (is_waiting && !self.still_matches(&open.finding))
        {
            Resolution::PolicyChanged
        } else {
            Resolution::Fixed
        }
    }

    fn resolve_if_settled(&self, mut open: Open, resolution: Resolution) -> Step {
        let now = self.context.now;
        let key = open.finding.key();
        if !self.is_settled(&open.finding) || self.record.is_being_repaired(&key) {
            return Step::Keep(Box::new(open));
        }
        let changed_at = match (resolution, open.finding.setting()) {
            (Resolution::Fixed, Some(setting)) => self.reading.observed[setting].changed_at,
            _ => None,
        };
        let mut ended = changed_at.unwrap_or(now);
        if let (Resolution::Fixed, Some(flapping)) = (resolution, &mut open.flapping) {
            match flapping::right_since(flapping, ended, self.context) {
                Some(since) => ended = since,
                None => return Step::Keep(Box::new(open)),
            }
        }
        let by_event = match resolution {
            Resolution::Fixed | Resolution::Accepted => self.reading.last_writer(&key),
            _ => None,
        };
        let chronicle = &self.record.memory.chronicle;
        let aftermath = Aftermath {
            follows_unwanted_rules: chronicle.had_unwanted_rules_before(self.reading.rules()),
            ..self.after_brake(&open.finding).unwrap_or_default()
        };
        let exposed_seconds = open.since.seconds_until(ended).max(0);
        let finding = wording::resolved(open.finding, resolution, exposed_seconds, &aftermath);
        Step::Resolve(finding, open.accepted_by.or(by_event))
    }

    fn after_brake(&self, finding: &Finding) -> Option<Aftermath<'_>> {
        let (_, actual) = self.reading.actual_rules.as_ref()?;
        let braked = self.record.memory.chronicle.braked.as_ref()?;
        // A stale read of other rules may have reworded the finding without its brake.
        let told = finding.brake.as_ref();
        if told.is_none() && !braked.findings.contains(&finding.key()) {
            return None;
        }
        let is_untold = told.is_none_or(|it| it.overwrote.is_none()) || self.has_overwritten;
        let untold = if is_untold {
            braked.overwrote.as_ref()
        } else {
            None
        };
        Some(Aftermath {
            still_off: self.record.braked(actual)?.names(),
            overwrote: untold.map(|put| Overwritten {
                actor: put.by.as_ref().and_then(|by| by.actor.as_deref()),
                rules: None,
            }),
            ..Aftermath::default()
        })
    }

    fn still_matches(&self, finding: &Finding) -> bool {
        let mut matching = self.reading.scope.policies.iter();
        matching.any(|policy| policy.name == finding.policy)
    }

    /// Whether every read that could end the finding is settled.
    pub fn is_settled(&self, finding: &Finding) -> bool {
        let mut settings = finding.depends_on();
        // A policy that has ceased to match by its tags may match again at the next read.
        if !self.still_matches(finding)
            && self.context.config.policy.matches_by_tags(&finding.policy)
        {
            settings.push(Setting::Tags);
        }
        settings.into_iter().all(|setting| {
            let observed = &self.reading.observed[setting];
            match finding.check {
                Check::Unreadable => observed.quiet,
                _ => observed.settled,
            }
        })
    }

    /// As much of the read as the finding depends on.
    pub fn basis(&self, finding: &Finding) -> Fingerprint {
        let of_setting = |setting| {
            let part = self
                .reading
                .part(setting, key_of(setting, &finding.subject));
            match finding.check {
                Check::Unreadable => Fingerprint::of(&part.is_some()),
                _ => Fingerprint::of(&part),
            }
        };
        let settings = finding.depends_on().into_iter();
        Fingerprint::of(&settings.map(of_setting).collect::<Vec<_>>())
    }
}

impl Update {
    pub fn apply(
        self,
        context: Context,
        record: &mut Record,
        draft: &mut Draft,
        inherited: &mut Inherited,
    ) {
        record.open.clear();
        for step in self.steps {
            match step {
                Step::Keep(open) => record.open.push(*open),
                Step::Note(finding, by) => draft.note(finding, by),
                Step::Resolve(finding, by) => {
                    flapping::count(&mut record.memory.fixes, &finding, by.as_ref(), context.now);
                    draft.tell(finding, by);
                }
                Step::Fire(firing) => {
                    if repair::queue(context, record, draft, inherited, &firing) {
                        draft.tell(firing.told.clone(), firing.by);
                    }
                    record.open.push(firing.open);
                }
            }
        }
        record.open.sort_by_cached_key(|open| open.finding.key());
        if let Some(exempted) = self.exempted {
            record.exempted = exempted;
        }
    }
}
