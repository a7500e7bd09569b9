//! Ranges of time in a search.

use crate::error::Error;

pub(super) fn parse_period(argument: &str, text: &str) -> Result<std::ops::Range<i64>, Error> {
    store::period(text).map_err(|advice| Error::Refused(format!("In `{argument}`, {advice}")))
}
