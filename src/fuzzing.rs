//! What the targets in `fuzz/` run. Each reads any bytes, goes on to use what it read, and panics if a promise breaks.

mod incidents;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};

pub use self::incidents::incidents;
use crate::{
    domain::{
        checks::{compare_lifecycles, judge},
        lifecycle::Effects,
        model::{
            Bucket, Change, Check, Finding, Incident, Lifecycle, Settings, Topic, Versioning,
            text::visible,
        },
        policy::{BrakeMode, BrakeSwitch, Policy},
        wording,
    },
    tools::plan::{
        Fallback, Kind, Place, Plan,
        cloudformation::{
            self, Stack, Template,
            assembly::{Labelled, Templates},
            change_set,
        },
        terraform,
    },
    watcher::{
        event::{Payload, Request, Target, requests_in},
        handler::{self, Invocation, Job, Setup, store},
        notify,
        ports::{Item, Key},
        replay::Replay,
        sandbox::{Sandbox, SandboxFile},
    },
};

const NOW: Timestamp = Timestamp::constant(1_798_192_800, 0);

pub fn event(input: &[u8]) {
    let Ok(payload) = serde_json::from_slice(input) else {
        return;
    };
    let Ok(Payload::Requests(requests)) = Payload::parse(payload) else {
        return;
    };
    for request in requests {
        let Request::Event(event) = request else {
            continue;
        };
        event
            .target
            .validate()
            .expect("only real names reach a URL");
        let change = event.arriving(NOW);
        let queued: Change =
            serde_json::from_str(&json!(change).to_string()).expect("a change survives the queue");
        assert_eq!(queued, change);
    }
}

pub fn policy(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else {
        return;
    };
    let policy = match Policy::parse("policy.yaml", text) {
        Ok(policy) => policy,
        Err(refusal) => return refusal.to_string().split('\n').for_each(assert_printable),
    };
    let settings = |versioning, days: u32, value: &str| {
        let rule = json!({"Status": "Enabled", "Prefix": "l", "Expiration": {"Days": days}});
        let settings = json!({"versioning": versioning, "lifecycle": {"Rules": [rule]}, "tags": {"Env": value}});
        serde_json::from_value::<Settings>(settings).expect("these are settings")
    };
    let (accepted, present) = (
        settings(Versioning::Enabled, 30, "prod"),
        settings(Versioning::Suspended, 3, "dev"),
    );
    let bucket = Bucket::new("data", "111122223333", "eu-west-1");
    let scope = policy.scope(&bucket, present.tags.as_ref(), accepted.tags.as_ref(), NOW);
    wording::findings(&judge(&scope, &present, &accepted).violations, NOW)
        .iter()
        .for_each(assert_sentences_printable);
}

/// Two lifecycle files, one after the other, compared as `diff` compares them.
pub fn lifecycle(input: &[u8]) {
    let mut files = serde_json::Deserializer::from_slice(input).into_iter::<Lifecycle>();
    let (Some(Ok(old)), Some(Ok(mut new))) = (files.next(), files.next()) else {
        return;
    };
    assert_eq!(
        serde_json::from_str(&json!(old).to_string()).ok().as_ref(),
        Some(&old),
        "the undo must be whole"
    );
    for state in [Versioning::Unversioned, Versioning::Enabled] {
        let (before, after) = (Effects::of(&old, state), Effects::of(&new, state));
        new.rules.reverse();
        assert_eq!(
            Effects::of(&new, state),
            after,
            "the order of rules must not matter"
        );
        let violations = compare_lifecycles(&before, &after, Some(state), "", NOW);
        for finding in wording::findings(&violations, NOW) {
            assert_sentences_printable(&finding);
            let Some(example) = finding.example else {
                continue;
            };
            let acting = if finding.check == Check::LifecycleWidened {
                &after
            } else {
                &before
            };
            let mut actions = acting.bringing(example.fate);
            assert!(actions.any(|action| action.objects.matches(
                &example.key,
                &example.tags,
                example.size
            )));
        }
    }
}

