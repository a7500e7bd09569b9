//! Splits typed text into tokens. Every character becomes part of one, or is punctuation.

use jiff::{civil::Time, tz::Offset};
use regex::{Captures, Regex, regex};

use crate::{Error, zone::ZoneLabel};

/// Words that carry no meaning of their own.
const FILLERS: [&str; 6] = ["at", "from", "of", "on", "the", "time"];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Token {
    Clock(Clock),
    Zone(ZoneLabel),
    /// A length, such as `for 2 hours`.
    Minutes(i64),
    /// `to` or `until`.
    To,
    Dash,
    /// A dash with no space after it, which may be the sign of an offset.
    Hyphen,
    /// Part of a day, or something unknown.
    Word(String),
}

/// A time of day, before it is known which half of the day is meant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Clock {
    /// The time if its digits are read on a 24-hour clock, with any `am` or `pm` applied.
    pub(crate) time: Time,
    pub(crate) style: Style,
}

/// How a time of day was written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Style {
    /// `2pm` or `noon`.
    TwelveHour,
    /// `14:00` or `00:30`.
    TwentyFourHour,
    /// `02:00`, which is in the morning unless it is beside a time with `am` or `pm`.
    Padded,
    /// `2:30` or `11:00`.
    Ambiguous,
    /// `2`, as in `2-4pm`.
    Hour,
    Midnight,
}

pub(crate) fn tokenize(text: &str) -> Result<Vec<Token>, Error> {
    // Browsers and word processors put other kinds of space into dates.
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    let text = match text.split_once("between ") {
        Some((day, range)) if range.contains(" and ") => {
            format!("{day}{}", range.replacen(" and ", " to ", 1))
        }
        _ => text,
    };
    let mut tokens = Vec::new();
    for found in pattern().captures_iter(&text) {
        tokens.extend(from_match(&found).ok_or(Error::UnclearTime)?);
    }
    Ok(tokens)
}

/// The pattern of one token. The first alternative that matches wins.
fn pattern() -> &'static Regex {
    regex!(
        r"(?x)
          (?<date> \d+-\d+-\d+ | \d+/\d+/\d+ | \d+\.\d+\.\d+ )
        | for\s (?<length>\d{1,4}) (?:\.(?<fraction>\d\d?))? \s? (?<unit>hours?|hrs?|h|minutes?|mins?) \b
        | (?: (?:utc|gmt)\s?(?<sign>[+-]) | \+ ) (?<offset>\d\d?(?::?\d\d)?) \b
        | - (?<west> 0\d{3} ) \b
        | (?:t\s?)? (?<noon> (?:12(?:[:.]00)?\s?(?:pm\s)?)? noon\b )
        | (?:t\s?)? (?<twelve> \d\d?(?:(?:\s?[:h]\s?|\.)\d\d(?::\d\d(?:\.\d+)?)?)? ) \s? (?<half>[ap]) \.?\s?m\b
        | t\s? (?<iso> \d\d:\d\d(?::\d\d(?:\.\d+)?)? ) (?: -(?<behind>\d\d(?::?\d\d)?) \b )?
        | (?:t\s?)? (?<clock> \d\d?\s?:\s?\d\d(?::\d\d(?:\.\d+)?)? | \d\d?(?:\.\d\d|\s?h\s?\d\d|h)\b )
        | (?<dash> -\s | [–—−] )
        | (?<hyphen> - )
        | (?<place> (?:africa|america|antarctica|asia|atlantic|australia|europe|indian|pacific|us)/[a-z_/]+ )
        | (?<word> \d+(?:st|nd|rd|th)? | \p{L}+ | [^\s,./@()\[\]] )"
    )
}

