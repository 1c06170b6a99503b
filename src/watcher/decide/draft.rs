//! The notice that a decision is putting together.

use jiff::Timestamp;

use crate::{
    domain::{
        model::{
            About, Finding, Fingerprint, Resolution, Severity, Status, Trigger, time::Seconds,
        },
        wording::{self, Aftermath},
    },
    watcher::record::{Intent, Open, Record},
};

pub(super) struct Draft {
    news: Vec<News>,
    /// Repairs to make before the notice goes out.
    pub intents: Vec<Intent>,
    ids: Ids,
}

struct News {
    finding: Finding,
    /// Who brought it about, where that is known.
    by: Option<Trigger>,
}

/// Gives ids to the findings that are new in one notice.
pub(super) struct Ids {
    about: About,
    notices: u64,
    now: Timestamp,
}

impl Ids {
    pub fn new(record: &Record, now: Timestamp) -> Self {
        Self {
            about: record.about.clone(),
            notices: record.notices,
            now,
        }
    }

    pub fn of(&self, finding: &Finding) -> Fingerprint {
        let Self {
            about,
            notices,
            now,
        } = self;
        Fingerprint::of(&(about, notices, now, finding.key(), finding.status))
    }
}

impl Draft {
    pub fn new(record: &Record, now: Timestamp) -> Self {
        Self {
            news: Vec::new(),
            intents: Vec::new(),
            ids: Ids::new(record, now),
        }
    }

    pub fn tell(&mut self, finding: Finding, by: Option<Trigger>) {
        self.news.push(News { finding, by });
    }

    /// Says something once. It is never open, so it never resolves.
    pub fn note(&mut self, mut finding: Finding, by: Option<Trigger>) {
        finding.id = self.ids.of(&finding);
        // One check may have two things to note about one subject.
        if self.news.iter().any(|news| news.finding.id == finding.id) {
            finding.id = Fingerprint::of(&(&finding.id, &finding.evidence));
        }
        self.tell(finding, by);
    }

    /// Puts the notice in the outbox, unless it has nothing to say. `prompt` is what prompted the check.
    pub fn announce(mut self, record: &mut Record, prompt: &Trigger) {
        if self.news.is_empty() {
            return;
        }
        self.news.sort_by_cached_key(|news| {
            (news.finding.status == Status::Resolved, news.finding.rank())
        });
        // Whoever is behind another finding is named, but only the leading finding's event is marked as the cause.
        let mut triggers = self.news.iter().map(|news| news.by.clone());
        let leads = triggers.next().flatten();
        let trigger = leads.unwrap_or_else(|| Trigger {
            caused: false,
            ..triggers.flatten().next().unwrap_or_else(|| prompt.clone())
        });
        let is_critical = |news: &News| news.finding.severity == Severity::Critical;
        let is_urgent = !self.news.iter().all(News::is_approved)
            && (self.news.iter().any(is_critical) || !trigger.is_sweep());

        let findings = self.news.into_iter().map(|news| news.finding).collect();
        let outgoing = record.announce(findings, trigger, self.ids.now);
        outgoing.urgent = is_urgent;
        outgoing.intents = self.intents;
    }
}

impl News {
    fn is_approved(&self) -> bool {
        let has_reason = self.by.as_ref().is_some_and(|by| by.reason.is_some());
        self.finding.status == Status::Noted && has_reason
    }
}

/// The trigger of an approved change: whoever made it, with the reason of whoever approved it.
pub(super) fn approved(by: Option<Trigger>, prompt: &Trigger, approval: &Trigger) -> Trigger {
    Trigger {
        reason: approval.reason.clone(),
        ..by.unwrap_or_else(|| prompt.clone())
    }
}

/// The last notice of a finding.
pub(super) fn resolved(open: Open, resolution: Resolution, ended: Timestamp) -> Finding {
    let exposed_seconds = open.since.seconds_until(ended).max(0);
    wording::resolved(
        open.finding,
        resolution,
        exposed_seconds,
        &Aftermath::default(),
    )
}
