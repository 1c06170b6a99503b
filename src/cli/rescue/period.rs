//! The time between `--since` and `--until`.

use anyhow::{Result, ensure};
use jiff::Timestamp;

use crate::{cli::time::DayOrTime, domain::model::time::Seconds};

/// The first and the last second. A day counts whole.
pub fn period(
    since: DayOrTime,
    until: Option<DayOrTime>,
    now: Timestamp,
) -> Result<(Timestamp, Option<Timestamp>)> {
    let since = since.first.whole_second();
    ensure!(since <= now, "--since is in the future: it is now {now}");
    let until = until.map(|until| until.last.whole_second());
    ensure!(
        until.is_none_or(|until| since <= until),
        "--until is before --since"
    );
    Ok((since, until.map(|until| until.min(now))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_counts_whole_and_no_period_goes_beyond_now() {
        let day = |text| DayOrTime::parse(text).unwrap();
        let at = |text| day(text).first;
        let now = at("2027-03-05T12:00:00Z");
        let end = |until| period(day("2027-03-01"), Some(day(until)), now).map(|period| period.1);
        assert_eq!(end("2027-03-01").unwrap(), Some(at("2027-03-01T23:59:59Z")));
        assert_eq!(end("2027-03-05").unwrap(), Some(now));
        assert!(end("2027-02-28").is_err());
        assert!(period(day("2027-03-06"), None, now).is_err());
    }
}
