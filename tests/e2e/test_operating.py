"""Sweeps, further accounts, and what docs/running.md tells an operator to do."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from harness import POLICY, ROOT, Bucket, Cloud, Json, Notices, Result, Stack
from user import as_operator

MANUAL = (ROOT / "docs/running.md").read_text()


def documented(*marks: str) -> str:
    """The manual's shell blocks that hold these words, as one script."""
    blocks = re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL)
    return "".join(next(block for block in blocks if mark in block) for mark in marks)


def emitted(stack: Stack, namespace: str, metric: str) -> list[Json]:
    return [
        line
        for line in stack.log()
        for group in line.get("_aws", {}).get("CloudWatchMetrics", [])
        if (group["Namespace"], group["Dimensions"]) == (namespace, [["Stack"]])
        and metric in [declared["Name"] for declared in group["Metrics"]]
    ]


def test_a_sweep_finds_a_change_that_had_no_event_and_feeds_the_alarms(
    stack: Stack, member: Stack, notices: Notices, bucket: Bucket
) -> None:
    stack.sweep()
    bucket.put_versioning("Enabled")
    stack.sweep()
    assert notices.wait(bucket, "versioning-changed")["notice"]["trigger"]["event"] == "sweep"

    names = [f"{stack.name}-no-sweep", f"{stack.name}-missed-events"]
    alarms = stack.cloud.client("cloudwatch").describe_alarms(AlarmNames=names)["MetricAlarms"]
    assert len(alarms) == 2
    for alarm in alarms:
        line = emitted(stack, alarm["Namespace"], alarm["MetricName"])[-1]
        assert line[alarm["MetricName"]] >= 1
        assert alarm["Dimensions"] == [{"Name": "Stack", "Value": line["Stack"]}]


def test_a_member_accounts_bucket_is_swept_and_restored(
    stack: Stack, member: Stack, notices: Notices, new_bucket: Callable[..., Bucket]
) -> None:
    bucket = new_bucket(member.cloud.at(member.cloud.account, "eu-west-1"))
    bucket.put_tags(DataClass="secret")
    stack.sweep()
    stack.deliver(bucket.put_tags(DataClass="public"))

    where = notices.wait(bucket, "tag-changed", "restored")["notice"]["bucket"]
    assert where == {"name": bucket.name, "account": member.cloud.account, "region": "eu-west-1"}
    assert bucket.tags() == {"DataClass": "secret"}


def test_the_manuals_loop_replays_failed_events_and_keeps_what_fails_again(
    stack: Stack, notices: Notices, bucket: Bucket, tmp_path: Path
) -> None:
    stack.know(bucket)
    sqs, queue = stack.cloud.client("sqs"), stack.outputs["FailedEventsQueueUrl"]
    for event in ({"not": "an event"}, bucket.put_versioning("Enabled")):
        sqs.send_message(QueueUrl=queue, MessageBody=json.dumps(event))
    try:
        stack.cloud.run("bash", "-c", documented("output()", "FailedEventsQueueUrl"), cwd=tmp_path)
        assert notices.wait(bucket, "versioning-changed")["notice"]["trigger"]["event"] == "PutBucketVersioning"
        assert stack.waiting("FailedEventsQueueUrl") == 1
    finally:
        sqs.purge_queue(QueueUrl=queue)


def test_the_rights_in_the_manual_are_enough(stack: Stack, bucket: Bucket, cli: Callable[..., Result]) -> None:
    def run(command: str, *arguments: str, rights_of: str | None = None, status: int | None = 0) -> str:
        return cli(command, *arguments, status=status, **as_operator(stack.cloud, rights_of or command)).stdout

    stack.know(bucket)
    stack.deliver(bucket.put_versioning("Enabled"))
    stack.settle()
    here = ("--stack", stack.name)
    assert bucket.name in run("scan", "--policy", str(POLICY), "--format", "json")
    assert bucket.name in run("status", *here, status=1)
    assert "UNKNOWN" not in run("doctor", *here, status=1)
    (shown,) = json.loads(run("status", bucket.name, *here, "--format", "json", status=1))["buckets"]
    accept = ("accept", bucket.name, *here, "--fingerprint", shown["fingerprint"], "--reason", "Meant")
    run(*accept, rights_of="status", status=2)
    run(*accept)
    assert "Meant" in run("history", bucket.name, *here)


def test_doctor_finds_what_a_first_install_lacks_and_sees_it_mended(cloud: Cloud, built: Path) -> None:
    cloud = cloud.at("555566667777")

    def problems(status: int) -> dict[str, str]:
        done = cloud.run("bucketwatch", "doctor", "--stack", "first", "--format", "json", status=status)
        return {check["check"]: check["fix"] for check in json.loads(done.stdout)["checks"] if check["result"] != "ok"}

    first = cloud.sam_deploy(built / "template.yaml", "first", SettleSeconds="1", GraceSeconds="0")
    cloud.client("events").disable_rule(Name=first.outputs["EventRuleName"])
    failed = {"QueueUrl": first.outputs["FailedEventsQueueUrl"]}
    cloud.client("sqs").send_message(MessageBody="{}", **failed)
    found = problems(status=1)
    assert set(found) == {"trail", "rules", "subscribers", "dead-letters", "sweep"}

    cloud.run("bash", "-ec", found["rules"])
    cloud.client("sqs").purge_queue(**failed)
    # The emulator's CloudFormation knows no trails, so CreateTrail cannot make it.
    cloud.create_bucket("first-trail")
    cloud.client("cloudtrail").create_trail(Name="audit", S3BucketName="first-trail", IsMultiRegionTrail=True)
    writes = {"ReadWriteType": "WriteOnly", "IncludeManagementEvents": True}
    cloud.client("cloudtrail").put_event_selectors(TrailName="audit", EventSelectors=[writes])
    cloud.client("cloudtrail").start_logging(Name="audit")
    Notices(cloud, first.outputs["JsonTopicArn"])
    first.sweep()
    assert set(problems(status=1)) == {"regions"}

    first.deliver(Bucket(cloud, "first-trail").put_tags(Owner="audit"))
    first.settle()
    assert problems(status=0) == {}
