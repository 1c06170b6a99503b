"""`impact` on real objects. The emulator dates them now, so a date that has passed stands in for age."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest

from harness import ROOT, Bucket, Cloud, Result, Stack

Impact = Callable[..., Any]
DELETED = {"Tag": {"Key": "deleted", "Value": "true"}}


def rule(filter: Any, **actions: Any) -> Any:
    return {"Status": "Enabled", "Filter": filter, **actions}


def put(bucket: Bucket, key: str, size: int = 1, **options: str) -> None:
    bucket.cloud.client("s3").put_object(Bucket=bucket.name, Key=key, Body=b"x" * size, **options)


def figures(answer: Any) -> dict[str, tuple[int, int, int]]:
    return {name: (it["objects"], it["bytes"], it["due_now"]["objects"]) for name, it in answer["outcomes"].items()}


@pytest.fixture
def impact(cli: Callable[..., Result], bucket: Bucket, tmp_path: Path) -> Impact:
    """Runs `impact`, with each list of rules in a file."""

    def run(*arguments: str, status: int = 1, env: dict[str, str] | None = None, **files: Any) -> Any:
        for flag, rules in files.items():
            (tmp_path / f"{flag}.json").write_text(json.dumps({"Rules": rules}))
            arguments += (f"--{flag}", f"{flag}.json")
        return json.loads(cli("impact", bucket.name, "--format", "json", *arguments, status=status, **env or {}).stdout)

    return run


def test_a_dropped_filter_is_held_against_the_accepted_rules(
    stack: Stack, bucket: Bucket, impact: Impact, cli: Callable[..., Result]
) -> None:
    bucket.put_lifecycle(rule(DELETED, Expiration={"Days": 3}))
    stack.know(bucket)
    put(bucket, "blobs/a b+ü%20.bin", 700)
    put(bucket, "blobs/live", 300, Tagging="deleted=false")
    put(bucket, "blobs/soft-deleted", 50, Tagging="deleted=true")
    assert impact("--stack", stack.name, status=0)["listed"] == 0

    stack.deliver(bucket.put_lifecycle(rule({}, Expiration={"Days": 3})))
    stack.settle()
    answer = impact("--stack", stack.name)
    assert figures(answer) == {"destroyed": (2, 1000, 0)}
    assert [it["key"] for it in answer["outcomes"]["destroyed"]["examples"]] == ["blobs/a b+ü%20.bin", "blobs/live"]
    assert (answer["tags_read"], answer["lower_bound"]) == (3, False)
    assert "DESTROYED SOONER 2 objects, 1000 B" in cli("impact", bucket.name, "--stack", stack.name, status=1).stdout


def test_only_the_prefix_at_stake_is_listed_and_archives_stay_put(bucket: Bucket, impact: Impact) -> None:
    put(bucket, "logs/big", 200_000)
    put(bucket, "logs/frozen", 200_000, StorageClass="GLACIER")
    put(bucket, "logs/small", 10)
    put(bucket, "photos/big", 200_000)
    archive = rule({"Prefix": "logs/"}, Transitions=[{"Date": "2020-01-01", "StorageClass": "DEEP_ARCHIVE"}])
    answer = impact(lifecycle=[archive])
    assert figures(answer) == {"archived": (1, 200_000, 1)}
    assert (answer["prefixes"], answer["listed"], answer["tags_read"]) == (["logs/"], 3, 0)


def test_versions_are_counted_across_pages_and_up_to_the_limit(bucket: Bucket, impact: Impact) -> None:
    bucket.put_versioning("Enabled")
    s3 = bucket.cloud.client("s3")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: s3.put_object(Bucket=bucket.name, Key=f"a/{n}", Body=b""), range(998)))
    for size in (1, 10, 100, 1000):
        put(bucket, "b", size)
    s3.delete_object(Bucket=bucket.name, Key="b")

    # The first page ends with the marker and the newest old version, which is the one to be spared.
    trim = rule({}, NoncurrentVersionExpiration={"NoncurrentDays": 1, "NewerNoncurrentVersions": 1})
    answer = impact("--limit", "1003", lifecycle=[trim])
    assert (figures(answer), answer["lower_bound"]) == ({"destroyed": (3, 111, 0)}, False)
    answer = impact("--limit", "1001", lifecycle=[trim])
    assert (figures(answer), answer["lower_bound"]) == ({"destroyed": (1, 100, 0)}, True)
    assert impact("--limit", "10", lifecycle=[trim], status=2)["outcomes"] == {}


def test_each_version_is_judged_by_its_own_tags(bucket: Bucket, impact: Impact) -> None:
    put(bucket, "doc", 1, Tagging="deleted=true")
    bucket.put_versioning("Enabled")
    put(bucket, "doc", 10)
    put(bucket, "doc", 100, Tagging="deleted=true")
    purge = rule(DELETED, Expiration={"Date": "2020-01-01"}, NoncurrentVersionExpiration={"NoncurrentDays": 1})
    assert figures(impact(before=[], lifecycle=[purge])) == {"destroyed": (2, 101, 0), "hidden": (1, 100, 1)}


def test_the_rights_in_the_manual_are_enough_and_a_missing_one_is_named(
    cloud: Cloud, bucket: Bucket, impact: Impact
) -> None:
    put(bucket, "doc", Tagging="deleted=true")
    manual = (ROOT / "docs/inspecting.md").read_text()
    rights = next(block for block in manual.split("```") if "s3:ListBucketVersions" in block and "Statement" in block)
    rights = rights.removeprefix("json").replace("BUCKET", bucket.name)
    iam = cloud.client("iam")
    iam.create_user(UserName=bucket.name)
    key = iam.create_access_key(UserName=bucket.name)["AccessKey"]
    env = {"AWS_ACCESS_KEY_ID": key["AccessKeyId"], "AWS_SECRET_ACCESS_KEY": key["SecretAccessKey"]}

    def with_rights(document: str, status: int) -> Any:
        iam.put_user_policy(UserName=bucket.name, PolicyName="impact", PolicyDocument=document)
        return impact(lifecycle=[rule(DELETED, Expiration={"Days": 1})], env=env, status=status)

    assert figures(with_rights(rights, 1)) == {"destroyed": (1, 1, 0)}
    for right in ("s3:GetObjectTagging", "s3:ListBucketVersions"):
        answer = with_rights(rights.replace(right, "s3:GetBucketCORS"), 2)
        assert answer["lower_bound"]
        assert right in answer["error"]
