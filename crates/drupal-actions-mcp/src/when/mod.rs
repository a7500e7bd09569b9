//! Dates, times and zones as people type them. What could mean two things is refused.
//!
//! Each error continues a sentence that starts with the argument and its text.

use jiff::{
    Timestamp, ToSpan, ZonedDateTime,
    civil::{Date, Time, Weekday},
    tz::{AmbiguousOffset, TimeZone},
};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

const YEARS: std::ops::Range<i16> = 1900..2200;

pub(crate) fn zone(text: &str) -> Result<TimeZone, String> {
    let name = text.trim().replace(' ', "_");
    // `EST` is a zone that never changes its clocks, which is not what people mean by it.
    let is_place = (name.contains('/') && !name.to_lowercase().starts_with("etc/gmt"))
        || name.eq_ignore_ascii_case("utc");
    TimeZone::get(&name).ok().filter(|_| is_place).ok_or_else(|| {
        "is not a time zone. Name a place, such as `America/New_York`, or `UTC`".into()
    })
}

pub(crate) fn date(text: &str, today: Date) -> Result<Date, String> {
    // A time of day after it does no harm.
    let text = plain(text);
    let lower = split(&text).map_or(&*text, |(day, _)| day).to_lowercase();
    let words = lower
        .split([' ', ',', '-', '/', '.'])
        .filter(|word| !matches!(*word, "" | "of" | "the" | "on"));
    let (weekdays, words): (Vec<_>, Vec<_>) =
        words.partition(|word| place_in(&WEEKDAYS, word).is_some());
    let number =
        |word: &str| word.trim_end_matches(['s', 't', 'n', 'd', 'r', 'h']).parse::<i16>().ok();
    let year = |word: &str| word.parse::<i16>().ok().filter(|_| word.len() == 4);
    let month = |word: &str| place_in(&MONTHS, word).map(i16::from);

    let found = match words.as_slice() {
        ["today"] => Some(today),
        ["tomorrow"] => today.tomorrow().ok(),
        [first, second, third] if year(first).is_some() => on(year(first), number(second).or(month(second)), number(third)),
        [first, second, third] if year(third).is_some() => match (month(first), month(second)) {
            (Some(month), None) => on(year(third), Some(month), number(second)),
            (None, Some(month)) => on(year(third), Some(month), number(first)),
            _ => match (on(year(third), number(first), number(second)), on(year(third), number(second), number(first))) {
                (Some(one), Some(other)) if one != other => return Err(format!("is ambiguous: it could be {one} or {other}. Give one of those")),
                (one, other) => one.or(other),
            },
        },
        _ => return Err("is ambiguous or unclear. Give the day with its full year, such as `2027-03-05` or `5 March 2027`".into()),
    };
    let found = found
        .filter(|date| YEARS.contains(&date.year()))
        .ok_or("is no day in the calendar. Write it like `2027-03-05`")?;
    match weekdays.first().and_then(|word| weekday(word)) {
        Some(named) if named != found.weekday() => {
            Err(format!("contradicts itself: {found} is a {}", found.strftime("%A")))
        }
        _ => Ok(found),
    }
}

pub(crate) fn time(text: &str) -> Result<Time, String> {
    let lower = plain(text)
        .to_lowercase()
        .replace("a.m.", "am")
        .replace("p.m.", "pm")
        .replace("noon", "12pm")
        .replace(' ', "");
    let (clock, half) = match (lower.strip_suffix("am"), lower.strip_suffix("pm")) {
        (Some(clock), _) => (clock, Some(0)),
        (_, Some(clock)) => (clock, Some(12)),
        _ => (&*lower, None),
    };
    let parts: Option<Vec<i8>> =
        clock.split([':', '.', 'h']).map(|part| part.parse().ok()).collect();
    let (hour, minute) = match (parts.as_deref(), half) {
        (Some(&[hour @ 1..=12]), Some(half)) => (hour % 12 + half, 0),
        (Some(&[hour @ 1..=12, minute, ..]), Some(half)) => (hour % 12 + half, minute),
        (Some(&[1..=12]), None) => return Err("is ambiguous. Add `am` or `pm`".into()),
        (Some(&[1..=7, _, ..]), None) if !clock.starts_with('0') => {
            return Err("is ambiguous. Add `am` or `pm`".into());
        }
        (Some(&[hour, minute, ..]), None) => (hour, minute),
        _ => (-1, 0),
    };
    Time::new(hour, minute, 0, 0).map_err(|_| "has no clear time of day. Write it like `14:00` or `2 pm`, and give the zone in `timezone`".into())
}

