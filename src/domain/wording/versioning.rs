//! The words for a bucket's versioning.

use jiff::Timestamp;

use super::{Voice, Words};
use crate::domain::{
    checks::{VersioningChanged, VersioningNotAllowed},
    lifecycle::words,
    model::{
        Bucket, Fate,
        Versioning::{self, Enabled, Suspended, Unversioned},
        text::{listed, shell_word},
    },
};

pub fn not_allowed(fact: &VersioningNotAllowed) -> Words {
    let state = listed(&fact.possible, "or");
    let allowed = listed(&fact.allowed, "or");
    Words {
        summary: format!("The bucket's versioning is {state}, but must be {allowed}."),
        consequence: Some(meaning(fact.state).to_owned()),
        fix: way_to(&fact.bucket, fact.mfa_delete, fact.wanted, fact.state),
        ..Words::default()
    }
}

pub fn changed(fact: &VersioningChanged, voice: Voice, now: Timestamp) -> Words {
    let (went, is_now) = match voice {
        Voice::Happened => ("went", "is now"),
        Voice::Planned(_) => ("goes", "becomes"),
    };
    let from = listed(&fact.possibly_from, "or");
    let to = listed(&fact.possibly_to, "or");
    let change = Words {
        summary: format!("The bucket's versioning {went} from {from} to {to}."),
        consequence: Some(meaning(fact.to).to_owned()),
        fix: way_back(fact),
        before: Some(from),
        after: Some(to),
        ..Words::default()
    };
    let Some(expiry) = &fact.expiry else {
        return change;
    };
    let action = words::action(expiry, now);
    let consequence = "That only hid them before. Those written from now on are lost for good.";
    Words {
        summary: format!("Versioning {is_now} {}, and {action}.", fact.to),
        consequence: Some(consequence.to_owned()),
        permanent: Some(true),
        example: Some(expiry.objects.example(Fate::Expired, [])),
        ..change
    }
}

/// No advice may break the policy, or lose data without saying so.
fn way_back(fact: &VersioningChanged) -> String {
    let from = fact.from;
    if fact.is_way_back_forbidden {
        return format!(
            "Do not go back: the policy does not allow {from}. Accept the change once the state is an allowed one."
        );
    }
    let way = way_to(&fact.bucket, fact.mfa_delete, from, fact.to);
    if !fact.is_way_back_destructive {
        return way;
    }
    format!(
        "Take care: suspending it again makes an expiry destroy objects that it now only hides, so \
         they go sooner. `bucketwatch impact` counts what the rules reach. To suspend it anyway: {way}"
    )
}

fn meaning(state: Versioning) -> &'static str {
    match state {
        Unversioned => "An overwrite or a delete loses the object for good.",
        Enabled => {
            "Every overwrite and delete now leaves an old version, which is billed until a rule \
             removes it."
        }
        Suspended => {
            "Suspended is not off: old versions stay, while new writes can be overwritten or \
             deleted for good."
        }
    }
}

/// The `Status` that S3 takes for a state. There is none that makes a bucket unversioned again.
pub fn status_for(state: Versioning) -> Option<&'static str> {
    match state {
        Enabled => Some("Enabled"),
        Suspended => Some("Suspended"),
        Unversioned => None,
    }
}

pub fn put_versioning(bucket: &Bucket, status: &str) -> String {
    let name = shell_word(&bucket.name);
    let region = shell_word(&bucket.region);
    format!(
        "aws s3api put-bucket-versioning --bucket {name} --region {region} \
         --versioning-configuration Status={status}"
    )
}

fn way_to(bucket: &Bucket, mfa_delete: bool, wanted: Versioning, state: Versioning) -> String {
    let Some(status) = status_for(wanted) else {
        let warning = if state == Enabled {
            "Suspending it does not undo this. "
        } else {
            ""
        };
        return format!(
            "A bucket that was ever versioned cannot go back to unversioned. {warning}Copy the \
             objects to a new bucket, or live with it and add a rule that deletes old versions."
        );
    };
    let command = put_versioning(bucket, status);
    if !mfa_delete {
        return command;
    }
    format!(
        "MFA delete is on, so only the account's root user can change this, with the serial number \
         and a code of its MFA device: {command},MFADelete=Enabled --mfa 'SERIAL CODE'"
    )
}
