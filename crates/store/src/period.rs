//! Dates as people and models type them, as ranges of stored times.

use std::ops::Range;

use jiff::{Span, SpanRelativeTo, Timestamp, civil, tz::TimeZone};

const DAY: i64 = 86_400_000;

/// The stored times that `text` covers, in UTC: a whole day for a date, otherwise one instant.
pub fn period(text: &str) -> Result<Range<i64>, String> {
    read(text.trim(), Timestamp::now()).ok_or_else(|| {
        format!(
            "`{text:.40}` is not a clear date. Write it like `2026-03-01`, `2026-03-01T09:30:00Z`, \
             `today` or `7d`."
        )
    })
}

fn read(text: &str, now: Timestamp) -> Option<Range<i64>> {
    let instant = |time: Timestamp| time.as_millisecond()..time.as_millisecond() + 1;
    let in_utc = |time: civil::DateTime| TimeZone::UTC.to_timestamp(time).ok();
    let day = |start: i64| start..start + DAY;
    let today = now.as_millisecond() - now.as_millisecond().rem_euclid(DAY);

    let lower = text.to_lowercase();
    match lower.as_str() {
        "now" => return Some(instant(now)),
        "today" => return Some(day(today)),
        "yesterday" => return Some(day(today - DAY)),
        _ => {}
    }
    // Only with the year first: `01/02/2026` could be January or February.
    let iso = text.trim_end_matches(" UTC").replace('/', "-");
    if let Ok(time) = iso.parse() {
        return Some(instant(time));
    }
    if let Some(time) = iso.parse().ok().and_then(in_utc) {
        return Some(if iso.contains([':', 'T']) {
            instant(time)
        } else {
            day(time.as_millisecond())
        });
    }
    if let Some(first) = format!("{iso}-01").parse::<civil::Date>().ok().filter(|_| iso.len() == 7)
    {
        let (start, last) = (in_utc(first.into())?, in_utc(first.last_of_month().into())?);
        return Some(start.as_millisecond()..last.as_millisecond() + DAY);
    }
    let named_month = ["%Y-%m-%d", "%d %B %Y", "%B %d, %Y", "%B %d %Y", "%d %b %Y", "%b %d, %Y"]
        .into_iter()
        .find_map(|format| {
            civil::Date::strptime(format, &iso).ok().filter(|date| date.year() > 999)
        });
    if let Some(date) = named_month {
        return Some(day(in_utc(date.into())?.as_millisecond()));
    }
    let ago = match lower.strip_prefix("last ").or(lower.strip_prefix("past ")) {
        Some(unit) if unit.starts_with(char::is_alphabetic) => length(&format!("1 {unit}")),
        Some(span) => length(span),
        None => length(text),
    };
    let ago = ago?.abs();
    let ago = ago.to_duration(SpanRelativeTo::from(TimeZone::UTC.to_datetime(now))).ok()?;
    now.checked_sub(ago).ok().map(instant)
}

/// A length of time such as `90s` or `2 Days`. `1M` is refused: it may be a minute or a month.
pub fn length(text: &str) -> Option<Span> {
    text.trim().to_lowercase().parse().ok().filter(|_| !text.trim().ends_with('M'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: &str) -> Option<String> {
        let period = read(text, "2026-03-10T12:00:00Z".parse().unwrap())?;
        let start = Timestamp::from_millisecond(period.start).unwrap();
        Some(format!("{start}{}", if period.end - period.start == DAY { " all day" } else { "" }))
    }

    #[test]
    fn clear_dates_are_read() {
        for text in
            ["2026-03-09", "2026/3/9", "9 March 2026", "Mar 9, 2026", "March 9 2026", "Yesterday"]
        {
            assert_eq!(shown(text).as_deref(), Some("2026-03-09T00:00:00Z all day"), "{text}");
        }
        for text in [
            "2026-03-09T14:00:00+02:00",
            "2026-03-09 12:00",
            "2026-03-09 12:00 UTC",
            "24h",
            "last day",
            "past 24 hours",
            "1 day ago",
        ] {
            assert_eq!(shown(text).as_deref(), Some("2026-03-09T12:00:00Z"), "{text}");
        }
    }

    #[test]
    fn unclear_dates_are_refused() {
        for text in ["01/02/2026", "01/02/26", "2026-02-30", "soon", "1M", "7", "19998 years"] {
            assert_eq!(shown(text), None, "{text}");
        }
    }
}
