"""What the two templates make, as read back from the emulator."""

import json
from collections.abc import Callable
from pathlib import Path

import pytest

from harness import HOME_ACCOUNT, MEMBER_ACCOUNT, ROOT, Bucket, Cloud, Json, Stack, envelope

READS = {"s3:ListAllMyBuckets", "s3:GetBucketVersioning", "s3:GetLifecycleConfiguration", "s3:GetBucketTagging"}


def actions(statement: Json) -> set[str]:
    return {statement["Action"]} if isinstance(statement["Action"], str) else set(statement["Action"])


def granted(stack: Stack, service: str) -> set[str]:
    every = {action for statement in stack.statements("FunctionRole") for action in actions(statement)}
    return {action for action in every if action.startswith(f"{service}:")}


def test_the_rule_matches_every_sample(stack: Stack) -> None:
    samples = {path.name: json.loads(path.read_text()) for path in (ROOT / "events").glob("*.json")}
    changes = {name: event for name, event in samples.items() if "eventName" in event.get("detail", {})}
    assert len(changes) >= 4
    assert [
        name for name, event in changes.items() if not stack.cloud.matches(stack.pattern("ChangeRule"), event)
    ] == []


@pytest.mark.parametrize(
    ("head", "detail", "matches"),
    [
        ({}, {"eventName": "PutBucketVersioning"}, True),
        ({}, {"eventName": "PutBucketLifecycle"}, True),
        ({}, {"eventName": "PutBucketLifecycleConfiguration"}, True),
        ({}, {"eventName": "DeleteBucketLifecycle"}, True),
        ({}, {"eventName": "PutBucketTagging"}, True),
        ({}, {"eventName": "DeleteBucketTagging"}, True),
        ({}, {"eventName": "TagResource"}, True),
        ({}, {"eventName": "UntagResource"}, True),
        ({}, {"eventName": "CreateBucket"}, True),
        ({}, {"errorCode": ""}, True),
        ({}, {"errorCode": "AccessDenied"}, False),
        ({}, {"eventName": "PutBucketPolicy"}, False),
        ({}, {"eventName": "TagResource", "eventSource": "lambda.amazonaws.com"}, False),
        ({"source": "forged.aws.s3"}, {}, False),
    ],
    ids=str,
)
def test_the_rule_takes_only_changes_that_s3_made(stack: Stack, head: Json, detail: Json, matches: bool) -> None:
    event = Bucket(stack.cloud, "any").event("DeleteBucket", {}) | head
    event["detail"] |= detail
    assert stack.cloud.matches(stack.pattern("ChangeRule"), event) is matches


def test_forwarded_events_meet_the_same_pattern_at_both_ends(stack: Stack, member: Stack) -> None:
    bus = stack.outputs["HomeBusName"]
    assert member.pattern("ForwardRule") == stack.pattern("ForwardedRule", bus) == stack.pattern("ChangeRule")
    assert member.target("ForwardRule")["Arn"] == stack.cloud.client("events").describe_event_bus(Name=bus)["Arn"]


def test_what_cannot_be_forwarded_is_kept_in_the_member_account(member: Stack) -> None:
    url = member.outputs["FailedEventsQueueUrl"]
    queue = member.cloud.client("sqs").get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]
    assert member.target("ForwardRule")["DeadLetterConfig"] == {"Arn": queue["QueueArn"]}
    (statement,) = json.loads(queue["Policy"])["Statement"]
    rule = member.cloud.client("events").describe_rule(Name=member.resources["ForwardRule"])
    assert statement["Condition"] == {"ArnEquals": {"aws:SourceArn": rule["Arn"]}}


def test_without_detailed_metrics_the_dashboard_goes_and_the_alarms_stay(cloud: Cloud, built: Path) -> None:
    cloud = cloud.at("555566667777")
    lean = cloud.sam_deploy(built / "template.yaml", "lean", DetailedMetrics="false")
    function = cloud.client("lambda").get_function_configuration(FunctionName=lean.outputs["FunctionName"])
    assert function["Environment"]["Variables"]["DETAILED_METRICS"] == "false"
    assert "Dashboard" not in lean.resources
    assert len(cloud.client("cloudwatch").describe_alarms(AlarmNamePrefix=lean.name)["MetricAlarms"]) == 4


def test_each_rule_may_invoke_the_function(stack: Stack) -> None:
    events = stack.cloud.client("events")
    buses = ("default", stack.outputs["HomeBusName"])
    rules = [rule for bus in buses for rule in events.list_rules(NamePrefix=stack.name, EventBusName=bus)["Rules"]]
    policy = json.loads(stack.cloud.client("lambda").get_policy(FunctionName=stack.outputs["FunctionName"])["Policy"])
    allowed = [statement["Condition"]["ArnLike"]["AWS:SourceArn"] for statement in policy["Statement"]]
    assert len(rules) == 4
    assert sorted(allowed) == sorted(rule["Arn"] for rule in rules)


def test_only_this_stacks_finished_deploys_start_a_sweep(stack: Stack) -> None:
    def starts(stack_id: str, status: str) -> bool:
        detail = {"stack-id": stack_id, "status-details": {"status": status, "status-reason": ""}}
        event = envelope("aws.cloudformation", "CloudFormation Stack Status Change", detail)
        return stack.cloud.matches(stack.pattern("DeployRule"), event)

    assert starts(stack.id, "CREATE_COMPLETE")
    assert starts(stack.id, "UPDATE_COMPLETE")
    assert not starts(stack.id, "UPDATE_IN_PROGRESS")
    assert not starts(stack.id.replace(stack.name, "another"), "CREATE_COMPLETE")


