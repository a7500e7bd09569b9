//! Items as the tools show them. The doc comments on the serialized types become the tools' schemas.

mod details;
mod listing;
mod summary;

pub(crate) use details::{Details, details};
pub(crate) use listing::{Listing, listing};
pub(crate) use summary::{Occurrences, Summary};
