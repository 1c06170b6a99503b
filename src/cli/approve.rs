//! `approve`: announces a change to the buckets that match, from whatever tool it will come.

use std::{collections::BTreeMap, path::PathBuf, rc::Rc};

use anyhow::{Context, Result, bail, ensure};
use clap::{ArgGroup, Args};
use futures::TryStreamExt;
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

use super::{
    Exit, Login,
    approver::Approver,
    changes::{Difference, status::as_diff},
    deployment::{Deployment, Stack, reason},
    key_and_value, output, progress,
};
use crate::{
    aws::Aws,
    domain::{
        model::{
            Bucket, Lifecycle, Planned, Settings, Versioning,
            rules::{MAX_RULES, MinimumSize},
            text::{counted, listed, listed_up_to, quoted},
        },
        policy::Pattern,
    },
    files::read_lifecycle,
    watcher::{ports::Indexed, record::Record},
};

/// An approval that outlives its roll-out would excuse the same change by anyone.
const MAX_LENGTH: SignedDuration = SignedDuration::from_hours(30 * 24);
/// How many of the buckets that change alike are named.
const MAX_NAMED: usize = 20;

#[derive(Args)]
#[command(group = ArgGroup::new("what").required(true).multiple(true))]
pub struct ApproveCommand {
    /// Bucket names, in which * is a wildcard. Quote them for the shell
    #[arg(value_name = "PATTERN", required = true)]
    patterns: Vec<String>,
    /// The whole lifecycle configuration, as `aws s3api` prints or takes it
    #[arg(long, value_name = "FILE", group = "what")]
    lifecycle: Option<PathBuf>,
    /// Its rules replace each bucket's accepted rules of the same id, or are added to them
    #[arg(long, requires = "lifecycle")]
    merge: bool,
    /// enabled or suspended
    #[arg(long, value_name = "STATE", value_parser = state, group = "what")]
    versioning: Option<Versioning>,
    /// A tag that is set
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value, group = "what")]
    tag: Vec<(String, String)>,
    /// A tag that is removed
    #[arg(long, value_name = "KEY", group = "what")]
    untag: Vec<String>,
    /// Take back whatever is approved for these buckets
    #[arg(long, group = "what")]
    revoke: bool,
    /// Why. It goes into the history and the notice
    #[arg(long, value_parser = reason, required_unless_present = "revoke")]
    reason: Option<String>,
    /// How long the change is expected, such as 90m, 24h or 7d
    #[arg(long = "for", value_name = "TIME", value_parser = length, default_value = "24h")]
    lasts: SignedDuration,
    /// Show what would be approved, and write nothing
    #[arg(long, conflicts_with = "revoke")]
    dry_run: bool,
    #[command(flatten)]
    stack: Stack,
}

fn state(text: &str) -> Result<Versioning, &'static str> {
    match text.parse() {
        Ok(Versioning::Unversioned) => {
            Err("no change makes a bucket unversioned; use enabled or suspended")
        }
        parsed => parsed.map_err(|_| "use enabled or suspended"),
    }
}

fn length(text: &str) -> Result<SignedDuration, &'static str> {
    let span: Option<Span> = text.trim().to_ascii_lowercase().parse().ok();
    match span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()) {
        Some(length) if length.as_secs() > 0 && length <= MAX_LENGTH => Ok(length),
        Some(_) => Err("an approval lasts from a second to 30 days"),
        None => Err("not a length of time such as 90m, 24h or 7d"),
    }
}

/// What is to be approved for one bucket.
struct Announcement {
    bucket: Bucket,
    planned: Planned,
    /// From the accepted state.
    differences: Vec<Difference>,
    replaces_another: bool,
}

