//! The audit as a whole. It serializes as the command's JSON.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use super::{
    bucket::{AccountPeriod, BucketAudit, Verdict},
    period::Period,
    spells::{During, Spells, watching},
};
use crate::{
    cli::{
        Exit,
        archive::{Archive, File},
        report::{Basis, ExemptionList, ListedExemption, Skipped},
        selection::Selection,
    },
    domain::{
        model::{Bucket, text::counted},
        policy::PolicySource,
    },
    watcher::{
        handler::store,
        record::{Blind, Entry, Gap, Presence, Spell},
    },
};

pub struct Question<'a> {
    pub period: Period,
    /// Empty for all.
    pub buckets: &'a [String],
    pub selection: &'a Selection,
}

#[derive(Serialize)]
pub struct Audit {
    pub period: Period,
    #[serde(flatten)]
    pub basis: Basis,
    /// The worst verdicts first.
    pub buckets: Vec<BucketAudit>,
    pub accounts: Vec<AccountAudit>,
    pub exemptions: Vec<ListedExemption>,
    pub skipped: Vec<Skipped>,
    /// Sentences that are safe to print.
    pub notes: Vec<String>,
    /// A team was asked for that no bucket has.
    #[serde(skip)]
    lacks_a_team: bool,
}

#[derive(Serialize)]
pub struct AccountAudit {
    /// Its id, or "organization" for the listing of the accounts.
    pub account: String,
    /// The times at which it could not be listed, or was not.
    pub gaps: Vec<Gap>,
    pub judged_by: Vec<During<PolicySource>>,
}

impl AccountAudit {
    fn never_swept(account: &str, period: &Period) -> Self {
        let gap = Gap {
            from: period.from,
            until: None,
            why: "The deployment has never swept it.".to_owned(),
        };
        Self {
            account: account.to_owned(),
            gaps: vec![gap],
            judged_by: Vec::new(),
        }
    }
}

impl Audit {
    pub fn of(archive: &Archive, question: &Question) -> Self {
        let period = &question.period;
        let files = || archive.files.iter();
        let accounts: BTreeMap<&str, AccountPeriod> = files()
            .filter_map(|(partition, file)| {
                Some((account_of(partition)?, account_period(file, period)))
            })
            .collect();
        let unswept = AccountPeriod::default();
        let mut buckets = Vec::new();
        let mut judged_by = Vec::new();
        let mut canaries = 0;
        for (partition, file) in files() {
            let Some(bucket) = bucket_of(partition, file) else {
                continue;
            };
            let account = accounts.get(bucket.account.as_str()).unwrap_or(&unswept);
            let audit = BucketAudit::of(&bucket, file, account, period);
            if !question.takes(&audit, file, account) {
                continue;
            }
            if question.buckets.is_empty() && is_deleted_canary(&audit, file) {
                canaries += 1;
                continue;
            }
            judged_by.extend(last_judge(file, period));
            buckets.push(audit);
        }
        buckets.sort_by(|a, b| (a.verdict, &a.name).cmp(&(b.verdict, &b.name)));

        let in_use: BTreeSet<&str> = buckets.iter().map(|it| it.account.as_str()).collect();
        let is_whole = question.buckets.is_empty() && !question.selection.has_teams();
        let is_asked = |id: &str| is_whole && question.selection.has_account(id);
        let mut exemptions = ExemptionList::default();
        let mut account_audits = Vec::new();
        for (id, account) in accounts {
            let has_nothing = account.gaps.is_empty() && account.policy_files.is_empty();
            if in_use.contains(id) || (is_asked(id) && !account.had_left && !has_nothing) {
                judged_by.extend(
                    account
                        .policy_files
                        .iter()
                        .map(|it| (it.from, it.what.clone())),
                );
                if is_whole {
                    account
                        .exemptions
                        .iter()
                        .for_each(|terms| exemptions.add(terms, None));
                }
                account_audits.push(AccountAudit {
                    account: id.to_owned(),
                    gaps: account.gaps,
                    judged_by: account.policy_files,
                });
            }
        }
        if question.buckets.is_empty() {
            let named = question.selection.account.iter();
            let unknown =
                named.filter(|id| !archive.files.contains_key(&store::account_partition(id)));
            account_audits.extend(unknown.map(|id| AccountAudit::never_swept(id, period)));
        }
        for bucket in &buckets {
            for during in &bucket.exemptions {
                exemptions.add(&during.what.exemption, Some(&bucket.name));
            }
        }
        let teams: BTreeSet<&str> = buckets.iter().filter_map(|it| it.team.as_deref()).collect();
        let unknown_teams = question.selection.notes_on_unknown_teams(&teams);
        Self {
            period: *period,
            lacks_a_team: !unknown_teams.is_empty(),
            basis: Basis::new(question.filters(), judged_by),
            accounts: account_audits,
            exemptions: exemptions.finish(),
            skipped: files().flat_map(|(_, file)| file.skipped.clone()).collect(),
            notes: [notes(period, &buckets, canaries), unknown_teams].concat(),
            buckets,
        }
    }

