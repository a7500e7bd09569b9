//! Converts the arguments that say when an event is into a [`Schedule`].

use jiff::{
    ToSpan, ZonedDateTime,
    civil::{Date, Time, Weekday},
    tz::TimeZone,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Frequency, MAX_OCCURRENCES, Pattern, Rule, Schedule, Span, Week};

/// Give `start`, `dates` or `recurrence`.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Timing {
    /// Such as `America/New_York`. A new event needs it.
    timezone: Option<String>,
    /// For one date, such as `2027-03-05 14:00`.
    start: Option<String>,
    /// A date and time, or a time on the same day.
    end: Option<String>,
    /// In place of any end.
    #[schemars(range(min = 1, max = 44640))]
    duration_minutes: Option<u16>,
    /// For several dates.
    #[serde(default)]
    #[schemars(length(max = 100))]
    dates: Vec<SpanInput>,
    recurrence: Option<Recurrence>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct SpanInput {
    start: String,
    end: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Recurrence {
    frequency: Frequency,
    start_date: String,
    /// Inclusive.
    end_date: String,
    start_time: String,
    end_time: Option<String>,
    #[schemars(range(min = 1, max = 44640))]
    duration_minutes: Option<u16>,
    /// Weekdays, for weekly, or with `weeks` for monthly.
    #[serde(default)]
    days: Vec<String>,
    #[serde(default)]
    weeks: Vec<Week>,
    /// For monthly; -1 is the last.
    #[serde(default)]
    #[schemars(inner(range(min = -1, max = 31)))]
    days_of_month: Vec<i8>,
}

impl Timing {
    /// Returns the schedule that the arguments give, or `None` if they say nothing about time. A new
    /// zone alone keeps the local times of `current`. The error is advice for the caller.
    pub(crate) fn to_schedule(
        &self,
        current: Option<&Schedule>,
    ) -> Result<Option<Schedule>, String> {
        let forms = usize::from(self.start.is_some())
            + usize::from(!self.dates.is_empty())
            + usize::from(self.recurrence.is_some());
        let has_stray_end = (self.end.is_some() && self.start.is_none())
            || (self.duration_minutes.is_some() && forms == 0);
        if forms == 0 && has_stray_end {
            return Err("To change the end, give `start` too, even if that stays the same.".into());
        }
        if forms > 1 || has_stray_end {
            return Err("Say when in one way: `start` with `end` or `duration_minutes`, or `dates`, or `recurrence`.".into());
        }
        if forms == 0 && self.timezone.is_none() {
            return Ok(None);
        }
        let zone =
            match (&self.timezone, current) {
                (Some(name), _) => parse_argument("timezone", name, dates::parse_zone)?,
                (None, Some(current)) => {
                    TimeZone::get(&current.timezone).map_err(|_| "Give `timezone` too.")?
                }
                (None, None) => return Err(
                    "`timezone` is missing. Ask the person, and give it like `America/New_York`."
                        .into(),
                ),
            };
        let pattern = match (&self.start, &self.recurrence, current) {
            (Some(start), ..) => {
                Pattern::Dates(vec![self.span(start, self.end.as_deref(), &zone)?])
            }
            (_, Some(recurrence), _) => {
                Pattern::Rule(recurrence.to_rule(self.duration_minutes, &zone)?)
            }
            _ if forms == 1 => self.spans(&zone)?,
            (.., Some(current)) => in_zone(current, &zone)?,
            _ => return Ok(None),
        };
        let schedule = Schedule { timezone: zone.iana_name().unwrap_or("UTC").to_owned(), pattern };
        match schedule.occurrences().len() {
            0 => Err("`recurrence` gives no day between `start_date` and `end_date`. Widen them, or change the days.".into()),
            1..=MAX_OCCURRENCES => Ok(Some(schedule)),
            _ => Err(format!("`recurrence` gives more than {MAX_OCCURRENCES} occurrences. Choose an earlier `end_date`.")),
        }
    }

    fn spans(&self, zone: &TimeZone) -> Result<Pattern, String> {
        let spans: Result<Vec<_>, _> = self
            .dates
            .iter()
            .map(|typed| self.span(&typed.start, typed.end.as_deref(), zone))
            .collect();
        let mut spans = spans?;
        spans.sort_by_key(|span| span.start);
        if spans.array_windows().any(|[one, next]| one.start == next.start) {
            return Err("Two of `dates` start at the same time. Remove one.".into());
        }
        Ok(Pattern::Dates(spans))
    }

    fn span(&self, start: &str, end: Option<&str>, zone: &TimeZone) -> Result<Span, String> {
        let (from, own_end) =
            parse_argument("start", start, |text| dates::parse_datetime(text, zone, None))?;
        let end = end.map(|end| {
            parse_argument("end", end, |text| {
                single_point(dates::parse_datetime(text, zone, Some(from.date())))
            })
        });
        let after = |minutes| from.saturating_add(i64::from(minutes).minutes());
        let ends = [
            ("the range in `start`", own_end),
            ("`end`", end.transpose()?),
            ("`duration_minutes`", self.duration_minutes.map(after)),
        ];
        let to =
            consistent_end(ends)?.ok_or("Say when it ends, with `end` or `duration_minutes`.")?;
        if to <= from {
            return Err(format!(
                "The `end`, {}, is not after its `start`, {}. Correct one of them.",
                to.datetime(),
                from.datetime()
            ));
        }
        Ok(Span { start: from.timestamp(), end: to.timestamp() })
    }
}

impl Recurrence {
    fn to_rule(&self, outer_duration: Option<u16>, zone: &TimeZone) -> Result<Rule, String> {
        let (start_date, first_time) = parse_argument("start_date", &self.start_date, |text| {
            dates::parse_local_date(text, zone)
        })?;
        let (end_date, last_time) =
            parse_argument("end_date", &self.end_date, |text| dates::parse_local_date(text, zone))?;
        if end_date < start_date {
            return Err(format!(
                "`end_date`, {end_date}, is before `start_date`, {start_date}. Correct one of them."
            ));
        }
        let (time, duration_minutes) = self.start_and_length(outer_duration, zone, start_date)?;
        if first_time.is_some_and(|first| first != time) {
            return Err("The time in `start_date` is not `start_time`. Give the day alone.".into());
        }
        if last_time.is_some_and(|last| {
            last != time
                && last != time.wrapping_add(i64::from(duration_minutes).minutes())
                && !dates::is_end_of_day(last)
        }) {
            return Err(
                "The time in `end_date` is not the event's start or end. Give the day alone."
                    .into(),
            );
        }

        let names = self
            .days
            .iter()
            .flat_map(|list| list.split(','))
            .filter(|name| !name.trim().is_empty())
            .map(|name| parse_argument("days", name, dates::parse_weekday));
        let mut days = names.collect::<Result<Vec<_>, _>>()?;
        let (mut weeks, mut days_of_month) = (self.weeks.clone(), self.days_of_month.clone());
        match (self.frequency, !days.is_empty(), !weeks.is_empty(), !days_of_month.is_empty()) {
            (Frequency::Weekly, false, false, false) => days.push(start_date.weekday()),
            (Frequency::Monthly, false, false, false) => days_of_month.push(start_date.day()),
            (Frequency::Daily, false, false, false)
            | (Frequency::Weekly, true, false, false)
            | (Frequency::Monthly, true, true, false) => {}
            (Frequency::Monthly, false, false, true) if !days_of_month.contains(&0) => {}
            _ => {
                return Err("In `recurrence`, daily takes no days, weekly takes `days`, and monthly takes either `days` with \
                            `weeks`, or `days_of_month` from 1."
                    .into());
            }
        }
        days.sort_by_key(|day: &Weekday| day.to_monday_one_offset());
        days.dedup();
        weeks.sort();
        weeks.dedup();
        // As Drupal gives them back: the last day last.
        days_of_month.sort_unstable_by_key(|day| day.cast_unsigned());
        days_of_month.dedup();
        let days = days.into_iter().map(|day| dates::weekday_name(day).to_owned()).collect();
        Ok(Rule {
            frequency: self.frequency,
            start_date,
            end_date,
            time,
            duration_minutes,
            days,
            weeks,
            days_of_month,
        })
    }

    /// Returns the start time, and the length in minutes.
    fn start_and_length(
        &self,
        outer_duration: Option<u16>,
        zone: &TimeZone,
        first: Date,
    ) -> Result<(Time, u16), String> {
        let (start, own_length) = parse_argument("start_time", &self.start_time, |text| {
            dates::parse_time(text, zone, first)
        })?;
        let end = self.end_time.as_ref().map(|end| {
            parse_argument("end_time", end, |text| {
                single_point(dates::parse_time(text, zone, first))
            })
        });
        let until_end = end.transpose()?.map(|end| end.duration_since(start).as_mins());
        let lengths = [
            ("the range in `start_time`", own_length),
            ("`recurrence.duration_minutes`", self.duration_minutes.map(i64::from)),
            ("`duration_minutes`", outer_duration.map(i64::from)),
        ];
        let length = consistent_end(
            lengths.into_iter().chain([("`end_time`", until_end.filter(|&minutes| minutes > 0))]),
        )?;
        // Past midnight, `end_time` can only confirm a length.
        if until_end.is_some_and(|minutes| minutes <= 0 && length != Some(minutes + 24 * 60)) {
            return Err("`end_time` is not after `start_time`. To go past midnight, give `duration_minutes` instead.".into());
        }
        let length = length.ok_or("Say when it ends, with `end_time` or `duration_minutes`.")?;
        let length = u16::try_from(length).ok().filter(|minutes| (1..=44640).contains(minutes));
        Ok((start, length.ok_or("The length in `start_time` must be from 1 minute to 31 days.")?))
    }
}

/// Returns the one value that the named arguments give for an event's end. Fails if two differ.
fn consistent_end<T: PartialEq>(
    sources: impl IntoIterator<Item = (&'static str, Option<T>)>,
) -> Result<Option<T>, String> {
    let mut given = sources.into_iter().filter_map(|(name, value)| Some((name, value?)));
    let Some((first, value)) = given.next() else { return Ok(None) };
    match given.find(|(_, other)| *other != value) {
        Some((second, _)) => {
            Err(format!("About when it ends, {first} and {second} disagree. Give one of them."))
        }
        None => Ok(Some(value)),
    }
}

/// Takes the point out of a parsed end, which must not be a range.
fn single_point<T, U>(parsed: Result<(T, Option<U>), dates::Error>) -> Result<T, String> {
    let (point, rest) = parsed.map_err(|error| error.to_string())?;
    rest.map_or(Ok(point), |_| Err("is a range. Give only the time at which it ends".into()))
}

/// Returns the pattern that has the local times of `current` in another zone.
fn in_zone(current: &Schedule, zone: &TimeZone) -> Result<Pattern, String> {
    if let Pattern::Rule(_) = current.pattern {
        return Ok(current.pattern.clone());
    }
    let there = |time: &ZonedDateTime| {
        parse_argument("timezone", &time.datetime().to_string(), |text| {
            dates::parse_datetime(text, zone, None)
        })
        .map(|(time, _)| time.timestamp())
    };
    let spans = current
        .occurrences()
        .into_iter()
        .map(|(start, end)| Ok(Span { start: there(&start)?, end: there(&end)? }));
    spans.collect::<Result<_, _>>().map(Pattern::Dates)
}

/// Parses an argument, and names it and its text in any error.
fn parse_argument<T, E: std::fmt::Display>(
    argument: &str,
    text: &str,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> Result<T, String> {
    parse(text).map_err(|why| format!("In `{argument}`, `{text:.60}` {why}."))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::Timing;

    /// Returns the start of each occurrence, or the refusal.
    fn starts(mut timing: Value) -> String {
        timing.as_object_mut().unwrap().entry("timezone").or_insert("Europe/London".into());
        let schedule = serde_json::from_value::<Timing>(timing).unwrap().to_schedule(None);
        let starts = |schedule: super::Schedule| {
            schedule
                .occurrences()
                .iter()
                .map(|(start, _)| start.strftime("%m-%d %R%z").to_string())
                .collect::<Vec<_>>()
        };
        schedule.map_or_else(|why| why, |schedule| starts(schedule.unwrap()).join(", "))
    }

    fn rule(changes: &Value) -> String {
        let mut rule = json!({ "frequency": "monthly", "start_date": "2027-01-31", "end_date": "2027-03-31", "start_time": "2pm", "end_time": "3pm" });
        rule.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        starts(json!({ "recurrence": rule }))
    }

    #[test]
    fn a_rule_keeps_its_clock_time_when_the_clocks_change() {
        for (changes, expected) in [
            (json!({}), "01-31 14:00+0000, 03-31 14:00+0100"),
            (
                json!({ "days_of_month": [-1] }),
                "01-31 14:00+0000, 02-28 14:00+0000, 03-31 14:00+0100",
            ),
            (
                json!({ "days": ["Mondays"], "weeks": ["last", "second"], "start_date": "2027-03-01" }),
                "03-08 14:00+0000, 03-29 14:00+0100",
            ),
            (
                json!({ "frequency": "weekly", "days": ["sat, Tues"], "start_date": "2027-03-25" }),
                "03-27 14:00+0000, 03-30 14:00+0100",
            ),
            (
                json!({ "frequency": "daily", "start_date": "2027-03-27", "end_date": "2027-03-28", "start_time": "01:30" }),
                "03-27 01:30+0000, 03-28 02:30+0100",
            ),
        ] {
            assert_eq!(rule(&changes), expected);
        }
    }

    #[test]
    fn every_way_to_give_the_end_must_agree() {
        let range = "March 15, 2027 2pm to 4pm";
        for timing in [
            json!({ "start": range }),
            json!({ "start": range, "duration_minutes": 120 }),
            json!({ "start": "2027-03-15 14:00 - 16:00", "end": "4pm" }),
            json!({ "dates": [{ "start": range }] }),
        ] {
            assert_eq!(starts(timing), "03-15 14:00+0000");
        }
        for changes in [
            json!({ "start_time": "2-3pm GMT", "end_time": null }),
            json!({ "duration_minutes": 60 }),
            json!({ "start_date": "2027-01-31T00:00:00Z", "end_date": "2027-03-31T23:59:59" }),
            json!({ "start_date": "2027-01-31 2pm", "end_date": "2027-03-31 3pm" }),
        ] {
            assert_eq!(rule(&changes), "01-31 14:00+0000, 03-31 14:00+0100");
        }
        for (refusal, advice) in [
            (starts(json!({ "start": range, "duration_minutes": 60 })), "disagree"),
            (starts(json!({ "start": range, "end": "5pm" })), "disagree"),
            (starts(json!({ "start": "2027-03-15 1pm", "end": range })), "is a range"),
            (rule(&json!({ "duration_minutes": 90 })), "disagree"),
            (rule(&json!({ "start_time": "2pm to 4pm" })), "disagree"),
            (rule(&json!({ "start_time": "Friday 2pm" })), "has `friday`"),
            (rule(&json!({ "start_time": "14:00:30" })), "has seconds"),
            (rule(&json!({ "start_time": "2pm PST" })), "another zone"),
            (rule(&json!({ "start_date": "2027-01-31 9am" })), "is not `start_time`"),
            (rule(&json!({ "end_date": "2027-03-31 9am" })), "Give the day alone"),
            (rule(&json!({ "end_date": "2027-03-31 2pm to 2027-04-30 3pm" })), "is a range"),
        ] {
            testkit::assert_contains(refusal, advice);
        }
    }

    #[test]
    fn a_rule_takes_its_first_and_last_day_as_timestamps() {
        let weekly = |start_date: &str, end_date: &str, start_time: &str| {
            starts(json!({ "timezone": "America/New_York", "recurrence": {
                "frequency": "weekly", "start_date": start_date, "end_date": end_date, "start_time": start_time,
            } }))
        };
        for (first, last) in [
            ("2027-03-01T19:00:00Z", "2027-03-08T23:59:59Z"),
            ("2027-03-01T05:00:00.000Z", "2027-03-09T04:59:59.999Z"),
            ("2027-03-01 14:00:00-05:00", "2027-03-08 15:00-05:00"),
        ] {
            assert_eq!(weekly(first, last, "02:00-03:00 PM"), "03-01 14:00-0500, 03-08 14:00-0500");
        }
        assert_eq!(weekly("2027-03-02T01:00:00Z", "2027-03-07", "8-9pm"), "03-01 20:00-0500");
        testkit::assert_contains(
            weekly("2027-03-01T14:00:00Z", "2027-03-08", "2-3pm"),
            "is not `start_time`",
        );
    }

    #[test]
    fn what_cannot_be_meant_is_refused() {
        for (refusal, advice) in [
            (rule(&json!({ "end_date": "2027-01-30" })), "is before `start_date`"),
            (rule(&json!({ "end_time": "1pm" })), "not after `start_time`"),
            (rule(&json!({ "days": ["monday"] })), "either `days` with"),
            (rule(&json!({ "days_of_month": [5], "end_date": "2027-02-01" })), "gives no day"),
            (rule(&json!({ "frequency": "daily", "end_date": "2199-01-01" })), "more than 500"),
            (
                starts(json!({ "start": "2027-03-05 14:00", "end": "13:00" })),
                "is not after its `start`",
            ),
            (starts(json!({ "start": "2027-03-05 14:00" })), "Say when it ends"),
            (
                starts(json!({ "start": "5/3/2027 14:00", "end": "15:00" })),
                "In `start`, `5/3/2027 14:00` is ambiguous",
            ),
            (
                starts(json!({ "start": "2027-03-05 14:00", "end": "15:00", "timezone": null })),
                "`timezone` is missing",
            ),
            (starts(json!({ "end": "15:00" })), "give `start` too"),
            (
                starts(
                    json!({ "start": "2027-03-05 14:00", "end": "15:00", "duration_minutes": 30 }),
                ),
                "disagree",
            ),
        ] {
            testkit::assert_contains(refusal, advice);
        }
    }
}