impl ApproveCommand {
    pub async fn run(self, login: &Login) -> Result<Exit> {
        let rules = self
            .lifecycle
            .as_deref()
            .map(read_lifecycle)
            .transpose()?
            .map(Rc::new);
        let deployment = self.stack.find(login).await?;
        let names = self.matching(&deployment).await?;
        let approver = Approver {
            lasts: self.lasts.as_secs(),
            ..Approver::of(
                &deployment,
                self.reason.as_deref().unwrap_or("No reason given"),
            )?
        };
        if self.revoke {
            let revoked = progress::each("Revoking", &names, |name| approver.revoke(name));
            let revoked: Vec<bool> = revoked.try_collect().await?;
            let count = revoked.into_iter().filter(|had_one| *had_one).count();
            let of = counted(names.len() as u64, "matching bucket");
            output::print(&format!(
                "{} the approval of {count} of {of}.\n",
                output::good("Revoked")
            ))?;
            return Ok(Exit::Clean);
        }

        // Every record is read before any is written, so that a refusal leaves nothing half approved.
        let announcements = progress::each("Reading buckets", &names, async |name| {
            let (bucket, stored) = deployment.known(name).await?;
            self.announcement(bucket, &stored.record, rules.as_ref())
        });
        let announcements: Vec<Announcement> = announcements.try_collect().await?;
        output::print(&effects(&announcements))?;
        let buckets = counted(names.len() as u64, "bucket");
        if self.dry_run {
            output::print(&format!(
                "Nothing was approved. Without --dry-run, this would be for {buckets}.\n"
            ))?;
            return Ok(Exit::Clean);
        }
        output::print(&approve_all(&approver, &announcements).await?)?;
        Ok(Exit::Clean)
    }

    /// A pattern that matches nothing is likely misspelled, and its buckets would page in the middle of the roll-out.
    async fn matching(&self, deployment: &Deployment) -> Result<Vec<String>> {
        let bare = self.patterns.iter().map(|text| {
            text.trim()
                .trim_start_matches("s3://")
                .trim_end_matches('/')
        });
        let patterns: Vec<Pattern> = bare.map(Pattern::new).collect();
        let mut names = Vec::new();
        let visit = |row: Indexed| {
            if row.region.is_some() && patterns.iter().any(|pattern| pattern.matches(&row.name)) {
                names.push(row.name);
            }
        };
        progress::each_indexed(&deployment.aws, visit).await?;
        names.sort();
        let idle: Vec<String> = patterns
            .iter()
            .filter(|it| !names.iter().any(|name| it.matches(name)))
            .map(|it| quoted(&it.text()))
            .collect();
        ensure!(
            idle.is_empty(),
            "the deployment knows no bucket that matches {}, so nothing was changed",
            listed(idle, "or")
        );
        Ok(names)
    }

    fn announcement(
        &self,
        bucket: Bucket,
        record: &Record,
        rules: Option<&Rc<Lifecycle>>,
    ) -> Result<Announcement> {
        let accepted = record.accepted();
        // Merging into the present rules would approve, unseen, a change that a finding is open on.
        let lifecycle = match (rules, &accepted.lifecycle) {
            (Some(rules), Some(base)) if self.merge => {
                Some(Rc::new(merged(base, rules).with_context(|| {
                    format!("cannot merge the rules of {}", bucket.name)
                })?))
            }
            (Some(_), None) if self.merge => bail!(
                "{} has no accepted rules to merge with yet, so nothing was approved",
                bucket.name
            ),
            _ => rules.cloned(),
        };
        let set = self
            .tag
            .iter()
            .map(|(key, value)| (key.clone(), Some(value.clone())));
        let tags: BTreeMap<_, _> = set
            .chain(self.untag.iter().map(|key| (key.clone(), None)))
            .collect();
        let mut after = Settings {
            versioning: self.versioning,
            lifecycle: lifecycle.clone(),
            tags: accepted.tags.clone(),
        };
        if let Some(all) = &mut after.tags {
            all.retain(|key, _| !tags.contains_key(key));
            all.extend(
                tags.iter()
                    .filter_map(|(key, value)| Some((key.clone(), value.clone()?))),
            );
        }
        Ok(Announcement {
            bucket,
            differences: Difference::between(&accepted, &after),
            planned: Planned {
                versioning: self.versioning,
                lifecycle,
                tags,
                deleted: false,
            },
            replaces_another: record.has_approval(Timestamp::now()),
        })
    }
}

