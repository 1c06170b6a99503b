//! A seeded simulation of the whole protocol.
//!
//! People change, delete and remake buckets in two accounts, accept and approve changes, and take the function's rights
//! away. Events come twice, late, out of order or never. Reads are stale, any call may fail, and invocations run side by
//! side and are killed. Whenever all has come to rest, `audit` says what must hold.
//!
//! `BUCKETWATCH_SEEDS=FIRST..END` chooses the seeds. A single one is traced, call by call. `BUCKETWATCH_RECORD=FILE`
//! writes down all that the function publishes and writes to buckets, so that two versions of it can be compared.

mod audit;
mod cast;
mod cloudtrail;
mod deployment;
mod dice;
mod lambda;
mod people;
mod ports;
mod rules;
mod story;
mod world;

use std::{env, fs::File, io::Write, ops::Range};

use anyhow::Result;

use self::{
    audit::Audit,
    cast::Character,
    dice::Dice,
    lambda::{Happening, Lambda, Payload},
    people::Focus,
    story::Story,
    world::{Options, Sabotage, Weather, World},
};
use crate::{
    domain::model::time::{DAY, Seconds},
    watcher::ports::Clock,
};

const SETTLE: i64 = 60;

struct Run<'a> {
    world: &'a World,
    cast: &'a [Character],
    lambda: Lambda<'a>,
    audit: Audit<'a>,
}

impl Run<'_> {
    /// A few changes in bad weather. They come within two seconds, one settle period or ten.
    fn storm(&mut self) -> Result<()> {
        let dice = &self.world.dice;
        let weather = Weather {
            failures: dice.pick("script", &[0.0, 0.02, 0.1]),
            lost_events: dice.pick("script", &[0.0, 0.0, 0.3]),
            max_latency_millis: dice.pick("script", &[20, 200, 800]),
        };
        self.world.trace(|| format!("a storm begins: {weather:?}"));
        self.world.weather.set(weather);
        let span = 1_000 * dice.pick("script", &[2, SETTLE, 10 * SETTLE]);
        let focus = match dice.number("script", 0..10) {
            0 => Focus::Versioning,
            1..=4 => Focus::Lifecycle,
            _ => Focus::Anything,
        };
        let start = self.world.now().plus(2 * SETTLE);
        for _ in 0..dice.number("script", 1..9) {
            let time = start + dice.millis("script", 0..span);
            let character = &self.cast[dice.number("script", 0..self.cast.len() as i64) as usize];
            let happening = match dice.number("script", 0..14) {
                0 => Happening::Invocation(Payload::Sweep),
                1 => {
                    let right = people::right_to_deny(self.world, character);
                    if dice.chance("script", 0.6) {
                        let end = time + dice.millis("script", 1..5_000 * SETTLE);
                        self.lambda.schedule(end, Happening::Grant(right.clone()));
                    }
                    Happening::Denial(right)
                }
                _ => Happening::Act(character, focus),
            };
            self.lambda.schedule(time, happening);
        }
        self.lambda.run_to_rest()?;
        self.world.weather.set(Weather::CALM);
        Ok(())
    }

    /// With every event delivered and no right denied, no sweep may be needed.
    fn calm(&mut self) -> Result<()> {
        if !self.world.denied.borrow().is_empty() {
            self.lambda.sweep()?;
            self.audit.while_denied();
            self.world.trace(|| "every right is back".into());
            self.world.denied.take();
            self.world.needs_sweep.set(true);
        }
        if self.world.needs_sweep.get() {
            self.lambda.sweep()?;
        }
        let needs_second_look = self
            .world
            .stories
            .borrow()
            .values()
            .any(Story::may_be_judged_anew);
        if needs_second_look {
            self.lambda.sweep()?;
        }
        self.audit.at_rest();
        Ok(())
    }

    fn play(&mut self) -> Result<()> {
        self.lambda.sweep()?;
        for _ in 0..self.world.dice.pick("script", &[1, 1, 2, 3]) {
            self.storm()?;
            self.calm()?;
        }
        self.audit.expect_quiet(|| self.lambda.sweep())?;
        if self.cast.iter().any(|it| !it.exempt_checks.is_empty()) {
            self.world.trace(|| "the exemptions end".into());
            self.world.sandbox.advance_to(self.world.now().plus(DAY));
            self.lambda.sweep()?;
            self.audit.at_rest();
        }
        Ok(())
    }
}

struct Outcome {
    faults: Vec<String>,
    transcript: String,
}

fn simulate(seed: u64, options: Options) -> Outcome {
    let dice = Dice::new(seed);
    let cast = cast::draw(&dice);
    let setup = deployment::setup(&cast);
    let world = World::new(dice, &cast, options);
    world.trace(|| {
        format!(
            "the brake is {:?}, and the policy {}",
            cast[0].brake,
            cast::policy(&cast)
        )
    });
    let mut run = Run {
        world: &world,
        cast: &cast,
        lambda: Lambda::new(&world, &setup),
        audit: Audit::new(&world),
    };
    let played = run.play();
    let mut faults = run.audit.faults;
    faults.extend(played.err().map(|fault| fault.to_string()));
    Outcome {
        faults,
        transcript: world.transcript.take(),
    }
}

fn seeds() -> Range<u64> {
    let Ok(seeds) = env::var("BUCKETWATCH_SEEDS") else {
        return 0..200;
    };
    let (first, end) = seeds
        .split_once("..")
        .expect("BUCKETWATCH_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn the_protocol_holds_whatever_goes_wrong() {
    let seeds = seeds();
    let mut record = env::var_os("BUCKETWATCH_RECORD").map(|path| File::create(path).unwrap());
    let options = Options {
        sabotage: None,
        is_traced: seeds.end == seeds.start + 1,
        is_recorded: record.is_some(),
    };
    let mut faults = Vec::new();
    for seed in seeds {
        let outcome = simulate(seed, options);
        if let Some(file) = &mut record {
            write!(file, "seed {seed}\n{}", outcome.transcript).unwrap();
        }
        let first = outcome.faults.first();
        faults.extend(first.map(|fault| format!("seed {seed}: {fault}")));
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn a_seed_always_plays_the_same() {
    let options = Options {
        is_recorded: true,
        ..Options::default()
    };
    let play = || (0..10).map(|seed| simulate(seed, options).transcript);
    assert!(play().eq(play()));
    assert!(play().any(|transcript| transcript.contains("Function called")));
}

#[test]
fn a_broken_promise_is_found() {
    for sabotage in [
        Sabotage::IgnoreConditions,
        Sabotage::LoseMessages,
        Sabotage::LoseNotices,
        Sabotage::WriteOtherValues,
        Sabotage::LoseBrakes,
        Sabotage::DisableEveryRule,
    ] {
        let options = Options {
            sabotage: Some(sabotage),
            ..Options::default()
        };
        let is_found = |seed| {
            !simulate(seed, options).faults.is_empty()
                && simulate(seed, Options::default()).faults.is_empty()
        };
        assert!((0..100).any(is_found), "{sabotage:?}");
    }
}
