"""`rescue` on real delete markers.

The emulator runs no lifecycle rule, so the tests put the markers there. It stamps them with the time of day, which
makes them doubtful, and a date that has passed stands in for age. It cannot read a hidden version's tags, so no
rule here has a tag filter.
"""

import json
import shlex
from collections.abc import Callable
from pathlib import Path

from harness import ROOT, Bucket, Cloud, Json, Notices, Result, Stack

SCRATCH = {"Prefix": "tmp/"}
ACCEPTED: Json = {"ID": "purge", "Status": "Enabled", "Filter": SCRATCH, "Expiration": {"Date": "2020-01-01T00:00:00Z"}}
HARMFUL: Json = ACCEPTED | {"Filter": {}}
WANTED = {"a b+ü%20&<.bin", "empty"}


def fill(bucket: Bucket) -> None:
    s3 = bucket.cloud.client("s3")
    bucket.put_versioning("Enabled")
    bucket.put_lifecycle(ACCEPTED)
    for key in WANTED:
        s3.put_object(Bucket=bucket.name, Key=key, Body=key.encode() * (key != "empty"))
    s3.put_object(Bucket=bucket.name, Key="tmp/meant-to-go", Body=b"x")


def expire_all(bucket: Bucket) -> None:
    for key in visible(bucket):
        bucket.cloud.client("s3").delete_object(Bucket=bucket.name, Key=key)


def visible(bucket: Bucket) -> set[str]:
    return {it["Key"] for it in bucket.cloud.client("s3").list_objects_v2(Bucket=bucket.name).get("Contents", [])}


def pasted(command: str) -> list[str]:
    program, *arguments = shlex.split(command)
    assert program == "bucketwatch"
    return arguments


def test_the_notices_own_commands_bring_the_objects_back(
    stack: Stack, bucket: Bucket, notices: Notices, cli: Callable[..., Result], tmp_path: Path
) -> None:
    fill(bucket)
    stack.know(bucket)
    stack.deliver(bucket.put_lifecycle(HARMFUL))
    expire_all(bucket)
    opened = notices.wait(bucket, "lifecycle-widened")
    files = ("--manifest", "held.csv", "--list", "found.jsonl")
    early = cli(*pasted(opened["rescue"]), "--doubtful", "--apply", *files, status=2).stdout
    assert '"purge" would hide them again' in early
    assert not visible(bucket)
    versions = bucket.cloud.client("s3").list_object_versions(Bucket=bucket.name)["Versions"]
    ids = {version["Key"]: version["VersionId"] for version in versions}
    assert sorted((tmp_path / "held.csv").read_text().splitlines()) == [
        f"{bucket.name},a%20b%2B%C3%BC%2520%26%3C.bin,{ids['a b+ü%20&<.bin']}",
        f"{bucket.name},empty,{ids['empty']}",
    ]
    listed = [json.loads(line) for line in (tmp_path / "found.jsonl").read_text().splitlines()]
    assert {it["key"]: it["data_version_id"] for it in listed} == {key: ids[key] for key in WANTED}

    stack.deliver(bucket.put_lifecycle(ACCEPTED))
    resolved = notices.wait(bucket, "lifecycle-widened", "resolved")
    impact = json.loads(cli("impact", bucket.name, "--stack", stack.name, "--format", "json", status=1).stdout)
    assert impact["outcomes"]["already-hidden"]["objects"] == len(WANTED)
    assert "may not hold" in cli(*pasted(resolved["rescue"]), status=0).stdout
    offered = cli(*pasted(resolved["rescue"]), "--doubtful", status=1).stdout.splitlines()[-1]
    assert not visible(bucket)

    cli(*pasted(offered), status=0)
    assert visible(bucket) == WANTED
    (journal,) = tmp_path.glob("rescue-*.jsonl")
    assert {json.loads(line)["key"] for line in journal.read_text().splitlines()} == WANTED
    cli("impact", bucket.name, "--stack", stack.name, status=0)


def test_the_rights_in_the_manual_are_enough_with_no_right_to_the_table(
    cloud: Cloud, stack: Stack, bucket: Bucket, cli: Callable[..., Result], tmp_path: Path
) -> None:
    fill(bucket)
    stack.know(bucket)
    stack.deliver(bucket.put_lifecycle(HARMFUL))
    expire_all(bucket)
    stack.deliver(bucket.put_lifecycle(ACCEPTED))
    stack.settle()
    *_, save, rescue = cli("incidents", bucket.name, "--stack", stack.name).stdout.splitlines()
    save, file = save.split(" > ")
    (tmp_path / file).write_text(cli(*pasted(save)).stdout)

    manual = (ROOT / "docs/rescue.md").read_text()
    rights = manual.split("```json")[1].split("```")[0].replace("BUCKET", bucket.name)
    iam = cloud.client("iam")
    iam.create_user(UserName=bucket.name)
    key = iam.create_access_key(UserName=bucket.name)["AccessKey"]
    env = {"AWS_ACCESS_KEY_ID": key["AccessKeyId"], "AWS_SECRET_ACCESS_KEY": key["SecretAccessKey"]}

    def with_rights(document: str, status: int) -> str:
        iam.put_user_policy(UserName=bucket.name, PolicyName="rescue", PolicyDocument=document)
        return cli(*pasted(rescue), "--doubtful", "--apply", status=status, **env).stdout

    assert "s3:DeleteObjectVersion" in with_rights(rights.replace("s3:DeleteObject", "s3:PutObject"), 2)
    assert not visible(bucket)
    with_rights(rights, 0)
    assert visible(bucket) == WANTED
