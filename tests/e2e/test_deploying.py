"""The release, `deploy` and the Action, for someone who has only the wheel."""

import hashlib
import json
import os
import time
import zipfile

import pytest
import yaml

from harness import POLICY, ROOT, Bucket, Stack, wait_for
from user import QUICK, User, admit, canaries, install, start_trail

PROTECT = "{name: all, versioning: {protect: true}}"


@pytest.fixture
def user_of(gateway, installed, tmp_path):
    """Returns a function that makes the user of an account, with a policy at hand."""

    def of(account):
        user = User(gateway, installed, account, tmp_path)
        user.write_policy(PROTECT)
        return user

    yield of
    gateway.edits = []


def parameters(cloud, name="bucketwatch"):
    (stack,) = cloud.client("cloudformation").describe_stacks(StackName=name)["Stacks"]
    return {it["ParameterKey"]: it["ParameterValue"] for it in stack["Parameters"]}


def stacks(cloud):
    described = cloud.client("cloudformation").describe_stacks()["Stacks"]
    return [stack["StackName"] for stack in described if stack["StackStatus"] != "DELETE_COMPLETE"]


def test_a_release_has_all_that_a_deploy_needs_and_its_checksums(cloud, wheel):
    cloud.run("sha256sum", "--check", "--strict", "SHA256SUMS", cwd=wheel.parent)
    held = {name.removeprefix("bucketwatch/") for name in zipfile.ZipFile(wheel).namelist()}
    assert held >= {"bucketwatch", "bucketwatch-lambda-x86_64.zip", "template.yaml", "member.yaml"}


def test_the_readmes_steps_lead_from_the_wheel_to_a_passed_drill(gateway, wheel, tmp_path):
    cloud = gateway.cloud.at("200000000001")
    start_trail(cloud)
    began = time.monotonic()
    user = User(gateway, install(cloud, wheel, tmp_path / "empty"), cloud.account, tmp_path)
    user.run("init")
    assert "Nobody is subscribed" in user.run("deploy", answers="y\n")
    notices = user.subscribe()
    told = user.run("drill")
    print(f"From the wheel to a passed drill: {time.monotonic() - began:.0f} s")

    assert "The drill passed." in told
    assert "no brake: Brake is off" in told
    assert len(notices.messages()) == 4
    assert canaries(cloud) == []
    assert "regions" not in user.doctor()
    assert "No sweep has finished" in user.run("status", status=None)

    user.write_policy("{name: owned, tags: {require: {Owner: '*'}}}", "prod.yaml")
    began = time.monotonic()
    user.run("deploy", "--policy", "prod.yaml", "--yes", "-p", "SettleSeconds=1")
    print(f"A change of policy: {time.monotonic() - began:.0f} s")
    digest = hashlib.sha256((tmp_path / "prod.yaml").read_bytes()).hexdigest()
    release = wheel.name.split("-")[1]
    assert f"release {release} with the policy prod.yaml (SHA-256 {digest})" in user.run("doctor", status=None)
    wait_for("a sweep", lambda: f"The deployment runs release {release}." in user.run("status", status=None))
    assert digest in user.run("status", status=None)


def test_nothing_is_left_of_a_deploy_that_was_not_agreed_to(user_of):
    user = user_of("200000000002")
    assert "Give --stack NAME, or --from FILE" in user.run("rescue", "data", status=2)
    assert "Create a trail" in user.run("deploy", answers="n\nn\n", status=2)
    assert "give --yes" in user.run("deploy", "-p", "CreateTrail=false", status=2)
    assert "No trail logs" in user.run("deploy", "--dry-run")
    assert "SweepHours" in user.run("deploy", "--yes", "-p", "SweepHours=5", status=2)
    user.write_policy("{name: typo, versoning: {}}")
    assert "policy.yaml:3" in user.run("deploy", "--yes", status=2)
    assert stacks(user.cloud) == []
    assert user.cloud.client("s3").list_buckets()["Buckets"] == []


