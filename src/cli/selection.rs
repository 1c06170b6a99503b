//! The flags by which `status` and `audit` narrow a fleet.

use clap::Args;

use super::account;
use crate::domain::model::team::{team_flag, team_named};

#[derive(Args, Default)]
pub struct Selection {
    /// Only these accounts
    #[arg(long, value_name = "ID", value_delimiter = ',', value_parser = account)]
    account: Vec<String>,
    /// Only these teams, by the policy's `team_tag`. `none` is the buckets without one
    #[arg(long, value_name = "NAME")]
    team: Vec<String>,
}

impl Selection {
    pub fn has_account(&self, account: &str) -> bool {
        self.account.is_empty() || self.account.iter().any(|wanted| wanted == account)
    }

    pub fn accounts(&self) -> &[String] {
        &self.account
    }

    pub fn has_teams(&self) -> bool {
        !self.team.is_empty()
    }

    pub fn has_team(&self, team: Option<&str>) -> bool {
        let is_it = |wanted: &String| team_named(wanted).as_deref() == team;
        self.team.is_empty() || self.team.iter().any(is_it)
    }

    /// As they are given on the command line.
    pub fn flags(&self) -> Vec<String> {
        let accounts = self.account.iter().map(|id| format!("--account {id}"));
        let teams = self.team.iter().map(|team| team_flag(team));
        accounts.chain(teams).collect()
    }

    /// The same, to follow a command.
    pub fn arguments(&self) -> String {
        self.flags().iter().map(|flag| format!(" {flag}")).collect()
    }
}
