//! Dates, times and zones as people type them. Every word is used, or the text is refused, and so is
//! what could mean two things.
//!
//! Each error continues a sentence that starts with the argument and its text.

mod day;
mod phrase;
mod token;

pub use day::{days, weekday, weekday_name};
use jiff::{
    ToSpan, ZonedDateTime,
    civil::{Date, DateTime, Time},
    tz::{AmbiguousOffset, Offset, TimeZone},
};
use phrase::{Phrase, Point};
use token::Zone;

const NOT_FORWARD: &str = "does not end after it starts. Correct it, or give the end its own day";

pub fn zone(text: &str) -> Result<TimeZone, String> {
    let name = text.trim().replace(' ', "_");
    // `EST` is a zone that never changes its clocks, which is not what people mean by it.
    let is_place = (name.contains('/') && !name.to_lowercase().starts_with("etc/gmt"))
        || name.eq_ignore_ascii_case("utc");
    TimeZone::get(&name).ok().filter(|_| is_place).ok_or_else(|| {
        "is not a time zone. Name a place, such as `America/New_York`, or `UTC`".into()
    })
}

/// A day without a time. Midnight is how programs write one.
pub fn day_alone(text: &str) -> Result<Date, String> {
    match one_day(text, &TimeZone::UTC)? {
        (day, Point { time: None | Some(Time::MIN), .. }) => Ok(day),
        _ => Err("has a time of day, which the site does not keep. Give the day alone".into()),
    }
}

/// A day in `zone`, and the time of day other than midnight that came with it.
pub fn date(text: &str, zone: &TimeZone) -> Result<(Date, Option<Time>), String> {
    let (day, point) = one_day(text, zone)?;
    let local = match point.time {
        None => return check_is_local(&point, day, zone).map(|()| (day, None)),
        // Programs write a whole day as its first or last moment, in whatever zone.
        Some(time) if time == Time::MIN || is_end_of_day(time) || point.zones.is_empty() => {
            day.to_datetime(time)
        }
        Some(time) => place(&point, day.to_datetime(time), zone)?.datetime(),
    };
    Ok((local.date(), Some(local.time()).filter(|time| *time != Time::MIN)))
}

pub fn is_end_of_day(time: Time) -> bool {
    (time.hour(), time.minute()) == (23, 59)
}

fn one_day(text: &str, zone: &TimeZone) -> Result<(Date, Point), String> {
    let Phrase { start, end: None, minutes: None } = Phrase::read(text, Some((zone, None)))? else {
        return Err("is a range. Give one day".into());
    };
    let day = start.day(zone)?.ok_or(day::UNCLEAR_DAY)?;
    day::check_weekdays(&start.words, day)?;
    Ok((day, start))
}

/// A time of day on the clocks of `zone` from `first` on, and its length in minutes if it is a range.
pub fn time(text: &str, zone: &TimeZone, first: Date) -> Result<(Time, Option<i64>), String> {
    let phrase = Phrase::read(text, None)?;
    for point in [Some(&phrase.start), phrase.end.as_ref()].into_iter().flatten() {
        if let Some(word) = point.words.first() {
            return Err(format!(
                "has `{word:.30}`, which is no clear time of day. Give the time alone, like `14:00` or `2 pm`"
            ));
        }
        check_is_local(point, first, zone)?;
        if point.time.is_some_and(|time| time.second() != 0) {
            return Err("has seconds, which a rule cannot keep. Write it like `14:00`".into());
        }
    }
    let start = phrase.start.time.ok_or(token::UNCLEAR_TIME)?;
    let length = match phrase.end.as_ref().and_then(|end| end.time) {
        Some(end) if end > start => Some(end.duration_since(start).as_mins()),
        Some(end) if is_overnight(start, end) => Some(end.duration_since(start).as_mins() + 1440),
        Some(_) => return Err(NOT_FORWARD.into()),
        None => None,
    };
    Ok((start, phrase.agreed(length)?))
}

