//! The simulated AWS: its buckets, its clock, and how badly its day is going.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    fmt::Write as _,
    future::poll_fn,
    task::Poll,
};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    cast::{Character, FIRST_DAY, OUTSIDE},
    cloudtrail,
    dice::Dice,
    story::{Logged, Part, State, Story, Use, Write, Writer},
};
use crate::{
    domain::model::Setting,
    watcher::{
        ports::Clock,
        sandbox::{Contents, Sandbox},
    },
};

/// A promise that AWS does keep. Breaking it shows that the simulation can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sabotage {
    IgnoreConditions,
    LoseMessages,
    LoseNotices,
    WriteOtherValues,
    LoseBrakes,
    DisableEveryRule,
}

/// Something that the function may be denied: on a bucket, or for `List` in an account.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Right {
    Read(String, Setting),
    Write(String),
    List(String),
}

#[derive(Clone, Copy, Debug)]
pub struct Weather {
    /// The share of calls that fail. Stalls and kills are as much more likely.
    pub failures: f32,
    pub lost_events: f32,
    /// The longest way to a service, or back, when nothing stalls.
    pub max_latency_millis: i64,
}

impl Weather {
    pub const CALM: Self = Self {
        failures: 0.0,
        lost_events: 0.0,
        max_latency_millis: 20,
    };
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub sabotage: Option<Sabotage>,
    /// Print every call.
    pub is_traced: bool,
    /// Keep a transcript of what the function publishes and writes to buckets.
    pub is_recorded: bool,
}

pub struct World {
    pub sandbox: Sandbox,
    pub dice: Dice,
    pub options: Options,
    pub weather: Cell<Weather>,
    pub denied: RefCell<BTreeSet<Right>>,
    pub stories: RefCell<BTreeMap<String, Story>>,
    /// CloudTrail records that are not yet on their way.
    pub events: RefCell<Vec<Value>>,
    /// Something has changed of which no event will tell.
    pub needs_sweep: Cell<bool>,
    /// The partitions of the table that have been written since this was last cleared.
    pub committed: RefCell<BTreeSet<String>>,
    /// The number of the invocation that is being polled.
    pub invocation: Cell<usize>,
    /// When each of the sandbox's messages was published.
    pub publish_times: RefCell<Vec<Timestamp>>,
    /// The earliest time for which the invocation that is being polled waits.
    pub alarm: Cell<Timestamp>,
    pub transcript: RefCell<String>,
}

impl World {
    pub fn new(dice: Dice, cast: &[Character], options: Options) -> Self {
        let sandbox = Sandbox::at(format!("{FIRST_DAY}T01:00:00Z").parse().unwrap());
        let mut stories = BTreeMap::new();
        for character in cast {
            sandbox.add(character.bucket.clone(), character.first.clone());
            stories.insert(character.name().to_owned(), Story::new(character.clone()));
        }
        Self {
            sandbox,
            dice,
            options,
            weather: Cell::new(Weather::CALM),
            denied: RefCell::default(),
            stories: RefCell::new(stories),
            events: RefCell::default(),
            needs_sweep: Cell::new(false),
            committed: RefCell::default(),
            invocation: Cell::new(0),
            publish_times: RefCell::default(),
            alarm: Cell::new(Timestamp::MAX),
            transcript: RefCell::default(),
        }
    }

    pub fn trace(&self, what: impl FnOnce() -> String) {
        if self.options.is_traced {
            println!("{:.3} {}", self.now(), what());
        }
    }

    /// For what the function does that others can see.
    pub fn transcribe(&self, what: impl Fn() -> String) {
        self.trace(&what);
        if self.options.is_recorded {
            let mut transcript = self.transcript.borrow_mut();
            writeln!(transcript, "{:.3} {}", self.now(), what()).unwrap();
        }
    }

    pub async fn sleep_until(&self, time: Timestamp) {
        poll_fn(|context| {
            if self.now() >= time {
                return Poll::Ready(());
            }
            self.alarm.set(self.alarm.get().min(time));
            // A combinator such as `join_all` polls again only those of its futures that were woken.
            context.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
    }

    pub fn state(&self, name: &str) -> State {
        self.stories.borrow()[name].state()
    }

    pub fn is_denied(&self, right: &Right) -> bool {
        self.denied.borrow().contains(right)
    }

    /// Every change to a bucket comes through here, the function's own too.
    pub fn write(&self, name: &str, by: Writer, part: Part, after: State) {
        let is_outside = after
            .as_ref()
            .is_some_and(|(bucket, _)| bucket.account == OUTSIDE);
        let is_lost = self.dice.chance("logging", self.weather.get().lost_events);
        let logged = if is_outside || is_lost {
            Logged::Never
        } else if self.dice.chance("logging", 0.1) {
            Logged::WithoutBody
        } else {
            Logged::Whole
        };
        match after.clone() {
            Some((bucket, contents)) => self.sandbox.add(bucket, contents),
            None => _ = self.sandbox.buckets.borrow_mut().remove(name),
        }
        let write = Write {
            time: self.now(),
            by,
            part,
            logged,
            heard: None,
            unsure_in: (by == Writer::Function).then(|| self.invocation.get()),
            before: self.state(name),
            after,
        };
        let mut stories = self.stories.borrow_mut();
        let writes = &mut stories.get_mut(name).unwrap().writes;
        let event = cloudtrail::record(&write, writes.len());
        let describe = || {
            let state = json!(write.contents().map(|it| it.reads().settings()));
            let call = &event["eventName"];
            let id = &event["eventID"];
            let account = &event["recipientAccountId"];
            format!("{by:?} called {call} {id} in {account}, logged {logged:?}, leaving {state}")
        };
        match by {
            Writer::Function => self.transcribe(describe),
            _ => self.trace(describe),
        }
        writes.push(write);
        match logged {
            Logged::Never => self.needs_sweep.set(true),
            _ => self.events.borrow_mut().push(event),
        }
    }

    /// The running invocation reads a bucket for judging, and so drops what it has read of it before.
    pub fn note_new_look(&self, name: &str) {
        let mut stories = self.stories.borrow_mut();
        for read in &mut stories.get_mut(name).unwrap().reads {
            read.is_dropped |= read.invocation == self.invocation.get();
        }
    }

    /// An invocation has succeeded, so what it heard and read has had its chance to be stored.
    pub fn note_success(&self, invocation: usize, event: Option<&Value>) {
        let mut stories = self.stories.borrow_mut();
        for story in stories.values_mut() {
            for read in story
                .reads
                .iter_mut()
                .filter(|it| it.invocation == invocation)
            {
                read.is_judged = read.used_for == Use::Judging && !read.is_dropped;
            }
            for write in &mut story.writes {
                write.unsure_in.take_if(|it| *it == invocation);
            }
        }
        if let Some((name, place)) = event.map(cloudtrail::origin) {
            let write = &mut stories.get_mut(name).unwrap().writes[place];
            write.heard.get_or_insert(self.now());
        }
    }

    /// A person has accepted or approved these contents.
    pub fn note_allowed(&self, name: &str, how: &str, contents: &Contents) {
        self.trace(|| format!("{how} {name}: {}", json!(contents.reads().settings())));
        let mut stories = self.stories.borrow_mut();
        let story = stories.get_mut(name).unwrap();
        story.allowed.push((self.now(), contents.clone()));
        self.committed.borrow_mut().insert(format!("bucket#{name}"));
    }
}
