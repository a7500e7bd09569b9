//! The MCP endpoint, in both eras.

mod answer;
mod approved;
mod endpoint;
mod feeds;
mod forward;
mod handshake;
mod held;
mod incoming;
mod legacy_input;
mod listen;
mod lists;
mod redeem;
mod refusal;
mod route;
mod session;
mod view;

pub(crate) use endpoint::serve;
pub(crate) use session::Sessions;
