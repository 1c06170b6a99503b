//! Whether a loss is for good, in a sentence.

use crate::domain::{checks::Loss, model::text::counted};

pub fn consequence(loss: Loss) -> String {
    let sentence = match loss {
        Loss::Archived => {
            "Nothing is lost, but each object must be restored before it can be read."
        }
        Loss::VersionDeleted => "They are lost for good: a deleted version cannot be brought back.",
        Loss::NewVersionDeleted => {
            "Nothing is lost sooner than before: until versioning was switched on, an overwrite or \
             a delete lost the old data at once."
        }
        Loss::ExpiredUnversioned => "They are lost for good: the bucket has no versioning.",
        Loss::ExpiredWhileSuspended => {
            "They are lost for good, unless written while versioning was enabled: it is suspended."
        }
        Loss::ExpiredWhileNotEnabled => {
            "They are lost for good, unless written while versioning was enabled: it is not now."
        }
        Loss::ExpiredVersioningUnknown => {
            "They may be lost for good: the bucket's versioning is not known."
        }
        Loss::Hidden {
            deleted_after,
            any_deleted_after,
        } => return hidden(deleted_after, any_deleted_after),
    };
    sentence.to_owned()
}

/// The same, once the brake has stopped the rules.
pub fn averted(loss: Loss) -> String {
    let sentence = match loss {
        Loss::Archived => {
            "Without the brake each would have needed a restore before it could be read."
        }
        Loss::VersionDeleted | Loss::NewVersionDeleted => {
            "Without the brake they would have been deleted for good."
        }
        Loss::ExpiredUnversioned => {
            "Without the brake they would have been lost for good: the bucket has no versioning."
        }
        Loss::ExpiredWhileSuspended | Loss::ExpiredWhileNotEnabled => {
            "Without the brake they would have been lost for good, unless written while versioning was enabled."
        }
        Loss::ExpiredVersioningUnknown => {
            "Without the brake they might have been lost for good: the bucket's versioning is not known."
        }
        Loss::Hidden {
            deleted_after: None,
            ..
        } => "Without the brake they would have been hidden behind delete markers.",
        Loss::Hidden {
            deleted_after: Some(days),
            ..
        } => {
            let days = counted(days.into(), "day");
            return format!(
                "Without the brake they would have been hidden, and lost for good {days} later."
            );
        }
    };
    sentence.to_owned()
}

fn hidden(deleted_after: Option<u32>, any_deleted_after: Option<u32>) -> String {
    let days = |count: u32| counted(count.into(), "day");
    match (deleted_after, any_deleted_after) {
        (Some(own), Some(least)) if least < own => format!(
            "They are hidden at first, and lost for good {} later; other old versions go after as \
             little as {}.",
            days(own),
            days(least)
        ),
        (Some(own), _) => format!(
            "They are hidden at first, and lost for good {} later.",
            days(own)
        ),
        (None, Some(least)) => format!(
            "They are hidden, and can be recovered; but a rule deletes some old versions after {}.",
            days(least)
        ),
        (None, None) => "They are hidden, not lost: versioning is enabled, and no rule deletes \
                         their last version."
            .to_owned(),
    }
}
