"""Sweeps, further accounts, and what docs/running.md tells an operator to do."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from harness import ROOT, Bucket, Json, Notices, Result, Stack, wait_for


def documented(*marks: str) -> str:
    """The manual's shell blocks that hold these words, as one script."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/running.md").read_text(), re.DOTALL)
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