/// A date and a time in `zone`, and the end if it is a range. With `same_day`, a time alone will do.
pub fn moment(
    text: &str,
    zone: &TimeZone,
    same_day: Option<Date>,
) -> Result<(ZonedDateTime, Option<ZonedDateTime>), String> {
    let phrase = Phrase::read(text, Some((zone, same_day)))?;
    let (first, last) = (phrase.start.day(zone)?, phrase.end.as_ref().map(|end| end.day(zone)));
    let last = last.transpose()?.flatten();
    let time = phrase.start.time.ok_or("has no time of day. Write it like `2027-03-05 14:00`")?;
    let day = first.or(last).or(same_day).ok_or(day::UNCLEAR_DAY)?;
    let start = place(&phrase.start, day.to_datetime(time), zone)?;

    let end = match phrase.end.as_ref().and_then(|end| Some((end, end.time?))) {
        Some((end, until)) => {
            let nights = i32::from(last.is_none() && is_overnight(time, until));
            let day = last.unwrap_or(day).saturating_add(nights.days());
            Some(place(end, day.to_datetime(until), zone)?)
        }
        None => phrase.minutes.map(|minutes| start.saturating_add(minutes.minutes())),
    };
    if end.as_ref().is_some_and(|end| *end <= start) {
        return Err(NOT_FORWARD.into());
    }
    phrase.agreed(end.as_ref().map(|end| end.duration_since(&start).as_mins()))?;
    Ok((start, end))
}

/// `10pm to 1am` ends on the next day, but `4pm to 2pm` is a slip.
fn is_overnight(start: Time, end: Time) -> bool {
    end < start && (end == Time::MIN || start.duration_since(end).as_hours() >= 12)
}

/// The moment at which the clocks that `point` names, or else those of `zone`, show `written`.
fn place(point: &Point, written: DateTime, zone: &TimeZone) -> Result<ZonedDateTime, String> {
    day::check_weekdays(&point.words, written.date())?;
    let at = |offset: Offset| {
        let instant = offset.to_timestamp(written).map_err(|error| error.to_string())?;
        Ok::<_, String>(instant.to_zoned_datetime(zone.clone()))
    };
    if point.zones == [Zone::Offset(Offset::UTC)] {
        return at(Offset::UTC);
    }
    let offsets = match zone.to_ambiguous_zoned_datetime(written).offset() {
        AmbiguousOffset::Unambiguous { offset } => vec![offset],
        AmbiguousOffset::Fold { before, after } => vec![before, after],
        AmbiguousOffset::Gap { .. } => {
            return Err(
                "does not exist, because the clocks go forward then. Choose another time".into()
            );
        }
    };
    let mut moments = offsets.into_iter().map(at).collect::<Result<Vec<_>, _>>()?;
    let in_use = moments.first().map(|moment| moment.strftime("%Z").to_string());
    moments.retain(|moment| point.zones.iter().all(|named| is_on(moment, named)));
    match (moments.as_slice(), point.zones.as_slice()) {
        ([only], _) => Ok(only.clone()),
        ([before, after], _) => Err(format!(
            "is ambiguous, because the clocks go back then. Write it as `{written}` with the offset {} or {}",
            before.strftime("%:z"),
            after.strftime("%:z")
        )),
        (_, [Zone::Offset(offset)]) => Err(wrong_offset(written, &at(*offset)?)),
        _ => Err(format!(
            "names another zone than `timezone`, which is on {} then. Give the time alone, and give the zone in `timezone`",
            in_use.unwrap_or_default()
        )),
    }
}

/// A rule keeps its clock time, so it cannot be converted from another zone.
fn check_is_local(point: &Point, day: Date, zone: &TimeZone) -> Result<(), String> {
    let written = day.to_datetime(point.time.unwrap_or_default());
    let moment = written.to_zoned_datetime(zone.clone()).map_err(|error| error.to_string())?;
    if point.zones.iter().all(|named| is_on(&moment, named)) {
        Ok(())
    } else {
        Err("names another zone than `timezone`. Leave it out, and give the zone in `timezone`"
            .into())
    }
}

fn is_on(moment: &ZonedDateTime, named: &Zone) -> bool {
    let name = match named {
        Zone::Offset(offset) => return moment.offset() == *offset,
        Zone::Name(name) => &**name,
    };
    let abbreviation = moment.strftime("%Z").to_string().to_lowercase();
    let both_seasons: &[&str] = match name {
        "et" | "eastern" => &["est", "edt"],
        "ct" | "central" => &["cst", "cdt"],
        "mt" | "mountain" => &["mst", "mdt"],
        "pt" | "pacific" => &["pst", "pdt"],
        "gmt" => &["utc"],
        _ => &[],
    };
    name == abbreviation
        || both_seasons.contains(&&*abbreviation)
        || (name.contains('/')
            && TimeZone::get(name).is_ok_and(|place| keeps_time_with(moment, &place)))
}

