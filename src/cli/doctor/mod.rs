//! `doctor`: what would keep a deployment silent, and how to mend it. `drill` asks some of the same questions.

mod brake;
pub(super) mod delivery;
pub(super) mod events;
mod fleet;
pub(super) mod function;
mod queue;

use anyhow::{Result, anyhow};
use clap::Args;
use serde::Serialize;
use serde_json::json;

use self::fleet::FleetIndex;
use super::{
    Exit, Format, Login,
    access::Access,
    deployment::{DEFAULT_STACK, Deployment},
    output,
};
use crate::{domain::model::text::visible, watcher::probe::Probe};

#[derive(Args)]
pub struct DoctorCommand {
    /// The deployment's CloudFormation stack
    #[arg(long, value_name = "NAME", default_value = DEFAULT_STACK)]
    stack: String,
    /// Have the function send one message to the e-mail topic, which also tries the topics' key
    #[arg(long)]
    send_test: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    access: Access,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "result", rename_all = "lowercase")]
pub(super) enum Diagnosis {
    Ok { summary: String },
    Problem { summary: String, fix: String },
    Unknown { summary: String },
}

fn ok(summary: impl Into<String>) -> Diagnosis {
    Diagnosis::Ok {
        summary: summary.into(),
    }
}

fn problem(summary: impl Into<String>, fix: impl Into<String>) -> Diagnosis {
    Diagnosis::Problem {
        summary: summary.into(),
        fix: fix.into(),
    }
}

fn unknown(cause: impl std::fmt::Display) -> Diagnosis {
    Diagnosis::Unknown {
        summary: format!("Could not tell: {}.", visible(&format!("{cause:#}"))),
    }
}

impl Diagnosis {
    /// A problem and its remedy.
    pub(super) fn trouble(self) -> Option<String> {
        match self {
            Self::Problem { summary, fix } => Some(format!("{summary} {fix}")),
            Self::Ok { .. } | Self::Unknown { .. } => None,
        }
    }

    fn exit(&self) -> Exit {
        match self {
            Self::Ok { .. } => Exit::Clean,
            Self::Problem { .. } => Exit::Findings,
            Self::Unknown { .. } => Exit::CouldNotTell,
        }
    }
}

#[derive(Serialize)]
struct Checked {
    check: &'static str,
    #[serde(flatten)]
    diagnosis: Diagnosis,
}

impl Checked {
    fn line(&self) -> String {
        let check = self.check;
        match &self.diagnosis {
            Diagnosis::Ok { summary } => {
                format!("{} {check:14}{summary}\n", output::good("ok     "))
            }
            Diagnosis::Unknown { summary } => {
                format!("{} {check:14}{summary}\n", output::doubtful("UNKNOWN"))
            }
            Diagnosis::Problem { summary, fix } => {
                format!(
                    "{} {check:14}{summary}\n{:22}{fix}\n",
                    output::bad("PROBLEM"),
                    ""
                )
            }
        }
    }
}

impl DoctorCommand {
    pub async fn run(self, login: &Login) -> Result<Exit> {
        let deployment = Deployment::of_stack(&self.stack, login).await?;
        let checks = self.examine(&deployment).await;
        match self.format {
            Format::Text => output::print(&checks.iter().map(Checked::line).collect::<String>())?,
            Format::Json => output::print_json(&json!({"checks": checks}))?,
        }
        let exits = checks.iter().map(|checked| checked.diagnosis.exit());
        Ok(exits.fold(Exit::Clean, Exit::max))
    }

    async fn examine(&self, deployment: &Deployment) -> Vec<Checked> {
        // Before the probe, whose own failure is not one of the recent ones.
        let errors = function::errors(deployment).await;
        let probe = Probe {
            send_test: self.send_test,
        };
        let answer = function::ProbeAnswer::ask(deployment, probe).await;
        let mut brake = brake::Demand::of(&answer);
        let fleet = FleetIndex::read(deployment, |bucket| brake.see(bucket)).await;
        let fleet = || fleet.as_ref().map_err(|cause| anyhow!("{cause:#}"));
        let trail = async { events::trails(&deployment.aws, fleet()?.regions(deployment)?).await };
        let backlog = async { queue::backlog(deployment, fleet()?.buckets).await };
        let brake = async {
            // It has seen every bucket only if the whole index was read.
            fleet()?;
            brake.judge(deployment, &self.access).await
        };
        let flags = &deployment.flags;
        let diagnoses = [
            ("function", Ok(function::runs(deployment, &answer))),
            ("release", Ok(function::release(&answer))),
            ("concurrency", function::concurrency(deployment).await),
            ("errors", errors),
            ("trail", trail.await),
            ("rules", events::rules(deployment).await),
            ("schedule", events::schedule(deployment).await),
            ("trigger", queue::trigger(deployment).await),
            ("backlog", backlog.await),
            ("dead-letters", queue::dead_letters(deployment).await),
            ("publish", Ok(delivery::publishing(deployment, &answer))),
            ("subscribers", delivery::subscribers(deployment).await),
            ("sweep", fleet::sweep(deployment).await),
            ("accounts", fleet().map(|fleet| fleet.of_accounts(flags))),
            ("regions", fleet().map(|fleet| fleet.of_regions(flags))),
            ("brake", brake.await),
        ];
        let checked = |(check, diagnosis): (_, Result<Diagnosis>)| Checked {
            check,
            diagnosis: diagnosis.unwrap_or_else(unknown),
        };
        diagnoses.into_iter().map(checked).collect()
    }
}
