//! The time that an audit answers for.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::Serialize;

use crate::domain::model::time::{DAY, Seconds};

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Period {
    pub from: Timestamp,
    pub to: Timestamp,
    /// The history has nothing from before this.
    pub kept_since: Timestamp,
    /// With no `--from`, each bucket's period begins when it was first read.
    #[serde(skip)]
    pub has_start: bool,
    #[serde(skip)]
    pub now: Timestamp,
}

impl Period {
    pub fn new(
        from: Option<Timestamp>,
        to: Option<Timestamp>,
        history_days: i64,
        now: Timestamp,
    ) -> Result<Self> {
        let kept_since = now.plus(-history_days * DAY).whole_second();
        let to = to.unwrap_or(now).min(now);
        let period = Self {
            from: from.unwrap_or(kept_since.min(to)),
            to,
            kept_since,
            has_start: from.is_some(),
            now,
        };
        ensure!(
            period.from <= now,
            "the period has not begun: --from is in the future"
        );
        ensure!(
            period.from <= to,
            "the period ends before it begins: --to is before --from"
        );
        Ok(period)
    }

    pub fn contains(&self, time: Timestamp) -> bool {
        (self.from..=self.to).contains(&time)
    }

    /// An `until` of `None` lasts.
    pub fn overlaps(&self, from: Timestamp, until: Option<Timestamp>) -> bool {
        from <= self.to && until.is_none_or(|until| self.from <= until)
    }

    pub fn in_words(&self) -> String {
        format!("{:.0} to {:.0}", self.from, self.to)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_that_is_backwards_or_yet_to_come_is_refused() {
        let [earlier, now, later] = [1, 2, 3].map(|day| Timestamp::UNIX_EPOCH.plus(day * DAY));
        assert!(Period::new(Some(now), Some(earlier), 400, now).is_err());
        assert!(Period::new(Some(later), None, 400, now).is_err());
        assert_eq!(Period::new(None, Some(later), 400, now).unwrap().to, now);
    }
}
