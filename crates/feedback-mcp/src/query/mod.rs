//! Finding and counting feedback.

mod field;
mod filter;
mod interval;
mod label;
mod period;
mod search;
mod selection;
mod summary;
mod text;

pub(crate) use field::FieldQuery;
pub(crate) use filter::Filter;
pub(crate) use interval::Interval;
pub(crate) use search::{Page, search};
pub(crate) use summary::{Period, Summary, Tally, summarize};
