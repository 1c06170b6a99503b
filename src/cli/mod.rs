//! The command line, a file for each command.

mod accept;
mod access;
mod approve;
mod approver;
mod archive;
mod audit;
mod changes;
mod demo;
mod deploy;
mod deployment;
mod diff;
mod doctor;
mod drill;
mod explain;
mod history;
mod html;
mod impact;
mod incidents;
mod init;
mod invoke;
mod plan;
mod progress;
mod report;
mod rescue;
mod scan;
mod selection;
mod status;
mod survey;
mod time;

use std::{path::PathBuf, process::ExitCode};

use annotate_snippets::Renderer;
use anyhow::Result;
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};

use crate::{
    aws::Aws,
    domain::{
        model::{
            Bucket, is_account, is_bucket_name,
            text::{counted, visible},
        },
        policy::{Policy, PolicyError, Scrutiny},
    },
    files,
    terminal::output::{self, print},
};

#[derive(Parser)]
#[command(
    version,
    about,
    after_help = "Exit status: 0 nothing found, 1 findings, 2 could not tell."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    login: Login,
}

#[derive(Subcommand)]
enum Command {
    /// Play four incidents on a built-in sandbox. Needs no AWS account
    Demo(demo::DemoCommand),
    /// Write a first policy, from an account as it is
    Init(init::InitCommand),
    /// Check a policy
    Validate { policy: PathBuf },
    /// Judge buckets as they are now. Writes and publishes nothing
    Scan(scan::ScanCommand),
    /// Say what lifecycle rules do, draw it, and point out likely mistakes
    Explain(explain::ExplainCommand),
    /// Count the real objects that a change of rules deletes or archives sooner
    Impact(impact::ImpactCommand),
    /// Bring back the objects that a harmful rule hid. Changes nothing without --apply
    Rescue(rescue::RescueCommand),
    /// Show when a bucket had harmful rules, in the form that rescue takes
    Incidents(incidents::IncidentsCommand),
    /// Compare two lifecycle files by what they do to objects
    Diff(diff::DiffCommand),
    /// Judge a change before it is made: Terraform, OpenTofu, CloudFormation, SAM or CDK
    Plan(plan::PlanCommand),
    /// Play CloudTrail events on a sandbox, through the function's own handler
    Invoke(invoke::InvokeCommand),
    /// Create or update the deployment, in one account or many
    Deploy(deploy::DeployCommand),
    /// Prove that a change reaches you, on an empty bucket of its own
    Drill(drill::DrillCommand),
    /// Show a deployment's open findings, or one bucket's accepted and present state
    Status(status::StatusCommand),
    /// Announce a change to many buckets, so that it pages nobody
    Approve(approve::ApproveCommand),
    /// Accept a bucket's present state, or one change on many buckets
    Accept(accept::AcceptCommand),
    /// Show every notice, change, acceptance and approval of a bucket
    History(history::HistoryCommand),
    /// Say whether each bucket was watched and in order for a period, from what was recorded then
    Audit(audit::AuditCommand),
    /// Check a deployment for what would keep it silent
    Doctor(doctor::DoctorCommand),
    /// Print the policy's JSON Schema, for editors
    Schema,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
#[command(next_help_heading = "AWS")]
struct Login {
    /// A profile of the AWS configuration, SSO profiles too
    #[arg(long, global = true, value_name = "NAME")]
    profile: Option<String>,
    /// The region of the deployment, in place of the profile's
    #[arg(long, global = true, value_parser = region)]
    region: Option<String>,
}

impl Login {
    async fn aws(&self) -> Result<Aws> {
        Aws::for_person(self.profile.as_deref(), self.region.as_deref()).await
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Clean = 0,
    Findings = 1,
    CouldNotTell = 2,
}

impl Exit {
    fn found(any: bool) -> Self {
        if any { Self::Findings } else { Self::Clean }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

/// Runs the command that this process was given.
#[tokio::main(worker_threads = 4)]
pub async fn run_command_line() -> ExitCode {
    let Cli { command, login } = Cli::parse();
    let exit = command.run(&login).await.unwrap_or_else(|error| {
        output::aside(&match error.downcast_ref::<PolicyError>() {
            Some(mistakes) => mistakes.render(&Renderer::styled()),
            None => format!(
                "{} {}",
                output::bad("error:"),
                visible(&format!("{error:#}"))
            ),
        });
        Exit::CouldNotTell
    });
    ExitCode::from(exit as u8)
}

impl Command {
    async fn run(self, login: &Login) -> Result<Exit> {
        match self {
            Self::Demo(demo) => demo.run().await,
            Self::Init(init) => init.run(login).await,
            Self::Validate { policy } => validate(&policy),
            Self::Scan(scan) => scan.run(login).await,
            Self::Explain(explain) => explain.run(login).await,
            Self::Impact(impact) => impact.run(login).await,
            Self::Incidents(incidents) => incidents.run(login).await,
            Self::Rescue(rescue) => rescue.run(login).await,
            Self::Diff(diff) => diff.run(),
            Self::Plan(plan) => plan.run(login).await,
            Self::Invoke(invoke) => invoke.run().await,
            Self::Deploy(deploy) => deploy.run(login).await,
            Self::Drill(drill) => drill.run(login).await,
            Self::Status(status) => status.run(login).await,
            Self::Approve(approve) => approve.run(login).await,
            Self::Accept(accept) => accept.run(login).await,
            Self::History(history) => history.run(login).await,
            Self::Audit(audit) => audit.run(login).await,
            Self::Doctor(doctor) => doctor.run(login).await,
            Self::Schema => {
                output::print_json(&schemars::schema_for!(Policy)).map(|()| Exit::Clean)
            }
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "bucketwatch", &mut script);
                print(&String::from_utf8(script)?).map(|()| Exit::Clean)
            }
        }
    }
}

fn validate(path: &std::path::Path) -> Result<Exit> {
    let (policy, warnings) = Policy::load_with(path, Scrutiny::Validate)?;
    if !warnings.is_empty() {
        output::aside(&warnings.render(&Renderer::styled()));
    }
    let policies = match policy.policies.len() {
        1 => "1 policy".to_owned(),
        count => format!("{count} policies"),
    };
    let exemptions = counted(policy.exemptions.len() as u64, "exemption");
    print(&format!(
        "{} {}: {policies}, {exemptions}\n",
        output::good("Valid"),
        files::shown(path)
    ))?;
    Ok(Exit::Clean)
}

/// Takes `s3://NAME/` too, as people paste it.
fn bucket_name(text: &str) -> Result<String, &'static str> {
    let name = text
        .strip_prefix("s3://")
        .map_or(text, |name| name.trim_end_matches('/'));
    is_bucket_name(name)
        .then(|| name.to_owned())
        .ok_or("not the name of a bucket")
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some(("ParameterKey", _)) => {
            Err("write KEY=VALUE, without ParameterKey and ParameterValue")
        }
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err("write KEY=VALUE"),
    }
}

fn account(text: &str) -> Result<String, &'static str> {
    is_account(text)
        .then(|| text.to_owned())
        .ok_or("an account's id has twelve digits")
}

fn region(text: &str) -> Result<String, &'static str> {
    Bucket::is_region(text)
        .then(|| text.to_owned())
        .ok_or("not a region such as eu-west-1")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_commands_are_well_formed() {
        Cli::command().debug_assert();
    }

    #[test]
    fn a_bucket_may_be_given_as_its_url() {
        assert_eq!(
            ["logs", "s3://logs", "s3://logs/"].map(bucket_name),
            [0; 3].map(|_| Ok("logs".to_owned()))
        );
        assert!(bucket_name("s3://logs/app/").is_err());
    }
}
