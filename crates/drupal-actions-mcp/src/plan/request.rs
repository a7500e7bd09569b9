//! What a write tool was asked to do.

use serde::Serialize;

use crate::{content::Kind, input::Draft, schedule::Timing};

/// The arguments of a write, apart from its confirmation.
#[derive(Serialize)]
pub(crate) struct Request {
    pub(crate) kind: Kind,
    /// The item to change, or `None` to create one.
    pub(crate) uuid: Option<String>,
    #[serde(rename = "intent")]
    pub(crate) operation: Operation,
}

#[derive(Serialize)]
pub(crate) enum Operation {
    /// Create or update an item, as a draft.
    Save(Draft, Box<Timing>),
    /// Submit an item for review.
    Submit,
    Delete,
}
