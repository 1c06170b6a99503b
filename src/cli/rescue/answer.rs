//! What a rescue says at its end: as text, as JSON and as its exit status.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    cli::{
        Exit,
        impact::{amount, coverage},
        incidents::{self, summary},
        output::{self, bold, faint},
    },
    domain::model::{
        Bucket, Incident, Versioning,
        text::{counted, grouped, quoted, visible},
        time::utc_date,
    },
    domain::wording::put_versioning,
    tools::objects::rescue::{Danger, Group, Hold, Report, Rescue, Tally},
};

const GROUPS: [Group; 4] = [
    Group::HeldBack,
    Group::Rescuable,
    Group::Doubtful,
    Group::Lost,
];

pub struct RescueAnswer {
    pub bucket: Bucket,
    pub versioning: Versioning,
    pub time: Timestamp,
    pub taken: Vec<Incident>,
    pub left_out: Vec<Incident>,
    pub rescue: Rescue,
    pub report: Report,
    pub journal: Option<String>,
    pub manifest: Option<String>,
    /// The command line that was given.
    pub command: String,
}

impl RescueAnswer {
    pub fn exit(&self) -> Exit {
        let report = &self.report;
        if !report.is_complete() || report.failed.objects > 0 || report.objects(Group::HeldBack) > 0
        {
            Exit::CouldNotTell
        } else {
            Exit::found(self.left_to_rescue() > 0)
        }
    }

    pub fn json(&self) -> Value {
        let report = &self.report;
        let tally = |group| report.groups.get(&group).cloned().unwrap_or_default();
        let groups: std::collections::BTreeMap<Group, Tally> =
            GROUPS.map(|group| (group, tally(group))).into();
        let incidents =
            |incidents: &[Incident]| incidents.iter().map(incidents::outline).collect::<Value>();
        let notes: Vec<String> = self
            .held_back()
            .into_iter()
            .chain(self.warnings())
            .chain(self.caveats())
            .collect();
        json!({
            "bucket": self.bucket,
            "time": self.time,
            "applied": self.rescue.applies,
            "rescuable": report.objects(Group::Rescuable),
            "doubtful": report.objects(Group::Doubtful),
            "held_back": report.objects(Group::HeldBack),
            "lost": report.objects(Group::Lost),
            "rescued": report.rescued.objects,
            "failed": report.failed.objects,
            "rescued_bytes": report.rescued.bytes,
            "failed_bytes": report.failed.bytes,
            "archived": self.archived(),
            "first_destroyed": self.first_destroyed(),
            "groups": groups,
            "held_back_by": report.holds,
            "failures": report.failures,
            "complete": report.is_complete(),
            "stopped": report.stopped.as_ref().map(ToString::to_string),
            "coverage": report.coverage,
            "journal": self.journal,
            "incidents": incidents(&self.taken),
            "incidents_left_out": incidents(&self.left_out),
            "notes": notes,
            "next": self.next_step().map(|(_, command)| command),
        })
    }

    pub fn text(&self) -> String {
        let mut paragraphs = Vec::new();
        if let Some(warning) = self.held_back() {
            paragraphs.push(format!("{} {warning}", output::bad("ACT NOW")));
        }
        paragraphs.push(self.heading());
        paragraphs.extend(GROUPS.into_iter().filter_map(|group| self.group(group)));
        paragraphs.push(self.outcome());
        paragraphs.extend(self.warnings());
        paragraphs.push(faint(&self.caveats().join("\n")));
        paragraphs.extend(
            self.next_step()
                .map(|(lead, command)| format!("{lead}\n  {command}")),
        );
        paragraphs.join("\n\n") + "\n"
    }

    fn left_to_rescue(&self) -> u64 {
        let taken = GROUPS.into_iter().filter(|group| self.rescue.takes(*group));
        let taken: u64 = taken.map(|group| self.report.objects(group)).sum();
        taken.saturating_sub(self.report.rescued.objects)
    }

    fn archived(&self) -> u64 {
        self.report
            .groups
            .values()
            .map(|tally| tally.archived.objects)
            .sum()
    }