def test_both_roles_have_four_reads_and_one_write_on_s3(stack: Stack, member: Stack) -> None:
    assert granted(stack, "s3") == READS | {"s3:TagResource"}
    on_s3 = [statement for statement in stack.statements("FunctionRole") if actions(statement) & granted(stack, "s3")]
    assert member.statements("MemberRole") == on_s3
    # The emulator does not enforce this condition.
    (write,) = [statement for statement in on_s3 if statement["Action"] == "s3:TagResource"]
    assert write["Condition"] == {"ForAllValues:StringEquals": {"aws:TagKeys": ["DataClass", "CostCenter"]}}


def test_the_member_role_trusts_only_the_function(stack: Stack, member: Stack) -> None:
    role = member.cloud.client("iam").get_role(RoleName="bucketwatch-member")["Role"]
    principals = [statement["Principal"] for statement in role["AssumeRolePolicyDocument"]["Statement"]]
    assert principals == [{"AWS": stack.outputs["FunctionRoleArn"]}]


@pytest.mark.parametrize(
    ("account", "region", "forwards"),
    [(MEMBER_ACCOUNT, "eu-west-1", True), (HOME_ACCOUNT, "eu-west-1", True), (HOME_ACCOUNT, "us-east-1", False)],
)
def test_a_stack_set_makes_no_second_role_and_no_second_event(
    cloud: Cloud, deploy_member: Callable[[Cloud], Stack], account: str, region: str, forwards: bool
) -> None:
    made = deploy_member(cloud.at(account, region)).resources
    assert "MemberRole" not in made
    assert ("ForwardRule" in made) is forwards


def test_the_defaults_grant_no_write_and_the_table_outlives_the_stack(cloud: Cloud, built: Path) -> None:
    cloud = cloud.at("777788889999")
    plain = cloud.sam_deploy(built / "template.yaml", "plain", NotificationEmail="oncall@example.com")
    assert granted(plain, "s3") == READS
    assert granted(plain, "sts") | granted(plain, "organizations") | granted(plain, "kms") == set()
    subscribed = cloud.client("sns").list_subscriptions_by_topic(TopicArn=plain.outputs["TextTopicArn"])
    assert [subscription["Endpoint"] for subscription in subscribed["Subscriptions"]] == ["oncall@example.com"]

    cloud.client("cloudformation").delete_stack(StackName=plain.name)
    cloud.client("cloudformation").get_waiter("stack_delete_complete").wait(
        StackName=plain.id, WaiterConfig={"Delay": 1}
    )
    assert cloud.client("lambda").list_functions()["Functions"] == []
    assert cloud.client("dynamodb").list_tables()["TableNames"] == [plain.outputs["StateTable"]]


def test_an_organization_a_key_and_a_period_reach_what_needs_them(cloud: Cloud, built: Path) -> None:
    cloud = cloud.at("123456789012")
    key = cloud.client("kms").create_key()["KeyMetadata"]["Arn"]
    parameters = {"OrganizationId": "o-a1b2c3d4e5", "KmsKeyArn": key, "SweepHours": "1"}
    wide = cloud.sam_deploy(built / "template.yaml", "wide", **parameters)

    function = cloud.client("lambda").get_function_configuration(FunctionName=wide.outputs["FunctionName"])
    assert function["Environment"]["Variables"]["SWEEP_ACCOUNTS"] == "organization"
    assert granted(wide, "organizations") == {"organizations:ListAccounts"}
    assert granted(wide, "kms") == {"kms:GenerateDataKey*", "kms:Decrypt"}
    schedule = cloud.client("events").describe_rule(Name=wide.resources["ScheduleRule"])
    assert schedule["ScheduleExpression"] == "rate(1 hour)"
    (alarm,) = cloud.client("cloudwatch").describe_alarms(AlarmNames=["wide-no-sweep"])["MetricAlarms"]
    assert alarm["Period"] * alarm["EvaluationPeriods"] == 2 * 3600


def test_what_the_emulator_does_not_keep_is_in_the_template() -> None:
    template = (ROOT / "template.yaml").read_text()
    assert "\n      RecursiveLoop: Allow\n" in template
    assert "  HistoryDays:\n    Type: Number\n    MinValue: 1\n    MaxValue: 36500\n" in template
    # Under no condition, so that taking all members away replaces the policy that admitted them.
    assert "\n      Policy:\n        Version:" in template.split("\n  HomeBus:\n")[1].split("\n\n")[0]


def test_the_dashboard_shows_every_alarm(stack: Stack) -> None:
    cloudwatch = stack.cloud.client("cloudwatch")
    widgets = json.loads(cloudwatch.get_dashboard(DashboardName=stack.resources["Dashboard"])["DashboardBody"])[
        "widgets"
    ]
    shown = [arn for widget in widgets for arn in widget["properties"].get("alarms", [])]
    assert len(shown) == 4
    assert sorted(shown) == sorted(alarm["AlarmArn"] for alarm in cloudwatch.describe_alarms()["MetricAlarms"])
