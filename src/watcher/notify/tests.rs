use serde_json::Value;

use super::{
    digest::{Brief, Digest},
    *,
};
use crate::{
    domain::{
        model::{Brake, BrakeState, Bucket, Check, Finding, Fingerprint, Trigger},
        policy::Policy,
    },
    watcher::{
        event::Payload,
        handler::{Setup, tests::finish},
        replay::Replay,
        sandbox::SandboxFile,
    },
};

const FLAGS: &str = " --stack watch";
const MARKUP: &str = "<!channel> ```*x* [a](b) &\u{1b}[2J\nFrom: x";

fn dropped_filter() -> Notice {
    let setup = Setup::new(
        Policy::parse("policy.yaml", include_str!("../../../demo/policy.yaml")).unwrap(),
    );
    let file = SandboxFile::parse(include_str!("../../../demo/sandbox.json")).unwrap();
    let event =
        serde_json::from_str(include_str!("../../../events/3-filter-dropped.json")).unwrap();
    let Ok(Payload::Requests(mut requests)) = Payload::parse(event) else {
        panic!("the sample is an event")
    };
    let (mut replay, _) = finish(Replay::start(setup, file, requests[0].event())).unwrap();
    finish(replay.play(requests.remove(0))).unwrap();
    finish(replay.finish()).unwrap().remove(0)
}

fn notice(bucket: &str, findings: Vec<Finding>) -> Notice {
    let about = About::Bucket {
        bucket: Bucket::new(bucket, "111122223333", "eu-west-1"),
    };
    Notice::new(
        about,
        Fingerprint::of(&bucket),
        jiff::Timestamp::UNIX_EPOCH,
        Trigger::sweep(),
        findings,
    )
}

fn finding(subject: &str, severity: Severity, status: Status) -> Finding {
    Finding {
        status,
        summary: format!("It is {status}."),
        ..Finding::new(Check::TagRequired, subject, severity, "p")
    }
}

fn digest_of(notices: &[Notice], topic: Topic) -> Message {
    let digest = Digest {
        briefs: notices.iter().map(Brief::of).collect(),
        ..Digest::default()
    };
    digest.message(topic, FLAGS)
}

fn attribute<'a>(message: &'a Message, name: &str) -> &'a str {
    match message.attributes.iter().find(|(key, _)| *key == name) {
        Some((_, Attribute::Text(text))) => text,
        other => panic!("{name} is {other:?}"),
    }
}

