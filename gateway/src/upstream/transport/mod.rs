//! The transports that carry messages to and from an upstream.
//!
//! Streamable HTTP gives each request its own reply. Stdio and HTTP+SSE have one stream for all
//! replies, which a [`multiplexer`] sorts by call.

pub(super) mod http;
pub(super) mod multiplexer;
pub(super) mod sse;
pub(super) mod stdio;

use futures::stream::BoxStream;

use super::{Fault, message::Reply};

pub(super) type Replies = BoxStream<'static, Result<Reply, Fault>>;
