//! Notices and digests, as each topic gets them.

mod alike;
mod chat;
pub mod digest;
#[cfg(test)]
mod tests;
pub mod text;

use std::collections::BTreeSet;

use crate::domain::model::{
    About, Attribute, Check, Message, Notice, Severity, Status, Topic, team::NO_TEAM,
};

/// SNS takes 262,144 bytes. The rest is for the attributes.
const MAX_BODY_BYTES: usize = 260_000;
const MAX_SUBJECT_LENGTH: usize = 99;

/// `flags` are what an offered `bucketwatch` command needs to find the deployment.
pub fn message(notice: &Notice, topic: Topic, flags: &str) -> Message {
    let label = notice
        .lead()
        .map_or_else(String::new, |lead| label(lead.severity, lead.status));
    let headline = text::headline(notice);
    // A drill's headline says what it is, and no word of alarm goes before that.
    let (subject, label) = match notice.drill {
        true => (subject(&headline), "DRILL".to_owned()),
        false => (subject(&format!("{label} {headline}")), label),
    };
    let body = match topic {
        Topic::Json => serde_json::to_string(&fitted(notice)).unwrap_or_default(),
        Topic::Text => text::email(notice, Room::EMAIL, flags),
        Topic::Chat => chat::post(
            &format!("{label} {}", notice.about.name()),
            &text::email(notice, chat::ROOM, flags),
        ),
    };
    Message {
        subject,
        body,
        attributes: attributes(notice),
    }
}

/// The notice with as many of its findings as fit one message, worst first, and a count of the rest.
pub fn fitted(notice: &Notice) -> Notice {
    fn size(value: &impl serde::Serialize) -> usize {
        serde_json::to_vec(value).map_or(0, |json| json.len() + 1)
    }
    let Notice {
        schema,
        about,
        id,
        time,
        severity,
        trigger,
        findings,
        omitted,
        drill,
    } = notice;
    let mut room = MAX_BODY_BYTES.saturating_sub(size(&(about, trigger)) + 256);
    let fits = |finding: &&_| {
        room.checked_sub(size(finding))
            .map(|left| room = left)
            .is_some()
    };
    let kept: Vec<_> = findings.iter().take_while(fits).cloned().collect();
    Notice {
        schema: *schema,
        about: about.clone(),
        id: id.clone(),
        time: *time,
        severity: *severity,
        trigger: trigger.clone(),
        omitted: omitted + findings.len() - kept.len(),
        findings: kept,
        drill: *drill,
    }
}

/// "CRITICAL" for what is open, else "RESTORED", "NOTED" or "RESOLVED".
pub fn label(severity: Severity, status: Status) -> String {
    match status {
        Status::Open => severity.to_string(),
        _ => status.to_string(),
    }
    .to_uppercase()
}

fn subject(text: &str) -> String {
    let mut ascii: String = text
        .chars()
        .map(|c| if matches!(c, ' '..='~') { c } else { '?' })
        .collect();
    if ascii.len() > MAX_SUBJECT_LENGTH {
        ascii.replace_range(MAX_SUBJECT_LENGTH - 3.., "...");
    }
    ascii
}

fn team_attribute(team: Option<&str>) -> Attribute {
    Attribute::Text(team.unwrap_or(NO_TEAM).to_owned())
}

fn needs_a_reader(status: Status) -> bool {
    matches!(status, Status::Open | Status::Noted)
}

/// The worst of the findings that are open or noted, so that the end of a bad one does not pass for an alarm beside
/// a small new one. With none of those, the worst of all.
fn severity_for_filters(findings: impl Iterator<Item = (Severity, Status)>) -> Severity {
    let worst = findings.max_by_key(|&(severity, status)| (needs_a_reader(status), severity));
    worst.map_or(Severity::Low, |(severity, _)| severity)
}

/// Whether someone should be woken for it. An approved change is `low`, be it a deletion.
fn pages(notice: &Notice) -> bool {
    !notice.drill
        && notice.findings.iter().any(|finding| {
            let is_deletion =
                finding.check == Check::BucketDeleted && finding.severity > Severity::Low;
            needs_a_reader(finding.status)
                && (finding.severity == Severity::Critical || is_deletion)
        })
}

/// With more than ten, a queue that takes raw messages would lose the notice.
fn attributes(notice: &Notice) -> Vec<(&'static str, Attribute)> {
    let text = |value: &dyn ToString| Attribute::Text(value.to_string());
    let checks: BTreeSet<String> = notice
        .findings
        .iter()
        .map(|finding| finding.check.to_string())
        .collect();
    let findings = notice.findings.iter();
    let severity = severity_for_filters(findings.map(|it| (it.severity, it.status)));
    let mut attributes = vec![
        ("severity", text(&severity)),
        ("page", text(&pages(notice))),
        ("team", team_attribute(notice.about.team())),
        ("status", text(&notice.status())),
        ("checks", Attribute::List(checks.into_iter().collect())),
    ];
    match &notice.about {
        About::Bucket { bucket } => attributes.extend([
            ("type", text(&"bucket")),
            ("bucket", text(&bucket.name)),
            ("account", text(&bucket.account)),
            ("region", text(&bucket.region)),
        ]),
        About::Account { account } => {
            attributes.extend([("type", text(&"account")), ("account", text(account))])
        }
    }
    attributes
}

/// How much text a message can hold, in the measure of whoever limits it.
#[derive(Clone, Copy)]
pub struct Room {
    left: usize,
    measure: fn(&str) -> usize,
}

impl Room {
    /// The margin is for the closing lines, which count what was left out.
    pub const EMAIL: Self = Self {
        left: MAX_BODY_BYTES - 1_000,
        measure: str::len,
    };

    /// Uses up the room for `text`, if there is enough.
    fn take(&mut self, text: &str) -> bool {
        self.left
            .checked_sub((self.measure)(text))
            .map(|left| self.left = left)
            .is_some()
    }
}
