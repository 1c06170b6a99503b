"""Someone who has only the wheel, and an account of their own behind the gateway."""

import json
import re
import subprocess
import sys
import uuid
from contextlib import contextmanager

from harness import ROOT, Notices, Stack

RIGHTS = (ROOT / "docs/security.md").read_text()
QUICK = ("-p", "SettleSeconds=2", "-p", "GraceSeconds=0")


def install(cloud, wheel, environment):
    """Returns the folder that has the command, and no Rust."""
    cloud.run(sys.executable, "-m", "venv", "--without-pip", environment)
    pip = (sys.executable, "-m", "pip", "--python", environment / "bin/python", "--disable-pip-version-check")
    cloud.run(*pip, "install", "--no-index", wheel)
    return environment / "bin"


class User:
    def __init__(self, gateway, installed, account, folder):
        self.cloud = gateway.cloud.at(account)
        self.folder = folder
        self.env = self.cloud.env | {"PATH": str(installed), "AWS_ENDPOINT_URL": gateway.url}

    def start(self, *arguments, **env):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(["bucketwatch", *arguments], cwd=self.folder, env=self.env | env, text=True, **pipes)

    def run(self, *arguments, status=0, answers="", **env):
        """Returns standard output, and after it standard error unless the output is JSON."""
        process = self.start(*arguments, **env)
        out, err = process.communicate(answers)
        print("$ bucketwatch", *arguments, f"\n{out}{err}")
        assert status in (None, process.returncode)
        return out if "json" in arguments else out + err

    def write_policy(self, text, name="policy.yaml"):
        (self.folder / name).write_text(f"version: 1\npolicies:\n  - {text}\n")

    def doctor(self, *arguments, **env):
        """The checks that are not ok."""
        checks = json.loads(self.run("doctor", "--format", "json", *arguments, status=None, **env))["checks"]
        return {check["check"]: check for check in checks if check["result"] != "ok"}

    def drill(self, *arguments, status=0, timeout=30, **env):
        return json.loads(
            self.run("drill", "--format", "json", "--timeout", str(timeout), *arguments, status=status, **env)
        )

    @property
    def stack(self):
        return Stack(self.cloud, "bucketwatch")

    def subscribe(self):
        return Notices(self.cloud, self.stack.outputs["JsonTopicArn"])


def start_trail(cloud):
    """The emulator's CloudFormation knows no trails, so CreateTrail cannot make one."""
    bucket = f"trail-{cloud.account}"
    cloud.create_bucket(bucket)
    trails = cloud.client("cloudtrail")
    trails.create_trail(Name="audit", S3BucketName=bucket, IsMultiRegionTrail=True)
    writes = {"ReadWriteType": "WriteOnly", "IncludeManagementEvents": True}
    trails.put_event_selectors(TrailName="audit", EventSelectors=[writes])
    trails.start_logging(Name="audit")


def admit(member, home):
    """Makes the role that Organizations puts into each account that it creates."""
    trust = {"Effect": "Allow", "Principal": {"AWS": f"arn:aws:iam::{home.account}:root"}, "Action": "sts:AssumeRole"}
    iam, name = member.client("iam"), "OrganizationAccountAccessRole"
    iam.create_role(RoleName=name, AssumeRolePolicyDocument=document(trust))
    everything = {"Effect": "Allow", "Action": "*", "Resource": "*"}
    iam.put_role_policy(RoleName=name, PolicyName="all", PolicyDocument=document(everything))


def as_operator(cloud, command):
    """The keys of a new user who has only the actions that the manual lists for this command."""
    rows = re.findall(r"^\| (`\w+:\w.*?) \| .* \| (.*) \|$", RIGHTS, re.MULTILINE)
    actions = [action for listed, uses in rows if f"`{command}`" in uses for action in re.findall(r"\w+:\w+", listed)]
    # The emulator asks for the right to write where the concurrency is only read.
    if "lambda:GetFunctionConcurrency" in actions:
        actions.append("lambda:PutFunctionConcurrency")
    policy = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": actions, "Resource": "*"}]}
    iam, name = cloud.client("iam"), f"operator-{uuid.uuid4().hex}"
    iam.create_user(UserName=name)
    iam.put_user_policy(UserName=name, PolicyName="manual", PolicyDocument=json.dumps(policy))
    key = iam.create_access_key(UserName=name)["AccessKey"]
    return {"AWS_ACCESS_KEY_ID": key["AccessKeyId"], "AWS_SECRET_ACCESS_KEY": key["SecretAccessKey"]}


def document(statement):
    return json.dumps({"Version": "2012-10-17", "Statement": [statement]})


@contextmanager
def denied(cloud, role, action):
    iam = cloud.client("iam")
    deny = document({"Effect": "Deny", "Action": action, "Resource": "*"})
    iam.put_role_policy(RoleName=role, PolicyName="deny", PolicyDocument=deny)
    try:
        yield
    finally:
        iam.delete_role_policy(RoleName=role, PolicyName="deny")


def canaries(cloud):
    names = [bucket["Name"] for bucket in cloud.client("s3").list_buckets()["Buckets"]]
    return [name for name in names if name.startswith("bucketwatch-drill-")]
