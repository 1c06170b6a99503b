//! `history`: every notice, change, acceptance and approval of a bucket, with who, why and when.

use anyhow::{Context, Result, ensure};
use clap::Args;
use jiff::Timestamp;
use serde_json::json;

use super::{
    Exit, Format, Login, archive::Archive, bucket_name, deployment::Stack, output, progress,
};
use crate::{
    domain::{
        model::{
            Fingerprint, Notice, Trigger,
            text::{inline, listed, visible},
        },
        wording,
    },
    watcher::{
        handler::{
            history::Shelf,
            store::{self, Stored},
        },
        notify::text::{provenance, table},
        ports::Table,
        record::{Entry, Spell},
    },
};

#[derive(Args)]
pub struct HistoryCommand {
    #[arg(value_parser = bucket_name)]
    bucket: String,
    /// Print these earlier lifecycle rules, as `aws s3api` takes them. A notice or the history gives the fingerprint
    #[arg(long, value_name = "FINGERPRINT")]
    rules: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    stack: Stack,
}

impl HistoryCommand {
    pub async fn run(self, login: &Login) -> Result<Exit> {
        let aws = self.stack.find(login).await?.aws;
        let name = &self.bucket;
        if let Some(fingerprint) = &self.rules {
            return print_rules(&aws, name, &fingerprint.as_str().into()).await;
        }
        let waiting = progress::bar("Reading the history", None);
        let mut archive = Archive::new(Timestamp::now());
        let file = archive.fetch(&aws, &store::bucket_partition(name)).await?;
        drop(waiting);
        ensure!(
            !file.is_empty(),
            "the deployment does not know a bucket {name}"
        );
        let entries = file.entries();
        match self.format {
            Format::Json => output::print_json(&json!({"bucket": name, "history": entries}))?,
            Format::Text if entries.is_empty() && file.skipped.is_empty() => {
                output::print(&format!("Nothing has been said or decided about {name}.\n"))?;
            }
            Format::Text => {
                let blocks: Vec<String> = entries.into_iter().map(in_words).collect();
                output::print(&blocks.join("\n"))?;
            }
        }
        file.skipped
            .iter()
            .for_each(|it| output::aside(&it.sentence()));
        Ok(if file.skipped.is_empty() {
            Exit::Clean
        } else {
            Exit::CouldNotTell
        })
    }
}

async fn print_rules(table: &impl Table, name: &str, id: &Fingerprint) -> Result<Exit> {
    let partition = store::bucket_partition(name);
    // Rules stay in the record until the function has written them to the history.
    let stored = Stored::load(table, &partition).await?;
    let rules = match stored.and_then(|it| it.record.rules.0.get(id).cloned()) {
        Some(rules) => Some(rules),
        None => {
            Shelf::read(table, &partition, Timestamp::now())
                .await?
                .rules(table, id)
                .await?
        }
    };
    let rules =
        rules.with_context(|| format!("the history of {name} has no rules of that fingerprint"))?;
    output::print_rules(&rules)?;
    Ok(Exit::Clean)
}

fn in_words(entry: &Entry) -> String {
    let (what, by, lines) = match entry {
        Entry::Notice { notice, .. } => (
            format!("Notice {}", notice.id),
            Some(&notice.trigger),
            findings(notice),
        ),
        Entry::Acceptance {
            by, fingerprint, ..
        } => (
            format!("Accepted the state {fingerprint}"),
            Some(by),
            Vec::new(),
        ),
        Entry::Revocation { by, .. } => ("Took the approval back".to_owned(), Some(by), Vec::new()),
        Entry::Approval {
            by, until, changes, ..
        } => {
            let changes = changes.iter().map(|it| visible(it).into_owned());
            (
                format!("Approved a change until {until}"),
                Some(by),
                changes.collect(),
            )
        }
        Entry::Change {
            setting,
            removed,
            added,
            by,
            exemptions,
            ..
        } => {
            let mut lines = differences(removed, added);
            lines.extend(
                exemptions
                    .iter()
                    .map(|it| format!("Under the exemption: {}", it.whole_reason())),
            );
            (format!("Change of {setting}, {}", calls(by)), None, lines)
        }
        Entry::Rules { replaced, .. } => (
            "Lifecycle rules were replaced".to_owned(),
            None,
            vec![format!("To print them, add: --rules {}", replaced.exact)],
        ),
        Entry::Harm { set, .. } => {
            let until = set.until.map(|until| format!(" until {until:.0}"));
            let stood = format!(
                "They stood from {:.0}{}.",
                set.since,
                until.unwrap_or_default()
            );
            (
                format!(
                    "Harmful rules of the incident {} ({})",
                    set.incident, set.kind
                ),
                None,
                vec![
                    stood,
                    format!("To print them, add: --rules {}", set.rules.exact),
                ],
            )
        }
        Entry::Spell { spell, deleted, .. } => {
            let end = if *deleted {
                "Found deleted"
            } else {
                "Watched differently from now on"
            };
            (
                format!("{end}. Since {:.0}, it had:", spell.from),
                None,
                coverage(spell),
            )
        }
    };
    let lines: String = lines.iter().map(|line| format!("  {line}\n")).collect();
    let by = by
        .map(|by| table(&provenance(by), "  "))
        .unwrap_or_default();
    format!(
        "{} {what}\n{lines}{by}",
        output::bold(&format!("{:.0}", entry.time()))
    )
}

fn findings(notice: &Notice) -> Vec<String> {
    let mut lines = Vec::new();
    for finding in &notice.findings {
        let badge = output::badge(finding.severity, finding.status);
        lines.push(format!("{badge} {}: {}", finding.title(), finding.summary));
        let brake = finding.brake.iter().map(wording::brake::headline);
        lines.extend(brake.map(|headline| format!("  Brake: {headline}")));
    }
    if notice.omitted > 0 {
        lines.push(format!("and {} more", notice.omitted));
    }
    lines
}

fn coverage(Spell { coverage, .. }: &Spell) -> Vec<String> {
    let mut lines = Vec::from_iter(coverage.blind.iter().map(|it| it.sentence("bucket")));
    lines.push(match &coverage.policies[..] {
        [] => "No policy".to_owned(),
        names => format!(
            "Policies: {}",
            listed(names.iter().map(|it| inline(it)), "and")
        ),
    });
    lines.extend(
        coverage
            .team
            .iter()
            .map(|team| format!("Team: {}", inline(team))),
    );
    lines.extend(
        coverage
            .exempted
            .iter()
            .map(|title| format!("Exempted: {title}")),
    );
    let exemptions = coverage.exemptions.iter();
    lines.extend(exemptions.map(|it| format!("Exemption ({}): {}", it.end(), it.whole_reason())));
    lines
}

/// What a change did, as lines that are safe to print.
pub fn differences(removed: &[String], added: &[String]) -> Vec<String> {
    let removed = removed.iter().map(|line| format!("was: {}", visible(line)));
    let added = added.iter().map(|line| format!("now: {}", visible(line)));
    let mut lines: Vec<String> = removed.chain(added).collect();
    if lines.is_empty() {
        lines.push("written anew, to the same effect".to_owned());
    }
    lines
}

/// "by ARN (PutBucketTagging)", for each caller.
pub fn calls(events: &[Trigger]) -> String {
    let mut calls: Vec<String> = events
        .iter()
        .map(|by| format!("{} ({})", by.who(), inline(&by.event)))
        .collect();
    calls.dedup();
    if calls.is_empty() {
        return "with no call on record".to_owned();
    }
    format!("by {}", calls.join(", then "))
}
