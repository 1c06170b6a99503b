"""The three functions, and how to read what each of them publishes."""

import base64
import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from account import ACCOUNT, REGION, Setting

BENCH = Path(__file__).parent
ROOT = BENCH.parent
#: What bench/run has built: the same files as `sam build` makes.
PACKAGE = ROOT / ".tools/bench-package"
PYTHON = ROOT / ".tools/peers/bin/python"

#: The buckets that a message names, each with the setting that it blames.
Verdicts = list[tuple[str, Setting]]


@dataclass(frozen=True)
class Contender:
    name: str
    command: list[str | Path]
    directory: Path
    env: dict[str, str]
    read: Callable[[str], Verdicts]

    def with_env(self, **env: str) -> "Contender":
        return replace(self, env=self.env | env)


def topic(name: str) -> str:
    return f"arn:aws:sns:{REGION}:{ACCOUNT}:{name}"


def read_notice(message: str) -> Verdicts:
    settings: dict[str, Setting] = {
        "versioning-state": "versioning",
        "expires-too-soon": "lifecycle",
        "tag-required": "tags",
    }
    notice = json.loads(message)
    return [(notice["bucket"]["name"], settings[finding["check"]]) for finding in notice["findings"]]


def read_plain(message: str) -> Verdicts:
    said = json.loads(message)
    return [(said["bucket"], setting) for setting in said["broken"]]


def read_custodian(message: str) -> Verdicts:
    settings: dict[str, Setting] = {"Versioning": "versioning", "Lifecycle": "lifecycle", "tag:Owner": "tags"}
    buckets = json.loads(zlib.decompress(base64.b64decode(message)))["resources"]
    return [(bucket["Name"], settings[key.split(".")[0]]) for bucket in buckets for key in bucket["c7n:MatchedFilters"]]


BUCKETWATCH = Contender(
    "bucketwatch",
    [PACKAGE / "bootstrap"],
    PACKAGE,
    {
        "POLICY_FILE": "policy.yaml",
        "JSON_TOPIC_ARN": topic("json"),
        "STATE_TABLE": "state",
        "QUEUE_URL": f"http://127.0.0.1/{ACCOUNT}/work",
        "SETTLE_SECONDS": "1",
    },
    read_notice,
)
BOTO3 = Contender(
    "boto3",
    [PYTHON, "-m", "awslambdaric", "plain.handler"],
    BENCH / "peers",
    {"JSON_TOPIC_ARN": topic("json")},
    read_plain,
)
CUSTODIAN = Contender(
    "Custodian",
    [PYTHON, "-m", "awslambdaric", "c7n.handler.dispatch_event"],
    BENCH / "peers",
    {"C7N_DEBUG_EVENT": "no"},
    read_custodian,
)
