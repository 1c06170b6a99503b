//! What the targets in `fuzz/` run. Each reads any bytes, goes on to use what it read, and panics if a promise breaks.

use jiff::Timestamp;
use serde_json::json;

use crate::{
    checks::{compare_lifecycles, judge},
    event::{Payload, Request},
    lifecycle::Effects,
    model::{Bucket, Change, Check, Finding, Lifecycle, Settings, Versioning, text::visible},
    policy::Policy,
    terraform::{Place, Plan},
};

const NOW: Timestamp = Timestamp::constant(1_798_192_800, 0);

pub fn event(input: &[u8]) {
    let Ok(payload) = serde_json::from_slice(input) else { return };
    let Ok(Payload::Requests(requests)) = Payload::parse(payload) else { return };
    for request in requests {
        let Request::Event(event) = request else { continue };
        event.target.validate().expect("only real names reach a URL");
        let change = event.arriving(NOW);
        let queued: Change = serde_json::from_str(&json!(change).to_string()).expect("a change survives the queue");
        assert_eq!(queued, change);
    }
}

pub fn policy(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let policy = match Policy::parse("policy.yaml", text) {
        Ok(policy) => policy,
        Err(refusal) => return refusal.to_string().split('\n').for_each(assert_printable),
    };
    let settings = |versioning, days: u32, value: &str| {
        let rule = json!({"Status": "Enabled", "Prefix": "l", "Expiration": {"Days": days}});
        let settings = json!({"versioning": versioning, "lifecycle": {"Rules": [rule]}, "tags": {"Env": value}});
        serde_json::from_value::<Settings>(settings).expect("these are settings")
    };
    let (accepted, present) = (settings(Versioning::Enabled, 30, "prod"), settings(Versioning::Suspended, 3, "dev"));
    let bucket = Bucket::new("data", "111122223333", "eu-west-1");
    let scope = policy.scope(&bucket, present.tags.as_ref(), accepted.tags.as_ref(), NOW);
    judge(&scope, &present, &accepted).iter().for_each(assert_sentences_printable);
}

/// Two lifecycle files, one after the other, compared as `diff` compares them.
pub fn lifecycle(input: &[u8]) {
    let mut files = serde_json::Deserializer::from_slice(input).into_iter::<Lifecycle>();
    let (Some(Ok(old)), Some(Ok(mut new))) = (files.next(), files.next()) else { return };
    assert_eq!(serde_json::from_str(&json!(old).to_string()).ok().as_ref(), Some(&old), "the undo must be whole");
    for state in [Versioning::Unversioned, Versioning::Enabled] {
        let (before, after) = (Effects::of(&old, state), Effects::of(&new, state));
        new.rules.reverse();
        assert_eq!(Effects::of(&new, state), after, "the order of rules must not matter");
        for finding in compare_lifecycles(&before, &after, Some(state), "", NOW) {
            assert_sentences_printable(&finding);
            let Some(example) = finding.example else { continue };
            let acting = if finding.check == Check::LifecycleWidened { &after } else { &before };
            let mut actions = acting.bringing(example.fate);
            assert!(actions.any(|action| action.region.matches(&example.key, &example.tags, example.size)));
        }
    }
}

pub fn plan(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let plan = match Plan::parse(text, Place::default()) {
        Ok(plan) => plan,
        Err(refusal) => return assert_printable(&refusal.to_string()),
    };
    let policy = include_str!("../tests/fixtures/plans/policy.yaml");
    let policy = Policy::parse("policy.yaml", policy).expect("this is a policy");
    for bucket in &plan.buckets {
        let verdict = bucket.judge(&policy, NOW);
        verdict.findings.iter().for_each(|planned| assert_sentences_printable(&planned.finding));
        verdict.not_judged.iter().for_each(|open| assert_printable(&open.reason));
        plan.source_of(&verdict.address);
        if let Some((_, planned)) = bucket.approval() {
            let stored = serde_json::from_str(&json!(planned).to_string()).ok();
            assert_eq!(stored, Some(planned), "an approval survives the table");
        }
    }
}

fn assert_sentences_printable(finding: &Finding) {
    let optional = [&finding.consequence, &finding.before, &finding.after, &finding.exemption].into_iter().flatten();
    optional.chain([&finding.title(), &finding.summary, &finding.fix]).for_each(|text| assert_printable(text));
}

fn assert_printable(text: &str) {
    assert_eq!(visible(text), text);
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    /// The seeds include the smallest input of each fault that a fuzzer has found.
    #[test]
    fn every_seed_keeps_its_promises() {
        let targets = [
            ("event", super::event as fn(&[u8])),
            ("policy", super::policy),
            ("lifecycle", super::lifecycle),
            ("plan", super::plan),
        ];
        for (name, target) in targets {
            for seed in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/seeds").join(name)).unwrap() {
                target(&fs::read(seed.unwrap().path()).unwrap());
            }
        }
    }
}
