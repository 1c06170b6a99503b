//! What `drill` decides: its steps, what it can prove on this stack, and which link is broken.

pub mod records;

use serde::Serialize;
use strum::{Display, VariantArray};

use super::deploy::parameters::{self, Values};
use crate::domain::{model::Check, policy::BrakeMode};

/// The tag that the canary gets, unless the function may restore only others.
const TAG_KEY: &str = "bucketwatch-drill";

pub fn tag_key(stack: &Values) -> &str {
    let mut allowed = parameters::list(stack, "RestoreTagKeys").peekable();
    let first = allowed.peek().copied();
    allowed
        .find(|key| *key == TAG_KEY)
        .or(first)
        .unwrap_or(TAG_KEY)
}

/// The harm that a drill does, in order. `TagResource` comes last: of all, it is least sure to be logged as expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, VariantArray)]
pub enum DrillHarm {
    #[strum(serialize = "drop a filter")]
    DropFilter,
    #[strum(serialize = "suspend versioning")]
    SuspendVersioning,
    #[strum(serialize = "PutBucketTagging")]
    PutBucketTagging,
    #[strum(serialize = "TagResource")]
    TagResource,
}

impl DrillHarm {
    /// CloudTrail's name of the call.
    pub fn event(self) -> &'static str {
        match self {
            Self::DropFilter => "PutBucketLifecycle",
            Self::SuspendVersioning => "PutBucketVersioning",
            Self::PutBucketTagging => "PutBucketTagging",
            Self::TagResource => "TagResource",
        }
    }

    pub fn check(self) -> Check {
        match self {
            Self::DropFilter => Check::LifecycleWidened,
            Self::SuspendVersioning => Check::VersioningChanged,
            Self::PutBucketTagging | Self::TagResource => Check::TagChanged,
        }
    }

    pub fn repair(self) -> &'static str {
        match self {
            Self::DropFilter => "the rule was switched off",
            Self::SuspendVersioning => "versioning was switched back on",
            Self::PutBucketTagging | Self::TagResource => "the tag was put back",
        }
    }

    /// Why the function will not repair this on the canary, if it will not.
    pub fn out_of_reach(self, stack: &Values, canary: &str, prefix: &str) -> Option<String> {
        if self.check() == Check::TagChanged {
            let restores = parameters::is_true(stack, "RestoreTags");
            return (!restores).then(|| "no restore: RestoreTags is false".to_owned());
        }
        let right = parameters::brake(stack).unwrap_or_default();
        if right.mode != BrakeMode::On {
            return Some(format!("no brake: Brake is {}", right.mode));
        }
        (!right.covers(canary))
            .then(|| format!("no brake: to prove it, add {prefix}* to BrakeBuckets"))
    }
}

/// The way from a change to a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Link {
    Trail,
    Rule,
    Forwarding,
    Function,
    Read,
    /// A restore or the brake.
    Write,
    Topic,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Broken {
    pub link: Link,
    pub cause: String,
}

impl Link {
    pub fn broken(self, cause: impl Into<String>) -> Broken {
        Broken {
            link: self,
            cause: cause.into(),
        }
    }
}

/// What is known of an event that has not come.
#[derive(Default)]
pub struct Silence {
    /// What is visibly wrong on the way, in the order in which an event would meet it.
    pub faults: Vec<Broken>,
    /// The checks that could not be made.
    pub unchecked: Vec<String>,
    pub is_forwarded: bool,
    pub record: Logged,
}

#[derive(Clone, Copy, Default)]
pub enum Logged {
    #[default]
    Unknown,
    No,
    Matching,
    NotMatching,
}

impl Silence {
    /// A cause that no more waiting would cure.
    pub fn certain_cause(&self, event: &str) -> Option<Broken> {
        let unmatched = || {
            Link::Rule.broken(format!(
                "CloudTrail logged {event}, and the rule's pattern does not match the record. Please report that, with what --save-records writes."
            ))
        };
        let is_unmatched = matches!(self.record, Logged::NotMatching);
        self.faults
            .first()
            .cloned()
            .or_else(|| is_unmatched.then(unmatched))
    }