def test_a_failure_is_told_by_its_first_cause_and_the_next_deploy_starts_afresh(user_of, gateway):
    user = user_of("200000000003")
    user.cloud.client("events").create_event_bus(Name="bucketwatch")
    assert "HomeBus failed:" in user.run("deploy", "--yes", status=2)
    user.cloud.client("events").delete_event_bus(Name="bucketwatch")
    assert "Deployed." in user.run("deploy", "--yes")
    assert parameters(user.cloud)["DetailedMetrics"] == "false"
    assert user.cloud.client("cloudwatch").list_dashboards()["DashboardEntries"] == []
    assert len(user.cloud.client("cloudwatch").describe_alarms()["MetricAlarms"]) == 4

    table = user.stack.outputs["StateTable"]
    gateway.edits = [("BillingMode: PAY_PER_REQUEST", "BillingMode: PAY_PER_REQUEST\n      TableName: another")]
    assert "would replace the table" in user.run("deploy", "--yes", status=2)
    assert user.stack.outputs["StateTable"] == table

    other = "Resources: {StateTable: {Type: AWS::SQS::Queue}, Work: {Type: AWS::SQS::Queue}}"
    user.cloud.client("cloudformation").create_stack(StackName="shop", TemplateBody=other)
    user.cloud.client("cloudformation").get_waiter("stack_create_complete").wait(
        StackName="shop", WaiterConfig={"Delay": 1}
    )
    assert "not bucketwatch's" in user.run("deploy", "--yes", "--stack", "shop", status=2)


def test_a_failed_early_check_is_told_by_its_resource_and_cause(user_of, gateway):
    reason = "The following hook(s)/validation failed: [AWS::EarlyValidation::ResourceExistenceCheck]."
    events = [
        {"LogicalResourceId": "TrailBucket", "ValidationStatusReason": "not empty", "ValidationFailureMode": "WARN"},
        {"LogicalResourceId": "HomeBus", "ValidationStatusReason": "already exists", "ValidationFailureMode": "FAIL"},
    ]
    results = {
        "DescribeChangeSet": {"Status": "FAILED", "StatusReason": reason},
        "DescribeEvents": {"OperationEvents": events},
    }
    for call, result in results.items():
        gateway.canned[call] = 200, {f"{call}Response": {f"{call}Result": result}}
    assert "HomeBus failed: already exists" in user_of("200000000019").run("deploy", "--yes", status=2)


def test_sams_stack_is_taken_over_and_its_table_outlives_it(user_of, built):
    user = user_of("200000000004")
    cloud = user.cloud
    stack = cloud.sam_deploy(built / "template.yaml", "bucketwatch", SettleSeconds="1", GraceSeconds="0")
    bucket = Bucket(cloud, "protected-kept")
    cloud.create_bucket(bucket.name)
    bucket.put_versioning("Enabled")
    stack.know(bucket)
    stack.deliver(bucket.put_versioning("Suspended"))
    stack.settle()

    user.write_policy("{name: owned, tags: {require: {Owner: '*'}}}")
    preview = user.run("deploy", "--dry-run")
    opens, resolves = preview.split("This policy would ")[1:]
    assert opens.startswith("open 1 finding")
    assert "Owner" in opens
    assert resolves.startswith("resolve 1 finding")
    assert "protected-kept" in resolves

    user.run("deploy", "--policy", str(POLICY), "--yes", "-p", "HistoryDays=30")
    assert parameters(cloud).items() >= {"SettleSeconds": "1", "HistoryDays": "30", "DetailedMetrics": "true"}.items()
    assert len(cloud.client("cloudwatch").list_dashboards()["DashboardEntries"]) == 1
    assert "The stack is up to date." in user.run("deploy", "--policy", str(POLICY), "-p", "CreateTrail=false")

    table = stack.outputs["StateTable"]
    stack.settle()
    cloud.client("cloudformation").delete_stack(StackName="bucketwatch")
    cloud.client("cloudformation").get_waiter("stack_delete_complete").wait(
        StackName=stack.id, WaiterConfig={"Delay": 1}
    )
    assert f"--adopt-table {table}" in user.run("deploy", "--dry-run")
    user.run("deploy", "--policy", str(POLICY), "--yes", "--adopt-table", table, *QUICK)
    user.stack.settle()
    assert user.stack.outputs["StateTable"] == table
    for command, status in (("status", 1), ("history", 0)):
        assert "versioning-changed" in user.run(command, bucket.name, "--stack", "bucketwatch", status=status)


