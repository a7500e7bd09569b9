//! Slack's Web API and Socket Mode, for the Slack server and the gateway's approvals.
//!
//! Requests go over reqwest and replies are read field by field. The client of `slack-morphism` has
//! no deadlines or proxy support, and fails a whole page for one odd message.
//!
//! Internal to Countersign: these items may change in any release.

mod client;
mod error;
pub mod reply;
mod socket;
mod ts;

pub use client::{Arguments, Client, TIMEOUT, api_url};
pub use error::{SlackError, retry_seconds};
pub use socket::{Click, Event, Socket, SocketMode};
pub use ts::Ts;

/// Arguments for every post and update, so that Slack neither links names nor fetches what an agent wrote.
pub const NO_LINKING: [(&str, &str); 3] =
    [("parse", "none"), ("unfurl_links", "false"), ("unfurl_media", "false")];

/// Escapes the characters with which a text could mention someone or make a link.
pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
