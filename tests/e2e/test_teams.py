"""Teams and audits on the deployed stack, with the filter policies and the rights that the manual gives."""

import csv
import io
import json
import re
from collections.abc import Callable

from harness import ROOT, Bucket, Inbox, Notices, Result, Stack, wait_for
from test_operating import as_operator

MANUAL = (ROOT / "docs/fleet.md").read_text()
PURGE = {"ID": "purge", "Status": "Enabled", "Filter": {"Prefix": ""}, "Expiration": {"Days": 3}}


def documented_filter(purpose: str, team: str = "payments") -> str:
    (policy,) = re.findall(rf"^\| {purpose} \| .* \| `(.*)` \|$", MANUAL, re.MULTILINE)
    return str(policy).replace("payments", team)


def test_each_teams_queue_gets_only_its_own_notices(
    stack: Stack, notices: Notices, new_bucket: Callable[..., Bucket], cli: Callable[..., Result]
) -> None:
    def subscribe(topic: str, purpose: str, team: str) -> Inbox:
        return Inbox(stack.cloud, stack.outputs[topic], FilterPolicy=documented_filter(purpose, team))

    teams = ("payments", "search")
    pagers = {team: subscribe("JsonTopicArn", "one team's pages", team) for team in teams}
    mail = {team: subscribe("TextTopicArn", "one team's notices and digests", team) for team in teams}
    pagers["none"] = subscribe("JsonTopicArn", "buckets without a team, and accounts", "none")
    buckets = {team: new_bucket() for team in pagers}
    for team, bucket in buckets.items():
        if team in teams:
            bucket.put_tags(Team=team)
        stack.know(bucket)
    for bucket in buckets.values():
        stack.deliver(bucket.put_lifecycle(PURGE))
        notices.wait(bucket, "lifecycle-widened")
    stack.settle()

    for team, inbox in [*pagers.items(), *mail.items()]:
        received = " ".join(wait_for(f"a message for {team}", inbox.messages))
        assert [owner for owner, bucket in buckets.items() if bucket.name in received] == [team]

    def run(command: str, *arguments: str) -> str:
        here = ("--stack", stack.name, "--team", "search")
        return cli(command, *here, *arguments, status=1, **as_operator(stack.cloud, command)).stdout

    name = buckets["search"].name
    assert [shown["name"] for shown in json.loads(run("status", "--format", "json"))["buckets"]] == [name]
    (row,) = csv.DictReader(io.StringIO(run("audit", "--format", "csv")))
    assert (row["name"], row["verdict"]) == (name, "findings")
    assert "role/terraform" in row["changes"]
    assert "role/terraform" in run("audit", name)

    stranger = cli("status", "--stack", stack.name, "--account", "999988887777", status=2).stdout
    assert "UNWATCHED The deployment has never swept it" in stranger

    misspelled = ("--stack", stack.name, "--team", "serach")
    assert "serach" in cli("status", *misspelled, status=2, **as_operator(stack.cloud, "status")).stdout