    /// Of the groups that still have a hidden object.
    fn first_destroyed(&self) -> Option<Timestamp> {
        let is_done = |group: Group| self.rescue.takes(group) && self.left_to_rescue() == 0;
        let hidden = self
            .report
            .groups
            .iter()
            .filter(|(group, _)| !is_done(**group));
        hidden.filter_map(|(_, tally)| tally.first_destroyed).min()
    }

    fn held_back(&self) -> Option<String> {
        let count = self.report.groups.get(&Group::HeldBack)?.all.objects;
        let holds = &self.report.holds;
        let is_present = |hold: &Hold| !matches!(hold.danger, Danger::Lingers { .. });
        let mut text = format!("Objects held back: {}. ", grouped(count));
        text += if holds
            .iter()
            .any(|hold| hold.danger == Danger::DeletesOldVersion)
        {
            "They will be destroyed unless these rules are switched off, accepted ones too:"
        } else if holds.iter().any(|hold| is_present(hold)) {
            "They stay hidden, to be destroyed by any rule that deletes old versions, unless these rules are switched \
             off, accepted ones too:"
        } else {
            "They may yet be destroyed by rules that were switched off a moment ago:"
        };
        for Hold { rule, danger } in holds.iter().map(AsRef::as_ref) {
            text += &match danger {
                Danger::HidesAgain => format!("\n  {rule} would hide them again at once"),
                Danger::DeletesOldVersion => format!(
                    "\n  {rule} deletes them as old versions, now or within two days, and may do so even once the \
                     marker is gone"
                ),
                Danger::Lingers { until } => {
                    format!(
                        "\n  the former {rule} deletes old versions, and S3 may obey it until {until}"
                    )
                }
            };
        }
        text += "\nS3 can take 15 minutes to obey, so wait that long before you run this again. Copying a hidden \
                 version is safe now: ";
        text += &match &self.manifest {
            Some(path) => format!("{path} is the manifest for an S3 Batch Operations copy."),
            None => "--manifest FILE writes them out for an S3 Batch Operations copy.".to_owned(),
        };
        Some(text)
    }

    fn heading(&self) -> String {
        let mode = if self.rescue.applies {
            "rescue"
        } else {
            "a dry run, which changes nothing"
        };
        let mut text = format!("{}: {mode}", bold(&self.bucket.name));
        for incident in &self.taken {
            text += &format!("\n  Incident {}", summary(incident));
        }
        for incident in &self.left_out {
            text += &format!(
                "\n  Left out unless named with --incident: {}",
                summary(incident)
            );
        }
        text
    }

    fn group(&self, group: Group) -> Option<String> {
        let tally = self.report.groups.get(&group)?;
        let (label, meaning) = match group {
            Group::HeldBack => (
                output::bad("HELD BACK"),
                "It is not safe to uncover them yet.",
            ),
            Group::Rescuable => (
                output::good("RESCUABLE"),
                "The harmful rules hid them, and the accepted ones would not have.",
            ),
            Group::Doubtful if self.rescue.takes_doubtful => (
                output::doubtful("DOUBTFUL"),
                "A person may have deleted them.",
            ),
            Group::Doubtful => (
                output::doubtful("DOUBTFUL"),
                "A person may have deleted them, so only --doubtful takes them.",
            ),
            Group::Lost => (
                output::bad("LOST"),
                "Only a delete marker is left of what was hidden. This is a lower bound, as lifecycle also removes such markers.",
            ),
        };
        let figure = match group {
            Group::Lost => format!("at least {}", counted(tally.all.objects, "object")),
            _ if self.report.is_complete() => amount(tally.all),
            _ => format!("at least {}", amount(tally.all)),
        };
        let mut text = format!("{label} {}\n  {meaning}", bold(&figure));
        for key in &tally.examples {
            text += &format!("\n    {}", quoted(key));
        }
        if tally.all.objects > tally.examples.len() as u64 {
            text += &format!("\n    {}", faint("and more: --list FILE writes them all"));
        }
        Some(text)
    }

