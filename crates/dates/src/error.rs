//! Why text was refused, and how to correct it.

use jiff::{
    ZonedDateTime,
    civil::{Date, DateTime, Time},
};

/// The reason that text is not a clear date, time or zone.
///
/// Each message continues a sentence whose subject is the text. `timezone` in a message is the
/// argument in which the caller names the zone.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "is ambiguous or unclear, because `{0:.30}` is not understood. Write it like `2027-03-05 14:00`"
    )]
    UnknownWord(String),
    #[error(
        "is ambiguous or unclear. Give one day with its full year, such as `2027-03-05` or `5 March 2027`"
    )]
    UnclearDay,
    #[error("is ambiguous: it could be {0} or {1}. Give one of those")]
    AmbiguousDay(Date, Date),
    #[error("is no day in the calendar. Write it like `2027-03-05`")]
    NoSuchDay,
    #[error("is no weekday")]
    UnknownWeekday,
    #[error("contradicts itself: {} is a {}", .0, .0.strftime("%A"))]
    WrongWeekday(Date),

    #[error("has no time of day. Write it like `2027-03-05 14:00`")]
    MissingTime,
    #[error("has no clear time of day. Write it like `14:00` or `2 pm`")]
    UnclearTime,
    #[error("is ambiguous. Add `am` or `pm`")]
    AmbiguousHour,
    #[error("does not say which day's midnight. Write `00:00` or `23:59`")]
    AmbiguousMidnight,
    #[error("has more than one time of day. Give one, or a range like `2pm to 4pm`")]
    SeveralTimes,
    #[error(
        "has `{0:.30}`, which is no clear time of day. Give the time alone, like `14:00` or `2 pm`"
    )]
    UnexpectedWord(String),
    #[error("has a time of day, which the site does not keep. Give the day alone")]
    UnexpectedTime,
    #[error("has seconds, which a rule cannot keep. Write it like `14:00`")]
    UnexpectedSeconds,

    #[error("is a range. Give one day")]
    UnexpectedRange,
    #[error(
        "is a range without both its times. Write it like `2027-03-05 2pm to 4pm`, or give one day"
    )]
    IncompleteRange,
    #[error("does not end after it starts. Correct it, or give the end its own day")]
    BackwardRange,
    #[error("could be a range or an offset. Write a range with `to`, or give the time alone")]
    RangeOrOffset,
    #[error("has more than one length. Give one, like `for 90 minutes`")]
    SeveralLengths,
    #[error("contradicts itself: the range lasts {range} minutes, not {stated}")]
    WrongLength { range: i64, stated: i64 },

    #[error("is not a time zone. Name a place, such as `America/New_York`, or `UTC`")]
    UnknownZone,
    #[error("names more than one zone. Leave them out")]
    SeveralZones,
    #[error("names another zone than `timezone`. Leave it out, and give the zone in `timezone`")]
    UnexpectedZone,
    #[error(
        "names another zone than `timezone`, which is on {abbreviation} then. Give the time alone, and give the zone in `timezone`"
    )]
    WrongZone { abbreviation: String },
    #[error(
        "has an offset that `timezone` does not have then, so it could be {} or {} there. Give the time alone",
        .written.strftime("%R"),
        .converted.strftime("%R")
    )]
    WrongOffset { written: Time, converted: Time },
    #[error("does not exist, because the clocks go forward then. Choose another time")]
    SkippedTime,
    #[error(
        "is ambiguous, because the clocks go back then. Write it as `{written}` with the offset {} or {}",
        .earlier.strftime("%:z"),
        .later.strftime("%:z")
    )]
    RepeatedTime { written: DateTime, earlier: Box<ZonedDateTime>, later: Box<ZonedDateTime> },

    /// A value is outside the range that jiff supports.
    #[error(transparent)]
    OutOfRange(#[from] jiff::Error),
}
