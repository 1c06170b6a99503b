//! `plan`: a change, judged before it is made.

mod approve;
mod input;
mod location;
mod markdown;
mod report;
mod sarif;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, ValueEnum};
use jiff::Timestamp;

use self::{
    input::Input,
    location::Location,
    report::{PlanReport, Strictness},
};
use super::{
    Exit, Login,
    approver::Approver,
    deployment::{Stack, reason},
    output, progress,
};
use crate::{domain::policy::Policy, tools::plan::terraform::SourceFiles};

#[derive(Args)]
pub struct PlanCommand {
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    #[command(flatten)]
    input: Input,
    #[arg(long, value_enum, default_value_t)]
    format: PlanFormat,

    /// Which of the things that are not judged give exit status 2
    #[arg(long, value_enum, default_value_t, value_name = "WHICH")]
    fail_unjudged: Strictness,
    /// Have the deployment accept these changes, if they are applied within 24 hours
    #[arg(long, requires = "reason")]
    approve: bool,
    /// Why they are approved. It goes into the history and the notice
    #[arg(long, value_parser = reason, requires = "approve")]
    reason: Option<String>,
    #[command(flatten)]
    stack: Stack,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum PlanFormat {
    #[default]
    Text,
    Json,
    Sarif,
    Markdown,
}

impl PlanCommand {
    pub async fn run(self, login: &Login) -> Result<Exit> {
        let policy = Policy::load(&self.policy)?;
        let plan = self.input.forecast(login).await?;
        let judging = progress::bar("Judging buckets", Some(plan.buckets.len()));
        let verdicts = judging
            .wrap_iter(plan.judge(&policy, Timestamp::now()))
            .collect();
        let mut report = PlanReport::new(verdicts, &plan);
        drop(plan);
        if let Some(reason) = &self.reason {
            let deployment = self.stack.find(login).await?;
            let approver = Approver::of(&deployment, reason)?;
            approve::approve(&approver, &mut report, self.fail_unjudged).await?;
        }
        report.sort();
        match self.format {
            PlanFormat::Text => output::print(&report.text())?,
            PlanFormat::Json => output::print_json(&report)?,
            PlanFormat::Markdown => output::print_raw(&markdown::page(&report))?,
            PlanFormat::Sarif => {
                let file = self
                    .input
                    .file
                    .as_deref()
                    .unwrap_or(Path::new("change-set"));
                let source_files = SourceFiles::under(self.input.source());
                let locate = |origin: &_| Location::of(origin, &source_files, file);
                output::print_json(&sarif::log(&report, locate))?;
            }
        }
        Ok(report.exit(self.fail_unjudged))
    }
}
