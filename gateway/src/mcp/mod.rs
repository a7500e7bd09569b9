//! The MCP endpoint, in both eras.

mod answer;
mod approval_report;
mod approval_tools;
mod approval_wait;
mod connect;
mod context;
mod endpoint;
mod forward;
mod handshake;
mod held;
mod incoming;
mod legacy_input;
mod listen;
mod lists;
mod route;
mod search;
mod search_tools;
mod upstream_subscriptions;
mod url_elicitation;
mod view;

pub(crate) use endpoint::serve;
