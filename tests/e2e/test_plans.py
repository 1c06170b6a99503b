"""An approved and an unapproved apply through the deployed function."""

import json
from collections.abc import Callable
from pathlib import Path

import pytest

from harness import POLICY, ROOT, Bucket, Notices, Result, Stack

EVERYTHING = {"ID": "purge", "Status": "Enabled", "Filter": {"Prefix": ""}, "Expiration": {"Days": 3}}
ONLY_DELETED = EVERYTHING | {"Filter": {"Tag": {"Key": "deleted", "Value": "true"}}}
REASON = "Only scratch files now"


@pytest.fixture
def judge(stack: Stack, bucket: Bucket, cli: Callable[..., Result], tmp_path: Path) -> Callable[..., Result]:
    """Runs `plan` on OpenTofu's plan to drop the filter of this bucket, which the function knows."""
    bucket.put_lifecycle(ONLY_DELETED)
    stack.know(bucket)
    plan = (ROOT / "tests/fixtures/plans/rules-6.json").read_text()
    plan = plan.replace('"bucket":"blobs"', f'"bucket":"{bucket.name}"')
    (tmp_path / "plan.json").write_text(plan)
    return lambda *arguments, **expected: cli("plan", "--policy", POLICY, "plan.json", *arguments, **expected)


def test_an_approved_apply_is_accepted_and_noted(
    stack: Stack, notices: Notices, bucket: Bucket, judge: Callable[..., Result], cli: Callable[..., Result]
) -> None:
    judge("--approve", "--reason", REASON, "--stack", stack.name)
    stack.deliver(bucket.put_lifecycle(EVERYTHING))

    finding = notices.wait(bucket, "lifecycle-widened", "noted")
    assert (finding["severity"], finding["notice"]["trigger"]["reason"]) == ("low", REASON)
    stack.settle()
    assert notices.summary(bucket) == ["lifecycle-widened:noted"]
    accepted = json.loads(cli("status", bucket.name, "--stack", stack.name, "--accepted-lifecycle").stdout)
    assert accepted["Rules"] == [EVERYTHING]
    history = json.loads(cli("history", bucket.name, "--stack", stack.name, "--format", "json").stdout)["history"]
    assert [entry["kind"] for entry in history] == ["approval", "notice"]


def test_an_apply_that_was_only_judged_pages(
    stack: Stack, notices: Notices, bucket: Bucket, judge: Callable[..., Result]
) -> None:
    worst = json.loads(judge("--format", "json", status=1).stdout)["buckets"][0]
    assert (worst["name"], worst["findings"][0]["check"]) == (bucket.name, "lifecycle-widened")
    stack.deliver(bucket.put_lifecycle(EVERYTHING))
    assert notices.wait(bucket, "lifecycle-widened")["severity"] == "critical"


def test_an_apply_that_is_not_the_approved_one_pages(
    stack: Stack, notices: Notices, bucket: Bucket, judge: Callable[..., Result]
) -> None:
    judge("--approve", "--reason", REASON, "--stack", stack.name)
    stack.deliver(bucket.put_lifecycle(EVERYTHING | {"Expiration": {"Days": 1}}))
    assert notices.wait(bucket, "lifecycle-widened")["severity"] == "critical"