/// Whether `place` has the same clocks for a year from `moment`, as `US/Eastern` has with New York.
fn keeps_time_with(moment: &ZonedDateTime, place: &TimeZone) -> bool {
    let mut weeks = (0..53).map(|week: i32| moment.saturating_add(week.weeks()));
    weeks.all(|later| place.to_offset(later.timestamp()) == later.offset())
}

fn wrong_offset(written: DateTime, local: &ZonedDateTime) -> String {
    format!(
        "has an offset that `timezone` does not have then, so it could be {} or {} there. Give the time alone",
        written.strftime("%R"),
        local.strftime("%R")
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(text: &str) -> String {
        moment(text, &zone("america/new york").unwrap(), None).map_or_else(
            |why| why,
            |(start, end)| {
                let times = [Some(start), end].into_iter().flatten();
                times
                    .map(|time| time.strftime("%F %R%:z").to_string())
                    .collect::<Vec<_>>()
                    .join(" to ")
            },
        )
    }

    #[test]
    fn a_range_gives_its_start_and_its_end() {
        for text in [
            "March 15, 2027 2pm to 4pm",
            "2027-03-15 14:00 - 16:00",
            "2027-03-15 14:00-16:00",
            "March 15, 2027 02:00 - 04:00 PM",
            "2027-03-15 02:00-04:00 PM",
            "2027-03-15 02:00 PM - 04:00",
            "March 15, 2027 02-04pm",
            "2027-03-15 14:00:00-16:00:00",
            "15.03.2027 14.00–16.00",
            "Mon 15-Mar-2027, 2-4pm",
            "March 15, 2027 - 2:00 – 4:00 p.m. ET",
            "March 15, 2027 from 2pm until 4",
            "from 2 to 4 PM on Monday, March 15, 2027",
            "March 15, 2027 between 2 and 4pm",
            "2027-03-15 2pm for 2 hours",
            "2027-03-15 2pm-4pm (EDT) for 120 min",
            "2027-03-15 18:00 to 20:00 UTC",
            "March 15, 2027 2pm to March 15, 2027 4pm America/New_York",
            "2027-03-15T14:00:00-04:00 to 2027-03-15T16:00:00-04:00 (Monday)",
        ] {
            assert_eq!(read(text), "2027-03-15 14:00-04:00 to 2027-03-15 16:00-04:00", "{text}");
        }
        for (text, expected) in [
            ("2027-07-05 09:00-10:00", "2027-07-05 09:00-04:00 to 2027-07-05 10:00-04:00"),
            ("2027-07-05 11-1pm", "2027-07-05 11:00-04:00 to 2027-07-05 13:00-04:00"),
            ("2027-07-05 8:30-9pm", "2027-07-05 20:30-04:00 to 2027-07-05 21:00-04:00"),
            ("2027-07-05 09:00-05:00 PM", "2027-07-05 09:00-04:00 to 2027-07-05 17:00-04:00"),
            ("2027-07-05 10pm - 01:00", "2027-07-05 22:00-04:00 to 2027-07-06 01:00-04:00"),
            ("2027-07-05 01:00 to 15:00", "2027-07-05 01:00-04:00 to 2027-07-05 15:00-04:00"),
            ("2027-07-05 9am-5", "2027-07-05 09:00-04:00 to 2027-07-05 17:00-04:00"),
            ("2027-07-05 noon for 1.5 hours", "2027-07-05 12:00-04:00 to 2027-07-05 13:30-04:00"),
            ("2027-07-05 10pm to 1am", "2027-07-05 22:00-04:00 to 2027-07-06 01:00-04:00"),
            ("2027-07-05 9am to midnight", "2027-07-05 09:00-04:00 to 2027-07-06 00:00-04:00"),
            ("2027 July 5 - 4pm", "2027-07-05 16:00-04:00"),
            ("2027-11-07 1:30am EST", "2027-11-07 01:30-05:00"),
        ] {
            assert_eq!(read(text), expected, "{text}");
        }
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
            "2027-03-15 14:00-04:00",
            "2027-03-15 14:00:00-04:00",
            "2027-03-15T14:00:00-04:00[America/New_York]",
            "2027-03-15 2pm Eastern time",
            "2027-03-15 2pm GMT-4",
            "2pm on March 15, 2027",
            "March\u{a0}15, 2027, 2:00\u{202f}PM",
            "15.03.2027 14h00",
            "15/03/2027 14 h 00",
            "2027-03-15T02:00 PM",
            "2027-03-15T2pm",
            "2027-03-15 2:00:00.000 PM",
            "2027-03-15 14:00-0400",
            "2027-03-15 14:00:00-04",
            "Mon, 15 Mar 2027 14:00:00 -0400",
            "20270315T140000-0400",
            "2027-03-15T18:00:00Z[UTC]",
            "2027-03-15T14:00-04:00[US/Eastern]",
            "2027-03-15 2pm US/Eastern",
            "the 15th of March 2027 @ 2.00pm",
        ] {
            assert_eq!(read(text), "2027-03-15 14:00-04:00", "{text}");
        }
        assert_eq!(read("5/5/2027 12 am"), "2027-05-05 00:00-04:00");
        assert_eq!(read("March 15 2027 12:00 noon"), "2027-03-15 12:00-04:00");
        assert_eq!(read("2027-03-15T9:00"), "2027-03-15 09:00-04:00");
        assert_eq!(read("2027-03-15 02:00:00-04"), "2027-03-15 02:00-04:00");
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
            ("Monday Tuesday 2027-03-15 14:00", "is a Monday"),
            ("2027-03-15 2pm to 4pm Tuesday", "is a Monday"),
            ("2027-07-05T09:00-10:00", "could be 09:00 or 15:00"),
            ("2027-07-05 02:00-04:00", "a range or an offset"),
            ("2027-07-05 20:00-05:00", "a range or an offset"),
            ("2027-07-05 2:00 PM -04:00", "a range or an offset"),
            ("2027-03-15 01:00 to 2027-03-16 03:00 PM", "Add `am` or `pm`"),
            ("2027-03-15 2pm America/La_Paz", "another zone"),
            ("2027-03-15 4pm to 2pm", "does not end after it starts"),
            ("10pm to 1am on 2027-03-15", "does not end after it starts"),
            ("2027-03-15 2pm to 4pm for 3 hours", "contradicts itself"),
            ("2027-03-15 2pm or 4pm", "more than one time"),
            ("2027-03-15 2pm 4pm", "more than one time"),
            ("2027-03-15 2pm to 4pm to 6pm", "more than one time"),
            ("2027-03-15 until 4pm", "both its times"),
            ("March 15 to March 16, 2027 2pm", "both its times"),
            ("March 15-16, 2027 2pm", "Give one day"),
            ("2027-03-15 2pm weekly", "`weekly` is not understood"),
            ("2027-03-15 2pm?", "`?` is not understood"),
            ("2027-03-15 14:00:00:30", "is not understood"),
            ("2027-03-15 midnight", "which day"),
            ("2027-07-05 2pm EST", "is on EDT"),
            ("2027-03-15 2pm EDT PDT", "more than one zone"),
            ("2027-03-15T14:00:00-04:00[Europe/Paris]", "give the zone in `timezone`"),
            ("0027-07-05T09:00:00Z", "no day in the calendar"),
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

    #[test]
    fn a_day_alone_is_refused_for_its_time_and_not_for_its_zone() {
        for text in ["2027-03-15T09:30:00-05:00", "2027-03-15 09:30:00-05:00", "2027-03-15 2pm EST"]
        {
            testkit::assert_contains(day_alone(text).unwrap_err(), "Give the day alone");
        }
        for text in ["2027-03-15T00:00:00-05:00", "2027-03-15 00:00:00-05", "15 March 2027"] {
            assert_eq!(day_alone(text).unwrap().to_string(), "2027-03-15");
        }
    }

    proptest! {
        #![proptest_config(testkit::seeded())]

        #[test]
        fn any_text_gets_a_time_or_a_reason(text in "([0-9]{1,5}|[-/.:, T]|am|é|march|mon| at | to |utc|for 2h){0,12}") {
            prop_assert!(!read(&text).is_empty());
        }
    }
}