/// A date and a time in `zone`. With `same_day`, a time alone will do.
pub(crate) fn moment(
    text: &str,
    zone: &TimeZone,
    same_day: Option<Date>,
) -> Result<ZonedDateTime, String> {
    let text = &*plain(text);
    if let Ok(instant) = text.parse::<Timestamp>() {
        let local = instant.to_zoned_datetime(zone.clone());
        let is_utc = text.ends_with(['Z', 'z']) || text.ends_with("+00:00");
        // A wrong offset is a slip, or a range such as `09:00-10:00`.
        return match text.parse::<jiff::civil::DateTime>() {
            _ if !YEARS.contains(&local.year()) => Err("is too far from today".into()),
            Ok(written) if !is_utc && written != local.datetime() => Err(format!(
                "has an offset that `timezone` does not have then, so it could be {} or {} there. Give the time alone",
                written.strftime("%R"),
                local.strftime("%R")
            )),
            _ => Ok(local),
        };
    }
    let (day, clock) = split(text).ok_or("has no time of day. Write it like `2027-03-05 14:00`")?;
    let day = match same_day {
        Some(start) if day.is_empty() => start,
        _ => date(day, Timestamp::now().to_zoned_datetime(zone.clone()).date())?,
    };
    let local = zone.to_ambiguous_zoned_datetime(day.to_datetime(time(clock)?));
    match local.offset() {
        AmbiguousOffset::Unambiguous { .. } => {
            local.compatible().map_err(|error| error.to_string())
        }
        AmbiguousOffset::Gap { .. } => {
            Err("does not exist, because the clocks go forward then. Choose another time".into())
        }
        AmbiguousOffset::Fold { before, after } => Err(format!(
            "is ambiguous, because the clocks go back then. Write it as `{}` with the offset {before}:00 or {after}:00",
            local.datetime()
        )),
    }
}

pub(crate) fn weekday(word: &str) -> Option<Weekday> {
    let place = place_in(&WEEKDAYS, word.trim().to_lowercase().trim_end_matches('s'))?;
    Weekday::from_monday_one_offset(place).ok()
}

pub(crate) fn weekday_name(day: Weekday) -> &'static str {
    WEEKDAYS.get(usize::from(day.to_monday_zero_offset().unsigned_abs())).unwrap_or(&"")
}

/// Every day from `first` to `last`.
pub(crate) fn days(first: Date, last: Date) -> impl Iterator<Item = Date> {
    first.series(1.day()).take_while(move |day| *day <= last)
}

/// The date and the time of day, which is the last word that has a colon, `am`, `pm` or `noon`.
fn split(text: &str) -> Option<(&str, &str)> {
    let iso = text
        .split_at_checked(10)
        .filter(|(day, rest)| rest.starts_with(['T', 't']) && day.parse::<Date>().is_ok());
    if let Some((day, rest)) = iso {
        return Some((day, rest.get(1..)?));
    }
    if let Some((clock, day)) = text.split_once(" on ").filter(|(clock, _)| time(clock).is_ok()) {
        return Some((day, clock));
    }
    let starts = text
        .char_indices()
        .filter(|&(at, _)| at == 0 || text.get(..at).is_some_and(|before| before.ends_with(' ')));
    let looks_like_time = |rest: &str| {
        let packed = rest.to_lowercase().replace(['.', ' '], "");
        let after_digits = packed.trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = rest.chars().take_while(char::is_ascii_digit).count();
        packed == "noon"
            || ((1..=2).contains(&digits)
                && [":", "h", "am", "pm"].iter().any(|mark| after_digits.starts_with(mark)))
    };
    let (day, clock) =
        starts.map(|(at, _)| text.split_at(at)).rfind(|(_, rest)| looks_like_time(rest))?;
    Some((day.trim_end().trim_end_matches(" at").trim_end_matches(['@', ',', ' ']), clock))
}

