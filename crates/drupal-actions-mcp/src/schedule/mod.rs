//! When an event takes place. Its JSON is that of the module `access_events_api`.

mod timing;

use std::fmt;

use jiff::{
    Timestamp, ToSpan, ZonedDateTime,
    civil::{Date, Time},
    tz::TimeZone,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub(crate) use timing::Timing;

pub(crate) const MAX_OCCURRENCES: usize = 500;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Schedule {
    timezone: String,
    #[serde(flatten)]
    pattern: Pattern,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Pattern {
    Dates(Vec<Span>),
    Rule(Rule),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Span {
    start: Timestamp,
    end: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Rule {
    frequency: Frequency,
    start_date: Date,
    /// Inclusive.
    end_date: Date,
    /// `HH:MM` on the zone's clocks, whatever their offset is that day.
    time: String,
    duration_minutes: u16,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    days: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    weeks: Vec<Week>,
    /// -1 is the last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    days_of_month: Vec<i8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Frequency {
    Daily,
    Weekly,
    Monthly,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Week {
    First,
    Second,
    Third,
    Fourth,
    Last,
}

impl Schedule {
    pub(crate) fn timezone(&self) -> &str {
        &self.timezone
    }

    /// Each start and end. It stops one past the limit.
    pub(crate) fn occurrences(&self) -> Vec<(ZonedDateTime, ZonedDateTime)> {
        let zone = TimeZone::get(&self.timezone).unwrap_or(TimeZone::UTC);
        match &self.pattern {
            Pattern::Dates(spans) => spans
                .iter()
                .map(|span| {
                    (
                        span.start.to_zoned_datetime(zone.clone()),
                        span.end.to_zoned_datetime(zone.clone()),
                    )
                })
                .collect(),
            Pattern::Rule(rule) => {
                let time: Time = rule.time.parse().unwrap_or_default();
                let days = rule
                    .start_date
                    .series(1.day())
                    .take_while(|day| *day <= rule.end_date)
                    .filter(|day| rule.falls_on(*day));
                let starts = days
                    .filter_map(|day| day.to_datetime(time).to_zoned_datetime(zone.clone()).ok())
                    .take(MAX_OCCURRENCES + 1);
                starts
                    .map(|start| {
                        (
                            start.clone(),
                            start.saturating_add(i64::from(rule.duration_minutes).minutes()),
                        )
                    })
                    .collect()
            }
        }
    }

    /// As [`describe`] writes them.
    pub(crate) fn described(&self) -> Vec<String> {
        self.occurrences().iter().map(|(start, end)| describe(start, end)).collect()
    }
}

impl Rule {
    fn falls_on(&self, day: Date) -> bool {
        let is_named = self.days.iter().any(|name| name == dates::weekday_name(day.weekday()));
        let in_week = |week: &Week| match week {
            Week::Last => day.day() + 7 > day.days_in_month(),
            numbered => (day.day() - 1) / 7 == *numbered as i8,
        };
        match self.frequency {
            Frequency::Daily => true,
            Frequency::Weekly => is_named,
            Frequency::Monthly => {
                let is_dated = |wanted: &i8| {
                    *wanted == day.day() || (*wanted == -1 && day == day.last_of_month())
                };
                self.days_of_month.iter().any(is_dated)
                    || (is_named && self.weeks.iter().any(in_week))
            }
        }
    }
}

/// Such as `2027-03-15T14:00:00-04:00 to 2027-03-15T15:00:00-04:00 (Monday)`.
pub(crate) fn describe(start: &ZonedDateTime, end: &ZonedDateTime) -> String {
    format!(
        "{} to {} ({})",
        start.strftime("%FT%T%:z"),
        end.strftime("%FT%T%:z"),
        start.strftime("%A")
    )
}

impl fmt::Display for Schedule {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (&self.pattern, self.described().as_slice()) {
            (Pattern::Dates(_), [only]) => write!(formatter, "{only}")?,
            (Pattern::Dates(_), all) => write!(
                formatter,
                "{} dates, the first {}",
                all.len(),
                all.first().map_or("", String::as_str)
            )?,
            (Pattern::Rule(rule), _) => {
                let dated = rule
                    .days_of_month
                    .iter()
                    .map(|&day| if day < 0 { "the last day".into() } else { format!("day {day}") });
                let on: Vec<_> = rule
                    .weeks
                    .iter()
                    .map(Week::to_string)
                    .chain(rule.days.iter().cloned())
                    .chain(dated)
                    .collect();
                let on =
                    if on.is_empty() { String::new() } else { format!(" ({})", on.join(", ")) };
                let Rule { frequency, start_date, end_date, time, duration_minutes, .. } = rule;
                write!(
                    formatter,
                    "{frequency}{on} at {time} for {duration_minutes} min, {start_date} to {end_date}"
                )?;
            }
        }
        write!(formatter, ", {}", self.timezone)
    }
}
