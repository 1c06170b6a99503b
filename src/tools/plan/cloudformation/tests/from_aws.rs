//! Change sets: as a file, and as read from CloudFormation.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{FLOOR, PROTECTED, bucket, with_rule};
use crate::tools::plan::{
    Place,
    cloudformation::{
        assembly::{Labelled, Templates},
        change_set,
        deployed::{self, ChangeSet, DescribedStack, MASK, ReportedChange, Stacks},
        forecast,
    },
    testing::{only_policy, summary},
};

#[derive(Default)]
struct Account {
    stacks: BTreeMap<&'static str, DescribedStack>,
    change_sets: BTreeMap<&'static str, ChangeSet>,
}

impl Stacks for Account {
    async fn deployed(&self, name: &str) -> Result<Option<DescribedStack>> {
        Ok(self.stacks.get(name).cloned())
    }

    async fn change_set(&self, name: &str, _: Option<&str>) -> Result<ChangeSet> {
        self.change_sets
            .get(name)
            .cloned()
            .context("no such change set")
    }
}

impl Account {
    /// Deploys a stack whose bucket is named `real`, and makes a change set of the same name for it.
    fn add(
        &mut self,
        name: &'static str,
        template: &str,
        [before, after]: [&str; 2],
        changes: &[(&str, ReportedChange)],
    ) {
        let described = |value: &str| DescribedStack {
            id: name.to_owned(),
            template: template.to_owned(),
            parameters: BTreeMap::from([("P".to_owned(), value.to_owned())]),
            ..DescribedStack::default()
        };
        let physical_ids = BTreeMap::from([("B".to_owned(), "real".to_owned())]);
        self.stacks.insert(
            name,
            DescribedStack {
                physical_ids,
                ..described(before)
            },
        );
        let changes = changes
            .iter()
            .map(|(id, change)| ((*id).to_owned(), change.clone()))
            .collect();
        self.change_sets.insert(
            name,
            ChangeSet {
                stack: described(after),
                changes,
            },
        );
    }

    async fn judged(&self, policy: &str) -> Vec<String> {
        let (before, after) = deployed::change_set(self, "top", None, &Place::default())
            .await
            .unwrap();
        let labelled = |stack| Labelled {
            label: String::new(),
            stack,
        };
        let before: Vec<_> = before.into_iter().map(labelled).collect();
        summary(
            &forecast(&before, &[labelled(after)], &Templates::default()).unwrap(),
            &only_policy(policy),
        )
    }
}

fn expiring() -> String {
    with_rule("ExpirationInDays: !Ref P").replace("BucketName: b, ", "")
}

fn changing(property: &str) -> ReportedChange {
    ReportedChange {
        targets: vec![("Properties".to_owned(), Some(property.to_owned()))],
        ..ReportedChange::default()
    }
}

#[tokio::test]
async fn a_parameter_alone_can_widen_and_a_mask_proves_nothing() {
    let cases = [
        (
            ["90", "3"],
            "LifecycleConfiguration",
            vec!["real: lifecycle-widened"],
        ),
        (
            [MASK, MASK],
            "LifecycleConfiguration",
            vec!["real: !lifecycle"],
        ),
        ([MASK, MASK], "CorsConfiguration", vec![]),
    ];
    for (values, property, expected) in cases {
        let mut account = Account::default();
        account.add("top", &expiring(), values, &[("B", changing(property))]);
        assert_eq!(
            account.judged(PROTECTED).await,
            expected,
            "{values:?} {property}"
        );
    }
}

#[tokio::test]
async fn a_name_that_is_unknown_replaces_the_bucket_only_if_aws_says_that_it_may() {
    let template = bucket("Properties: {BucketName: !GetAtt Namer.Name}");
    for (property, expected) in [
        ("CorsConfiguration", vec![]),
        ("BucketName", vec!["real: !bucket-deleted"]),
    ] {
        let mut account = Account::default();
        account.add("top", &template, ["", ""], &[("B", changing(property))]);
        assert_eq!(account.judged(PROTECTED).await, expected);
    }
}

#[tokio::test]
async fn a_nested_stack_is_judged_by_its_own_change_set_or_not_at_all() {
    let parent = "Resources: {N: {Type: 'AWS::CloudFormation::Stack', Properties: {TemplateURL: 'https://example.com/n'}}}";
    let with_its_own = ReportedChange {
        nested_change_set: Some("inner".to_owned()),
        ..ReportedChange::default()
    };
    let cases = [
        (vec![("N", with_its_own)], vec!["real: lifecycle-widened"]),
        (
            vec![("N", ReportedChange::default())],
            vec!["N: !resources"],
        ),
        (vec![], vec![]),
    ];
    for (changes, expected) in cases {
        let mut account = Account::default();
        account.add(
            "inner",
            &expiring(),
            ["90", "3"],
            &[("B", changing("LifecycleConfiguration"))],
        );
        account.add("top", parent, ["", ""], &changes);
        account
            .stacks
            .get_mut("top")
            .unwrap()
            .nested_stacks
            .insert("N".to_owned(), "inner".to_owned());
        assert_eq!(account.judged(PROTECTED).await, expected);
    }
}

