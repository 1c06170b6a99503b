//! Whether events can reach the function: a trail, and the rules.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

use super::{Diagnosis, ok, problem, unknown};
use crate::{
    aws::{
        Aws,
        operate::{EventRule, Trail},
    },
    cli::deployment::Deployment,
    domain::model::text::{inline, shell_word, some_of},
};

/// In the caller's own account.
pub async fn trails(aws: &Aws, regions: BTreeSet<String>) -> Result<Diagnosis> {
    let mut by_region = BTreeMap::new();
    for region in regions {
        let trails = aws.trails(&region).await;
        let trails = trails.with_context(|| format!("cannot read the trails of {region}"))?;
        by_region.insert(region, trails);
    }
    Ok(of_trails(&by_region))
}

fn of_trails(by_region: &BTreeMap<String, Vec<Trail>>) -> Diagnosis {
    let regions_without = |serves: fn(&Trail) -> bool| -> BTreeMap<_, _> {
        by_region
            .iter()
            .filter(|(_, trails)| !trails.iter().any(serves))
            .collect()
    };
    let unsure =
        regions_without(|trail| trail.is_logging == Some(true) && trail.has_writes == Some(true));
    let blind =
        regions_without(|trail| trail.is_logging != Some(false) && trail.has_writes != Some(false));
    if unsure.is_empty() {
        return ok(format!(
            "A trail logs write events in {}.",
            some_of(by_region.keys())
        ));
    }
    if blind.is_empty() {
        return unknown(format!(
            "a trail covers {}, but you may not read whether it logs write events",
            some_of(unsure.keys())
        ));
    }
    let nearest = blind
        .values()
        .copied()
        .flatten()
        .max_by_key(|trail| trail.has_writes != Some(false));
    let fix = match nearest {
        Some(trail) if trail.has_writes != Some(false) => format!(
            "Start the stopped one: aws cloudtrail start-logging --name {} --region {}",
            shell_word(&trail.arn),
            shell_word(&trail.home_region)
        ),
        Some(trail) => format!(
            "Have the trail {} log write management events, or deploy with CreateTrail=true.",
            inline(&trail.name)
        ),
        None => "Deploy with CreateTrail=true, which covers the home account, or create a trail for all regions.".to_owned(),
    };
    problem(
        format!(
            "No trail logs write events in {}, so no event comes.",
            some_of(blind.keys())
        ),
        fix,
    )
}

pub async fn rules(deployment: &Deployment) -> Result<Diagnosis> {
    let forwarded = deployment.output("ForwardedRuleName")?;
    let bus = deployment.output("HomeBusName")?;
    for (name, bus) in [
        (deployment.output("EventRuleName")?, None),
        (forwarded, Some(bus)),
    ] {
        if let Some(problem) = broken(deployment, name, bus).await? {
            return Ok(problem);
        }
    }
    Ok(ok(
        "The rules for events are enabled, and may invoke the function.",
    ))
}

pub async fn schedule(deployment: &Deployment) -> Result<Diagnosis> {
    // The bus has the stack's name, even where the stack was given by its id.
    let name = format!("{}-schedule", deployment.output("HomeBusName")?);
    let broken = broken(deployment, &name, None).await?;
    Ok(broken
        .unwrap_or_else(|| ok("The schedule of sweeps is enabled, and may invoke the function.")))
}

pub async fn broken(
    deployment: &Deployment,
    name: &str,
    bus: Option<&str>,
) -> Result<Option<Diagnosis>> {
    let function = deployment.output("FunctionName")?;
    let rule = deployment.aws.rule(name, bus).await;
    let rule = rule.with_context(|| format!("cannot read the rule {name}"))?;
    let permissions = deployment.aws.function_policy(function).await;
    let permissions = permissions.context("cannot read who may invoke the function")?;

    let on_bus = bus
        .map(|bus| format!(" --event-bus-name {}", shell_word(bus)))
        .unwrap_or_default();
    let (fault, command) = match &rule {
        None => {
            let summary = format!("The rule {} is gone.", inline(name));
            let fix = "CloudFormation does not put back what was deleted by hand. Delete the stack, and deploy with --adopt-table.";
            return Ok(Some(problem(summary, fix)));
        }
        Some(EventRule {
            is_enabled: false, ..
        }) => (
            "is disabled",
            format!("events enable-rule --name {}{on_bus}", shell_word(name)),
        ),
        Some(rule)
            if !rule
                .target_arns
                .iter()
                .any(|arn| arn.ends_with(&format!(":function:{function}"))) =>
        {
            let caller = deployment.aws.caller()?;
            let region = &deployment.aws.region;
            let arn = format!(
                "arn:{}:lambda:{region}:{}:function:{function}",
                caller.partition, caller.account
            );
            let target = shell_word(&format!("Id=function,Arn={arn}"));
            let command = format!(
                "events put-targets --rule {}{on_bus} --targets {target}",
                shell_word(name)
            );
            ("does not have the function as a target", command)
        }
        Some(rule) if !permissions.contains(&format!("\"{}\"", rule.arn)) => {
            let command = format!(
                "lambda add-permission --function-name {} --statement-id {} --action lambda:InvokeFunction \
                 --principal events.amazonaws.com --source-arn {}",
                shell_word(function),
                shell_word(name),
                shell_word(&rule.arn)
            );
            ("may not invoke the function", command)
        }
        Some(_) => return Ok(None),
    };
    Ok(Some(problem(
        format!("The rule {} {fault}.", inline(name)),
        deployment.aws_command(&command),
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(trails: &[(Option<bool>, Option<bool>)]) -> Diagnosis {
        let trails = trails.iter().map(|&(is_logging, has_writes)| Trail {
            name: "audit".into(),
            arn: "arn:audit".into(),
            home_region: "us-east-2".into(),
            is_logging,
            has_writes,
        });
        of_trails(&BTreeMap::from([(
            "eu-west-1".to_owned(),
            trails.collect(),
        )]))
    }

    #[test]
    fn each_way_to_have_no_trail_gets_its_own_remedy() {
        let cases: [(&[_], _); 3] = [
            (
                &[],
                "eu-west-1, so no event comes. Deploy with CreateTrail=true",
            ),
            (
                &[(Some(false), Some(true)), (Some(true), Some(false))],
                "start-logging --name arn:audit --region us-east-2",
            ),
            (&[(Some(true), Some(false))], "log write management events"),
        ];
        for (trails, remedy) in cases {
            assert!(of(trails).trouble().unwrap().contains(remedy), "{remedy}");
        }
    }

    #[test]
    fn a_trail_that_is_closed_is_not_ok_by_itself_and_hides_no_other() {
        assert!(matches!(of(&[(None, None)]), Diagnosis::Unknown { .. }));
        assert!(matches!(
            of(&[(None, None), (Some(true), Some(true))]),
            Diagnosis::Ok { .. }
        ));
        assert!(matches!(
            of(&[(Some(true), None)]),
            Diagnosis::Unknown { .. }
        ));
        assert!(matches!(
            of(&[(Some(true), None), (Some(true), Some(true))]),
            Diagnosis::Ok { .. }
        ));
    }
}