    fn outcome(&self) -> String {
        let report = &self.report;
        let mut lines = Vec::new();
        if report.rescued.objects > 0 {
            lines.push(format!(
                "{} {}",
                output::good("RESCUED"),
                bold(&amount(report.rescued))
            ));
        }
        if report.failed.objects > 0 {
            lines.push(format!(
                "{} {}",
                output::bad("FAILED"),
                bold(&amount(report.failed))
            ));
        }
        for failure in &report.failures {
            lines.push(format!(
                "    {}: {}",
                quoted(&failure.key),
                visible(&failure.error)
            ));
        }
        if report.groups.is_empty() && report.is_complete() {
            lines.push(
                "No object is hidden by a marker from the time of the harmful rules.".to_owned(),
            );
        }
        lines.extend(self.first_destroyed().map(|time| {
            let day = utc_date(time);
            if time <= self.time {
                format!("The first hidden version has been due to be destroyed since {day}. S3 may act at any moment.")
            } else {
                format!("The first hidden version will be destroyed on {day}, from 00:00 UTC.")
            }
        }));
        lines.push(coverage(&report.coverage));
        lines.extend(
            self.journal
                .as_ref()
                .map(|path| format!("The journal of the markers is {path}")),
        );
        lines.join("\n")
    }

    /// What keeps this run from being an all-clear.
    fn warnings(&self) -> Vec<String> {
        let report = &self.report;
        let mut warnings = Vec::new();
        if let Some(stop) = &report.stopped {
            warnings.push(format!(
                "The run stopped early, and its figures are a lower bound: {}.",
                visible(&stop.to_string())
            ));
        }
        if let Some(error) = &report.coverage.error {
            warnings.push(format!(
                "The bucket was not fully read, and the figures are a lower bound: {}.",
                visible(error)
            ));
        }
        if report.objects(Group::Doubtful) > 0 && report.objects(Group::Rescuable) == 0 {
            warnings.push(
                "There are doubtful objects and no rescuable one. Lifecycle's markers are told from people's by their \
                 midnight stamp, and that stamp may not hold here: look at them with --list FILE before you give \
                 --doubtful. If an earlier run found rescuable objects, it does hold, and people deleted these."
                    .to_owned(),
            );
        }
        if self.versioning == Versioning::Suspended {
            let command = put_versioning(&self.bucket, "Enabled");
            warnings.push(format!(
                "Versioning is suspended, so --apply will be refused. First enable it: {command}"
            ));
        }
        if self.rescue.choice.is_still_harmful() {
            warnings.push("The bucket's present rules still hide objects too soon, so more may go. Switch them off.".to_owned());
        }
        if self.archived() > 0 {
            warnings.push(format!(
                "In an archive class (GLACIER or DEEP_ARCHIVE): {}. Each must also be restored before it can be read \
                 or copied.",
                grouped(self.archived())
            ));
        }
        warnings
    }

    /// What no listing can tell.
    fn caveats(&self) -> Vec<String> {
        let mut caveats = vec![
            "A deletion that a person made at 00:00:00 UTC looks like lifecycle's.".to_owned(),
            "What comes back is the newest surviving version, which is an older one if the hidden one was destroyed.".to_owned(),
        ];
        let has_no_end = |incident: &Incident| {
            incident
                .harmful
                .iter()
                .any(|harmful| harmful.until.is_none())
        };
        if self.taken.iter().any(has_no_end) && !self.rescue.choice.is_still_harmful() {
            caveats.push("S3 may obey a rule for 15 minutes after it was switched off, and it is not known when these were.".to_owned());
        }
        caveats
    }

    fn next_step(&self) -> Option<(&'static str, String)> {
        let command = self.command.clone();
        if !self.rescue.applies && self.report.is_complete() && self.left_to_rescue() > 0 {
            Some(("To bring them back:", command + " --apply"))
        } else if self.exit() == Exit::CouldNotTell {
            Some(("To go on from here, once the cause is dealt with:", command))
        } else {
            None
        }
    }
}