    pub fn exit(&self) -> Exit {
        let has = |verdict| self.buckets.iter().any(|it| it.verdict == verdict);
        // An account that was closed at first, and has been listed since, leaves no bucket unknown.
        let is_closed = |it: &AccountAudit| {
            it.gaps
                .iter()
                .any(|gap| gap.until.is_none_or(|end| self.period.to < end))
        };
        let is_in_doubt = has(Verdict::Unwatched) || self.accounts.iter().any(is_closed);
        let lacks_buckets = self.buckets.is_empty() || self.lacks_a_team;
        if is_in_doubt || lacks_buckets || !self.skipped.is_empty() {
            Exit::CouldNotTell
        } else {
            Exit::found(has(Verdict::Findings))
        }
    }
}

impl Question<'_> {
    /// Unless it is named, a bucket is left out if it is known not to have been there, or ours, in the period.
    fn takes(&self, audit: &BucketAudit, file: &File, account: &AccountPeriod) -> bool {
        let was_gone = audit
            .deleted_at
            .is_some_and(|deleted| deleted < self.period.from);
        let is_newer = Spells::of(file)
            .0
            .first()
            .is_some_and(|(spell, _)| spell.from_creation && self.period.to < spell.from);
        let is_wanted = if self.buckets.is_empty() {
            !(was_gone || is_newer || account.had_left)
        } else {
            self.buckets.contains(&audit.name)
        };
        // A record that cannot be read may be any team's.
        let is_teams = self.selection.has_team(audit.team.as_deref()) || !file.skipped.is_empty();
        is_wanted && is_teams && self.selection.has_account(&audit.account)
    }

    fn filters(&self) -> Vec<String> {
        [self.buckets.to_vec(), self.selection.flags()].concat()
    }
}

fn account_of(partition: &str) -> Option<&str> {
    if partition == store::ORGANIZATION_PARTITION {
        return Some("organization");
    }
    partition.strip_prefix(&store::account_partition(""))
}

/// `None` also for a name that an event gave, and under which no bucket was ever read.
fn bucket_of(partition: &str, file: &File) -> Option<Bucket> {
    let name = partition.strip_prefix(&store::bucket_partition(""))?;
    let presence = file.record.as_ref().map(|record| record.existence.presence);
    let is_known = presence == Some(Presence::Present) || !Spells::of(file).0.is_empty();
    if !is_known && file.skipped.is_empty() {
        return None;
    }
    Some(
        file.bucket()
            .cloned()
            .unwrap_or_else(|| Bucket::new(name, "", "")),
    )
}

fn account_period<'a>(file: &'a File, period: &Period) -> AccountPeriod<'a> {
    let watching = watching(file);
    let mut spells = Spells::of(file);
    let unswept = watching.and_then(|watching| watching.unswept(period.now));
    spells.0.extend(unswept.map(|spell| (spell, None)));
    let spells = spells.within(period);
    let mut gaps = spells.gaps("account");
    gaps.extend(file.skipped.iter().map(|skipped| Gap {
        from: period.from,
        until: None,
        why: skipped.sentence(),
    }));
    let has_left = |(spell, until): &(Spell, Option<Timestamp>)| {
        spell.coverage.blind == Some(Blind::Left) && spell.from < period.from && until.is_none()
    };
    AccountPeriod {
        watching,
        gaps,
        policy_files: spells.stretches(|it| Vec::from_iter(it.policy_file.clone())),
        exemptions: spells
            .0
            .iter()
            .flat_map(|(it, _)| it.coverage.exemptions.clone())
            .collect(),
        had_left: spells.0.iter().any(has_left),
    }
}

/// A bucket may have been judged by a policy that no sweep has recorded.
fn last_judge(file: &File, period: &Period) -> Option<(Timestamp, PolicySource)> {
    let watching = watching(file)?;
    let read_at = watching.read_at.0.filter(|time| period.contains(*time))?;
    Some((read_at, watching.judged_by.0.clone()?))
}

/// Its notices tell, since only a drill's mark in the table makes them a drill's. Anyone could give a bucket such a name.
fn is_deleted_canary(audit: &BucketAudit, file: &File) -> bool {
    let is_drills = |entry: &Entry| match entry {
        Entry::Notice { notice, .. } => Some(notice.drill),
        _ => None,
    };
    let notices: Vec<bool> = file.entries().into_iter().filter_map(is_drills).collect();
    let is_whole = file.skipped.is_empty();
    audit.deleted_at.is_some() && is_whole && !notices.is_empty() && !notices.contains(&false)
}

fn notes(period: &Period, buckets: &[BucketAudit], canaries: u64) -> Vec<String> {
    let mut notes = Vec::new();
    if canaries > 0 {
        notes.push(format!(
            "It leaves out {} that drills made, harmed on purpose and deleted.",
            counted(canaries, "empty bucket")
        ));
    }
    if period.from < period.kept_since {
        let kept_since = period.kept_since;
        notes.push(format!(
            "The period reaches past what is kept: the history begins at {kept_since:.0}."
        ));
    }
    if !period.has_start {
        notes.push("With no --from, each bucket's period begins when it was first watched, or with the history.".to_owned());
    }
    if buckets.is_empty() {
        notes.push(
            "The deployment knows no such bucket in the period, so it vouches for none.".to_owned(),
        );
    }
    notes
}
