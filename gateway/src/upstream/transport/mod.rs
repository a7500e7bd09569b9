//! The transports that carry messages to and from an upstream.

pub(super) mod http;
pub(super) mod stdio;
