//! No notice is lost, and none changes under its id.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::Case;
use crate::{
    domain::model::Topic,
    watcher::simulation::{deployment, world::World},
};

/// A message of the JSON topic, as a subscriber's own program would read it.
#[derive(Debug, PartialEq, Deserialize)]
pub struct Notice {
    pub id: String,
    pub bucket: Option<Value>,
    pub account: Option<String>,
    pub time: Timestamp,
    pub findings: Vec<Finding>,
    /// When it first went out.
    #[serde(skip)]
    pub published: Timestamp,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Finding {
    pub id: String,
    pub check: String,
    pub subject: String,
    pub status: String,
    #[serde(default)]
    pub undo: Vec<String>,
    #[serde(default)]
    pub brake: Value,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl Finding {
    /// Whether any of its sentences has this word.
    pub fn mentions(&self, word: &str) -> bool {
        let fields = self.rest.values().map(Value::to_string);
        fields
            .chain(self.undo.clone())
            .any(|text| text.contains(word))
    }
}

impl Notice {
    pub fn is_about(&self, name: &str) -> bool {
        self.bucket.as_ref().is_some_and(|it| it["name"] == name)
    }
}

/// Each notice once, in the order in which they first went out.
pub fn published(world: &World) -> Result<Vec<Notice>> {
    let mut notices: Vec<Notice> = Vec::new();
    let times = world.publish_times.borrow();
    for ((topic, message), time) in world.sandbox.published.borrow().iter().zip(&*times) {
        if *topic != Topic::Json {
            continue;
        }
        let notice: Notice = serde_json::from_str(&message.body)?;
        match notices.iter().find(|earlier| earlier.id == notice.id) {
            Some(earlier) => {
                let again = Notice {
                    published: earlier.published,
                    ..notice
                };
                ensure!(*earlier == again, "two notices have the id {}", again.id);
            }
            None => notices.push(Notice {
                published: *time,
                ..notice
            }),
        }
    }
    Ok(notices)
}

pub fn all_are_in_the_history(case: &Case) -> Result<()> {
    let published: BTreeSet<String> = case.notices.iter().map(|it| it.id.clone()).collect();
    let recorded = deployment::notices_in_history(&case.world.sandbox, case.name());
    ensure!(
        published == recorded,
        "the history and the topic differ by {:?}",
        &published ^ &recorded
    );
    Ok(())
}

/// Alone, or in a digest.
pub fn all_reach_people(case: &Case) -> Result<()> {
    let published = case.world.sandbox.published.borrow();
    let texts = || published.iter().filter(|(topic, _)| *topic == Topic::Text);
    let line = format!(" {} (", case.name());
    for notice in &case.notices {
        let is_told = texts()
            .any(|(_, message)| message.body.contains(&notice.id) || message.body.contains(&line));
        ensure!(is_told, "people never heard of {}", notice.id);
    }
    let items = case.world.sandbox.items.borrow();
    let mut entries = items
        .values()
        .filter(|it| it.key.sort.starts_with("digest#"));
    let is_waiting = entries.any(|entry| entry.body != "null");
    ensure!(!is_waiting, "a digest is stranded");
    Ok(())
}
