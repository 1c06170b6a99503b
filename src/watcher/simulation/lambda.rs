//! Lambda, EventBridge and SQS: they start invocations, run them side by side, kill some, and retry what failed.

use std::{
    ops::Range,
    pin::Pin,
    task::{Context, Poll, Waker},
};

use anyhow::{Result, anyhow, bail};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    SETTLE,
    cast::Character,
    deployment,
    people::{Focus, People},
    world::{Right, World},
};
use crate::{
    domain::model::time::Seconds,
    watcher::{handler::Setup, ports::Clock},
};

/// A run that needs more is not coming to rest.
const MAX_STEPS: usize = 20_000;
const TIME_OUT_SECONDS: i64 = 60;

#[derive(Clone, Debug)]
pub enum Payload {
    Event(Value),
    Sweep,
    Message { body: String, receipts: u32 },
}

impl Payload {
    fn json(&self) -> Value {
        match self {
            Self::Event(event) => event.clone(),
            Self::Sweep => {
                json!({"source": "aws.events", "detail-type": "Scheduled Event", "detail": {}})
            }
            Self::Message { body, receipts } => json!({"Records": [{
                "eventSource": "aws:sqs",
                "messageId": "only",
                "body": body,
                "attributes": {"ApproximateReceiveCount": receipts.to_string()},
            }]}),
        }
    }

    fn event(&self) -> Option<&Value> {
        match self {
            Self::Event(event) => Some(event),
            Self::Sweep | Self::Message { .. } => None,
        }
    }

    fn again(mut self) -> Self {
        if let Self::Message { receipts, .. } = &mut self {
            *receipts += 1;
        }
        self
    }
}

pub enum Happening<'a> {
    Invocation(Payload),
    Act(&'a Character, Focus),
    Denial(Right),
    Grant(Right),
}

struct Running<'a> {
    number: usize,
    payload: Payload,
    future: Pin<Box<dyn Future<Output = Result<()>> + 'a>>,
    wakes: Timestamp,
    dies: Timestamp,
}

pub struct Lambda<'a> {
    world: &'a World,
    setup: &'a Setup,
    people: People,
    waiting: Vec<(Timestamp, Happening<'a>)>,
    running: Vec<Running<'a>>,
    started: usize,
}

/// The place and time of the first.
fn earliest(times: impl Iterator<Item = Timestamp>) -> Option<(usize, Timestamp)> {
    times.enumerate().min_by_key(|(_, time)| *time)
}

impl<'a> Lambda<'a> {
    pub fn new(world: &'a World, setup: &'a Setup) -> Self {
        Self {
            world,
            setup,
            people: People::default(),
            waiting: Vec::new(),
            running: Vec::new(),
            started: 0,
        }
    }

    pub fn schedule(&mut self, time: Timestamp, happening: Happening<'a>) {
        self.waiting.push((time, happening));
    }

    fn invoke_later(&mut self, purpose: &'static str, millis: Range<i64>, payload: Payload) {
        let time = self.world.now() + self.world.dice.millis(purpose, millis);
        self.schedule(time, Happening::Invocation(payload));
    }

    fn send_events(&mut self) {
        let dice = &self.world.dice;
        for event in self.world.events.take() {
            let copies = if dice.chance("events", 0.2) { 2 } else { 1 };
            for _ in 0..copies {
                let latest = match dice.chance("events", 0.15) {
                    true => 4_000 * SETTLE,
                    false => dice.pick("events", &[50, 3_000]),
                };
                self.invoke_later("events", 0..latest, Payload::Event(event.clone()));
            }
        }
    }

    fn receive(&mut self, body: String) {
        let message = Payload::Message { body, receipts: 1 };
        let failures = self.world.weather.get().failures;
        if self.world.dice.chance("queue", failures) {
            self.invoke_later("queue", 0..1_000 * SETTLE, message.clone().again());
        }
        self.start(message);
    }

