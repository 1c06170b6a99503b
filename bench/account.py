"""The buckets of the account under test, and the changes that people make to them."""

import time
import uuid
from dataclasses import dataclass, field, replace
from typing import Any, Literal

ACCOUNT, REGION = "111122223333", "us-east-1"

Json = dict[str, Any]
Setting = Literal["versioning", "lifecycle", "tags"]

PURGE: Json = {
    "ID": "purge",
    "Status": "Enabled",
    "Filter": {"Tag": {"Key": "deleted", "Value": "true"}},
    "Expiration": {"Days": 3},
}
TIDY: Json = {
    "ID": "tidy",
    "Status": "Enabled",
    "Filter": {"Prefix": ""},
    "AbortIncompleteMultipartUpload": {"DaysAfterInitiation": 7},
}


@dataclass(frozen=True)
class Bucket:
    """By default, one that every contender's policy passes."""

    name: str
    versioning: str = "Enabled"
    rules: tuple[Json, ...] = (PURGE, TIDY)
    tags: dict[str, str] = field(default_factory=lambda: {"Owner": "storage", "Environment": "prod", "Team": "data"})

    def broken(self, setting: Setting) -> "Bucket":
        match setting:
            case "versioning":
                return replace(self, versioning="Suspended")
            case "lifecycle":
                return replace(self, rules=(PURGE | {"Filter": {"Prefix": ""}}, TIDY))
            case "tags":
                return replace(self, tags={key: value for key, value in self.tags.items() if key != "Owner"})

    def body(self, setting: Setting) -> Json:
        """A setting in the shape of S3's XML, which CloudTrail keeps."""
        match setting:
            case "versioning":
                return {"VersioningConfiguration": {"Status": self.versioning}}
            case "lifecycle":
                return {"LifecycleConfiguration": {"Rule": list(self.rules)}}
            case "tags":
                return {"Tagging": {"TagSet": {"Tag": [{"Key": k, "Value": v} for k, v in self.tags.items()]}}}

    def event(self, setting: Setting) -> Json:
        """The event of a call, just now, that gave the setting its present value."""
        names = {"versioning": "PutBucketVersioning", "lifecycle": "PutBucketLifecycle", "tags": "PutBucketTagging"}
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        detail = {
            "eventVersion": "1.11",
            "userIdentity": {
                "type": "AssumedRole",
                "arn": f"arn:aws:sts::{ACCOUNT}:assumed-role/terraform/pipeline",
                "accountId": ACCOUNT,
                "sessionContext": {"sessionIssuer": {"type": "Role", "arn": f"arn:aws:iam::{ACCOUNT}:role/terraform"}},
            },
            "eventTime": now,
            "eventSource": "s3.amazonaws.com",
            "eventName": names[setting],
            "awsRegion": REGION,
            "userAgent": "[APN/1.0 HashiCorp/1.0 Terraform/1.9.2]",
            "requestParameters": {"bucketName": self.name, **self.body(setting)},
            "eventID": str(uuid.uuid4()),
            "resources": [{"accountId": ACCOUNT, "type": "AWS::S3::Bucket", "ARN": f"arn:aws:s3:::{self.name}"}],
            "recipientAccountId": ACCOUNT,
        }
        head = {"version": "0", "id": str(uuid.uuid4()), "time": now, "account": ACCOUNT, "region": REGION}
        return head | {"source": "aws.s3", "detail-type": "AWS API Call via CloudTrail", "detail": detail}


def fleet(size: int) -> list[Bucket]:
    return [Bucket(f"data-{number:05}") for number in range(size)]