fn merged(base: &Lifecycle, changes: &Lifecycle) -> Result<Lifecycle> {
    let mut merged = base.clone();
    for rule in &changes.rules {
        match merged
            .rules
            .iter_mut()
            .find(|old| *old == rule || (rule.id.is_some() && old.id == rule.id))
        {
            Some(old) => *old = rule.clone(),
            None => merged.rules.push(rule.clone()),
        }
    }
    if changes.minimum_size != MinimumSize::default() {
        merged.minimum_size = changes.minimum_size;
    }
    ensure!(
        merged.rules.len() <= MAX_RULES,
        "they would be more than the {MAX_RULES} that S3 takes"
    );
    Ok(merged)
}

/// What changes, once for all the buckets that change alike.
fn effects(announcements: &[Announcement]) -> String {
    let mut alike: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for announcement in announcements {
        let diff = announcement.differences.iter().map(as_diff).collect();
        alike
            .entry(diff)
            .or_default()
            .push(&announcement.bucket.name);
    }
    let paragraph = |(diff, names): (String, Vec<&str>)| {
        let diff = if diff.is_empty() {
            "  No change from the accepted state\n"
        } else {
            &diff
        };
        format!(
            "{}\n{diff}\n",
            output::bold(&listed_up_to(names, MAX_NAMED))
        )
    };
    alike.into_iter().map(paragraph).collect()
}

/// Returns the closing words.
async fn approve_all(
    approver: &Approver<'_, Aws>,
    announcements: &[Announcement],
) -> Result<String> {
    let approvals = progress::each("Approving", announcements, async |it| {
        let changes = it
            .differences
            .iter()
            .flat_map(|difference| difference.as_changes(Timestamp::now()));
        let approved = approver
            .record(&it.bucket, &it.planned, changes.collect())
            .await;
        approved.with_context(|| format!("cannot approve {}, so run this again", it.bucket.name))
    });
    let approved: Vec<_> = approvals.try_collect().await?;
    let until = listed(approved.iter().map(|it| it.until).min(), "");
    let mut text = format!(
        "{} for {}, until {until}. Floors and other demands of the policy still bind.\n",
        output::good("Approved"),
        counted(approved.len() as u64, "bucket")
    );
    let replaced = announcements
        .iter()
        .filter(|it| it.replaces_another)
        .count();
    if replaced > 0 {
        text += &format!(
            "That replaces an earlier approval on {}.\n",
            counted(replaced as u64, "bucket")
        );
    }
    let settling = approved.iter().filter(|it| !it.settles.is_empty()).count();
    if settling > 0 {
        text += &format!(
            "On {}, the change also settles findings that are open now.\n",
            counted(settling as u64, "bucket")
        );
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn merged_rules_replace_by_id_and_are_otherwise_added() {
        let rules = |rules: &[(Option<&str>, u32)]| -> Lifecycle {
            let rule = |(id, days): &(_, _)| json!({"ID": id, "Status": "Enabled", "Expiration": {"Days": days}});
            serde_json::from_value(json!({"Rules": rules.iter().map(rule).collect::<Vec<Value>>()}))
                .unwrap()
        };
        let base = rules(&[(Some("a"), 1), (None, 2), (Some("c"), 3)]);
        let changes = rules(&[(Some("a"), 10), (None, 2), (None, 20), (Some("d"), 40)]);
        let expected = rules(&[
            (Some("a"), 10),
            (None, 2),
            (Some("c"), 3),
            (None, 20),
            (Some("d"), 40),
        ]);
        assert_eq!(merged(&base, &changes).unwrap(), expected);
    }

    #[test]
    fn a_length_of_time_is_read_as_people_type_it() {
        let seconds = |text| length(text).map(|it| it.as_secs()).ok();
        assert_eq!(
            ["24h", "1d", "1 day", "24H", "1440m"].map(seconds),
            [Some(86_400); 5]
        );
        assert_eq!(
            ["24", "0h", "-1h", "31d", "1 month"].map(seconds),
            [None; 5]
        );
    }
}
