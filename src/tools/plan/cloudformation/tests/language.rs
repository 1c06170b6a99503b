//! The template language: its spellings, functions and limits.

use serde_json::json;

use super::{EMPTY, FLOOR, judged, new_stack, update, with_rule};
use crate::tools::plan::{
    Kind, Name,
    testing::{only_policy, verdicts},
};

const SECTIONS: &str = "
Parameters:
  Open: {Type: String}
  Flag: {Type: String, Default: True}
  Days: {Type: Number, Default: 0}
  Teams: {Type: CommaDelimitedList, Default: 'a, b'}
  Stored: {Type: 'AWS::SSM::Parameter::Value<String>', Default: /a/path}
Mappings: {Names: {a: {short: x}}}
Conditions:
  IsOpen: !Equals [!Ref Open, x]
  IsSet: !Equals [!Ref Flag, 'true']
  IsZero: {'Fn::Equals': [{Ref: Days}, '0']}
  Either: !Or [!Condition IsOpen, {Condition: IsSet}]
  Neither: !And [!Condition IsOpen, !Not [!Condition IsZero]]
  Both: !And [!Condition IsOpen, !Condition IsSet]
";

#[test]
fn each_function_gives_its_value_or_as_much_as_is_known() {
    let cases = [
        ("!If [IsSet, a, b]", "a"),
        ("!If [Either, a, b]", "a"),
        ("!If [Neither, a, b]", "b"),
        ("!If [Both, a, b]", "…"),
        ("!If [IsOpen, a, a]", "a"),
        ("!If [Misspelled, a, b]", "…"),
        (
            "!Sub ['${Days}-${own}-${!kept}', {own: !Select [1, !Ref Teams]}]",
            "0-b-${kept}",
        ),
        ("!Sub 'logs-${AWS::Region}-x'", "logs-…"),
        (
            "!Join ['-', [a, !Ref 'AWS::NoValue', !Select [0, !Split ['.', b.c]]]]",
            "a-b",
        ),
        ("!FindInMap [Names, a, short]", "x"),
        ("!FindInMap [Names, z, short, {DefaultValue: d}]", "d"),
        (
            "!FindInMap [Names, !Ref Open, short, {DefaultValue: d}]",
            "…",
        ),
        ("{'Fn::Length': !Ref Teams}", "2"),
        ("!Select [2, !Ref Teams]", "…"),
        ("!Ref Stored", "…"),
        ("'a-{{resolve:ssm:name}}'", "a-…"),
        ("!Unheard of", "…"),
    ];
    for (expression, expected) in cases {
        let template = format!(
            "{SECTIONS}Resources:\n  B:\n    Type: AWS::S3::Bucket\n    Properties:\n      BucketName: {expression}"
        );
        let name = match new_stack(&template).unwrap().buckets.remove(0).name {
            Name::Known(name) => name,
            Name::Prefixed(prefix) => prefix + "…",
        };
        assert_eq!(name, expected, "{expression}");
    }
}

#[test]
fn loops_make_resources_and_conditions() {
    let template = "
Transform: AWS::LanguageExtensions
Conditions:
  Fn::ForEach::Each: [Env, [dev, prod], {'Has${Env}': !Equals [!Ref Env, prod]}]
Resources:
  Fn::ForEach::Outer:
    - Env
    - [dev, prod]
    - Fn::ForEach::Inner:
        - Use
        - [a.1, b.2]
        - B${Env}&{Use}: {Type: 'AWS::S3::Bucket', Condition: !Sub 'Has${Env}', Properties: {BucketName: !Sub '${Env}-${Use}'}}
";
    let buckets = new_stack(template).unwrap().buckets;
    let made: Vec<_> = buckets
        .iter()
        .map(|it| (it.source.address.as_str(), it.name.known().unwrap()))
        .collect();
    assert_eq!(made, [("Bproda1", "prod-a.1"), ("Bprodb2", "prod-b.2")]);
}

