//! Finding and counting feedback.

mod field;
mod filter;
mod label;
mod search;
mod selection;
mod summary;
mod text;

pub(crate) use field::FieldQuery;
pub(crate) use filter::Filter;
pub(crate) use search::Page;
pub(crate) use selection::Selection;
pub(crate) use summary::{Interval, Period, Summary, Tally};

use crate::inbox::Error;

fn period(argument: &str, text: &str) -> Result<std::ops::Range<i64>, Error> {
    store::period(text).map_err(|advice| Error::Refused(format!("In `{argument}`, {advice}")))
}
