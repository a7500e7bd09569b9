//! The MCP endpoint, in both eras.

mod answer;
mod await_tool;
mod context;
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
mod route;
mod view;

pub(crate) use endpoint::serve;
