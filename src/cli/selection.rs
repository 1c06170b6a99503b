//! The flags by which `status` and `audit` narrow a fleet.

use std::collections::BTreeSet;

use clap::Args;

use super::account;
use crate::domain::model::team::{team_flag, team_named};

#[derive(Args, Default)]
pub struct Selection {
    /// Only these accounts
    #[arg(long, value_name = "ID", value_delimiter = ',', value_parser = account)]
    pub account: Vec<String>,
    /// Only these teams, by the policy's `team_tag`. `none` is the buckets without one
    #[arg(long, value_name = "NAME")]
    pub team: Vec<String>,
}

impl Selection {
    pub fn has_account(&self, account: &str) -> bool {
        self.account.is_empty() || self.account.iter().any(|wanted| wanted == account)
    }

    pub fn has_teams(&self) -> bool {
        !self.team.is_empty()
    }

    pub fn has_team(&self, team: Option<&str>) -> bool {
        let is_it = |wanted: &String| team_named(wanted).as_deref() == team;
        self.team.is_empty() || self.team.iter().any(is_it)
    }

    /// A sentence for each team that was asked for and is not among the `known`. A misspelled one must not look clean.
    pub fn notes_on_unknown_teams(&self, known: &BTreeSet<&str>) -> Vec<String> {
        let named = self.team.iter().filter_map(|team| team_named(team));
        let unknown = named.filter(|team| !known.contains(team.as_str()));
        let note = |team| {
            format!("No known bucket has the team \"{team}\", so nothing can be said of it.")
        };
        unknown.map(note).collect()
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
