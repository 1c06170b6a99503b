use super::*;

const STRICT: &str = "versioning: {allow: enabled, protect: true}, lifecycle: {keep: {days: 30}}";
const DELETED: [&str; 2] = ["bucket-deleted:noted", "versioning-state:deleted"];

fn created() -> ChangeKind {
    ChangeKind::Created(Tags::new())
}

fn failed() -> Reads {
    let cause = || "timed out".to_owned();
    Reads {
        versioning: Read::Failed(cause()),
        lifecycle: Read::Failed(cause()),
        tags: Read::Failed(cause()),
        mfa_delete: false,
    }
}

#[test]
fn neither_a_stale_nor_a_failed_read_revives_a_deleted_bucket() {
    let mut script = Script::knowing(STRICT);
    assert_eq!(
        script.hear((50, 50), "terraform", ChangeKind::Deleted),
        DELETED
    );
    assert!(script.last().notice.trigger.caused);
    assert_eq!(script.sweep(55), NOTHING);
    script.is_missing = true;
    assert_eq!(script.settle(60), NOTHING);
    (script.is_missing, script.reads) = (false, failed());
    assert_eq!(script.settle(100), NOTHING);
    assert_eq!(script.record.existence.presence, Presence::Gone);
}

#[test]
fn a_name_belongs_to_another_account_only_once_it_is_read_there() {
    let mut script = Script::knowing(STRICT);
    let (first, reads) = (script.bucket.clone(), script.reads.clone());
    (script.bucket.account, script.reads) = ("999988887777".into(), failed());
    assert_eq!(
        (script.sweep(50).len(), script.record.bucket()),
        (0, Some(&first))
    );
    script.reads = reads;
    assert_eq!(
        script.sweep(60),
        [&DELETED[..], &["versioning-state:open"]].concat()
    );
    assert_eq!(script.record.known_bucket(), Some(&script.bucket));
}

#[test]
fn a_creation_counts_if_it_is_later_than_the_deletion_or_the_read_breaks_their_tie() {
    for (time, is_missing, is_new) in [
        (49, false, false),
        (50, true, false),
        (50, false, true),
        (51, true, true),
    ] {
        for order in [[0, 1], [1, 0]] {
            let mut script = Script::knowing(STRICT);
            script.is_missing = is_missing;
            for (place, arrived) in order.into_iter().zip(60..) {
                let (time, kind) = [(50, ChangeKind::Deleted), (time, created())][place].clone();
                script.hear((time, arrived), "terraform", kind);
            }
            let life = (
                script.record.memory.grace_until.is_some(),
                script.record.existence.presence != Presence::Gone,
            );
            assert_eq!(
                life,
                (is_new, is_new),
                "created at {time}, missing {is_missing}, order {order:?}"
            );
        }
    }
}

#[test]
fn an_older_buckets_deletion_leaves_the_new_ones_findings_open() {
    for (time, news) in [
        (49, &[][..]),
        (50, &["expires-too-soon:deleted"]),
        (51, &["expires-too-soon:deleted"]),
    ] {
        let mut script = Script::new(STRICT);
        script.reads.lifecycle = Read::Value(expiring(1));
        assert_eq!(
            script.hear((50, 60), "terraform", created()),
            ["expires-too-soon:open"]
        );
        script.is_missing = time >= 50;
        assert_eq!(
            script.hear((time, 61), "terraform", ChangeKind::Deleted),
            news,
            "deleted at {time}"
        );
    }
}

#[test]
fn reads_that_fail_now_and_then_do_not_write_the_record_each_time() {
    let mut script = Script::new("versioning: {protect: true}");
    script.settle(0);
    let retry = Cause {
        is_retry: true,
        ..by_sweep()
    };
    let is_blind_after = |(second, fails)| {
        script.reads.tags = match fails {
            true => Read::Failed("InternalError".into()),
            false => tags("Key", "first"),
        };
        script.deliver(second, &retry);
        script.record.watching.blind().is_some()
    };
    let checks = [
        (100, true),
        (101, false),
        (102, true),
        (101 + 5 * SETTLE, true),
    ];
    assert_eq!(checks.map(is_blind_after), [true, false, false, true]);
}

#[test]
fn a_failed_read_of_tags_does_not_change_which_policies_are_on_record() {
    let mut script = Script::knowing("match: {tags: {Key: other}}, versioning: {protect: true}");
    let before = script.record.clone();
    script.reads.tags = Read::Failed("InternalError".into());
    script.sweep(100);
    assert_eq!(script.record, before);
}

#[test]
fn a_late_deletion_ends_the_old_bucket_although_a_person_has_accepted_since() {
    let mut script = Script::knowing("tags: {protect: {Key: {}}}");
    let present = script.reads.settings();
    script.record.accept(&present, &Trigger::manual(), at(60));
    let news = script.hear((50, 70), "terraform", ChangeKind::Deleted);
    assert_eq!(news, ["bucket-deleted:noted"]);
    assert_eq!(script.record.accepted().tags, None);
}
