//! Everything that speaks to Slack.
//!
//! Requests go over reqwest and replies are read field by field. The client of `slack-morphism` has
//! no deadlines or proxy support, and fails a whole page for one odd message.

mod address;
mod api;
mod directory;
mod error;
mod history;
mod message;
mod rate_limit;
mod reply;
mod socket;
mod ts;
mod writer;

pub(crate) use address::Address;
pub(crate) use api::WebApi;
pub(crate) use directory::{Directory, TokenInfo};
pub(crate) use error::SlackError;
pub(crate) use history::{History, MessageRange, Transcript};
pub(crate) use message::{Message, Reaction};
pub(crate) use rate_limit::RateLimiter;
pub(crate) use socket::{Click, Event, SocketMode};
pub(crate) use ts::Ts;
pub(crate) use writer::{OutgoingMessage, PostKey, PostedMessage, Writer};
