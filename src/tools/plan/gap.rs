//! Why something cannot be judged, and what to do about it.

use std::fmt;

use crate::domain::model::{Setting, text::quoted};

/// It holds names, and never a value, which may be sensitive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gap {
    // Of any tool.
    /// An attribute or property, by name.
    UnknownUntilApply(String),
    NotUnderstood(String),
    SetByAws,

    // Of Terraform.
    Unmanaged(Setting),
    /// `aws_s3_bucket` shows these two states alike.
    UnversionedOrSuspended,
    /// Resources write different values, in no fixed order.
    Race(Setting),
    /// It may be set by a resource whose bucket could not be found.
    Unlinked(Setting),
    /// A new resource replaces rules that the plan does not show exactly.
    Overwrites,
    PrefixBesideEmptyFilter,
    UnknownSizeBounds,
    IgnoredByProvider,
    MayBeIgnoredByProvider,

    // Of CloudFormation.
    /// A type or a key, as it is written.
    Misspelled(String),
    NotADate(String),
    NoValue(String),
    Masked(String),
    FromParameterStore(String),
    /// A pseudo parameter, such as `AWS::Region`.
    Pseudo(String),
    /// A function or reference that only CloudFormation can resolve.
    OnlyAtDeployment(String),
    Macro(String),
    /// Why the template of a nested stack is not at hand.
    NoTemplate(&'static str),
    SameFileOnBothSides,
    NotInChangeSet,
    CutShortInChangeSet,
    /// AWS has given a `?` that may stand for another character.
    Garbled,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownUntilApply(name) => {
                write!(f, "{} is unknown until the apply.", quoted(name))
            }
            Self::NotUnderstood(name) => {
                write!(f, "{} has a value that is not understood.", quoted(name))
            }
            Self::SetByAws => write!(
                f,
                "AWS sets the tags that begin with \"aws:\", and no plan shows them."
            ),
            Self::Unmanaged(setting) => write!(
                f,
                "The plan does not manage the bucket's {setting}, or show it exactly."
            ),
            Self::UnversionedOrSuspended => write!(
                f,
                "The plan shows a suspended bucket as it shows an unversioned one."
            ),
            Self::Race(setting) => write!(
                f,
                "Two resources write or delete the bucket's {setting}, and whichever is last wins. Keep one, and \
                 rename it with a moved block."
            ),
            Self::Unlinked(setting) => write!(
                f,
                "The bucket's {setting} may come from a resource whose bucket is unknown. Refer to the bucket there \
                 directly, not through a local or a computed index."
            ),
            Self::Overwrites => write!(
                f,
                "The resource replaces whatever rules the bucket has, and the plan does not show them exactly. \
                 Import them first."
            ),
            Self::PrefixBesideEmptyFilter => write!(
                f,
                "A rule has a prefix beside an empty filter, and the provider may send it with no prefix at all. \
                 Move the prefix into the filter."
            ),
            Self::UnknownSizeBounds => write!(
                f,
                "The plan does not show whether a rule keeps its size bounds."
            ),
            Self::IgnoredByProvider => {
                write!(f, "The provider's ignore_tags leaves it out of plans.")
            }
            Self::MayBeIgnoredByProvider => write!(
                f,
                "The plan does not show which tags the provider's ignore_tags leaves out."
            ),
            Self::Misspelled(name) => write!(
                f,
                "CloudFormation knows no {}. Check its spelling and letter case, and look for no-break spaces.",
                quoted(name)
            ),
            Self::NotADate(name) => write!(
                f,
                "{} is not a date such as 2027-03-01T00:00:00Z.",
                quoted(name)
            ),
            Self::NoValue(name) => write!(
                f,
                "The parameter {} has no value. Pass it with --parameter.",
                quoted(name)
            ),
            Self::Masked(name) => write!(
                f,
                "The parameter {} has NoEcho, so AWS does not show its value.",
                quoted(name)
            ),
            Self::FromParameterStore(name) => write!(
                f,
                "The parameter {} is read from Parameter Store at each deployment. Judge a change set instead.",
                quoted(name)
            ),
            Self::Pseudo(name) => {
                let advice = match name.as_str() {
                    "AWS::AccountId" => " Pass --account.",
                    "AWS::Region" | "AWS::Partition" | "AWS::URLSuffix" => " Pass --region.",
                    "AWS::StackName" => " Pass --deployed, or judge a change set.",
                    _ => "",
                };
                write!(f, "{} is not known.{advice}", quoted(name))
            }
            Self::OnlyAtDeployment(name) => write!(
                f,
                "{} is known only to CloudFormation, as it deploys.",
                quoted(name)
            ),
            Self::Macro(name) => write!(
                f,
                "The macro {} may rewrite or add anything. Judge a change set, in which it has run.",
                quoted(name)
            ),
            Self::NoTemplate(why) => write!(f, "It may hold buckets, and {why}."),
            Self::SameFileOnBothSides => write!(
                f,
                "Both sides lead to one file for this nested stack, so a change to that file is not seen. Give \
                 --before a template in a checkout of its own."
            ),
            Self::NotInChangeSet => write!(
                f,
                "The change set does not show it. Use --change-set, which reads the templates."
            ),
            Self::Garbled => write!(
                f,
                "CloudFormation reads each character that is not ASCII back as \"?\". Judge the template's file, with --before."
            ),
            Self::CutShortInChangeSet => write!(
                f,
                "The change set cuts a value short. Use --change-set, which reads the templates."
            ),
        }
    }
}
