//! Checks of tool arguments that their schemas cannot express.

use crate::{error::Error, slack::Ts};

/// Trims the argument `name`, and refuses it if nothing is left.
pub(crate) fn require_text<'a>(name: &str, text: &'a str) -> Result<&'a str, Error> {
    match text.trim() {
        "" => Err(Error::Refused(format!("`{name}` is blank. Fill it in and call again."))),
        trimmed => Ok(trimmed),
    }
}

/// Parses the argument `name` as a Slack timestamp.
pub(crate) fn parse_ts(name: &str, text: &str) -> Result<Ts, Error> {
    text.parse().map_err(|expected| Error::Refused(format!("`{name}` must be {expected}.")))
}
