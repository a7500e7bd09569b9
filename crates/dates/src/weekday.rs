//! The names of weekdays.

use jiff::civil::Weekday;

use crate::Error;

/// Parses a weekday in any case, abbreviated or plural: `Tues`, `mondays`.
pub fn parse_weekday(text: &str) -> Result<Weekday, Error> {
    from_word(text.trim().to_lowercase().trim_end_matches('s')).ok_or(Error::UnknownWeekday)
}

/// Returns a weekday's English name, in lower case.
pub fn weekday_name(day: Weekday) -> &'static str {
    match day {
        Weekday::Monday => "monday",
        Weekday::Tuesday => "tuesday",
        Weekday::Wednesday => "wednesday",
        Weekday::Thursday => "thursday",
        Weekday::Friday => "friday",
        Weekday::Saturday => "saturday",
        Weekday::Sunday => "sunday",
    }
}

/// Returns the weekday that a lower-case word names or abbreviates.
pub(crate) fn from_word(word: &str) -> Option<Weekday> {
    Weekday::Monday.cycle_forward().take(7).find(|&day| abbreviates(word, weekday_name(day)))
}

/// Returns true if `word` is the start of `name`. Three letters are enough.
pub(crate) fn abbreviates(word: &str, name: &str) -> bool {
    word.len() >= 3 && name.starts_with(word)
}