#[test]
fn old_spellings_and_numbers_in_strings_give_the_same_rules() {
    let rules = |rule| {
        json!(
            new_stack(&with_rule(rule)).unwrap().buckets[0]
                .lifecycle
                .after
                .known()
                .unwrap()
        )
    };
    let new = rules(
        "ExpirationDate: '2030-01-01T00:00:00Z', Transitions: [{StorageClass: GLACIER, TransitionInDays: 5}], \
         NoncurrentVersionTransitions: [{StorageClass: GLACIER, TransitionInDays: 6}], \
         NoncurrentVersionExpiration: {NoncurrentDays: 70}, ObjectSizeGreaterThan: 10, TagFilters: [{Key: k, Value: v}]",
    );
    let old = rules(
        "ExpirationDate: '2030-01-01T00:00:00', Transition: {StorageClass: Glacier, TransitionInDays: '5'}, \
         NoncurrentVersionTransition: {StorageClass: Glacier, TransitionInDays: 6.0}, ExpiredObjectDeleteMarker: 'false', \
         NoncurrentVersionExpirationInDays: '70', ObjectSizeGreaterThan: '10', TagFilters: [{Key: k, Value: v}]",
    );
    let expected = json!({
        "Status": "Enabled",
        "Filter": {"And": {"Tags": [{"Key": "k", "Value": "v"}], "ObjectSizeGreaterThan": 10}},
        "Expiration": {"Date": "2030-01-01T00:00:00Z"},
        "Transitions": [{"Days": 5, "StorageClass": "GLACIER"}],
        "NoncurrentVersionExpiration": {"NoncurrentDays": 70},
        "NoncurrentVersionTransitions": [{"NoncurrentDays": 6, "StorageClass": "GLACIER"}],
    });
    assert_eq!([&new["Rules"][0], &old["Rules"][0]], [&expected; 2]);
}

#[test]
fn json_is_read_as_tools_write_it() {
    let template = "{\n\t\"Description\": \"\\ud83d\\ude00 \\/\",\r\n\t\"Resources\":{\"B\":{\"Type\":\"AWS::S3::Bucket\"}}\n}";
    let wrapped = [
        json!({"TemplateBody": template}).to_string(),
        format!("{{\"TemplateBody\": {template}}}"),
    ];
    for text in [template, &wrapped[0], &wrapped[1]] {
        assert_eq!(Kind::of(text), Kind::Template);
        assert_eq!(new_stack(text).unwrap().buckets.len(), 1, "{text}");
    }
}

#[test]
fn what_would_never_end_is_refused() {
    let doubling = |n: usize| format!("  a{}: &a{0} [*a{n}, *a{n}]\n", n + 1);
    let aliases = format!(
        "Metadata:\n  a0: &a0 x\n{}Resources: {{}}",
        (0..40).map(doubling).collect::<String>()
    );
    let items = ["x"; 100].join(", ");
    let loops = (0..8).fold("{}".to_owned(), |body, _| {
        format!("{{'Fn::ForEach::L': [X, [{items}], {body}]}}")
    });
    let texts = (0..20).fold("xx".to_owned(), |inner, _| {
        format!("{{'Fn::Sub': ['{}', {{a: {inner}}}]}}", "${a}".repeat(9))
    });
    let cases = [
        (aliases, "aliases written out"),
        (format!("Resources: {loops}"), "loops"),
        (with_rule(&format!("Prefix: {texts}")), "functions"),
        (
            format!("Resources: {}{}", "[".repeat(200), "]".repeat(200)),
            "levels deep",
        ),
        (
            with_rule("Prefix: !If [C, a, b]")
                .replace("!Equals [!Ref P, x]", "!Not [!Condition C]"),
            "refer to each other",
        ),
        (
            "Resources: {}\nResources: {}".to_owned(),
            "repeated (line 2)",
        ),
    ];
    for (template, cause) in cases {
        let error = format!("{:#}", new_stack(&template).err().unwrap());
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_name_that_is_nearly_right_is_not_judged() {
    let clean = with_rule("ExpirationInDays: 1");
    assert_eq!(judged(EMPTY, &clean, FLOOR), "b: expires-too-soon");
    for (right, typed) in [
        ("LifecycleConfiguration", "lifecycleConfiguration"),
        ("LifecycleConfiguration", "LifecycleConfiguraton"),
        ("LifecycleConfiguration", "\u{a0}LifecycleConfiguration"),
        ("Properties", "properties"),
        ("ExpirationInDays", "ExpirationInDay"),
        ("AWS::S3::Bucket", "AWS::S3::Bucket\u{a0}"),
        ("AWS::S3::Bucket", "“AWS::S3::Bucket”"),
    ] {
        let plan = update(EMPTY, &clean.replace(right, typed));
        let verdicts = verdicts(&plan, &only_policy(FLOOR));
        let mut reasons = verdicts.iter().flat_map(|verdict| &verdict.not_judged);
        assert!(
            reasons.any(|it| it.changed && it.reason.contains(typed)),
            "{typed}"
        );
    }
    let other = clean.replace("AWS::S3::Bucket", "AWS::S3::BucketPolicy");
    assert_eq!(judged(EMPTY, &other, FLOOR), "");
}

#[test]
fn a_date_in_another_spelling_is_shown_the_right_one() {
    let plan = update(EMPTY, &with_rule("ExpirationDate: 01/03/2027"));
    let verdicts = verdicts(&plan, &only_policy(FLOOR));
    let reason = &verdicts[0].not_judged[0].reason;
    assert!(reason.contains("a date such as 2027-03-01"), "{reason}");
}
