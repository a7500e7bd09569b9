//! Finding a question's responses in Slack, and which of them are corrections or later replies.

pub(crate) mod corrections;
mod fetch;
pub(crate) mod later_replies;
mod observation;
mod reactions;
mod reader;

pub(crate) use fetch::{FetchOptions, Fetcher};
pub(crate) use observation::Observation;