/// A template is compared with the one before it, if a NUL parts them.
fn forecast(text: &str) -> anyhow::Result<Plan> {
    let stack = |text| {
        let stack = Stack::new(Template::parse(text, None)?.into(), Place::default());
        anyhow::Ok(Labelled {
            label: String::new(),
            stack,
        })
    };
    match (Kind::of(text), text.split_once('\0')) {
        (_, Some((before, after))) => {
            cloudformation::forecast(&[stack(before)?], &[stack(after)?], &Templates::default())
        }
        (Kind::Template, _) => {
            cloudformation::forecast(&[], &[stack(text)?], &Templates::default())
        }
        (Kind::ChangeSet, _) => change_set::forecast(text, &Place::default()),
        _ => terraform::forecast(text.to_owned(), Fallback::default()),
    }
}

pub fn plan(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else {
        return;
    };
    let plan = match forecast(text) {
        Ok(plan) => plan,
        Err(refusal) => return assert_printable(&refusal.to_string()),
    };
    let policy = include_str!("../tests/fixtures/plans/policy.yaml");
    let policy = Policy::parse("policy.yaml", policy).expect("this is a policy");
    for verdict in plan.judge(&policy, NOW) {
        verdict
            .findings
            .iter()
            .for_each(|planned| assert_sentences_printable(&planned.finding));
        verdict
            .not_judged
            .iter()
            .for_each(|open| assert_printable(&open.reason));
        if let Some((_, planned)) = verdict.approval {
            let stored = serde_json::from_str(&json!(planned).to_string()).ok();
            assert_eq!(stored, Some(planned), "an approval survives the table");
        }
    }
}

/// A sandbox and then files of events, played as `invoke` plays them.
pub fn sandbox(input: &[u8]) {
    let mut files = serde_json::Deserializer::from_slice(input)
        .into_iter::<Value>()
        .map_while(Result::ok);
    let Some(Ok(sandbox)) = files
        .next()
        .map(|file| SandboxFile::parse(&file.to_string()))
    else {
        return;
    };
    let requests: Vec<Request> = files
        .flat_map(|file| requests_in(&file.to_string()).unwrap_or_default())
        // A call that names no bucket is meant to fail, so that it becomes a dead letter.
        .filter(|request| !matches!(request, Request::Unplaced(_)))
        .collect();
    let notices = run(async {
        let (mut replay, _) =
            Replay::start(setup(), sandbox, requests.iter().find_map(Request::event)).await?;
        for request in requests {
            replay.play(request).await?;
        }
        replay.finish().await
    });
    for notice in notices.expect("nothing in a sandbox can fail") {
        notice.findings.iter().for_each(assert_sentences_printable);
        notify::message(&notice, Topic::Text, "")
            .body
            .split('\n')
            .for_each(assert_printable);
        let chat = notify::message(&notice, Topic::Chat, "").body;
        assert!(
            !chat.contains('<') && chat.matches('`').count() == 6,
            "markup must stay inside the code block"
        );
    }
}

/// The body of a stored record. A damaged one may fail its bucket's check, but must not end the process.
pub fn record(input: &[u8]) {
    for format in 1..=store::FORMAT {
        _ = check_with_record(String::from_utf8_lossy(input).into_owned(), format);
    }
}

/// The items of a history, one on each line. A damaged one may fail the command, but must not end the process.
pub fn history(input: &[u8]) {
    if let Ok(found) = incidents_in(&String::from_utf8_lossy(input)) {
        incidents::rescue(&found, Vec::new());
    }
}

fn incidents_in(lines: &str) -> Result<Vec<Incident>> {
    let table = Sandbox::at(NOW);
    let partition = store::bucket_partition("data");
    for (place, body) in lines.lines().enumerate() {
        let key = Key::new(
            &partition,
            format!("{}{place:06}", handler::history::PREFIX),
        );
        let item = Item {
            body: body.to_owned(),
            ..store::item(key.clone(), &())?
        };
        table.items.borrow_mut().insert(key, item);
    }
    let past = run(handler::incidents::read(
        &table,
        &partition,
        Timestamp::MIN,
        NOW,
    ))?;
    Ok(past.incidents)
}

