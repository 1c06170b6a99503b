//! `incidents`: the times at which a bucket had harmful rules, in the form that `rescue` takes.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use clap::Args;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Exit, Format, Login, bucket_name,
    deployment::{Deployment, Stack},
    output::{self, bold},
};
use crate::{
    domain::{
        lifecycle::{Effects, sooner, words},
        model::{
            Bucket, Fate, HarmfulRules, Incident, IncidentKind, Versioning, is_account,
            text::{counted, inline, quoted, shell_word},
            time::Seconds,
        },
    },
    files,
    tools::objects::rescue::{Former, LINGER_SECONDS},
    watcher::handler::{incidents, store},
};

#[derive(Args)]
pub struct IncidentsCommand {
    #[arg(value_parser = bucket_name)]
    bucket: String,
    /// With json, all that `rescue --from` needs
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    stack: Stack,
}

impl IncidentsCommand {
    pub async fn run(self, login: &Login) -> Result<Exit> {
        let deployment = self.stack.find(login).await?;
        let now = Timestamp::now().whole_second();
        let dossier = Dossier::fetch(&deployment, &self.bucket, now).await?;
        match self.format {
            Format::Json => output::print_json(&dossier)?,
            Format::Text => output::print(&dossier.text(&deployment.flags, now))?,
        }
        Ok(Exit::Clean)
    }
}

/// All that a rescue needs of the deployment, so that it can run in an account with no right to the table.
#[derive(Serialize, Deserialize)]
pub struct Dossier {
    pub bucket: Bucket,
    /// Oldest first.
    pub incidents: Vec<Incident>,
    /// The rules that the deployment last saw, which S3 may still obey for a while if they have been changed.
    #[serde(default)]
    pub recent_rules: Vec<Former>,
}

impl Dossier {
    pub async fn fetch(deployment: &Deployment, name: &str, now: Timestamp) -> Result<Self> {
        let (bucket, stored) = deployment.known(name).await?;
        let partition = store::bucket_partition(name);
        let past =
            incidents::read(&deployment.aws, &partition, now.plus(-LINGER_SECONDS), now).await?;
        // The function may not have heard of the latest change, or not yet have seen it settle.
        let record = &stored.record;
        let until_now = [record.last_read().lifecycle, record.in_force().lifecycle];
        let mut recent = past.recent_rules;
        recent.extend(until_now.into_iter().flatten().map(|rules| (rules, now)));
        recent.dedup();
        let former = |(rules, until)| Former { rules, until };
        Ok(Self {
            bucket,
            incidents: past.incidents,
            recent_rules: recent.into_iter().map(former).collect(),
        })
    }

    pub fn read(path: &Path, bucket: &str) -> Result<Self> {
        let what = "what `bucketwatch incidents --format json` prints";
        let dossier: Self = files::read_json(path, files::MAX_SETTINGS_BYTES, what)?;
        let Bucket {
            name,
            account,
            region,
            ..
        } = &dossier.bucket;
        let file = files::shown(path);
        ensure!(
            name == bucket,
            "{file} has the incidents of {}, not of {bucket}",
            quoted(name)
        );
        ensure!(
            is_account(account) && Bucket::is_region(region),
            "{file} has no proper account and region"
        );
        Ok(dossier)
    }

    /// Those to rescue from, and the others. With no names, the first are all that nobody wanted.
    pub fn select(&self, names: &[String]) -> Result<(Vec<Incident>, Vec<Incident>)> {
        let bucket = &self.bucket.name;
        ensure!(
            !self.incidents.is_empty(),
            "no incident of {bucket} is on record, which does not show that nothing was hidden. If you know the rules, \
             give --before FILE --harmful FILE --since TIME"
        );
        let all = || {
            self.incidents
                .iter()
                .map(summary)
                .collect::<Vec<_>>()
                .join("; ")
        };
        if let Some(name) = names
            .iter()
            .find(|name| self.incidents.iter().all(|it| it.id != **name))
        {
            bail!(
                "{bucket} has no incident {}. It has: {}",
                quoted(name),
                all()
            );
        }
        let is_taken = |incident: &Incident| match names {
            [] => incident.kind == IncidentKind::Unwanted,
            _ => names.contains(&incident.id),
        };
        let (taken, left_out): (Vec<_>, Vec<_>) =
            self.incidents.iter().cloned().partition(is_taken);
        ensure!(
            !taken.is_empty(),
            "somebody wanted each incident of {bucket}, so it is taken only if named with --incident ID: {}",
            all()
        );
        Ok((taken, left_out))
    }

    /// `flags` find the deployment again.
    fn text(&self, flags: &str, now: Timestamp) -> String {
        let name = &self.bucket.name;
        if self.incidents.is_empty() {
            return format!("No incident of {name} is on record.\n");
        }
        let mut text = format!(
            "{}: {}\n",
            bold(name),
            counted(self.incidents.len() as u64, "incident")
        );
        for incident in &self.incidents {
            text += &format!("\n{}\n", bold(&summary(incident)));
            for harmful in &incident.harmful {
                text += &format!(
                    "  From {}: {}.\n",
                    harmful.since.whole_second(),
                    harm(incident, harmful, now)
                );
            }
            let id = shell_word(&incident.id);
            text += &format!(
                "  To count what it hid: bucketwatch rescue {name} --incident {id}{flags}\n"
            );
        }
        text + &format!(
            "\nTo rescue in the account {} with no right to the table, save the incidents here, and take them there:\n  \
             bucketwatch incidents {name} --format json{flags} > incidents.json\n  \
             bucketwatch rescue {name} --from incidents.json\n",
            self.bucket.account
        )
    }
}

/// What the rules deleted sooner than the accepted ones, in words.
fn harm(incident: &Incident, harmful: &HarmfulRules, now: Timestamp) -> String {
    let accepted = Effects::of(&incident.accepted, Versioning::Enabled);
    let rules = Effects::of(&harmful.rules, Versioning::Enabled);
    let breaches = Fate::DELETIONS.map(|fate| sooner(&rules, &accepted, fate, harmful.since));
    let actions = breaches.iter().flatten().map(|breach| &breach.action);
    words::actions(actions, now).unwrap_or_else(|| "nothing is deleted sooner".to_owned())
}

/// An incident without its rules.
pub fn outline(incident: &Incident) -> Value {
    json!({"id": incident.id, "kind": incident.kind, "since": incident.since(), "until": incident.until()})
}

pub fn summary(incident: &Incident) -> String {
    let kind = match incident.kind {
        IncidentKind::Unwanted => "",
        IncidentKind::Accepted => " (accepted)",
        IncidentKind::Owner => " (an owner's change)",
        IncidentKind::Approved => " (approved)",
        IncidentKind::Exempt => " (exempt)",
    };
    let since = incident
        .since()
        .map(|time| format!(" from {}", time.whole_second()));
    let until = incident
        .until()
        .map_or("now".to_owned(), |time| time.whole_second().to_string());
    format!(
        "{}{kind},{} until {until}",
        inline(&incident.id),
        since.unwrap_or_default()
    )
}
