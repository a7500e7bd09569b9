//! The fields that a caller sends.

mod body;
pub(crate) mod draft;
mod lookup;