fn check_with_record(body: String, format: u64) -> Result<()> {
    let (account, region) = ("111122223333", "eu-west-1");
    let ports = SandboxFile::parse(r#"{"buckets": {"data": {}}}"#)?.open(account, region, NOW);
    let key = Key::new(store::bucket_partition("data"), "record");
    ports.items.borrow_mut().insert(
        key.clone(),
        Item {
            body,
            format,
            ..store::item(key, &())?
        },
    );
    let (setup, deadline) = (&setup(), Timestamp::MAX);
    let invocation = Invocation {
        ports: &ports,
        setup,
        account,
        region,
        deadline,
        metrics: Default::default(),
    };
    run(invocation.handle_request(Request::Check(Target::named("data"))))?;
    let mut rechecks = std::iter::from_fn(|| ports.receive(deadline)).take(4);
    rechecks.try_for_each(|job| run(invocation.run(Job::decode(&job)?, false)))
}

/// Every check is on, and so are restoring and the brake.
fn setup() -> Setup {
    let policy = "{version: 1, policies: {name: all, versioning: {allow: enabled, restore: true, protect: {owners: '*/owner'}},
        lifecycle: {brake: true, keep: {days: 9}, expire: {within_days: 99}, abort_uploads_within_days: 7, protect: {owners: '*/owner'}},
        tags: {require: {a: '*'}, protect: {a: {value: 1, restore: true}, b: {owners: '*/owner', restore: true}, c: {}}}}}";
    let mut setup = Setup::new(Policy::parse("policy.yaml", policy).expect("this is a policy"));
    setup.config.restore_tags = true;
    setup.config.brake = BrakeSwitch::new(BrakeMode::On, "*").expect("this is a pattern");
    setup
}

fn run<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .expect("a runtime starts")
        .block_on(work)
}

fn assert_sentences_printable(finding: &Finding) {
    let optional = [
        &finding.consequence,
        &finding.before,
        &finding.after,
        &finding.exemption,
    ]
    .into_iter()
    .flatten();
    optional
        .chain([&finding.title(), &finding.summary, &finding.fix])
        .for_each(|text| assert_printable(text));
}

fn assert_printable(text: &str) {
    assert_eq!(visible(text), text);
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    /// Or else their targets would never get past the first error.
    #[test]
    fn the_stored_seeds_are_whole() {
        let records = [
            (1, include_str!("../fuzz/seeds/record/open-findings.json")),
            (2, include_str!("../fuzz/seeds/record/braked.json")),
        ];
        for (format, body) in records {
            super::check_with_record(body.to_owned(), format).unwrap();
        }
        let history = include_str!("../fuzz/seeds/history/incident.json");
        assert_eq!(super::incidents_in(history).unwrap().len(), 1);
        let file = include_bytes!("../fuzz/seeds/incidents/two-sets.json");
        assert!(super::incidents::count_rescued(file).unwrap() > 0);
    }

    /// The seeds include the smallest input of each fault that a fuzzer has found.
    #[test]
    fn every_seed_keeps_its_promises() {
        let targets = [
            ("event", super::event as fn(&[u8])),
            ("policy", super::policy),
            ("lifecycle", super::lifecycle),
            ("plan", super::plan),
            ("sandbox", super::sandbox),
            ("record", super::record),
            ("history", super::history),
            ("incidents", super::incidents),
        ];
        for (name, target) in targets {
            for seed in fs::read_dir(
                Path::new(env!("CARGO_MANIFEST_DIR"))
                    .join("fuzz/seeds")
                    .join(name),
            )
            .unwrap()
            {
                target(&fs::read(seed.unwrap().path()).unwrap());
            }
        }
    }
}
