"""The brake, in a deployment of its own: what the templates grant, and what the function does with only that."""

import json
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

import boto3
import pytest
from botocore.exceptions import ClientError

from harness import SETTLE_SECONDS, Bucket, Cloud, Json, Notices, Stack

HOME, MEMBER = "210987654321", "321098765432"
LISTED = "braked-*,backups"
WRITES = ["s3:PutLifecycleConfiguration", "s3:PutBucketVersioning"]
POLICY = {
    "name": "braked",
    "lifecycle": {"protect": True, "brake": True},
    "versioning": {"protect": True, "restore": True},
}

EVERYTHING = {"ID": "purge", "Status": "Enabled", "Filter": {"Prefix": ""}, "Expiration": {"Days": 3}}
ONLY_DELETED = EVERYTHING | {"Filter": {"Tag": {"Key": "deleted", "Value": "true"}}}
LOGS = {"ID": "logs", "Status": "Enabled", "Filter": {"Prefix": "logs/"}, "Expiration": {"Days": 30}}


@pytest.fixture(scope="module")
def template(built: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The same build, with a policy that asks for the brake on every bucket."""
    copy = shutil.copytree(built, tmp_path_factory.mktemp("brake") / "build")
    (copy / "Function/policy.yaml").write_text(json.dumps({"version": 1, "policies": [POLICY]}))
    return copy / "template.yaml"


@pytest.fixture(scope="module")
def braking(cloud: Cloud, template: Path) -> Iterator[Stack]:
    parameters = {"MemberAccounts": MEMBER, "SettleSeconds": str(SETTLE_SECONDS), "GraceSeconds": "0"}
    stack = cloud.at(HOME).sam_deploy(template, "braking", Brake="on", BrakeBuckets=LISTED, **parameters)
    yield stack
    assert stack.waiting("DeadLetterQueueUrl") == 0


@pytest.fixture(scope="module")
def braking_member(cloud: Cloud, braking: Stack) -> Stack:
    return braking.deploy_member(cloud.at(MEMBER), Brake="on", BrakeBuckets=LISTED)


@pytest.fixture(scope="module")
def told(braking: Stack) -> Notices:
    return Notices(braking.cloud, braking.outputs["JsonTopicArn"])


def make_bucket(cloud: Cloud, prefix: str) -> Bucket:
    bucket = Bucket(cloud, f"{prefix}-{uuid.uuid4().hex[:12]}")
    cloud.create_bucket(bucket.name)
    bucket.put_versioning("Enabled")
    bucket.put_lifecycle(LOGS, ONLY_DELETED)
    return bucket


def writes(stack: Stack, role: str) -> list[Json]:
    return [statement for statement in stack.statements(role) if "s3:Put" in json.dumps(statement["Action"])]


def test_both_roles_get_the_two_writes_on_the_listed_buckets(braking: Stack, braking_member: Stack) -> None:
    granted = {"Effect": "Allow", "Action": WRITES, "Resource": ["arn:*:s3:::braked-*", "arn:*:s3:::backups"]}
    assert writes(braking, "FunctionRole") == writes(braking_member, "MemberRole") == [granted]


def test_a_dry_run_grants_nothing(cloud: Cloud, template: Path) -> None:
    parameters = {"Brake": "dry-run", "BrakeBuckets": LISTED}
    dry = cloud.at("432109876543").sam_deploy(template, "dry", **parameters)
    member = dry.deploy_member(cloud.at("543210987654"), **parameters)
    assert writes(dry, "FunctionRole") == writes(member, "MemberRole") == []


@pytest.mark.parametrize("account", [HOME, MEMBER], ids=["home", "member"])
def test_a_listed_bucket_is_braked_and_its_versioning_restored(
    braking: Stack, braking_member: Stack, told: Notices, account: str
) -> None:
    bucket = make_bucket(braking.cloud.at(account), "braked")
    braking.know(bucket)

    braking.deliver(bucket.put_lifecycle(LOGS, EVERYTHING))
    assert bucket.rules() == [LOGS, EVERYTHING | {"Status": "Disabled"}]
    brake = told.wait(bucket, "lifecycle-widened")["brake"]
    assert (brake["state"], brake["rules"]) == ("applied", ["purge"])
    if account == MEMBER:
        # From home, a member's bucket is shown as the function last read it.
        braking.settle()
    shown = braking.cloud.run("bucketwatch", "status", bucket.name, "--stack", braking.name, status=1).stdout
    assert "+ all objects expire after 3 days (switched off by the brake)" in shown

    braking.deliver(bucket.put_versioning("Suspended"))
    told.wait(bucket, "versioning-changed", "restored")
    assert bucket.cloud.client("s3").get_bucket_versioning(Bucket=bucket.name)["Status"] == "Enabled"

    braking.deliver(bucket.put_lifecycle(LOGS, ONLY_DELETED))
    assert told.wait(bucket, "lifecycle-widened", "resolved")["resolution"] == "fixed"


def test_an_unlisted_bucket_is_only_reported(braking: Stack, told: Notices) -> None:
    bucket = make_bucket(braking.cloud, "unlisted")
    braking.know(bucket)
    braking.deliver(bucket.put_lifecycle(LOGS, EVERYTHING))
    assert told.wait(bucket, "lifecycle-widened")["brake"]["state"] == "failed"
    assert bucket.rules() == [LOGS, EVERYTHING]


@pytest.mark.parametrize("role", ["FunctionRole", "MemberRole"])
def test_iam_itself_denies_the_role_an_unlisted_bucket(braking: Stack, braking_member: Stack, role: str) -> None:
    """The function keeps to the list by itself, so here the test takes its role and tries."""
    stack = braking if role == "FunctionRole" else braking_member
    cloud, iam = stack.cloud, stack.cloud.client("iam")
    described = iam.get_role(RoleName=stack.resources[role])["Role"]
    trust = described["AssumeRolePolicyDocument"]
    root = {"Effect": "Allow", "Principal": {"AWS": f"arn:aws:iam::{cloud.account}:root"}, "Action": "sts:AssumeRole"}
    wider = trust | {"Statement": [*trust["Statement"], root]}
    iam.update_assume_role_policy(RoleName=described["RoleName"], PolicyDocument=json.dumps(wider))
    keys = cloud.client("sts").assume_role(RoleArn=described["Arn"], RoleSessionName="test")["Credentials"]
    session = boto3.Session(keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"], cloud.region)
    s3 = session.client("s3", endpoint_url=cloud.endpoint)

    listed, unlisted = make_bucket(cloud, "braked"), make_bucket(cloud, "unlisted")
    puts = [
        (s3.put_bucket_lifecycle_configuration, {"LifecycleConfiguration": {"Rules": [LOGS]}}),
        (s3.put_bucket_versioning, {"VersioningConfiguration": {"Status": "Enabled"}}),
    ]
    for put, body in puts:
        put(Bucket=listed.name, **body)
        with pytest.raises(ClientError, match="AccessDenied"):
            put(Bucket=unlisted.name, **body)
