//! The files that a rescue writes: the journal, the list and the manifest.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use crate::{
    cli::progress::WalkProgress,
    domain::model::text::grouped,
    files,
    tools::objects::{
        Entry,
        rescue::{Found, Group, Records, Report},
    },
};

const ENCODED_IN_A_MANIFEST: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'_');

pub struct Files {
    bucket: String,
    journal_path: PathBuf,
    /// Made for the first batch, so that a run with nothing to delete leaves no file.
    journal: Option<Output>,
    list: Option<Output>,
    manifest: Option<Output>,
    progress: WalkProgress,
}

/// One line of the journal or the list.
#[derive(Serialize)]
struct Line<'a> {
    bucket: &'a str,
    key: &'a str,
    group: Group,
    /// The newest first.
    delete_marker_ids: Vec<&'a str>,
    hidden_at: Option<Timestamp>,
    data_version_id: Option<&'a str>,
    size: Option<u64>,
    storage_class: Option<&'a str>,
    destroyed: Option<Timestamp>,
}

impl Files {
    pub fn create(
        bucket: &str,
        journal_folder: &Path,
        list: Option<&Path>,
        manifest: Option<&Path>,
    ) -> Result<Self> {
        let time = Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
        let name = format!("rescue-{bucket}-{time}-{}.jsonl", std::process::id());
        let create = |path: &Path| Output::open(path, File::create(path));
        Ok(Self {
            bucket: bucket.to_owned(),
            journal_path: std::path::absolute(journal_folder.join(name))
                .context("cannot place the journal")?,
            journal: None,
            list: list.map(create).transpose()?,
            manifest: manifest.map(create).transpose()?,
            progress: WalkProgress::start(),
        })
    }

    /// The journal's path, if one was written.
    pub fn journal_path(&self) -> Option<String> {
        self.journal
            .as_ref()
            .map(|journal| files::shown(&journal.path))
    }

    pub fn close(mut self) -> Result<()> {
        for output in self.list.iter_mut().chain(&mut self.manifest) {
            output.write(Write::flush)?;
        }
        Ok(())
    }
}

impl Records for Files {
    fn found(&mut self, object: &Found) -> Result<()> {
        if let Some(list) = &mut self.list {
            list.write(|file| write_line(file, &self.bucket, object))?;
        }
        if let (Some(manifest), Group::HeldBack, Some(data)) =
            (&mut self.manifest, object.group, &object.data)
        {
            let key = utf8_percent_encode(&data.key, ENCODED_IN_A_MANIFEST);
            manifest.write(|file| writeln!(file, "{},{key},{}", self.bucket, data.id()))?;
        }
        Ok(())
    }

    fn journal(&mut self, objects: &[Found]) -> Result<()> {
        let advice = "nothing is deleted without a journal; name another folder with --journal";
        let journal = match &mut self.journal {
            Some(journal) => journal,
            None => {
                let path = &self.journal_path;
                let journal = Output::open(path, File::create_new(path)).context(advice)?;
                self.progress
                    .say(&format!("Journal: {}", files::shown(path)));
                self.journal.insert(journal)
            }
        };
        let written = journal.write(|file| {
            for object in objects {
                write_line(file, &self.bucket, object)?;
            }
            file.flush()?;
            file.get_ref().sync_data()
        });
        written.context(advice)
    }

    fn progress(&mut self, report: &Report) {
        self.progress.show(&report.coverage, || {
            let counts = [
                ("rescuable", report.objects(Group::Rescuable)),
                ("doubtful", report.objects(Group::Doubtful)),
                ("held back", report.objects(Group::HeldBack)),
                ("lost", report.objects(Group::Lost)),
                ("rescued", report.rescued.objects),
                ("failed", report.failed.objects),
            ];
            let counts: Vec<String> = counts
                .iter()
                .filter(|(_, count)| *count > 0)
                .map(|(name, count)| format!("{} {name}", grouped(*count)))
                .collect();
            counts.join(", ")
        });
    }
}

/// JSON, since a key may hold a line break, or what a spreadsheet takes for a formula.
fn write_line(file: &mut impl Write, bucket: &str, object: &Found) -> std::io::Result<()> {
    let data = object.data.as_ref();
    let line = Line {
        bucket,
        key: &object.key,
        group: object.group,
        delete_marker_ids: object.markers.iter().map(Entry::id).collect(),
        hidden_at: object.markers.last().map(|marker| marker.written),
        data_version_id: data.map(Entry::id),
        size: data.map(|data| data.size),
        storage_class: data.map(|data| data.storage_class.as_str()),
        destroyed: object.destroyed,
    };
    serde_json::to_writer(&mut *file, &line)?;
    file.write_all(b"\n")
}

/// A file whose errors name it.
struct Output {
    path: PathBuf,
    file: BufWriter<File>,
}

impl Output {
    fn open(path: &Path, opened: std::io::Result<File>) -> Result<Self> {
        let file = opened.with_context(|| format!("cannot write {}", files::shown(path)))?;
        Ok(Self {
            path: path.to_owned(),
            file: BufWriter::with_capacity(1 << 16, file),
        })
    }

    fn write(
        &mut self,
        write: impl FnOnce(&mut BufWriter<File>) -> std::io::Result<()>,
    ) -> Result<()> {
        write(&mut self.file).with_context(|| format!("cannot write {}", files::shown(&self.path)))
    }
}