    /// For when the time is up.
    pub fn likeliest_cause(&self, event: &str) -> Broken {
        if let Some(cause) = self.certain_cause(event) {
            return cause;
        }
        let mut broken = match self.record {
            Logged::Matching if self.is_forwarded => Link::Forwarding.broken(format!(
                "CloudTrail logged {event}, and the pattern matches. Look at the FailedInvocations of the member stack's rule: its role or the home bus's policy may refuse."
            )),
            Logged::Matching => Link::Rule.broken(format!(
                "CloudTrail logged {event}, the pattern matches, and EventBridge did not deliver it. Events are best effort, so try once more."
            )),
            Logged::No => Link::Trail.broken(format!(
                "CloudTrail has no record of {event}, though a record can be some minutes late. Try a longer --timeout."
            )),
            Logged::Unknown | Logged::NotMatching => Link::Trail.broken(format!(
                "No {event} event came. No fault was found, and the trail is the likeliest."
            )),
        };
        for cause in &self.unchecked {
            broken.cause += &format!(" {cause}");
        }
        broken
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tools::deploy::parameters::values;

    #[test]
    fn the_canary_gets_a_tag_that_the_function_may_restore() {
        for (allowed, key) in [
            ("", TAG_KEY),
            ("Team,Cost", "Team"),
            ("Team,bucketwatch-drill", TAG_KEY),
        ] {
            assert_eq!(tag_key(&values(&[("RestoreTagKeys", allowed)])), key);
        }
    }

    #[test]
    fn what_keeps_the_canary_out_of_reach_is_named() {
        let reason = |harm: DrillHarm, stack: &[_]| {
            harm.out_of_reach(&values(stack), "drill-1", "drill-")
                .unwrap_or_default()
        };
        assert_eq!(
            reason(DrillHarm::TagResource, &[("Brake", "on")]),
            "no restore: RestoreTags is false"
        );
        assert_eq!(
            reason(DrillHarm::TagResource, &[("RestoreTags", "true")]),
            ""
        );
        assert_eq!(
            reason(
                DrillHarm::DropFilter,
                &[("Brake", "dry-run"), ("BrakeBuckets", "*")]
            ),
            "no brake: Brake is dry-run"
        );
        let listing = |buckets| {
            reason(
                DrillHarm::SuspendVersioning,
                &[("Brake", "on"), ("BrakeBuckets", buckets)],
            )
        };
        assert_eq!(
            listing("prod-*"),
            "no brake: to prove it, add drill-* to BrakeBuckets"
        );
        assert_eq!(listing("prod-*,drill-*"), "");
    }

    #[test]
    fn the_record_tells_a_silent_trail_from_a_wrong_pattern_and_a_lost_event() {
        for (record, is_forwarded, link, is_certain) in [
            (Logged::No, false, Link::Trail, false),
            (Logged::Unknown, true, Link::Trail, false),
            (Logged::NotMatching, true, Link::Rule, true),
            (Logged::Matching, false, Link::Rule, false),
            (Logged::Matching, true, Link::Forwarding, false),
        ] {
            let silence = Silence {
                record,
                is_forwarded,
                ..Silence::default()
            };
            assert_eq!(silence.likeliest_cause("Put").link, link);
            assert_eq!(silence.certain_cause("Put").is_some(), is_certain);
        }
    }

    #[test]
    fn the_first_visible_fault_outranks_any_guess() {
        let silence = Silence {
            faults: vec![Link::Trail.broken("stopped"), Link::Rule.broken("disabled")],
            record: Logged::Matching,
            ..Silence::default()
        };
        assert_eq!(
            silence.likeliest_cause("Put"),
            Link::Trail.broken("stopped")
        );
    }
}