    fn start(&mut self, payload: Payload) {
        let world = self.world;
        let now = world.now();
        let deadline = now.plus(TIME_OUT_SECONDS);
        let weather = world.weather.get();
        let dies = match world.dice.chance("kills", 2.0 * weather.failures) {
            true => now + (world.dice).millis("kills", 0..8 * weather.max_latency_millis),
            false => deadline,
        };
        self.started += 1;
        world.trace(|| format!("#{} began {}", self.started, payload.json()));
        let invocation = deployment::invoke(world, self.setup, payload.json(), deadline);
        self.running.push(Running {
            number: self.started,
            payload,
            future: Box::pin(invocation),
            wakes: now,
            dies,
        });
    }

    /// Lets one invocation go on until it next waits.
    fn poll(&mut self, place: usize) {
        let world = self.world;
        let running = &mut self.running[place];
        world.alarm.set(running.dies);
        world.invocation.set(running.number);
        let progress = if world.now() >= running.dies {
            Poll::Ready(Err(anyhow!("killed")))
        } else {
            let mut context = Context::from_waker(Waker::noop());
            running.future.as_mut().poll(&mut context)
        };
        running.wakes = world.alarm.get();
        let Poll::Ready(outcome) = progress else {
            return;
        };
        let ended = self.running.remove(place);
        match outcome {
            Ok(()) => {
                world.trace(|| format!("#{} succeeded", ended.number));
                world.note_success(ended.number, ended.payload.event());
            }
            Err(cause) => {
                world.trace(|| format!("#{} failed: {cause:#}", ended.number));
                self.invoke_later("retries", 1_000..3_000 * SETTLE, ended.payload.again());
            }
        }
    }

    fn happen(&mut self, happening: Happening) {
        let world = self.world;
        match happening {
            Happening::Invocation(payload) => self.start(payload),
            Happening::Act(character, focus) => self.people.act(world, character, focus),
            Happening::Denial(right) => {
                world.trace(|| format!("denied {right:?}"));
                world.denied.borrow_mut().insert(right);
                world.needs_sweep.set(true);
            }
            Happening::Grant(right) => {
                world.trace(|| format!("granted {right:?}"));
                world.denied.borrow_mut().remove(&right);
                world.needs_sweep.set(true);
            }
        }
    }

    fn note_accepted_states(&self) {
        let mut stories = self.world.stories.borrow_mut();
        for partition in self.world.committed.take() {
            let Some(name) = partition.strip_prefix("bucket#") else {
                continue;
            };
            let story = stories.get_mut(name).unwrap();
            let (accepted, is_outbox_full) = deployment::stored_state(&self.world.sandbox, name);
            story.was_outbox_full |= is_outbox_full;
            if accepted != story.accepted_now() {
                story.accepted.push((self.world.now(), accepted));
            }
        }
    }

    /// Goes on until nothing is running, waiting or queued.
    pub fn run_to_rest(&mut self) -> Result<()> {
        let sandbox = &self.world.sandbox;
        for _ in 0..MAX_STEPS {
            let running = earliest(self.running.iter().map(|running| running.wakes));
            let waiting = earliest(self.waiting.iter().map(|(time, _)| *time));
            let times = running.iter().chain(&waiting).map(|(_, time)| *time);
            let next = times.min().unwrap_or(Timestamp::MAX);
            if let Some(body) = sandbox.receive(next) {
                self.receive(body);
            } else if let Some((place, _)) = running.filter(|(_, time)| *time == next) {
                sandbox.advance_to(next);
                self.poll(place);
            } else if let Some((place, _)) = waiting {
                sandbox.advance_to(next);
                let (_, happening) = self.waiting.remove(place);
                self.happen(happening);
            } else {
                return Ok(());
            }
            self.send_events();
            self.note_accepted_states();
        }
        bail!("the queue never runs dry")
    }

    pub fn sweep(&mut self) -> Result<()> {
        self.world.needs_sweep.set(false);
        let time = self.world.now().plus(SETTLE);
        self.schedule(time, Happening::Invocation(Payload::Sweep));
        self.run_to_rest()
    }
}
