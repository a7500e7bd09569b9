//! Sorts the tokens of a typed date into a start, an end and a length.

use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, Time},
    fmt::temporal::Pieces,
    tz::{Offset, TimeZone},
};

use super::{
    day,
    token::{self, Clock, Style, Token, Zone},
};

const SEVERAL_TIMES: &str = "has more than one time of day. Give one, or a range like `2pm to 4pm`";

pub(crate) struct Phrase {
    pub(crate) start: Point,
    pub(crate) end: Option<Point>,
    pub(crate) minutes: Option<i64>,
}

/// One end of a range.
#[derive(Default)]
pub(crate) struct Point {
    /// Those of its day, and any that are unknown.
    pub(crate) words: Vec<String>,
    pub(crate) time: Option<Time>,
    pub(crate) zones: Vec<Zone>,
}

impl Phrase {
    /// `setting` is the event's zone and the day to assume, by which `14:00-04:00` can be an offset.
    pub(crate) fn read(
        text: &str,
        setting: Option<(&TimeZone, Option<Date>)>,
    ) -> Result<Self, String> {
        if let Some(start) = Point::timestamp(text.trim()) {
            return Ok(Self { start, end: None, minutes: None });
        }
        let mut tokens = token::tokens(text)?;
        let mut lengths = tokens.extract_if(.., |token| matches!(token, Token::Minutes(_)));
        let minutes = match (lengths.next(), lengths.next()) {
            (Some(Token::Minutes(minutes)), None) => Some(minutes),
            (None, _) => None,
            _ => return Err("has more than one length. Give one, like `for 90 minutes`".into()),
        };
        drop(lengths);
        find_bare_hour(&mut tokens);
        if let Some((zone, same_day)) = setting {
            find_offset(&mut tokens, zone, same_day)?;
        }
        let Some((before, after)) = split(&tokens)? else {
            let (mut start, clock) = Point::read(&tokens)?;
            start.time = clock.map(alone).transpose()?;
            return Ok(Self { start, end: None, minutes });
        };
        let ((mut start, first), (mut end, second)) = (Point::read(before)?, Point::read(after)?);
        let (first, second) = first.zip(second).ok_or(SEVERAL_TIMES)?;
        let (first, second) = (beside(first, second), beside(second, first));
        // Across days, one time says nothing of the other's half of the day.
        let (from, to) = if start.words.len() >= 3 && end.words.len() >= 3 {
            (alone(first)?, alone(second)?)
        } else {
            together(first, second)?
        };
        (start.time, end.time) = (Some(from), Some(to));
        if start.zones.is_empty() {
            start.zones.clone_from(&end.zones);
        } else if end.zones.is_empty() {
            end.zones.clone_from(&start.zones);
        }
        Ok(Self { start, end: Some(end), minutes })
    }

    /// The length, given the one that its range has.
    pub(crate) fn agreed(&self, of_range: Option<i64>) -> Result<Option<i64>, String> {
        match (of_range, self.minutes) {
            (Some(one), Some(other)) if one != other => {
                Err(format!("contradicts itself: the range lasts {one} minutes, not {other}"))
            }
            (one, other) => Ok(one.or(other)),
        }
    }
}

impl Point {
    pub(crate) fn day(&self, zone: &TimeZone) -> Result<Option<Date>, String> {
        day::read(&self.words, Timestamp::now().to_zoned_datetime(zone.clone()).date())
    }

    /// A time as programs write it, with an offset. `09:00-10:00` is not one, as it may be a range.
    fn timestamp(text: &str) -> Option<Self> {
        let pieces = Pieces::parse(text).ok()?;
        let (date, time, offset) = (pieces.date(), pieces.time()?, pieces.to_numeric_offset()?);
        let (before, after) = text.rsplit_once('-').unwrap_or_default();
        let has_seconds = |part: &str| part.matches(':').count() == 2;
        let is_exact = text.contains(['T', 't', 'Z', 'z', '+', '['])
            || (has_seconds(before) && !has_seconds(after))
            || (after.len() == 4 && !after.contains(':'));
        // A zone in brackets must have the offset, unless that is UTC.
        let instant = offset.to_timestamp(date.to_datetime(time)).ok()?;
        let place = pieces.to_time_zone().ok()?;
        let agrees =
            offset == Offset::UTC || place.is_none_or(|place| place.to_offset(instant) == offset);
        (is_exact && agrees).then(|| Self {
            words: date.to_string().split('-').map(str::to_owned).collect(),
            time: time.with().subsec_nanosecond(0).build().ok(),
            zones: vec![Zone::Offset(offset)],
        })
    }

    fn read(tokens: &[Token]) -> Result<(Self, Option<Clock>), String> {
        let (mut point, mut clock) = (Self::default(), None);
        for token in tokens {
            match token {
                Token::Clock(found) => clock = Some(*found),
                Token::Zone(zone) => point.zones.push(zone.clone()),
                Token::Word(word) => point.words.push(word.clone()),
                Token::To => {
                    return Err("is a range without both its times. Write it like `2027-03-05 2pm to 4pm`, or give one day".into());
                }
                Token::Dash | Token::Hyphen | Token::Minutes(_) => {}
            }
        }
        // An offset may come with its place, as in `-04:00[America/New_York]`.
        match point.zones.as_slice() {
            [] | [_] | [Zone::Offset(_), Zone::Name(_)] => Ok((point, clock)),
            _ => Err("names more than one zone. Leave them out".into()),
        }
    }
}

