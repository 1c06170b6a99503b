//! The words for a finding's end.

use super::{brake::Overwritten, repair::actor};
use crate::domain::{
    lifecycle::{RuleName, words},
    model::{
        Brake, Check, Fate, Finding, Resolution, Severity, Status,
        text::{duration, quoted},
    },
};

/// What a finding leaves behind.
#[derive(Default)]
pub struct Aftermath<'a> {
    /// The rules that the brake has switched off, on a bucket that still has its write.
    pub still_off: Vec<RuleName>,
    /// A change that its write replaced, and that no notice has told of.
    pub overwrote: Option<Overwritten<'a>>,
    /// Other harmful rules stood before the present ones. To accept these does not make up for what those hid.
    pub follows_unwanted_rules: bool,
}

pub fn resolved(
    was: Finding,
    resolution: Resolution,
    exposed_seconds: i64,
    aftermath: &Aftermath,
) -> Finding {
    let summary = match resolution {
        Resolution::Fixed => format!("Fixed: {}.", mended(&was)),
        Resolution::Accepted => format!("Accepted: {}", was.summary),
        Resolution::Exempted => format!("Exempted: {}", was.summary),
        Resolution::PolicyChanged => format!("No longer against the policy: {}", was.summary),
        Resolution::Deleted => format!("Gone with the bucket: {}", was.summary),
        Resolution::Unwatched => format!(
            "No longer watched, as the account has left the organization or the list of watched accounts: {}",
            was.summary
        ),
    };
    let whose = match was.setting() {
        Some(_) => "bucket",
        None => "account",
    };
    let exposed = duration(exposed_seconds);
    let consequence = match was.brake.as_ref().is_some_and(Brake::has_stopped_all) {
        true => format!("The finding was open for {exposed}, and the brake had stopped the rules."),
        false => format!("The {whose} was exposed for {exposed}."),
    };
    let may_rescue = match resolution {
        Resolution::Accepted => aftermath.follows_unwanted_rules,
        Resolution::Deleted => false,
        _ => true,
    };
    Finding {
        status: Status::Resolved,
        resolution: Some(resolution),
        exposed_seconds: Some(exposed_seconds),
        consequence: Some(consequence),
        fix: what_is_left(&was, resolution, aftermath),
        before: (resolution == Resolution::Fixed).then_some(was.summary),
        summary,
        id: was.id,
        example: was.example,
        rescue: if may_rescue { was.rescue } else { None },
        ..Finding::new(was.check, was.subject, was.severity, &was.policy)
    }
}

/// What holds now. The finding's own summary would read as if the fault still stood.
fn mended(was: &Finding) -> String {
    let subject = quoted(&was.subject);
    let fate = was.example.as_ref().map(|example| example.fate);
    let holds = match was.check {
        Check::LifecycleWidened => match fate {
            Some(Fate::OldVersionDeleted) => {
                "no old version is deleted sooner than under the accepted rules"
            }
            Some(Fate::Archived) => "no object is archived sooner than under the accepted rules",
            _ => "no object expires sooner than under the accepted rules",
        },
        Check::LifecycleRelaxed => "the rules remove again what the accepted rules removed",
        Check::KeptTooLong => "no object outlives its limit",
        Check::UploadsNotAborted => "unfinished uploads are aborted in time",
        Check::VersioningChanged => "versioning is back in its accepted state",
        Check::VersioningState => "versioning is in a state that the policy allows",
        Check::TagChanged => return format!("the tag {subject} has its right value again"),
        Check::TagRequired => return format!("the tag {subject} has a permitted value"),
        Check::Unreadable if was.setting().is_none() => "the listing works again",
        Check::Unreadable => return format!("the bucket's {} can be read again", was.subject),
        _ if was.check.is_floor() => "the rules keep to the floor",
        // The other checks only give notes, which never resolve.
        _ => "it no longer holds",
    };
    holds.to_owned()
}

/// "Nothing." is said only where nothing is left to do.
fn what_is_left(was: &Finding, resolution: Resolution, aftermath: &Aftermath) -> String {
    let still_off = &aftermath.still_off;
    let is_loss = was.check == Check::LifecycleWidened || was.check.is_floor();
    let is_archive = was
        .example
        .as_ref()
        .is_some_and(|it| it.fate == Fate::Archived);
    let mut advice = Vec::new();
    if resolution == Resolution::Unwatched {
        advice.push("It was not seen to be mended. Tell whoever has the account now.".to_owned());
    }
    if let Some(overwritten) = aftermath.overwrote {
        advice.push(format!(
            "The brake overwrote a change by {}, which must be made again if it is wanted.",
            actor(overwritten.actor)
        ));
    }
    let is_live = matches!(resolution, Resolution::Exempted | Resolution::PolicyChanged);
    if !still_off.is_empty() {
        let rules = words::rules(still_off);
        advice.push(format!(
            "The bucket still has {rules} switched off by the brake, and bucketwatch never switches \
             a rule on. If that is wanted, put the rules again as their author wrote them."
        ));
    } else if is_live && (is_loss || was.severity == Severity::Critical) {
        advice.push(
            "Make sure that this is meant: the bucket has not changed, so S3 goes on acting on its \
             objects, and no notice will say so again."
                .to_owned(),
        );
    }
    let may_have_acted = resolution == Resolution::Fixed || !still_off.is_empty();
    if may_have_acted && is_loss && is_archive {
        advice.push("Look for archived objects: S3 may have moved some meanwhile.".to_owned());
    } else if may_have_acted && (is_loss || was.severity == Severity::Critical) {
        advice.push(
            "Look for missing objects: S3 may have acted meanwhile, and CloudTrail does not log that."
                .to_owned(),
        );
    } else if is_loss && !is_archive && aftermath.follows_unwanted_rules {
        advice.push(
            "Look for missing objects: other harmful rules stood before these, and nobody accepted those."
                .to_owned(),
        );
    }
    if advice.is_empty() {
        return "Nothing.".to_owned();
    }
    advice.join(" ")
}
