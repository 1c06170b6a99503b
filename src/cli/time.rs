//! Days and times as people type them, for `audit` and `rescue`.

use jiff::{SignedDuration, Timestamp, civil, tz::TimeZone};

use crate::domain::model::time::DAY;

const UNREADABLE: &str =
    "not a day such as 2027-03-01, with the year first, nor a time such as 2027-03-01T14:30:00Z";

/// A whole day in UTC, or one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DayOrTime {
    pub first: Timestamp,
    pub last: Timestamp,
}

impl DayOrTime {
    /// A time of day with no offset is refused. In a rescue, its zone would decide which midnight's markers are removed.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.trim();
        let text = match text.strip_suffix("UTC").map(str::trim_end) {
            Some(time) if time.contains(':') => format!("{time}Z"),
            Some(day) => day.to_owned(),
            None => text.to_owned(),
        };
        if let Ok(instant) = text.parse() {
            return Ok(Self {
                first: instant,
                last: instant,
            });
        }
        if text.contains([':', 'T', 't', ' ']) && text.parse::<civil::DateTime>().is_ok() {
            return Err(
                "a time of day needs its offset: end it with Z for UTC, or with the likes of +01:00",
            );
        }
        Self::whole_day(&text).map_err(|_| UNREADABLE)
    }

    fn whole_day(text: &str) -> Result<Self, jiff::Error> {
        let text = text.replace(['/', '.'], "-");
        // A year of two digits could be a day or a month, and the strict parser refuses it.
        let day = match text.split_once('-') {
            Some((year, _)) if year.len() == 4 => civil::Date::strptime("%Y-%m-%d", &text)?,
            _ => text.parse()?,
        };
        let first = TimeZone::UTC.to_timestamp(day.into())?;
        let rest = SignedDuration::from_secs(DAY) - SignedDuration::from_nanos(1);
        Ok(Self {
            first,
            last: first.checked_add(rest)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ends(text: &str) -> String {
        let DayOrTime { first, last } = DayOrTime::parse(text).unwrap();
        format!("{first} {last:.0}")
    }

    #[test]
    fn a_day_is_whole_and_in_utc() {
        for day in [
            "2026-10-01",
            " 2026/10/1",
            "2026.10.01",
            "20261001",
            "2026-10-01 UTC",
        ] {
            assert_eq!(
                ends(day),
                "2026-10-01T00:00:00Z 2026-10-01T23:59:59Z",
                "{day}"
            );
        }
    }

    #[test]
    fn a_time_of_day_needs_an_offset() {
        for time in [
            "2027-03-01T14:30:00Z",
            "2027-03-01 15:30+01:00",
            " 2027-03-01 14:30:00 UTC",
        ] {
            assert_eq!(
                ends(time),
                "2027-03-01T14:30:00Z 2027-03-01T14:30:00Z",
                "{time}"
            );
        }
        for time in ["2027-03-01T14:30:00", "2027-03-01 00:00", "2027-03-01t14"] {
            assert!(
                DayOrTime::parse(time)
                    .unwrap_err()
                    .contains("needs its offset"),
                "{time}"
            );
        }
    }

    #[test]
    fn what_is_ambiguous_or_no_day_is_refused() {
        for wrong in [
            "01/10/2026",
            "10/1/26",
            "2026-02-30",
            "9999-12-31",
            "",
            "yesterday",
        ] {
            assert_eq!(DayOrTime::parse(wrong), Err(UNREADABLE), "{wrong}");
        }
    }
}