/// Browsers and word processors put other kinds of space into dates.
fn plain(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").replace("12 noon", "noon")
}

/// From 1. Three letters of a name are enough.
fn place_in(names: &[&str], word: &str) -> Option<i8> {
    (1..)
        .zip(names)
        .find(|(_, name)| word.len() >= 3 && name.starts_with(word))
        .map(|(place, _)| place)
}

fn on(year: Option<i16>, month: Option<i16>, day: Option<i16>) -> Option<Date> {
    Date::new(year?, month?.try_into().ok()?, day?.try_into().ok()?).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(text: &str) -> String {
        moment(text, &zone("america/new york").unwrap(), None)
            .map_or_else(|why| why, |time| time.strftime("%F %R%:z").to_string())
    }

    #[test]
    fn what_is_clear_is_read() {
        for text in [
            "2027-03-15T14:00",
            "2027-03-15 14:00:00",
            "2027-03-15T18:00:00Z",
            "2027/3/15 2pm",
            "15.03.2027 14:00",
            "3/15/2027, 2:00 P.M.",
            "Monday, March 15th, 2027 at 2 pm",
            "mon 15 mar 2027 14:00",
            "2027-03-15T14:00:00-04:00",
            "2pm on March 15, 2027",
            "March\u{a0}15, 2027, 2:00\u{202f}PM",
            "15.03.2027 14h00",
            "the 15th of March 2027 @ 2.00pm",
        ] {
            assert_eq!(read(text), "2027-03-15 14:00-04:00", "{text}");
        }
        assert_eq!(read("5/5/2027 12 am"), "2027-05-05 00:00-04:00");
        assert_eq!(read("Sept 1 2027 12 noon"), "2027-09-01 12:00-04:00");
    }

    #[test]
    fn what_is_not_is_refused_with_the_reason() {
        for (text, advice) in [
            ("3/4/2027 14:00", "could be 2027-03-04 or 2027-04-03"),
            ("March 15 14:00", "full year"),
            ("15/3/27 14:00", "full year"),
            ("next Friday 2pm", "ambiguous or unclear"),
            ("Tuesday 2027-03-15 14:00", "is a Monday"),
            ("2027-02-29 14:00", "no day in the calendar"),
            ("2027-07-05 09:00-10:00", "could be 09:00 or 15:00"),
            ("0027-07-05T09:00:00Z", "too far"),
            ("2027-03-15", "no time of day"),
            ("2027-03-15 2:30", "Add `am` or `pm`"),
            ("2027-03-15 14:00 PST", "give the zone in `timezone`"),
            ("2027-03-15 25:00", "no clear time"),
            ("2027-03-14 02:30", "clocks go forward"),
            ("2027-11-07 01:30", "offset -04:00 or -05:00"),
        ] {
            testkit::assert_contains(read(text), advice);
        }
        assert!(
            ["EST", "+01:00", "Etc/GMT+5", "Mars/Olympus"].iter().all(|name| zone(name).is_err())
        );
    }

    proptest! {
        #![proptest_config(testkit::seeded())]

        #[test]
        fn any_text_gets_a_time_or_a_reason(text in "([0-9]{1,5}|[-/.:, T]|am|é|march|mon| at ){0,12}") {
            prop_assert!(!read(&text).is_empty());
        }
    }
}
