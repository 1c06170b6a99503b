//! What must hold in the simulation, from what people did and from what the function stored, wrote and published.

mod accepted;
mod brake;
mod findings;
mod harm;
mod notices;
mod replaced;
mod tags;

use anyhow::Result;
use jiff::Timestamp;

use self::notices::Notice;
use super::{
    cast::{FIRST, FIRST_DAY, OUTSIDE},
    story::{Part, Story},
    world::World,
};
use crate::{
    domain::model::{Tags, time::utc_date},
    watcher::{ports::Clock, sandbox::Contents},
};

/// One bucket at rest.
struct Case<'a> {
    world: &'a World,
    story: &'a Story,
    /// When all was last at rest, and every setting settled.
    last_rest: Timestamp,
    /// Those about this bucket, each once, in the order in which they first went out.
    notices: Vec<&'a Notice>,
}

type Promise = fn(&Case) -> Result<()>;

/// Of what is open, accepted and written.
const DEEDS: &[Promise] = &[
    findings::those_of_the_final_state_are_open,
    accepted::moves_only_as_allowed,
    harm::no_undo_does_harm_unsaid,
    brake::only_harmful_rules_are_switched_off,
    brake::no_harmful_rule_is_left_on,
    brake::no_new_breach_of_the_floor_is_accepted,
    brake::versioning_is_only_switched_back_on,
    replaced::nothing_of_the_old_bucket_is_written,
    tags::only_given_values_are_written,
    tags::no_owner_is_undone,
];

/// Of what was told. These follow each notice, and so cannot be held once a full outbox has merged some.
const WORDS: &[Promise] = &[
    notices::all_are_in_the_history,
    notices::all_reach_people,
    findings::subscribers_know_what_is_open,
    harm::every_widening_is_told,
    brake::its_state_is_told,
    brake::what_it_overwrote_is_told,
];

const WORDS_WHILE_DENIED: &[Promise] = &[
    findings::subscribers_know_what_is_open,
    findings::blindness_is_told,
];

impl Case<'_> {
    fn name(&self) -> &str {
        self.story.character.name()
    }

    /// What the bucket has now, unless it is gone or a stranger's.
    fn contents(&self) -> Option<Contents> {
        let (bucket, contents) = self.story.state()?;
        (bucket.account != OUTSIDE).then_some(contents)
    }

    fn is_exempt(&self, check: &str, time: Timestamp) -> bool {
        self.story.character.exempt_checks.contains(&check)
            && utc_date(time).to_string() == FIRST_DAY
    }

    fn is_matched(&self, tags: &Tags) -> bool {
        !self.story.character.is_matched_by_tag || tags.get("Stage").is_some_and(|it| it == FIRST)
    }

    /// The first time from which the accepted state may have moved freely: a bucket that is made again starts anew,
    /// and a person may let one leave its policy.
    fn protected_until(&self) -> Timestamp {
        let writes = self.story.writes.iter();
        let deletions = writes.filter(|write| write.part == Part::Existence);
        let allowed = self.story.allowed.iter();
        let departures = allowed.filter(|(_, contents)| !self.is_matched(&contents.tags));
        let times = deletions.map(|write| write.time);
        let times = times.chain(departures.map(|(time, _)| *time));
        times.min().unwrap_or(Timestamp::MAX)
    }

    fn is_always_protected(&self) -> bool {
        self.protected_until() == Timestamp::MAX
    }
}

pub struct Audit<'a> {
    world: &'a World,
    last_rest: Timestamp,
    pub faults: Vec<String>,
}

impl<'a> Audit<'a> {
    pub fn new(world: &'a World) -> Self {
        Self {
            world,
            last_rest: world.now(),
            faults: Vec::new(),
        }
    }

    fn report(&mut self, fault: String) {
        self.world.trace(|| format!("FAULT {fault}"));
        self.faults.push(fault);
    }

    fn hold(&mut self, deeds: &[Promise], words: &[Promise]) {
        let world = self.world;
        let published = match notices::published(world) {
            Ok(published) => published,
            Err(fault) => return self.report(fault.to_string()),
        };
        for (name, story) in world.stories.borrow().iter() {
            let notices = published.iter().filter(|notice| notice.is_about(name));
            let case = Case {
                world,
                story,
                last_rest: self.last_rest,
                notices: notices.collect(),
            };
            let words = if story.was_outbox_full { &[] } else { words };
            for fault in words
                .iter()
                .chain(deeds)
                .filter_map(|promise| promise(&case).err())
            {
                self.report(format!("{name}: {fault}"));
            }
        }
    }

    pub fn at_rest(&mut self) {
        self.hold(DEEDS, WORDS);
        self.last_rest = self.world.now();
    }

    /// At rest after a sweep, with some right still denied.
    pub fn while_denied(&mut self) {
        self.hold(&[], WORDS_WHILE_DENIED);
    }

    /// A notice, a repair or a recheck that was stranded would come out in one more sweep.
    pub fn expect_quiet(&mut self, sweep: impl FnOnce() -> Result<()>) -> Result<()> {
        let world = self.world;
        let activity = || {
            let published = world.sandbox.published.borrow().len();
            let stories = world.stories.borrow();
            let writes: usize = stories.values().map(|story| story.writes.len()).sum();
            let items = world.sandbox.items.borrow();
            let of_buckets = items
                .values()
                .filter(|it| it.key.partition.starts_with("bucket#"));
            let versions: u64 = of_buckets.map(|item| item.version).sum();
            [published as u64, writes as u64, versions]
        };
        world.trace(|| format!("all is at rest at {}", world.now()));
        let before = activity();
        sweep()?;
        let deeds = ["published", "wrote to a bucket", "changed a record"];
        for ((deed, before), after) in deeds.into_iter().zip(before).zip(activity()) {
            if after != before {
                self.report(format!("a sweep at rest {deed}"));
            }
        }
        Ok(())
    }
}
