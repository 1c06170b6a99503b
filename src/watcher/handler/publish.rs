//! Publishing, and telling the other topics when one is broken. Its own subscribers cannot be told, and would take the
//! silence for peace.

use anyhow::Result;
use jiff::Timestamp;
use tracing::warn;

use super::{Invocation, pace::Sender, shared::partition};
use crate::{
    domain::{
        checks,
        model::{
            About, Fingerprint, Message, Notice, Topic, Trigger,
            time::{DAY, Seconds},
        },
        wording::{self, Voice},
    },
    watcher::{
        notify,
        ports::{Answer, Failure, Key, Ports},
    },
};

/// If no other topic could be told either, the next failure after so many seconds tries again.
const RETRY_SECONDS: i64 = 300;

impl<P: Ports> Invocation<'_, P> {
    /// A refusal shows that the topic is broken. Any other failure does so only if the message `is_overdue`.
    pub(super) async fn publish(
        &self,
        topic: Topic,
        message: &Message,
        is_overdue: bool,
    ) -> Answer<()> {
        let answer = self.ports.publish(topic, message).await;
        if let Err(failure) = &answer
            && (is_overdue || matches!(failure, Failure::Refused(_)))
            && let Err(cause) = self.tell_the_others(topic, failure).await
        {
            warn!(%topic, cause = format!("{cause:#}"), "cannot say that a topic is broken");
        }
        answer
    }

    /// Once a day for each broken topic, however many buckets have notices for it.
    async fn tell_the_others(&self, broken: Topic, failure: &Failure) -> Result<()> {
        let now = self.ports.now();
        let key = Key::new(partition(broken), "broken");
        let (told_until, version) = self.shared::<Option<Timestamp>>(&key).await?;
        let is_told = told_until.is_some_and(|until| now < until);
        if is_told
            || !self
                .replace_shared(&key, &now.plus(RETRY_SECONDS), version)
                .await?
        {
            return Ok(());
        }
        let notice = self.notice_of(broken, failure, now);
        let mut has_told_one = false;
        for &topic in self.setup.topics.iter().filter(|topic| **topic != broken) {
            if topic == Topic::Json || self.take_slot(topic, &Sender::Digest).await? {
                let message = notify::message(&notice, topic, &self.setup.config.command_flags);
                has_told_one |= self.ports.publish(topic, &message).await.is_ok();
            }
        }
        if has_told_one {
            self.replace_shared(&key, &now.plus(DAY), version + 1)
                .await?;
        }
        Ok(())
    }

    fn notice_of(&self, broken: Topic, failure: &Failure, now: Timestamp) -> Notice {
        let violation = checks::undeliverable(broken, &failure.to_string());
        let mut finding = wording::finding(&violation, Voice::Happened, now);
        let id = Fingerprint::of(&(self.account, broken, now));
        finding.id = id.clone();
        let about = About::Account {
            account: self.account.to_owned(),
        };
        let trigger = Trigger {
            event: "Publish".to_owned(),
            ..Trigger::default()
        };
        Notice::new(about, id, now.whole_second(), trigger, vec![finding])
    }
}
