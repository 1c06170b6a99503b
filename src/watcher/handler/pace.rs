//! How fast the text and chat topics get messages.
//!
//! There are two limits. Each team has one of its own, so that its people are not flooded and it cannot use up another
//! team's notices. The topic has one for all teams together, because a subscriber without a filter gets everything, and
//! SNS suspends an e-mail subscription that gets more than ten messages in a second.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Invocation, shared::partition};
use crate::{
    domain::model::{Topic, time::Seconds},
    watcher::ports::{Key, Ports},
};

const MAX_FOR_TEAM: usize = 5;
const TEAM_SECONDS: i64 = 10;
const MAX_FOR_TOPIC: usize = 10;
/// Twice SNS's second, since one publish may take longer to arrive than the next.
const TOPIC_SECONDS: i64 = 2;
/// Digests can wait, so they leave half of the topic's room to notices.
const MAX_FOR_DIGESTS: usize = MAX_FOR_TOPIC / 2;

/// What asks to be sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Sender {
    Notice { team: Option<String> },
    Digest,
}

/// The topic's recent messages, and those that were promised a time in the next seconds.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Slots(Vec<(Timestamp, Sender)>);

impl Slots {
    /// Takes the first free slot, and returns the seconds until it. A team that is at its own limit gets none.
    fn take(&mut self, sender: &Sender, now: Timestamp) -> Option<i64> {
        self.0.retain(|(time, _)| now < time.plus(TEAM_SECONDS));
        let of_team = self.0.iter().filter(|(_, by)| by == sender).count();
        let room = match sender {
            Sender::Notice { .. } if of_team >= MAX_FOR_TEAM => return None,
            Sender::Notice { .. } => MAX_FOR_TOPIC,
            Sender::Digest => MAX_FOR_DIGESTS,
        };
        let wait = (0..=TOPIC_SECONDS).find(|&wait| {
            let start = now.plus(wait - TOPIC_SECONDS);
            self.0.iter().filter(|(time, _)| start < *time).count() < room
        })?;
        self.0.push((now.plus(wait), sender.clone()));
        Some(wait)
    }
}

impl<P: Ports> Invocation<'_, P> {
    /// Whether one message may go to the topic now. It waits up to two seconds for that.
    pub(super) async fn take_slot(&self, topic: Topic, sender: &Sender) -> Result<bool> {
        let key = Key::new(partition(topic), "slots");
        // Each lost race is a slot that someone else took.
        for _ in 0..MAX_FOR_TOPIC {
            let (mut slots, version) = self.shared::<Slots>(&key).await?;
            let Some(wait) = slots.take(sender, self.ports.now()) else {
                break;
            };
            if self.replace_shared(&key, &slots, version).await? {
                if wait > 0 {
                    self.ports.pause(wait).await;
                }
                return Ok(true);
            }
        }
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;

    fn team(name: impl ToString) -> Sender {
        Sender::Notice {
            team: Some(name.to_string()),
        }
    }

    #[test]
    fn a_noisy_team_leaves_another_all_its_notices() {
        let mut slots = Slots::default();
        let mut taken = |sender: Sender| {
            (0..20)
                .filter_map(|_| slots.take(&sender, Timestamp::UNIX_EPOCH))
                .collect::<Vec<_>>()
        };
        assert_eq!(taken(team("noisy")), [0; 5]);
        assert_eq!(taken(team("second")), [0; 5]);
        assert_eq!(taken(team("third")), [2; 5], "it waits for the topic");
    }

    #[test]
    fn no_two_seconds_have_more_than_ten_messages() {
        let mut dice = fastrand::Rng::with_seed(1);
        let mut slots = Slots::default();
        let mut now = Timestamp::UNIX_EPOCH;
        let mut sent = Vec::new();
        for _ in 0..5_000 {
            now += SignedDuration::from_millis(dice.i64(0..120));
            let sender = match dice.u8(0..40) {
                0..10 => Sender::Digest,
                number => team(number),
            };
            sent.extend(slots.take(&sender, now).map(|wait| now.plus(wait)));
        }
        sent.sort();
        assert!(sent.len() > 1_000, "{}", sent.len());
        assert!(sent.windows(11).all(|run| run[0].plus(2) <= run[10]));
    }
}
