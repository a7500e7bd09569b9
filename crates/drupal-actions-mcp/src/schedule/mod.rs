//! When an event takes place. Its JSON is that of the module `access_events_api`.

mod timing;

use std::fmt;

use jiff::{
    Timestamp, ToSpan, ZonedDateTime,
    civil::{Date, Time},
    tz::TimeZone,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
pub(crate) use timing::Timing;

pub(crate) const MAX_OCCURRENCES: usize = 500;

/// An event's time zone, with a list of dates or a recurrence rule.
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
    /// The last day, inclusive.
    end_date: Date,
    /// The local start time, whatever the zone's offset is that day.
    #[serde(serialize_with = "hours_and_minutes")]
    time: Time,
    duration_minutes: u16,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    days: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    weeks: Vec<Week>,
    /// Days of the month, where -1 is the last.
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

    /// Returns the start and end of each occurrence. A rule stops one past [`MAX_OCCURRENCES`].
    pub(crate) fn occurrences(&self) -> Vec<(ZonedDateTime, ZonedDateTime)> {
        // The site may know a zone that our time zone database does not.
        let zone = TimeZone::get(&self.timezone).unwrap_or(TimeZone::UTC);
        let local = |time: Timestamp| time.to_zoned_datetime(zone.clone());
        match &self.pattern {
            Pattern::Dates(spans) => {
                spans.iter().map(|span| (local(span.start), local(span.end))).collect()
            }
            Pattern::Rule(rule) => rule.occurrences(&zone),
        }
    }

    /// Returns its occurrences as [`describe`] writes them.
    pub(crate) fn describe_occurrences(&self) -> Vec<String> {
        self.occurrences().iter().map(|(start, end)| describe(start, end)).collect()
    }
}

impl Rule {
    fn occurrences(&self, zone: &TimeZone) -> Vec<(ZonedDateTime, ZonedDateTime)> {
        let length = i64::from(self.duration_minutes).minutes();
        self.start_date
            .series(1.day())
            .take_while(|day| *day <= self.end_date)
            .filter(|day| self.falls_on(*day))
            .filter_map(|day| day.to_datetime(self.time).to_zoned_datetime(zone.clone()).ok())
            .take(MAX_OCCURRENCES + 1)
            .map(|start| (start.clone(), start.saturating_add(length)))
            .collect()
    }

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

#[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
fn hours_and_minutes<S: Serializer>(time: &Time, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&time.strftime("%H:%M"))
}

/// Formats an occurrence like
/// `2027-03-15T14:00:00-04:00 to 2027-03-15T15:00:00-04:00 (Monday)`.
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
        match (&self.pattern, self.describe_occurrences().as_slice()) {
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
                let time = rule.time.strftime("%H:%M");
                let Rule { frequency, start_date, end_date, duration_minutes, .. } = rule;
                write!(
                    formatter,
                    "{frequency}{on} at {time} for {duration_minutes} min, {start_date} to {end_date}"
                )?;
            }
        }
        write!(formatter, ", {}", self.timezone)
    }
}
