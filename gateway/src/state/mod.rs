//! The state that the HTTP handlers share.

mod bodies;
pub(crate) mod client_sessions;