fn is_link(token: &Token) -> bool {
    matches!(token, Token::To | Token::Dash | Token::Hyphen)
}

fn clocks(tokens: &[Token]) -> Vec<usize> {
    let places = tokens.iter().enumerate();
    places.filter(|(_, token)| matches!(token, Token::Clock(_))).map(|(place, _)| place).collect()
}

/// Reads the `2` of `2-4pm` and the `5` of `9am-5` as hours.
fn find_bare_hour(tokens: &mut [Token]) {
    let [at] = *clocks(tokens) else { return };
    let (before, after) = tokens.split_at_mut(at);
    let number = match (before, after) {
        ([day @ .., number, link], _) if is_link(link) && ends_a_day(day) => number,
        (_, [_, link, number] | [_, link, number, Token::Zone(_)]) if is_link(link) => number,
        _ => return,
    };
    if let Token::Word(digits) = number
        && digits.len() <= 2
        && digits.bytes().all(|byte| byte.is_ascii_digit())
        && let Some(clock) = token::clock(digits, Style::Hour)
    {
        *number = Token::Clock(clock);
    }
}

fn ends_a_day(tokens: &[Token]) -> bool {
    Point::read(tokens).is_ok_and(|(point, _)| day::is_complete(&point.words))
}

/// `14:00-04:00` has an offset if the zone has that one, and otherwise is a range.
fn find_offset(
    tokens: &mut Vec<Token>,
    zone: &TimeZone,
    same_day: Option<Date>,
) -> Result<(), String> {
    let [day @ .., Token::Clock(first), Token::Hyphen, Token::Clock(second)] = tokens.as_slice()
    else {
        return Ok(());
    };
    let behind = second.time.duration_since(Time::MIN);
    let could_be_offset = match second.style {
        Style::Padded | Style::TwentyFourHour => true,
        Style::Either => second.time.hour() >= 10,
        _ => false,
    };
    if matches!(first.style, Style::Hour | Style::Midnight)
        || !could_be_offset
        || behind.as_hours() > 12
    {
        return Ok(());
    }
    let Some(day) = Point::read(day)?.0.day(zone)?.or(same_day) else { return Ok(()) };
    let offset = Offset::try_from(-behind).map_err(|error| error.to_string())?;
    let written = day.to_datetime(first.time);
    let is_the_zones = offset.to_timestamp(written).is_ok_and(|at| zone.to_offset(at) == offset);
    match (is_the_zones, first.time < second.time || first.style == Style::TwelveHour) {
        (false, true) => Ok(()),
        (true, false) => {
            tokens.truncate(tokens.len() - 2);
            tokens.push(Token::Zone(Zone::Offset(offset)));
            Ok(())
        }
        _ => {
            Err("could be a range or an offset. Write a range with `to`, or give the time alone"
                .into())
        }
    }
}

/// The tokens of a range's start and of its end.
type Sides<'a> = (&'a [Token], &'a [Token]);

fn split(tokens: &[Token]) -> Result<Option<Sides<'_>>, String> {
    let (first, second) = match *clocks(tokens) {
        [] | [_] => return Ok(None),
        [first, second] => (first, second),
        _ => return Err(SEVERAL_TIMES.into()),
    };
    let find = |link: &Token| (first..second).find(|&at| tokens.get(at) == Some(link));
    let at = [Token::To, Token::Dash, Token::Hyphen].iter().find_map(find).ok_or(SEVERAL_TIMES)?;
    Ok(tokens.get(..at).zip(tokens.get(at + 1..)))
}

/// Beside `am` or `pm`, a leading zero does not mean a 24-hour clock: `01:00 - 03:00 PM`.
fn beside(clock: Clock, other: Clock) -> Clock {
    match (clock.style, other.style) {
        (Style::Padded, Style::TwelveHour) => Clock { style: Style::Either, ..clock },
        _ => clock,
    }
}

fn alone(clock: Clock) -> Result<Time, String> {
    match clock.style {
        Style::Midnight => {
            Err("does not say which day's midnight. Write `00:00` or `23:59`".into())
        }
        Style::Either if clock.time.hour() > 7 => Ok(clock.time),
        Style::Either | Style::Hour => Err("is ambiguous. Add `am` or `pm`".into()),
        Style::TwelveHour | Style::TwentyFourHour | Style::Padded => Ok(clock.time),
    }
}

/// Where only one time has `am` or `pm`, the other is in the half that makes the range shorter.
fn together(start: Clock, end: Clock) -> Result<(Time, Time), String> {
    let halves =
        |clock: Clock| [clock.time, clock.time.wrapping_add(SignedDuration::from_hours(12))];
    let length = |from: Time, to: Time| (to.duration_since(from).as_secs() - 1).rem_euclid(86_400);
    Ok(match (start.style, end.style) {
        (Style::Either | Style::Hour, Style::TwelveHour) => {
            let from = halves(start).into_iter().min_by_key(|from| length(*from, end.time));
            (from.unwrap_or(start.time), end.time)
        }
        (Style::TwelveHour, Style::Either | Style::Hour) => {
            let to = halves(end).into_iter().min_by_key(|to| length(start.time, *to));
            (start.time, to.unwrap_or(end.time))
        }
        (Style::Either | Style::Hour, Style::Midnight) => {
            return Err("is ambiguous. Add `am` or `pm`".into());
        }
        (_, Style::Midnight) => (alone(start)?, end.time),
        _ => (alone(start)?, alone(end)?),
    })
}
