//! The e-mail. It is written for someone woken at night: its first two lines say what will be lost, and whether for good.

use std::fmt::Write;

use super::{Room, label};
use crate::domain::{
    lifecycle::words::size,
    model::{
        About, Example, Finding, Notice, Status, Trigger,
        text::{counted, inline, listed, quoted, visible},
    },
    wording,
};

/// Nobody reads more in an e-mail.
const MAX_FINDINGS: usize = 50;

pub fn headline(notice: &Notice) -> String {
    format!(
        "{}{}: {}",
        if notice.drill { "DRILL " } else { "" },
        notice.about.name(),
        notice.lead().map_or("", |lead| &lead.summary)
    )
}

pub fn email(notice: &Notice, mut room: Room, flags: &str) -> String {
    let Some(lead) = notice.lead() else {
        return headline(notice);
    };
    let mut text = format!("{}\n{}\n\n", headline(notice), second_line(notice, lead));
    let mut facts = Vec::new();
    if let About::Bucket { bucket } = &notice.about {
        facts.push((
            "Bucket",
            format!(
                "{} in account {}, {}",
                bucket.name, bucket.account, bucket.region
            ),
        ));
    }
    facts.extend(provenance(&notice.trigger));
    text += &table(&facts, "");
    room.take(&text);

    let others = notice
        .findings
        .iter()
        .filter(|finding| !std::ptr::eq(*finding, lead));
    let mut left_out = notice.findings.len() + notice.omitted;
    for finding in std::iter::once(lead).chain(others).take(MAX_FINDINGS) {
        let mut block = format!(
            "\n{} {}\n",
            label(finding.severity, finding.status),
            heading(finding)
        );
        if !std::ptr::eq(finding, lead) {
            sentences(finding).for_each(|sentence| _ = writeln!(block, "  {sentence}"));
        }
        let whole = block.clone() + &table(&details(finding), "  ");
        let short = || block + &table(&details(&without_undo(finding)), "  ");
        let mut choices = [whole].into_iter().chain(std::iter::once_with(short));
        let Some(block) = choices.find(|block| room.take(block)) else {
            break;
        };
        text += &block;
        left_out -= 1;
    }
    if left_out > 0 {
        _ = writeln!(
            text,
            "\n{} did not fit. To see all that are open, run: bucketwatch status{flags}",
            counted(left_out as u64, "more finding")
        );
    }
    text + &format!("\nbucketwatch notice {}, {}\n", notice.id, notice.time)
}

/// Whether the harm was stopped, if the brake had a part in it, and what it costs.
fn second_line(notice: &Notice, lead: &Finding) -> String {
    let consequence = lead.consequence.as_ref().unwrap_or(&lead.fix);
    let is_braked = notice.findings.iter().any(|it| it.brake.is_some());
    match &lead.brake {
        Some(brake) => format!("{} {consequence}", wording::brake::headline(brake)),
        None if is_braked && lead.status == Status::Open => {
            format!("Not all of this was stopped: see below. {consequence}")
        }
        None => consequence.clone(),
    }
}

/// For a chat message, which may have no room for the rules that an undo carries.
fn without_undo(finding: &Finding) -> Finding {
    let mut finding = finding.clone();
    if !finding.undo.is_empty() {
        finding.undo = vec![
            "(too long for this message: the JSON notice and `bucketwatch status` have it)"
                .to_owned(),
        ];
    }
    finding
}

/// "lifecycle-widened (expired), policy artifact-store".
pub fn heading(finding: &Finding) -> String {
    let mut heading = finding.title();
    if finding.status != Status::Open {
        _ = write!(heading, ", {}", finding.severity);
    }
    if !finding.policy.is_empty() {
        _ = write!(heading, ", policy {}", inline(&finding.policy));
    }
    heading
}

/// What is wrong, and what follows from it.
pub fn sentences(finding: &Finding) -> impl Iterator<Item = &String> {
    std::iter::once(&finding.summary).chain(&finding.consequence)
}

/// The rest of a finding as labelled lines. A command has a line to itself, with no label, so that it can be copied.
pub fn details(finding: &Finding) -> Vec<(&'static str, String)> {
    let is_done = finding.status == Status::Resolved;
    let labelled = [
        ("Before", finding.before.clone()),
        ("After", finding.after.clone()),
        (
            "Example",
            finding.example.as_ref().filter(|_| !is_done).map(example),
        ),
        (
            "Brake",
            finding.brake.as_ref().map(wording::brake::headline),
        ),
        ("Left as is", finding.restore_error.clone()),
        ("Exempted", finding.exemption.clone()),
        (
            "Do now",
            finding.exemption.is_none().then(|| finding.fix.clone()),
        ),
    ];
    let mut lines: Vec<_> = labelled
        .into_iter()
        .filter_map(|(label, text)| Some((label, text?)))
        .collect();
    if !finding.undo.is_empty() {
        let which = if finding.status == Status::Open {
            "accepted"
        } else {
            "earlier"
        };
        lines.push(("Undo", format!("To put the {which} rules back:")));
        lines.extend(finding.undo.iter().map(|command| ("", command.clone())));
    }
    if let Some(command) = &finding.rescue {
        let purpose = "To count the objects that are hidden, and see how to bring them back:";
        lines.extend([("Rescue", purpose.to_owned()), ("", command.clone())]);
    }
    if let Some(command) = &finding.accept {
        lines.extend([
            (
                "If meant",
                "To see the change, and how to accept it:".to_owned(),
            ),
            ("", command.clone()),
        ]);
    }
    lines
}

fn example(
    Example {
        key,
        tags,
        size: bytes,
        ..
    }: &Example,
) -> String {
    let tags = listed(
        tags.iter()
            .map(|(key, value)| format!("{}={}", inline(key), inline(value))),
        "and",
    );
    let tags = if tags.is_empty() {
        "with no tags".to_owned()
    } else {
        format!("tagged {tags}")
    };
    format!("an object {} of {} {tags}", quoted(key), size(*bytes))
}

/// Who did it and with what. Whoever only prompted the check is not named.
pub fn provenance(trigger: &Trigger) -> Vec<(&'static str, String)> {
    let Trigger {
        event,
        event_id,
        shared_event_id: _,
        time,
        actor: _,
        session,
        tool,
        reason,
        caused,
    } = trigger;
    let part = |lead: &str, text: &Option<String>| {
        text.as_ref()
            .map(|text| format!("{lead}{}", visible(text)))
            .unwrap_or_default()
    };
    let call = format!(
        "{}{}{}",
        inline(event),
        part(" at ", &time.map(|time| time.to_string())),
        part(", event ", event_id)
    );
    let who = trigger.who();
    let mut lines = match event.as_str() {
        _ if *caused => {
            let session = session.as_deref().map(quoted);
            vec![
                (
                    "Changed by",
                    format!(
                        "{who}{}{}",
                        part(", session ", &session),
                        part(", with ", tool)
                    ),
                ),
                ("Call", call),
            ]
        }
        "manual" if reason.is_some() => vec![("Decided by", who)],
        "manual" => vec![("Found by", "a check on request".to_owned())],
        "sweep" => vec![("Found by", "a sweep".to_owned())],
        _ => vec![(
            "Found by",
            format!("a check after {call}, which need not be the cause"),
        )],
    };
    lines.extend(
        reason
            .as_deref()
            .map(|reason| ("Reason", visible(reason).into_owned())),
    );
    lines
}

pub fn table(lines: &[(&str, String)], indent: &str) -> String {
    lines.iter().fold(String::new(), |text, (label, line)| {
        text + &format!("{indent}{label:12}{line}\n")
    })
}
