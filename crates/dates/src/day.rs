//! The words that name a day.

use jiff::{
    ToSpan,
    civil::{Date, Weekday},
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

pub(crate) const YEARS: std::ops::Range<i16> = 1900..2200;

pub(crate) const UNCLEAR_DAY: &str = "is ambiguous or unclear. Give one day with its full year, such as `2027-03-05` or `5 March 2027`";

/// The day that `words` name, if they are more than weekdays.
pub(crate) fn read(words: &[String], today: Date) -> Result<Option<Date>, String> {
    let words = without_weekdays(words);
    let number = |word: &str| word.trim_end_matches(char::is_alphabetic).parse::<i16>().ok();
    let year = |word: &str| word.parse::<i16>().ok().filter(|_| word.len() == 4);
    let month = |word: &str| place_in(&MONTHS, word).map(i16::from);
    let is_known =
        |word: &str| number(word).or(month(word)).is_some() || matches!(word, "today" | "tomorrow");
    if let Some(word) = words.iter().find(|word| !is_known(word)) {
        return Err(format!(
            "is ambiguous or unclear, because `{word:.30}` is not understood. Write it like `2027-03-05 14:00`"
        ));
    }
    let found = match words.as_slice() {
        [] => return Ok(None),
        ["today"] => Some(today),
        ["tomorrow"] => today.tomorrow().ok(),
        [first, second, third] if year(first).is_some() => {
            on(year(first), number(second).or(month(second)), number(third))
        }
        [first, second, third] if year(third).is_some() => match (month(first), month(second)) {
            (Some(month), None) => on(year(third), Some(month), number(second)),
            (None, Some(month)) => on(year(third), Some(month), number(first)),
            _ => either_order(year(third), number(first), number(second))?,
        },
        _ => return Err(UNCLEAR_DAY.into()),
    };
    let found = found.filter(|date| YEARS.contains(&date.year()));
    found.map(Some).ok_or_else(|| "is no day in the calendar. Write it like `2027-03-05`".into())
}

/// Whether `words` name a whole day or none, so that a number after them is no part of it.
pub(crate) fn is_complete(words: &[String]) -> bool {
    matches!(without_weekdays(words).as_slice(), [] | ["today" | "tomorrow"] | [_, _, _])
}

pub(crate) fn check_weekdays(words: &[String], day: Date) -> Result<(), String> {
    let mut named = words.iter().filter_map(|word| place_in(&WEEKDAYS, word));
    if named.any(|place| place != day.weekday().to_monday_one_offset()) {
        return Err(format!("contradicts itself: {day} is a {}", day.strftime("%A")));
    }
    Ok(())
}

pub fn weekday(word: &str) -> Option<Weekday> {
    let place = place_in(&WEEKDAYS, word.trim().to_lowercase().trim_end_matches('s'))?;
    Weekday::from_monday_one_offset(place).ok()
}

pub fn weekday_name(day: Weekday) -> &'static str {
    WEEKDAYS.get(usize::from(day.to_monday_zero_offset().unsigned_abs())).unwrap_or(&"")
}

/// Every day from `first` to `last`.
pub fn days(first: Date, last: Date) -> impl Iterator<Item = Date> {
    first.series(1.day()).take_while(move |day| *day <= last)
}

fn without_weekdays(words: &[String]) -> Vec<&str> {
    words.iter().map(String::as_str).filter(|word| place_in(&WEEKDAYS, word).is_none()).collect()
}

fn either_order(
    year: Option<i16>,
    first: Option<i16>,
    second: Option<i16>,
) -> Result<Option<Date>, String> {
    match (on(year, first, second), on(year, second, first)) {
        (Some(one), Some(other)) if one != other => {
            Err(format!("is ambiguous: it could be {one} or {other}. Give one of those"))
        }
        (one, other) => Ok(one.or(other)),
    }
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