/// Returns the tokens for one match of [`pattern`], or `None` if its numbers are out of range.
fn from_match(found: &Captures) -> Option<Vec<Token>> {
    let part = |name| found.name(name).map(|part| part.as_str());
    let whole = found.get_match().as_str();
    let token = if let Some(date) = part("date") {
        return Some(date.split(['-', '/', '.']).map(|word| Token::Word(word.into())).collect());
    } else if let Some(length) = part("length") {
        let hundredths: i64 =
            format!("{length}{:0<2}", part("fraction").unwrap_or_default()).parse().ok()?;
        let unit = if part("unit")?.starts_with('h') { 60 } else { 1 };
        (hundredths * unit % 100 == 0).then_some(Token::Minutes(hundredths * unit / 100))?
    } else if let Some(digits) = part("offset") {
        offset(digits, if part("sign") == Some("-") { -1 } else { 1 })?
    } else if let Some(digits) = part("west") {
        offset(digits, -1)?
    } else if let Some(iso) = part("iso") {
        let time = time(iso)?;
        let clock = Token::Clock(Clock { time, style: Style::TwentyFourHour });
        return Some(match part("behind") {
            Some(digits) => vec![clock, offset(digits, -1)?],
            None => vec![clock],
        });
    } else if let Some(digits) = part("twelve") {
        let time = time(digits).filter(|time| (1..=12).contains(&time.hour()))?;
        let hour = time.hour() % 12 + if part("half") == Some("p") { 12 } else { 0 };
        Token::Clock(Clock { time: time.with().hour(hour).build().ok()?, style: Style::TwelveHour })
    } else if let Some(digits) = part("clock") {
        Token::Clock(clock(digits, Style::Ambiguous)?)
    } else if part("noon").is_some() {
        Token::Clock(Clock { time: time("12")?, style: Style::TwelveHour })
    } else if part("dash").is_some() {
        Token::Dash
    } else if part("hyphen").is_some() {
        Token::Hyphen
    } else {
        match whole {
            _ if FILLERS.contains(&whole) => return Some(Vec::new()),
            "to" | "until" | "till" | "through" => Token::To,
            "midnight" => Token::Clock(Clock { time: Time::MIN, style: Style::Midnight }),
            "z" | "utc" => Token::Zone(ZoneLabel::Offset(Offset::UTC)),
            _ if part("place").is_some() || is_zone_name(whole) => {
                Token::Zone(ZoneLabel::Name(whole.into()))
            }
            _ => Token::Word(whole.into()),
        }
    };
    Some(vec![token])
}

/// Returns true if `word` looks like a zone. Abbreviations are short and end in `t`; whether one is
/// right is checked when the time is resolved.
fn is_zone_name(word: &str) -> bool {
    let is_abbreviation = (2..=4).contains(&word.len())
        && word.ends_with('t')
        && word.bytes().all(|byte| byte.is_ascii_lowercase())
        && !["sat", "oct", "sept", "next", "last", "past", "not", "but"].contains(&word);
    is_abbreviation || ["eastern", "central", "mountain", "pacific"].contains(&word)
}

/// Parses a time without `am` or `pm`. It gets the style `otherwise` if its digits do not settle one.
pub(crate) fn clock(digits: &str, otherwise: Style) -> Option<Clock> {
    let time = time(digits)?;
    let style = match time.hour() {
        0 | 13.. => Style::TwentyFourHour,
        _ if digits.starts_with('0') => Style::Padded,
        _ => otherwise,
    };
    Some(Clock { time, style })
}

/// Parses hours, minutes and seconds. A fraction of a second is dropped.
fn time(digits: &str) -> Option<Time> {
    let mut parts = digits.split([':', '.', 'h', ' ']).filter(|part| !part.is_empty());
    let mut next = || parts.next().map_or(Some(0), |part| part.parse().ok());
    Time::new(next()?, next()?, next()?, 0).ok()
}

fn offset(digits: &str, sign: i32) -> Option<Token> {
    let number: i32 = digits.replace(':', "").parse().ok()?;
    let minutes = if digits.len() > 2 { number / 100 * 60 + number % 100 } else { number * 60 };
    Some(Token::Zone(ZoneLabel::Offset(Offset::from_seconds(sign * minutes * 60).ok()?)))
}
