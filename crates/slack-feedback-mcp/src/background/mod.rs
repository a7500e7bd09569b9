//! Work that runs outside tool calls.

pub(crate) mod events;
pub(crate) mod settle;
