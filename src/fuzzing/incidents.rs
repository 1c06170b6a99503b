//! A rescue from any incidents, in a bucket that has each kind of hidden object.

use std::{future::pending, rc::Rc, time::Duration};

use anyhow::Result;
use jiff::Timestamp;
use serde::Deserialize;

use super::{NOW, assert_printable, run};
use crate::{
    domain::model::{
        Incident, Lifecycle, Tags, Versioning,
        time::{DAY, Seconds, utc_date},
    },
    tools::objects::{
        Cursor, Entry, Fault, Objects, Page,
        rescue::{
            Choice, DeleteMarker, Former, Found, Records, Report, Rescue, Undelete, former_rules,
        },
    },
};

const MIDNIGHT: Timestamp = Timestamp::constant(1_798_156_800, 0);

/// The file that `rescue --from` takes.
pub fn incidents(input: &[u8]) {
    _ = count_rescued(input);
}

pub(super) fn count_rescued(file: &[u8]) -> Result<u64> {
    #[derive(Deserialize)]
    struct File {
        incidents: Vec<Incident>,
        recent_rules: Vec<Former>,
    }
    let file: File = serde_json::from_slice(file)?;
    Ok(rescue(&file.incidents, file.recent_rules).rescued.objects)
}

/// The bucket is back at the rules that were accepted last.
pub(super) fn rescue(incidents: &[Incident], mut former: Vec<Former>) -> Report {
    let rules = incidents.last().map(|last| last.accepted.clone());
    let rules = rules.unwrap_or_default();
    former.extend(former_rules(incidents));
    let choice = Choice::new(incidents, &rules, &former, NOW);
    let rescue = Rescue {
        prefixes: choice.prefixes(""),
        choice,
        rules,
        takes_doubtful: true,
        applies: true,
    };
    let report = run(rescue.run(&Hidden, &mut Auditor { incidents }, pending()));
    assert!(report.is_complete() && report.failed.objects == 0);
    for hold in &report.holds {
        assert_printable(&hold.rule.to_string());
    }
    report
}

struct Hidden;

impl Objects for Hidden {
    async fn page(&self, prefix: &str, _: Option<&Cursor>) -> Result<Page, Fault> {
        let mut entries = Vec::new();
        for days in [0, 1, 3, 40] {
            let midnight = MIDNIGHT.plus(-days * DAY);
            for hidden_at in [midnight, midnight.plus(-1)] {
                let marker = Entry {
                    key: format!("{prefix}{hidden_at}"),
                    version_id: Some("marker".to_owned()),
                    is_delete_marker: true,
                    is_latest: true,
                    written: hidden_at,
                    size: 0,
                    storage_class: "STANDARD".to_owned(),
                };
                let data = Entry {
                    version_id: Some("data".to_owned()),
                    is_delete_marker: false,
                    is_latest: false,
                    written: hidden_at.plus(-20 * DAY),
                    size: 1 << days,
                    ..marker.clone()
                };
                entries.extend([marker, data]);
            }
        }
        entries.sort_by(|one, other| one.key.cmp(&other.key));
        Ok(Page {
            entries,
            next: None,
        })
    }

    async fn tags(&self, _: &Entry) -> Result<Option<Tags>, Fault> {
        Ok(Some(Tags::from([("a".to_owned(), "1".to_owned())])))
    }

    fn now(&self) -> Timestamp {
        NOW
    }

    /// Every call is answered at once, so no pause runs out.
    async fn pause(&self, _: Duration) {
        pending().await
    }
}

impl Undelete for Hidden {
    async fn delete(&self, markers: &[DeleteMarker<'_>]) -> Vec<Result<(), Fault>> {
        assert!(markers.iter().all(|it| it.version_id() == "marker"));
        vec![Ok(()); markers.len()]
    }

    async fn settings(&self) -> Result<(Rc<Lifecycle>, Versioning), Fault> {
        pending().await
    }
}

struct Auditor<'a> {
    incidents: &'a [Incident],
}

impl Records for Auditor<'_> {
    fn found(&mut self, object: &Found) -> Result<()> {
        let hidden_at = object.markers[0].written;
        let mut sets = self.incidents.iter().flat_map(|it| &it.harmful);
        assert!(
            sets.any(|set| utc_date(set.since) <= utc_date(hidden_at)
                && hidden_at.plus(-DAY) <= set.until.unwrap_or(NOW)),
            "only a marker from the time of an incident is blamed on it"
        );
        Ok(())
    }

    fn journal(&mut self, objects: &[Found]) -> Result<()> {
        let is_safe = |object: &Found| object.destroyed.is_none_or(|at| NOW.plus(2 * DAY) < at);
        assert!(
            objects.iter().all(is_safe),
            "what is about to be destroyed is held back"
        );
        Ok(())
    }

    fn progress(&mut self, _: &Report) {}
}
