//! Writing to the terminal: coloured on one, and plain in a pipe.

use std::io::{BufWriter, ErrorKind, Write};

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};

use serde::Serialize;

use crate::{
    domain::model::{Finding, Notice, Severity, Status},
    domain::model::{Lifecycle, rules::MinimumSize},
    watcher::notify::{Room, label, text},
};

pub fn print(text: &str) -> Result<()> {
    write(anstream::stdout(), text)
}

/// For what has no colours, such as JSON or HTML. It keeps every byte.
pub fn print_raw(text: &str) -> Result<()> {
    write(std::io::stdout(), text)
}

/// The document is written as it is made, since as text it can be many times the size of the value.
pub fn print_json(value: &impl Serialize) -> Result<()> {
    let mut output = BufWriter::new(std::io::stdout().lock());
    let mut print = || {
        serde_json::to_writer_pretty(&mut output, value)?;
        writeln!(output)?;
        output.flush()
    };
    finish(print())
}

fn write(mut output: impl Write, text: &str) -> Result<()> {
    finish(output.write_all(text.as_bytes()))
}

/// A reader that has had enough, such as `head`, is no error.
fn finish(written: std::io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the output"),
    }
}

/// A line on standard error.
pub fn aside(line: &str) {
    _ = writeln!(anstream::stderr(), "{line}");
}

fn styled(style: Style, text: &str) -> String {
    format!("{style}{text}{style:#}")
}

/// Prints rules as the file that `aws s3api` takes, and says aside what that file cannot hold.
pub fn print_rules(lifecycle: &Lifecycle) -> Result<()> {
    print_json(&serde_json::json!({"Rules": lifecycle.rules}))?;
    let minimum = lifecycle.minimum_size;
    if lifecycle.rules.is_empty() {
        aside("There are no rules. To go back to that, run `aws s3api delete-bucket-lifecycle`.");
    } else if minimum != MinimumSize::default() {
        aside(&format!(
            "Put these back with --transition-default-minimum-object-size {minimum}"
        ));
    }
    Ok(())
}

pub fn bold(text: &str) -> String {
    styled(Style::new().bold(), text)
}

pub fn faint(text: &str) -> String {
    styled(Style::new().dimmed(), text)
}

pub fn good(text: &str) -> String {
    styled(AnsiColor::Green.on_default().bold(), text)
}

pub fn bad(text: &str) -> String {
    styled(AnsiColor::Red.on_default().bold(), text)
}

pub fn doubtful(text: &str) -> String {
    styled(AnsiColor::Yellow.on_default().bold(), text)
}

/// "CRITICAL" and the like, in its colour.
pub fn badge(severity: Severity, status: Status) -> String {
    let paint = match (status, severity) {
        (Status::Resolved | Status::Restored, _) => good,
        (_, Severity::Critical | Severity::High) => bad,
        (_, Severity::Medium) => doubtful,
        (_, Severity::Low) => bold,
    };
    paint(&label(severity, status))
}

pub fn finding(finding: &Finding) -> String {
    let badge = if finding.exemption.is_some() {
        faint("EXEMPTED")
    } else {
        badge(finding.severity, finding.status)
    };
    let sentences: String = text::sentences(finding)
        .map(|sentence| format!("  {sentence}\n"))
        .collect();
    format!(
        "{badge} {}\n{sentences}{}",
        text::heading(finding),
        text::table(&text::details(finding), "  ")
    )
}

/// The e-mail, under a coloured label.
pub fn notice(notice: &Notice) -> String {
    let badge = notice
        .lead()
        .map(|lead| badge(lead.severity, lead.status))
        .unwrap_or_default();
    let email = text::email(notice, Room::EMAIL, "");
    let (headline, rest) = email.split_once('\n').unwrap_or((&email, ""));
    format!("{badge} {}\n{rest}", bold(headline))
}
