//! Preparing a call for its upstream.

pub(crate) mod refusal;
