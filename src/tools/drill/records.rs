//! CloudTrail records that can go into a public bug report: their shape stays, and who made them does not.

use serde_json::Value;

use crate::domain::model::{Arn, is_account};

const REPLACED: &str = "EXAMPLE";
const BUCKET: &str = "example-bucket";
const ACCOUNT: &str = "111122223333";
const OTHER_ACCOUNT: &str = "444455556666";

/// The fields whose text stays, and that of all below them. CloudTrail adds fields, so any other is replaced.
const KEPT: [&str; 14] = [
    "awsRegion",
    "creationDate",
    "errorCode",
    "eventCategory",
    "eventName",
    "eventSource",
    "eventTime",
    "eventType",
    "eventVersion",
    "invokedBy",
    "mfaAuthenticated",
    "requestParameters",
    "resources",
    "type",
];

pub struct Secrets<'a> {
    pub bucket: &'a str,
    pub account: &'a str,
    /// The values of the tags that the user gave.
    pub tag_values: Vec<&'a str>,
}

impl Secrets<'_> {
    /// Each gets an id of its own, so that `invoke` does not take them for repeats.
    pub fn replace_in(&self, records: &mut [Value]) {
        for (index, record) in records.iter_mut().enumerate() {
            self.replace(record, false);
            if let Some(id) = record.get_mut("eventID") {
                *id = format!("00000000-0000-4000-8000-{index:012}").into();
            }
        }
    }

    fn replace(&self, value: &mut Value, is_kept: bool) {
        match value {
            Value::Object(fields) => {
                for (name, field) in fields {
                    self.replace(field, is_kept || KEPT.contains(&name.as_str()));
                }
            }
            Value::Array(items) => items
                .iter_mut()
                .for_each(|item| self.replace(item, is_kept)),
            Value::String(text) => *text = self.replaced(text, is_kept),
            // CloudTrail logs a tag's value as a number if it looks like one.
            Value::Number(number) if self.tag_values.contains(&number.to_string().as_str()) => {
                *value = REPLACED.into()
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    fn replaced(&self, text: &str, is_kept: bool) -> String {
        if is_kept && !self.tag_values.contains(&text) {
            return text
                .replace(self.bucket, BUCKET)
                .replace(self.account, ACCOUNT);
        }
        let account = |id: &str| {
            if id == self.account {
                ACCOUNT
            } else {
                OTHER_ACCOUNT
            }
        };
        match Arn::parse(text) {
            None if text.is_empty() => String::new(),
            None if is_account(text) => account(text).to_owned(),
            Some(arn) if matches!(arn.service, "iam" | "sts") && arn.region.is_empty() => {
                let (kind, path) = arn.resource.split_once('/').unwrap_or((arn.resource, ""));
                let path = path.split_terminator('/').map(|_| format!("/{REPLACED}"));
                let resource = kind.to_owned() + &path.collect::<String>();
                let replaced = Arn {
                    account: account(arn.account),
                    resource: &resource,
                    ..arn
                };
                replaced.to_string()
            }
            _ => REPLACED.to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_shape_stays_and_nothing_that_names_anyone() {
        let record = |account: &str, bucket: &str, secret: &str, number: Value, id: &str| {
            json!({
                "eventName": "TagResource",
                "eventID": id,
                "userIdentity": {
                    "type": "AssumedRole",
                    "arn": format!("arn:aws:sts::{account}:assumed-role/{secret}/{secret}"),
                    "accountId": account,
                    "accessKeyId": secret,
                    "sessionContext": {"sessionIssuer": {"type": "Role", "userName": secret}, "webIdFederationData": {}},
                },
                "sourceIPAddress": secret,
                "aFieldOfNextYear": [{"deep": secret}],
                "errorMessage": "",
                "readOnly": false,
                "requestParameters": {
                    "Host": format!("{account}.s3-control.eu-west-1.amazonaws.com"),
                    "resource": format!("arn:aws:s3:::{bucket}"),
                    "Tags": [{"Key": "Team", "Value": secret}, {"Key": "Cost", "Value": number}],
                    "Days": 3650,
                },
            })
        };
        let secrets = Secrets {
            bucket: "canary-1",
            account: "987654321098",
            tag_values: vec!["jo@corp.example", "4711"],
        };
        let mut records = [record(
            "987654321098",
            "canary-1",
            "jo@corp.example",
            json!(4711),
            "5f",
        )];
        secrets.replace_in(&mut records);
        let id = "00000000-0000-4000-8000-000000000000";
        assert_eq!(
            records,
            [record(ACCOUNT, BUCKET, REPLACED, json!(REPLACED), id)]
        );
    }
}
