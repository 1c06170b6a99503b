"""`drill` and `doctor`, on one stack that is broken in turn at each link."""

import json
import signal
from contextlib import contextmanager

import pytest

from harness import Bucket, Inbox, Stack, wait_for
from user import QUICK, User, admit, as_operator, canaries, denied, start_trail

HOME, MEMBER = "300000000001", "300000000002"
POLICY = "{name: prod, match: {names: prod-*}, lifecycle: {protect: true, brake: true}}"
THERE = ("--account", MEMBER, "--bucket-region", "eu-west-1")
BRAKED = "BrakeBuckets=prod-*,bucketwatch-drill-*"


@pytest.fixture(scope="module")
def user(gateway, installed, tmp_path_factory):
    user = User(gateway, installed, HOME, tmp_path_factory.mktemp("proving"))
    member = user.cloud.at(MEMBER)
    start_trail(user.cloud)
    start_trail(member)
    admit(member, user.cloud)
    member.create_bucket("prod-data")
    user.write_policy(POLICY)
    repairs = ("-p", "RestoreTags=true", "-p", "RestoreTagKeys=Team", "-p", "Brake=on", "-p", BRAKED)
    user.run("deploy", "--yes", "--accounts", MEMBER, "--regions", "eu-west-1", *repairs, *QUICK)
    user.notices = user.subscribe()
    for bucket in (Bucket(user.cloud, f"trail-{HOME}"), Bucket(member, "prod-data")):
        user.stack.invoke(bucket.put_tags(Heard="yes"))
    user.stack.settle()
    return user


def trouble(user, check):
    found = user.doctor()[check]
    assert found["result"] == "problem", found
    return found


def mend(user, check, words):
    """Sees the fault named, pastes the remedy, and sees it gone."""
    found = trouble(user, check)
    assert words in found["summary"]
    user.cloud.run("bash", "-ec", found["fix"][found["fix"].index("aws ") :])
    assert check not in user.doctor()


def broken(user, *arguments):
    report = user.drill(*arguments, status=1, timeout=5)
    assert canaries(user.cloud) == canaries(user.cloud.at(MEMBER)) == []
    return next(step["broken"] for step in report["steps"] if step["broken"])


def test_doctor_is_green_on_a_sound_stack_and_troubles_nobody(user):
    people = Inbox(user.cloud, user.stack.outputs["TextTopicArn"])
    assert user.doctor() == {}
    assert people.messages() == []
    assert user.doctor("--send-test") == {}
    assert "Nothing is wrong" in wait_for("the test message", people.messages)[0]


def test_a_drill_in_another_account_and_region_proves_the_repairs_and_pages_nobody(user):
    stack = user.stack
    pager = Inbox(user.cloud, stack.outputs["JsonTopicArn"], FilterPolicy=json.dumps({"page": ["true"]}))
    people = Inbox(user.cloud, stack.outputs["TextTopicArn"])
    report = user.drill(*THERE, "--save-records", "records.json")
    assert [step["repaired"] for step in report["steps"][1:]] == [True] * 4
    assert all(0 <= step["event_seconds"] <= step["notice_seconds"] for step in report["steps"][1:])

    canary = Bucket(user.cloud.at(MEMBER, "eu-west-1"), report["bucket"]["name"])
    assert canaries(canary.cloud) == []
    user.notices.wait(canary, "bucket-deleted", "noted")
    assert all(finding["notice"]["drill"] for finding in user.notices.findings(canary))
    assert people.messages()[0].startswith(f"DRILL {canary.name}")
    assert pager.messages() == []

    saved = (user.folder / "records.json").read_text()
    assert "TagResource" in [record["eventName"] for record in json.loads(saved)["Records"]]
    assert not any(secret in saved for secret in (MEMBER, canary.name, "operator"))
    user.run("invoke", "--policy", "policy.yaml", "records.json")


def test_the_manuals_rights_are_enough_for_a_drill_and_it_waits_for_a_new_bucket(user, gateway):
    gateway.canned["PutBucketVersioning"] = 404, {"Error": {"Code": "NoSuchBucket"}}
    gateway.canned["PutBucketLifecycle"] = 409, {"Error": {"Code": "OperationAborted"}}
    gateway.canned["DeleteBucket"] = 409, {"Error": {"Code": "OperationAborted"}}
    keys = as_operator(user.cloud, "drill")
    gateway.accounts_of_keys[keys["AWS_ACCESS_KEY_ID"]] = HOME
    assert user.drill(**keys)["passed"]
    assert gateway.canned == {}
    assert canaries(user.cloud) == []


def test_doctor_names_what_stops_the_queue(user):
    stack, functions = user.stack, user.cloud.client("lambda")
    functions.update_event_source_mapping(UUID=stack.resources["FunctionWork"], Enabled=False)
    stack.invoke(json.loads(stack.target("DeployRule")["Input"]))
    assert "nothing takes any" in trouble(user, "backlog")["summary"]
    user.cloud.client("sqs").purge_queue(QueueUrl=stack.outputs["QueueUrl"])
    mend(user, "trigger", "trigger is disabled")


