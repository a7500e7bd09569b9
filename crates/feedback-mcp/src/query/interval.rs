//! The length of the periods that a summary counts by.

use jiff::{Timestamp, ToSpan, tz::TimeZone};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Interval {
    Hour,
    #[default]
    Day,
    Week,
    Month,
}

impl Interval {
    /// Returns the starts of the last `count` periods, oldest first.
    pub(crate) fn latest(self, count: i64, now: Timestamp) -> Vec<Timestamp> {
        let now = TimeZone::UTC.to_datetime(now);
        let today = now.start_of_day();
        let slot = |back: i64| match self {
            Self::Hour => today.saturating_add((i64::from(now.hour()) - back).hours()),
            Self::Day => today.saturating_sub(back.days()),
            Self::Week => today.saturating_sub(back.weeks()),
            Self::Month => today.saturating_sub(back.months()),
        };
        let slots = (0..count).rev().filter_map(|back| TimeZone::UTC.to_timestamp(slot(back)).ok());
        slots.map(|slot| self.start_of(slot)).collect()
    }

    /// Returns the start of the period that holds `slot`, which is already the start of an hour or
    /// a day.
    pub(super) fn start_of(self, slot: Timestamp) -> Timestamp {
        let day = TimeZone::UTC.to_datetime(slot);
        let start = match self {
            Self::Hour | Self::Day => day,
            Self::Week => day.saturating_sub(day.weekday().to_monday_zero_offset().days()),
            Self::Month => day.first_of_month(),
        };
        TimeZone::UTC.to_timestamp(start).unwrap_or(slot)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weeks_start_on_monday_and_months_on_the_first() {
        let sunday = "2026-03-08T00:00:00Z".parse().unwrap();
        assert_eq!(Interval::Week.start_of(sunday).to_string(), "2026-03-02T00:00:00Z");
        assert_eq!(Interval::Month.start_of(sunday).to_string(), "2026-03-01T00:00:00Z");
    }
}
