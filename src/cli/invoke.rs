//! `invoke`: events from files, played on a sandbox.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;

use super::{Exit, Format, output, progress};
use crate::{
    domain::{
        model::{
            Status,
            text::{counted, visible},
        },
        policy::{BrakeMode, BrakeSwitch, Policy},
    },
    files,
    watcher::{
        event::{Request, requests_in},
        handler::Setup,
        replay::Replay,
        sandbox::SandboxFile,
    },
};

/// Unpacked. CloudTrail's own files end at 50 MB.
const MAX_LOG_BYTES: u64 = 64 << 20;
/// More reasons than this for ignoring records are only counted.
const MAX_REASONS: usize = 5;

#[derive(Args)]
pub struct InvokeCommand {
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    /// The account before the first event [default: empty]
    #[arg(long, value_name = "FILE")]
    sandbox: Option<PathBuf>,
    /// Put tags back, as with RESTORE_TAGS. Only the sandbox in memory changes
    #[arg(long)]
    restore: bool,
    /// Switch harmful rules off and versioning back on, as with BRAKE=on for every bucket. Only the sandbox changes
    #[arg(long)]
    brake: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// EventBridge events, CloudTrail records or log files, or the output of `aws cloudtrail lookup-events`; alone, in a list or one on each line; `-` is standard input
    #[arg(value_name = "EVENT", required = true)]
    events: Vec<PathBuf>,
}

impl InvokeCommand {
    pub async fn run(self) -> Result<Exit> {
        let mut setup = Setup::new(Policy::load(&self.policy)?);
        setup.config.restore_tags = self.restore;
        if self.brake {
            setup.config.brake = BrakeSwitch::new(BrakeMode::On, "*")?;
        }
        let file = self
            .sandbox
            .as_deref()
            .map(SandboxFile::load)
            .transpose()?
            .unwrap_or_default();
        let mut requests = Vec::new();
        let mut ignored = Vec::new();
        for path in &self.events {
            for request in read_requests(path)? {
                match request {
                    Request::Ignored(why) => ignored.push(why),
                    Request::Unplaced(call) if call.ends_with("Resource") => {
                        ignored.push(format!("the {call} record names no bucket"))
                    }
                    request => requests.push(request),
                }
            }
        }
        let requests = in_order(requests);
        let played = counted(requests.len() as u64, "event");

        let (mut replay, open_before) =
            Replay::start(setup, file, requests.iter().find_map(Request::event)).await?;
        for request in
            progress::bar("Playing events", Some(requests.len())).wrap_iter(requests.into_iter())
        {
            replay.play(request).await?;
        }
        let notices = replay.finish().await?;

        let mut remarks = replay.remarks;
        remarks.extend(
            ignored
                .iter()
                .take(MAX_REASONS)
                .map(|why| format!("Ignored: {}.", visible(why))),
        );
        remarks.extend(
            ignored
                .len()
                .checked_sub(MAX_REASONS + 1)
                .map(|rest| format!("Ignored {}.", counted(rest as u64 + 1, "more record"))),
        );
        if self.format == Format::Json {
            output::print_json(
                &json!({"notices": notices, "open_before": open_before, "ignored": ignored.len(), "remarks": remarks}),
            )?;
        } else {
            let summary = format!(
                "{} from {played}. Before the first, {} open.",
                counted(notices.len() as u64, "notice"),
                match open_before {
                    1 => "1 finding was".to_owned(),
                    count => format!("{count} findings were"),
                }
            );
            let parts = notices
                .iter()
                .map(output::notice)
                .chain(remarks)
                .chain([output::bold(&summary)]);
            output::print(&parts.map(|part| part + "\n").collect::<String>())?;
        }
        Ok(Exit::found(
            notices
                .iter()
                .any(|notice| notice.status() != Status::Resolved),
        ))
    }
}

fn read_requests(path: &Path) -> Result<Vec<Request>> {
    requests_in(&files::read_text(path, MAX_LOG_BYTES)?)
        .with_context(|| format!("{} is not an event", files::shown(path)))
}

/// By time. One without a time stays behind the one that it was given after.
fn in_order(requests: Vec<Request>) -> Vec<Request> {
    let mut last = None;
    let mut timed: Vec<_> = Vec::new();
    for request in requests {
        last = request
            .event()
            .and_then(|event| event.trigger.time)
            .or(last);
        timed.push((last, request));
    }
    timed.sort_by_key(|(time, _)| *time);
    timed.into_iter().map(|(_, request)| request).collect()
}
