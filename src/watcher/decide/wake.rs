//! When must a bucket be looked at again?
//!
//! Whoever changes the time at which a record is next due queues a message for that time. A check queues at most one
//! message, so that an outage does not multiply them.

use jiff::Timestamp;

/// One wake-up leads to the next for as long as a bucket keeps changing. Lambda's own guard against such chains is
/// off, since it cuts at 16. After this many, the next event or sweep takes over.
const MAX_CHAIN: u32 = 200;

/// All that a finished check knows about its bucket's future.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// When the record is next due.
    pub due: Option<Timestamp>,
    /// When it was first due before this check. Whoever made it so has queued a wake-up.
    pub promised: Option<Timestamp>,
    /// The time of the recheck that this check's event has queued.
    pub recheck: Option<Timestamp>,
    /// The end of another invocation's lease. Its holder may die, and leave work behind.
    pub foreign_lease: Option<Timestamp>,
    pub attempt: Attempt,
    /// The check ends in an error, so it will be run again.
    pub has_failed: bool,
    /// How many wake-ups in a row have led to this check.
    pub chain: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attempt {
    /// The first try of an event, or of a message that came no earlier than it was due.
    First,
    /// A retry, a request or a second try at the commit, which cannot know that an earlier try kept its promise; or a
    /// message that came early, and may itself be the promised wake-up.
    Doubtful,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WakeUp {
    /// When the message is to come.
    pub at: Timestamp,
    /// The time that it stands for. If it comes before that, it queues another.
    pub due: Timestamp,
}

impl Schedule {
    pub fn wake_up(self) -> Option<WakeUp> {
        if self.chain >= MAX_CHAIN {
            return None;
        }
        // A check that fails leaves all doubt to its retry. Were both to queue, an outage would multiply the messages.
        let trusts_others = self.attempt == Attempt::First || self.has_failed;
        let is_kept = |promised: &Timestamp| {
            trusts_others && self.recheck.is_none_or(|recheck| *promised <= recheck)
        };
        let covered = [self.promised.filter(is_kept), self.recheck];
        let due = self.due.filter(|due| !covered.contains(&Some(*due)));
        let lease_ends = if self.has_failed {
            None
        } else {
            self.foreign_lease
        };
        Some(WakeUp {
            at: due.into_iter().chain(lease_ends).min()?,
            due: due.or(lease_ends)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Attempt::*, *};
    use crate::watcher::decide::tests::at;

    /// 0 is no time at all.
    fn schedule([due, promised, recheck, lease]: [i64; 4], attempt: Attempt) -> Schedule {
        let time = |second| (second > 0).then(|| at(second));
        Schedule {
            due: time(due),
            promised: time(promised),
            recheck: time(recheck),
            foreign_lease: time(lease),
            attempt,
            has_failed: false,
            chain: 0,
        }
    }

    #[test]
    fn a_check_queues_only_what_nobody_else_is_sure_to() {
        // Due, promised, recheck and lease; the attempt; whether it failed; when the message comes, and for when.
        let table = [
            ([0, 0, 0, 0], First, false, None),
            ([50, 0, 0, 0], First, false, Some((50, 50))),
            ([50, 50, 0, 0], First, false, None),
            ([50, 40, 0, 0], First, false, Some((50, 50))),
            ([50, 0, 50, 0], Doubtful, false, None),
            ([50, 50, 60, 0], First, false, None),
            ([50, 50, 40, 0], First, false, Some((50, 50))),
            ([50, 50, 0, 0], Doubtful, false, Some((50, 50))),
            ([50, 50, 0, 0], Doubtful, true, None),
            ([50, 40, 0, 0], Doubtful, true, Some((50, 50))),
            ([0, 0, 0, 20], First, false, Some((20, 20))),
            ([50, 0, 0, 20], First, false, Some((20, 50))),
            ([10, 0, 0, 20], First, false, Some((10, 10))),
            ([0, 0, 0, 20], First, true, None),
        ];
        for (times, attempt, has_failed, wanted) in table {
            let schedule = Schedule {
                has_failed,
                ..schedule(times, attempt)
            };
            let wanted = wanted.map(|(comes, due)| WakeUp {
                at: at(comes),
                due: at(due),
            });
            assert_eq!(schedule.wake_up(), wanted, "{schedule:?}");
        }
    }

    #[test]
    fn a_chain_of_wake_ups_ends() {
        let wakes = [MAX_CHAIN - 1, MAX_CHAIN].map(|chain| {
            let due = schedule([50, 0, 0, 0], First);
            Schedule { chain, ..due }.wake_up().is_some()
        });
        assert_eq!(wakes, [true, false]);
    }
}