def test_doctor_names_a_schedule_or_rule_that_cannot_fire(user):
    stack, events = user.stack, user.cloud.client("events")
    events.disable_rule(Name="bucketwatch-schedule")
    mend(user, "schedule", "is disabled")
    events.remove_targets(Rule="bucketwatch-schedule", Ids=["function"])
    mend(user, "schedule", "as a target")

    functions, name = user.cloud.client("lambda"), stack.outputs["FunctionName"]
    statements = json.loads(functions.get_policy(FunctionName=name)["Policy"])["Statement"]
    (sid,) = [statement["Sid"] for statement in statements if "-changes" in json.dumps(statement)]
    functions.remove_permission(FunctionName=name, StatementId=sid)
    mend(user, "rules", "may not invoke")


def test_doctor_says_what_keeps_the_brake_from_a_bucket(user):
    def after_deploy(*arguments):
        user.run("deploy", "--yes", *arguments)
        return trouble(user, "brake")["summary"]

    try:
        assert "Brake is dry-run" in after_deploy("-p", "Brake=dry-run")
        assert "prod-data, which BrakeBuckets" in after_deploy("-p", "Brake=on", "-p", "BrakeBuckets=other-*")
        assert f"member role in {MEMBER}" in after_deploy("-p", BRAKED, "--no-members")
        assert user.doctor("--access-role", "none")["brake"]["result"] == "unknown"
        assert broken(user, *THERE)["link"] == "write"
    finally:
        user.run("deploy", "--yes", "-p", "Brake=on", "-p", BRAKED)
    assert "brake" not in user.doctor()


def test_a_stopped_trail_is_named(user):
    user.cloud.client("cloudtrail").stop_logging(Name="audit")
    assert broken(user)["link"] == "trail"
    mend(user, "trail", "No trail logs")


def test_a_disabled_rule_and_a_region_that_is_not_forwarded_are_named(user):
    user.cloud.client("events").disable_rule(Name="bucketwatch-changes")
    assert broken(user)["link"] == "rule"
    mend(user, "rules", "is disabled")
    assert broken(user, "--bucket-region", "ap-south-1")["link"] == "forwarding"


def test_a_function_that_may_not_read_or_publish_is_named(user):
    role = Stack(user.cloud.at(MEMBER), "bucketwatch-member").resources["MemberRole"]
    with denied(user.cloud.at(MEMBER), role, "s3:GetBucketTagging"):
        assert broken(user, *THERE)["link"] == "read"
    with denied(user.cloud, user.stack.resources["FunctionRole"], "sns:Publish"):
        assert "sns:Publish" in trouble(user, "publish")["fix"]
        assert broken(user)["link"] == "topic"


@contextmanager
def without_its_policy(stack):
    functions, name = stack.cloud.client("lambda"), stack.outputs["FunctionName"]
    variables = functions.get_function_configuration(FunctionName=name)["Environment"]["Variables"]
    functions.update_function_configuration(
        FunctionName=name, Environment={"Variables": variables | {"POLICY_FILE": "x"}}
    )
    try:
        yield
    finally:
        functions.update_function_configuration(FunctionName=name, Environment={"Variables": variables})


def test_a_function_that_does_not_run_is_named(user):
    stack = user.stack
    with without_its_policy(stack):
        found = user.doctor()
        assert stack.outputs["LogGroupName"] in found["function"]["fix"]
        assert found["publish"]["result"] == found["release"]["result"] == "unknown"
        assert broken(user)["link"] == "function"
    assert "failed in the last hour" in trouble(user, "errors")["summary"]
    name = stack.outputs["FunctionName"]
    user.cloud.client("lambda").put_function_concurrency(FunctionName=name, ReservedConcurrentExecutions=0)
    mend(user, "concurrency", "never runs")


def test_a_drill_cleans_up_after_ctrl_c_and_after_a_kill_and_touches_nothing_else(user):
    def started():
        drill = user.start("drill")
        return drill, drill.stdout.readline().split()[3].rstrip(",")

    lookalike = f"bucketwatch-drill-{'0' * 24}"
    user.cloud.create_bucket(lookalike)
    drill, _ = started()
    drill.send_signal(signal.SIGINT)
    assert "interrupted" in drill.communicate()[1]
    assert canaries(user.cloud) == [lookalike]

    drill, name = started()
    drill.kill()
    drill.communicate()
    assert "left alone" in user.run("drill", "--clean-up", status=2)
    # In place of waiting until its last sign of life is old.
    alive = {"pk": {"S": f"drill#{name}"}, "sk": {"S": "alive"}}
    user.cloud.client("dynamodb").delete_item(TableName=user.stack.outputs["StateTable"], Key=alive)
    user.run("drill", "--clean-up")
    assert canaries(user.cloud) == [lookalike]
