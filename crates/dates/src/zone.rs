//! Time zones, and the zones that typed text mentions.

use jiff::{
    ToSpan, ZonedDateTime,
    civil::DateTime,
    tz::{AmbiguousOffset, Offset, TimeZone},
};

use crate::Error;

/// A zone that is written beside a time, such as `-04:00`, `EST` or `America/New_York`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ZoneLabel {
    Offset(Offset),
    /// An IANA name or an abbreviation, in lower case.
    Name(String),
}

/// Parses `UTC` or the IANA name of a place, in any case and with spaces for underscores.
pub fn parse_zone(text: &str) -> Result<TimeZone, Error> {
    let name = text.trim().replace(' ', "_");
    // `EST` is a zone that never changes its clocks, which is not what people mean by it.
    let is_place = (name.contains('/') && !name.to_lowercase().starts_with("etc/gmt"))
        || name.eq_ignore_ascii_case("utc");
    TimeZone::get(&name).ok().filter(|_| is_place).ok_or(Error::UnknownZone)
}

/// Returns the moment in `zone` that `written` means.
///
/// A time that is labelled as UTC is converted. Any other label must agree with `zone`, and chooses
/// between the two moments of a time that a daylight-saving change repeats.
pub(crate) fn resolve(
    written: DateTime,
    labels: &[ZoneLabel],
    zone: &TimeZone,
) -> Result<ZonedDateTime, Error> {
    let at = |offset: Offset| {
        offset.to_timestamp(written).map(|instant| instant.to_zoned_datetime(zone.clone()))
    };
    if labels == [ZoneLabel::Offset(Offset::UTC)] {
        return Ok(at(Offset::UTC)?);
    }
    let (earlier, later) = match zone.to_ambiguous_zoned_datetime(written).offset() {
        AmbiguousOffset::Unambiguous { offset } => (at(offset)?, None),
        AmbiguousOffset::Fold { before, after } => (at(before)?, Some(at(after)?)),
        AmbiguousOffset::Gap { .. } => return Err(Error::SkippedTime),
    };
    let fits = |moment: &ZonedDateTime| labels.iter().all(|label| label.describes(moment));
    match (fits(&earlier), later.filter(fits)) {
        (true, None) => Ok(earlier),
        (false, Some(later)) => Ok(later),
        (true, Some(later)) => {
            Err(Error::RepeatedTime { written, earlier: earlier.into(), later: later.into() })
        }
        (false, None) => Err(match labels {
            [ZoneLabel::Offset(offset)] => {
                Error::WrongOffset { written: written.time(), converted: at(*offset)?.time() }
            }
            _ => Error::WrongZone { abbreviation: earlier.strftime("%Z").to_string() },
        }),
    }
}

/// Checks that every label describes `zone` at the time `written`, for text that cannot be converted
/// from another zone.
pub(crate) fn check_labels(
    written: DateTime,
    labels: &[ZoneLabel],
    zone: &TimeZone,
) -> Result<(), Error> {
    let moment = written.to_zoned_datetime(zone.clone())?;
    if labels.iter().all(|label| label.describes(&moment)) {
        Ok(())
    } else {
        Err(Error::UnexpectedZone)
    }
}

impl ZoneLabel {
    /// Returns true if this is a name for the zone or the offset of `moment`.
    fn describes(&self, moment: &ZonedDateTime) -> bool {
        let name = match self {
            Self::Offset(offset) => return moment.offset() == *offset,
            Self::Name(name) => &**name,
        };
        let abbreviation = moment.strftime("%Z").to_string().to_lowercase();
        let synonyms: &[&str] = match name {
            "et" | "eastern" => &["est", "edt"],
            "ct" | "central" => &["cst", "cdt"],
            "mt" | "mountain" => &["mst", "mdt"],
            "pt" | "pacific" => &["pst", "pdt"],
            "gmt" => &["utc"],
            _ => &[],
        };
        name == abbreviation
            || synonyms.contains(&&*abbreviation)
            || (name.contains('/')
                && TimeZone::get(name).is_ok_and(|other| has_same_offsets(moment, &other)))
    }
}

/// Returns true if `other` has the offsets of `moment`'s zone for the next year, as `US/Eastern` has
/// those of New York.
fn has_same_offsets(moment: &ZonedDateTime, other: &TimeZone) -> bool {
    let mut weeks = (0..53).map(|week: i32| moment.saturating_add(week.weeks()));
    weeks.all(|later| other.to_offset(later.timestamp()) == later.offset())
}
