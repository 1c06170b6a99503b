//! What `accept --change` needs of a record beyond a plain acceptance.

use jiff::Timestamp;

use crate::{
    domain::{
        lifecycle::Disarmed,
        model::{Setting, Settings, Trigger},
    },
    watcher::record::{Record, RulesId, Value},
};

/// A bucket is in one group for each setting and tag that has changed, and seldom in more than a few at a time.
const MAX_REMEMBERED: usize = 8;

impl Record {
    /// What the brake has switched off in the rules that were last read.
    pub fn braked_rules(&self) -> Option<Disarmed> {
        self.braked_in(&self.last_read())
    }

    /// The same for another read, such as a person's own.
    pub fn braked_in(&self, read: &Settings) -> Option<Disarmed> {
        self.braked(read.lifecycle.as_ref()?)
    }

    /// The last read, with the rules that the brake switched off as their author wrote them.
    pub fn as_authored(&self) -> Settings {
        let mut read = self.last_read();
        if let Some(braked) = self.braked_rules() {
            read.lifecycle = Some(braked.read().clone());
        }
        read
    }

    /// Whether the rules newly break a floor with `brake`, so that nobody can accept them.
    pub fn has_forbidden_rules(&self) -> bool {
        let authored = self
            .as_authored()
            .lifecycle
            .map(|rules| RulesId::of(&rules));
        authored.is_some() && authored == self.memory.chronicle.forbidden
    }

    /// A person accepts one tag as it was last read. The other tags stay as they were accepted.
    pub fn accept_tag(&mut self, key: &str, by: &Trigger, now: Timestamp) {
        let Some(mut tags) = self.last_read().tags else {
            return;
        };
        self.memory.watches[Setting::Tags].accept_part(key, tags.remove(key).map(Value::Text), now);
        for open in &mut self.open {
            if open.can_be_accepted
                && open.finding.setting() == Some(Setting::Tags)
                && open.finding.subject == key
            {
                open.accepted_by = Some(by.clone());
            }
        }
    }

    pub fn note_accepted_change(&mut self, group: &str) {
        self.accepted_changes.retain(|earlier| earlier != group);
        self.accepted_changes.insert(0, group.to_owned());
        self.accepted_changes.truncate(MAX_REMEMBERED);
    }

    pub fn has_accepted_change(&self, group: &str) -> bool {
        self.accepted_changes.iter().any(|earlier| earlier == group)
    }
}
