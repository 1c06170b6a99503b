"""The function that most teams would write: three reads, a check and a publish, with clients made once."""

import json
import os
from typing import Any

import boto3

s3, sns = boto3.client("s3"), boto3.client("sns")


def handler(event: dict[str, Any], _context: object) -> None:
    bucket = event["detail"]["requestParameters"]["bucketName"]
    versioning = s3.get_bucket_versioning(Bucket=bucket).get("Status")
    rules = s3.get_bucket_lifecycle_configuration(Bucket=bucket)["Rules"]
    tags = s3.get_bucket_tagging(Bucket=bucket)["TagSet"]
    broken = {
        "versioning": versioning != "Enabled",
        "lifecycle": any(expires_too_soon(rule) for rule in rules),
        "tags": all(tag["Key"] != "Owner" for tag in tags),
    }
    if settings := [setting for setting, is_broken in broken.items() if is_broken]:
        sns.publish(TopicArn=os.environ["JSON_TOPIC_ARN"], Message=json.dumps({"bucket": bucket, "broken": settings}))


def expires_too_soon(rule: dict[str, Any]) -> bool:
    is_for_deleted = rule["Filter"].get("Tag") == {"Key": "deleted", "Value": "true"}
    return rule["Status"] == "Enabled" and rule.get("Expiration", {}).get("Days", 365) < 365 and not is_for_deleted