fn chat_text(message: &Message) -> String {
    serde_json::from_str::<Value>(&message.body).unwrap()["content"]["description"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn the_three_formats() {
    let notice = dropped_filter();
    let [json, text, chat] =
        [Topic::Json, Topic::Text, Topic::Chat].map(|topic| message(&notice, topic, FLAGS));
    let pretty = |body: &str| format!("{:#}", serde_json::from_str::<Value>(body).unwrap());
    insta::assert_snapshot!(
        "json",
        format!("{:?}\n\n{}", json.attributes, pretty(&json.body))
    );
    insta::assert_snapshot!(
        "text",
        format!("Subject: {}\n\n{}", text.subject, text.body)
    );
    insta::assert_snapshot!("chat", pretty(&chat.body));
}

#[test]
fn what_a_caller_chose_stays_text() {
    let mut notice = dropped_filter();
    let trigger = &mut notice.trigger;
    for field in [
        &mut trigger.actor,
        &mut trigger.session,
        &mut trigger.tool,
        &mut trigger.reason,
        &mut trigger.event_id,
    ] {
        *field = Some(MARKUP.into());
    }
    let finding = &mut notice.findings[0];
    (finding.subject, finding.policy) = (MARKUP.into(), MARKUP.into());
    let example = finding.example.as_mut().unwrap();
    (example.key, example.tags) = (MARKUP.into(), [(MARKUP.into(), MARKUP.into())].into());

    let alone = |notice: &Notice, topic| message(notice, topic, FLAGS);
    let in_a_digest = |notice: &Notice, topic| digest_of(std::slice::from_ref(notice), topic);
    for render in [alone, in_a_digest] {
        let (text, chat) = (
            render(&notice, Topic::Text).body,
            chat_text(&render(&notice, Topic::Chat)),
        );
        assert!(
            text.contains("<!channel>") && !text.contains("\nFrom") && !text.contains('\u{1b}'),
            "{text}"
        );
        let inside = chat
            .strip_prefix("```\n")
            .unwrap()
            .strip_suffix("\n```")
            .unwrap();
        assert!(
            inside.contains("&lt;!channel&gt;") && !inside.contains(['<', '`']),
            "{chat}"
        );
    }
}

#[test]
fn a_huge_notice_fits_each_topic_and_counts_what_is_left_out() {
    let large = |number| Finding {
        summary: "ü&".repeat(400),
        ..finding(&format!("{number}"), Severity::High, Status::Open)
    };
    let notice = notice(&"b".repeat(255), (0..400).map(large).collect());
    let [json, text, chat] =
        [Topic::Json, Topic::Text, Topic::Chat].map(|topic| message(&notice, topic, FLAGS));
    let sent: Notice = serde_json::from_str(&json.body).unwrap();
    assert!(
        (250_000..=MAX_BODY_BYTES).contains(&json.body.len())
            && sent.findings.len() + sent.omitted == 400
    );
    assert!(text.body.contains("350 more findings did not fit"));
    assert!(
        text.body
            .contains("run: bucketwatch status --stack watch\n")
    );
    assert!(
        chat_text(&chat).chars().count() <= 8_000
            && chat_text(&chat).contains("more findings did not fit")
    );
    assert!(json.subject.len() == 99 && json.subject.ends_with("..."));
}

#[test]
fn news_leads_a_notice_even_if_something_worse_has_resolved() {
    let notice = notice(
        "data",
        vec![
            finding("a", Severity::Critical, Status::Resolved),
            finding("b", Severity::Low, Status::Open),
        ],
    );
    assert_eq!(
        message(&notice, Topic::Text, FLAGS).subject,
        "LOW data: It is open."
    );
}

#[test]
fn a_digest_has_a_line_a_bucket_with_the_last_word_on_each_finding() {
    let later = Notice {
        time: "1970-01-01T00:01:00Z".parse().unwrap(),
        ..notice(
            "mended",
            vec![finding("Owner", Severity::High, Status::Resolved)],
        )
    };
    let notices = [
        later,
        notice(
            "mended",
            vec![finding("Owner", Severity::High, Status::Open)],
        ),
        notice(
            "aardvark",
            (0..6)
                .map(|key| finding(&key.to_string(), Severity::Medium, Status::Open))
                .collect(),
        ),
        notice(
            "zebra",
            vec![finding("Owner", Severity::High, Status::Open)],
        ),
    ];
    let message = digest_of(&notices, Topic::Text);
    insta::assert_snapshot!(
        "digest",
        format!(
            "{:?}\nSubject: {}\n\n{}",
            message.attributes, message.subject, message.body
        )
    );
}

#[test]
fn only_what_is_open_or_noted_pages_or_sets_the_severity() {
    use {Severity::*, Status::*};
    let tag = |severity, status| finding(&format!("{severity} {status}"), severity, status);
    let deleted = |severity| Finding {
        check: Check::BucketDeleted,
        ..tag(severity, Noted)
    };
    let cases = [
        (vec![tag(Critical, Open)], "true", "critical"),
        (vec![tag(Critical, Noted)], "true", "critical"),
        (vec![tag(High, Open)], "false", "high"),
        (
            vec![tag(Critical, Resolved), tag(Low, Open)],
            "false",
            "low",
        ),
        (vec![tag(High, Restored), tag(Low, Noted)], "false", "low"),
        (
            vec![tag(Critical, Resolved), tag(High, Restored)],
            "false",
            "critical",
        ),
        (vec![deleted(High)], "true", "high"),
        (vec![deleted(Low)], "false", "low"),
    ];
    for (findings, page, severity) in cases {
        let notice = notice("data", findings);
        let alone = message(&notice, Topic::Json, FLAGS);
        assert_eq!(
            [attribute(&alone, "page"), attribute(&alone, "severity")],
            [page, severity]
        );
        let digest = digest_of(&[notice], Topic::Text);
        assert_eq!(
            [attribute(&digest, "page"), attribute(&digest, "severity")],
            ["false", severity]
        );
    }
}

#[test]
fn in_a_digest_nothing_that_is_over_hides_what_is_not() {
    let ended = |key: u8| finding(&key.to_string(), Severity::Critical, Status::Resolved);
    let open = finding("new", Severity::Low, Status::Open);
    let loss = finding("0", Severity::High, Status::Noted);
    let notices = [
        notice("a-mended", vec![ended(0)]),
        notice("b-mixed", (0..5).map(ended).chain([open]).collect()),
        notice("c-cut", vec![loss]),
        notice("c-cut", vec![ended(0)]),
    ];
    let text = digest_of(&notices, Topic::Text).body;
    let lines = text.lines().take(3);
    let starts: Vec<&str> = lines.filter_map(|line| line.split(" (").next()).collect();
    assert_eq!(starts, ["NOTED c-cut", "LOW b-mixed", "RESOLVED a-mended"]);
}

#[test]
fn a_digest_tells_one_change_on_many_buckets_in_one_line() {
    let on = |name: &str, after: &str| {
        let changed = Finding {
            after: Some(after.to_owned()),
            ..Finding::new(Check::TagChanged, "Owner", Severity::High, "p")
        };
        notice(name, vec![changed])
    };
    let notices = [on("a", "x"), on("b", "x"), on("c", "y"), on("d", "x")];
    let body = digest_of(&notices, Topic::Text).body;
    let lines: Vec<&str> = body.lines().take_while(|line| !line.is_empty()).collect();
    let [shared, own] = lines[..] else {
        panic!("{body}")
    };
    assert!(
        shared.starts_with("HIGH One change on 3 buckets.") && shared.contains("Buckets: a, b, d."),
        "{shared}"
    );
    assert!(
        shared.ends_with("bucketwatch status --by-change --stack watch")
            && own.starts_with("HIGH c "),
        "{body}"
    );
}

#[test]
fn a_digest_says_whether_the_brake_has_stopped_the_harm() {
    let braked = |name: &str, state| {
        let finding = Finding {
            brake: Some(Brake::new(state)),
            ..finding("a", Severity::Critical, Status::Open)
        };
        notice(name, vec![finding])
    };
    let notices = [
        braked("one", BrakeState::Applied),
        braked("two", BrakeState::Failed),
    ];
    let text = digest_of(&notices, Topic::Text).body;
    let lines: Vec<&str> = text.lines().collect();
    assert!(lines[0].contains("[brake applied]"), "{text}");
    assert!(lines[1].contains("[brake failed, not stopped]"), "{text}");
}
