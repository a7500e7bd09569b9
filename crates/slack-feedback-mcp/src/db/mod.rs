//! The queries on questions, responses and sessions.

pub(crate) mod sessions;