def test_one_closed_account_stops_no_other_and_members_follow_the_home_stack(user_of):
    user = user_of("200000000005")
    closed, member = user.cloud.at("200000000006"), user.cloud.at("200000000007")
    admit(member, user.cloud)
    accounts = ("--accounts", f"{closed.account},{member.account}")
    told = user.run("deploy", "--yes", *accounts, "--regions", "eu-west-1", *QUICK, status=2)
    assert f"FAILED us-east-1 of {closed.account}" in told
    assert "Up to date: 3 member stacks" in told
    assert "MemberRole" in Stack(member, "bucketwatch-member").resources

    told = user.run("deploy", "--yes", "--accounts", member.account, "-p", "Brake=on", "-p", "BrakeBuckets=prod-*")
    assert f"No longer listed: {closed.account}" in told
    for place in (member, member.at(member.account, "eu-west-1")):
        assert parameters(place, "bucketwatch-member").items() >= {"Brake": "on", "BrakeBuckets": "prod-*"}.items()


def test_an_organization_gets_a_stack_set_that_goes_on_after_a_failure(user_of, gateway):
    user = user_of("200000000008")
    sets = gateway.stack_sets
    sets.accounts, sets.failing = ["200000000009", "200000000010"], {"200000000009"}
    try:
        told = user.run("deploy", "--yes", "--organization", "--regions", "eu-west-1", status=2)
        assert "FAILED eu-west-1 of 200000000009: An SCP denies it" in told
        (request,) = [form for form in sets.requests if form["Action"] == "CreateStackInstances"]
        assert request["OperationPreferences.FailureTolerancePercentage"] == "100"
        assert request["DeploymentTargets.OrganizationalUnitIds.member.1"].startswith("r-")
        assert stacks(user.cloud.at(user.cloud.account, "eu-west-1")) == ["bucketwatch-member"]

        sets.failing = set()
        assert "Up to date: 5 member stacks" in user.run("deploy", "--yes", "-p", "RestoreTags=true")
        assert {"ParameterKey": "RestoreTags", "ParameterValue": "true"} in sets.set["Parameters"]
        sets.requests.clear()
        user.run("deploy", "--yes")
        assert {form["Action"] for form in sets.requests} == {"DescribeStackSet", "ListStackInstances"}
    finally:
        sets.set = None


def test_the_action_fails_a_harmful_plan_and_leaves_both_reports(cloud, wheel, tmp_path):
    setup, judge = (step["run"] for step in yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"])
    plans = ROOT / "tests/fixtures/plans"
    env = {
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_OUTPUT": str(tmp_path / "output"),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
        "WHEEL": str(wheel),
        "PLAN": str(plans / "rules-6.json"),
        "POLICY": str(plans / "policy.yaml"),
        "ARGUMENTS": f"--fail-unjudged{os.linesep}none{os.linesep}",
    }
    cloud.run("bash", "-eo", "pipefail", "-c", setup, **env)
    cloud.run("bash", "-eo", "pipefail", "-c", judge, status=1, **env)
    assert "lifecycle-widened" in (tmp_path / "summary").read_text()
    sarif = tmp_path / (tmp_path / "output").read_text().strip().removeprefix("sarif=")
    assert json.loads(sarif.read_text())["runs"][0]["results"]