#[test]
fn a_described_change_set_is_judged_as_far_as_it_shows_values() {
    let context = |days: &str| {
        let rules = json!({"Rules": [{"Status": "Enabled", "ExpirationInDays": days}]});
        json!({"Properties": {"LifecycleConfiguration": rules}}).to_string()
    };
    let judged = |fields: Value, policy| {
        let mut change = json!({
            "Action": "Modify", "LogicalResourceId": "B", "PhysicalResourceId": "real",
            "ResourceType": "AWS::S3::Bucket", "Replacement": "False",
        });
        change
            .as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
        let set = json!({"Status": "CREATE_COMPLETE", "Changes": [{"ResourceChange": change}]});
        summary(
            &change_set::forecast(&set.to_string(), &Place::default()).unwrap(),
            &only_policy(policy),
        )
        .concat()
    };
    let to = |days| json!({"BeforeContext": context("90"), "AfterContext": context(days)});
    assert_eq!(judged(to("3"), PROTECTED), "real: lifecycle-widened");
    for hidden in [
        "{{changeSet:KNOWN_AFTER_APPLY}}",
        "{{IntrinsicFunction://stack/B/Ref}}",
        "(Truncated-Signature):ab12",
    ] {
        assert_eq!(judged(to(hidden), FLOOR), "real: !lifecycle");
    }
    let only_tags = json!({"Details": [{"Target": {"Attribute": "Properties", "Name": "Tags"}}]});
    assert_eq!(judged(only_tags.clone(), PROTECTED), "real: !tags");
    assert_eq!(judged(only_tags, FLOOR), "real: ?lifecycle");
    assert_eq!(
        judged(
            json!({"Action": "Remove", "PolicyAction": "Delete"}),
            PROTECTED
        ),
        "real: bucket-deleted"
    );
    assert_eq!(
        judged(
            json!({"Action": "Remove", "PolicyAction": "Retain"}),
            PROTECTED
        ),
        ""
    );
    let mut replaced = to("90");
    replaced["Replacement"] = json!("True");
    assert_eq!(judged(replaced, FLOOR), "real: bucket-deleted");
    let may_rename = |property| {
        let details = json!([{"Target": {"Attribute": "Properties", "Name": property}}]);
        judged(
            json!({"Replacement": "Conditional", "Details": details}),
            PROTECTED,
        )
    };
    assert!(may_rename("BucketName").contains('!'));
    assert_eq!(may_rename("BucketNamePrefix"), may_rename("BucketName"));
    assert_eq!(may_rename("BucketNamespace"), may_rename("BucketName"));
    let pending = change_set::forecast(
        r#"{"Status": "CREATE_PENDING", "Changes": []}"#,
        &Place::default(),
    );
    assert!(pending.err().unwrap().to_string().contains("not ready"));
}

#[tokio::test]
async fn a_question_mark_from_aws_may_be_any_character() {
    let template =
        with_rule("Prefix: 'donn?es/', ExpirationInDays: 3").replace("BucketName: b, ", "");
    let floor = "lifecycle: {keep: {prefix: 'données/', days: 30}}";
    for (property, policy, expected) in [
        (
            "LifecycleConfiguration",
            PROTECTED,
            vec!["real: !lifecycle"],
        ),
        ("LifecycleConfiguration", floor, vec!["real: !lifecycle"]),
        ("CorsConfiguration", PROTECTED, vec![]),
    ] {
        let mut account = Account::default();
        account.add("top", &template, ["", ""], &[("B", changing(property))]);
        assert_eq!(
            account.judged(policy).await,
            expected,
            "{property} {policy}"
        );
    }

    let written = with_rule("Prefix: 'données/', ExpirationInDays: 3");
    let printed = json!({"TemplateBody": written.replace('é', "?")}).to_string();
    assert_eq!(
        super::judged(&printed, &written, PROTECTED),
        "b: !lifecycle"
    );
    // In a file of the user's own, it is what it seems.
    let literal = written.replace('é', "?");
    assert_eq!(super::judged(&literal, &literal, PROTECTED), "");
}
