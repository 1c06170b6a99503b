//! All that the simulation knows of the function's inside. The rest sees only the ports and what is published.

use std::{cell::RefCell, collections::BTreeSet};

use anyhow::{Result, ensure};
use futures::FutureExt;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    SETTLE,
    cast::{self, Brake, Character, HOME, HOME_REGION, MEMBER},
    story::{Part, Writer},
    world::World,
};
use crate::{
    domain::{
        model::{Bucket, Planned, Settings, Topic, Trigger, time::Seconds},
        policy::Policy,
    },
    watcher::{
        handler::{
            Invocation, Job, Setup,
            history::{self, Entry},
            store::{self, Stored},
            variables::Variables,
        },
        ports::Clock,
        record::MAX_NOTICES,
        sandbox::{Contents, Sandbox},
    },
};

/// The sandbox never has to wait.
fn finish<T>(future: impl Future<Output = Result<T>>) -> T {
    future.now_or_never().unwrap().unwrap()
}

pub fn setup(cast: &[Character]) -> Setup {
    let brake = match cast[0].brake {
        Brake::Off => "off",
        Brake::DryRun => "dry-run",
        Brake::Unlisted | Brake::On => "on",
    };
    let listed = cast.iter().filter(|it| it.brake != Brake::Unlisted);
    let listed: Vec<&str> = listed.map(Character::name).collect();
    let role = Writer::Function.role();
    let variables = Variables::from_iter([
        ("SETTLE_SECONDS", SETTLE.to_string()),
        ("GRACE_SECONDS", (2 * SETTLE).to_string()),
        ("RESTORE_TAGS", "true".into()),
        (
            "FUNCTION_ROLE_ARN",
            format!("arn:aws:iam::{HOME}:role/{role}"),
        ),
        ("BRAKE", brake.into()),
        ("BRAKE_BUCKETS", listed.join(",")),
        ("MEMBER_ROLE_NAME", role.into()),
        ("SWEEP_ACCOUNTS", MEMBER.into()),
    ]);
    let policy = Policy::parse("policy.json", &cast::policy(cast).to_string()).unwrap();
    Setup {
        topics: vec![Topic::Json, Topic::Text],
        ..variables.setup(policy).unwrap()
    }
}

/// One run of the function. An error means that Lambda or SQS will try the payload again.
pub async fn invoke(
    world: &World,
    setup: &Setup,
    payload: Value,
    deadline: Timestamp,
) -> Result<()> {
    let invocation = Invocation {
        ports: world,
        setup,
        account: HOME,
        region: HOME_REGION,
        deadline,
        metrics: RefCell::default(),
    };
    let reply = invocation.handle(payload).await?;
    let failures = &reply["batchItemFailures"];
    ensure!(
        failures.is_null() || *failures == json!([]),
        "its message failed"
    );
    Ok(())
}

fn load(sandbox: &Sandbox, name: &str) -> Option<Stored> {
    finish(Stored::load(sandbox, &store::bucket_partition(name)))
}

fn load_known(sandbox: &Sandbox, bucket: &Bucket) -> Option<Stored> {
    load(sandbox, &bucket.name).filter(|stored| stored.record.known_bucket() == Some(bucket))
}

/// What `status` gives as the accepted state, and whether the outbox is full.
pub fn stored_state(sandbox: &Sandbox, name: &str) -> (Settings, bool) {
    let Some(Stored { record, .. }) = load(sandbox, name) else {
        return Default::default();
    };
    (record.accepted(), record.outbox.len() >= MAX_NOTICES)
}

/// The check and subject of each finding that `status` lists.
pub fn open_findings(sandbox: &Sandbox, name: &str) -> BTreeSet<(String, String)> {
    let stored = load(sandbox, name);
    let findings = stored.iter().flat_map(|it| it.record.open_findings());
    findings
        .map(|finding| (finding.check.to_string(), finding.subject))
        .collect()
}

/// The ids of the notices that `history` lists.
pub fn notices_in_history(sandbox: &Sandbox, name: &str) -> BTreeSet<String> {
    let partition = store::bucket_partition(name);
    let entries = finish(history::read(sandbox, &partition, sandbox.now()));
    let id = |entry| match entry {
        Entry::Notice { notice, .. } => Some(notice.id.to_string()),
        _ => None,
    };
    entries.into_iter().filter_map(id).collect()
}

fn person(now: Timestamp) -> Trigger {
    Trigger {
        actor: Some(format!("arn:aws:iam::{HOME}:user/admin")),
        time: Some(now.whole_second()),
        reason: Some("It is meant".into()),
        ..Trigger::manual()
    }
}

/// Does what `bucketwatch accept` does. Tells whether the deployment took it.
pub fn accept(sandbox: &Sandbox, bucket: &Bucket, present: &Contents) -> bool {
    let Some(mut stored) = load_known(sandbox, bucket) else {
        return false;
    };
    let now = sandbox.now();
    let by = person(now);
    stored.record.accept(&present.reads().settings(), &by, now);
    assert!(finish(stored.commit(sandbox)));
    finish(Job::check(bucket, by).send(sandbox, 0));
    true
}

/// Does what `bucketwatch plan --approve` does for a plan that leaves `part` as in `planned`. Tells whether the
/// deployment took it.
pub fn approve(sandbox: &Sandbox, bucket: &Bucket, part: &Part, planned: &Contents) -> bool {
    let Some(mut stored) = load_known(sandbox, bucket) else {
        return false;
    };
    let mut plan = Planned::default();
    match part {
        Part::Versioning => plan.versioning = Some(planned.versioning),
        Part::Lifecycle => plan.lifecycle = Some(planned.lifecycle.clone()),
        Part::Tags(keys) => {
            let value = |key: &String| (key.clone(), planned.tags.get(key).cloned());
            plan.tags = keys.iter().map(value).collect();
        }
        Part::AllTags | Part::Existence => return false,
    }
    let now = sandbox.now();
    stored.record.approve(&plan, &person(now), now);
    assert!(finish(stored.commit(sandbox)));
    true
}
