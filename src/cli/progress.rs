//! Long jobs, and how far they have got. A bar is drawn on standard error, and only where that is a terminal.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::{Stream, StreamExt, stream};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::output;
use crate::{
    aws::Aws, domain::model::text::grouped, tools::objects::Coverage, watcher::ports::Indexed,
};

/// How many buckets, records or stacks are worked on together.
pub const AT_ONCE: usize = 16;
const ON_A_TERMINAL: Duration = Duration::from_millis(120);
const IN_A_LOG: Duration = Duration::from_secs(10);

/// Without a length it only counts. It is cleared when it is dropped.
pub fn bar(doing: &'static str, length: Option<usize>) -> ProgressBar {
    let template = match length {
        Some(_) => "{msg} {wide_bar} {human_pos}/{human_len}, {eta} left",
        None => "{spinner} {msg} {human_pos}",
    };
    let style = ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar());
    length
        .map_or_else(ProgressBar::no_length, |length| {
            ProgressBar::new(length as u64)
        })
        .with_style(style)
        .with_message(doing)
        .with_finish(ProgressFinish::AndClear)
}

/// Works on several items at once, under a bar, and gives the results in the items' order.
pub fn each<T, F: Future>(
    doing: &'static str,
    items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    work: impl FnMut(T) -> F,
) -> impl Stream<Item = F::Output> {
    let items = items.into_iter();
    let bar = bar(doing, Some(items.len()));
    stream::iter(items)
        .map(work)
        .buffered(AT_ONCE)
        .inspect(move |_| bar.inc(1))
}

/// Goes through the table's whole index, under a bar.
pub async fn each_indexed(aws: &Aws, mut visit: impl FnMut(Indexed)) -> Result<()> {
    let bar = bar("Listing buckets", None);
    let listed = aws.each_indexed(|row| {
        bar.inc(1);
        visit(row);
    });
    listed.await.context("cannot read the table's index")
}

/// Of a walk through a bucket's objects: one line that changes on a terminal, and now and then a new one in a log.
pub struct WalkProgress {
    bar: ProgressBar,
    started: Instant,
    shown: Instant,
}

impl WalkProgress {
    pub fn start() -> Self {
        let bar = bar("Listing", None).with_style(ProgressStyle::default_spinner());
        bar.enable_steady_tick(ON_A_TERMINAL);
        Self {
            bar,
            started: Instant::now(),
            shown: Instant::now(),
        }
    }

    /// `found` is called only when a line is due.
    pub fn show(&mut self, coverage: &Coverage, found: impl FnOnce() -> String) {
        let is_log = self.bar.is_hidden();
        if self.shown.elapsed() < if is_log { IN_A_LOG } else { ON_A_TERMINAL } {
            return;
        }
        self.shown = Instant::now();
        let rate = coverage.listed as f64 / self.started.elapsed().as_secs_f64();
        let line = format!(
            "Listed {} ({} a second), tags read {}. {}",
            grouped(coverage.listed),
            grouped(rate as u64),
            grouped(coverage.tags_read),
            found()
        );
        if is_log {
            output::aside(&line);
        } else {
            self.bar.set_message(line);
        }
    }

    /// A line that stays.
    pub fn say(&self, line: &str) {
        self.bar.suspend(|| output::aside(line));
    }
}
