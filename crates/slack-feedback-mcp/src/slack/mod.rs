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
mod socket;
mod writer;

pub(crate) use address::Address;
use directory::Directory;
pub(crate) use error::SlackError;
pub(crate) use history::{MessageRange, Transcript};
pub(crate) use message::{Message, Reaction, Ts};
use secrecy::SecretString;
pub(crate) use socket::Event;
use store::Database;
use url::Url;
pub(crate) use writer::{IS_ASKING, OutgoingMessage, PostedMessage};

use crate::{clock::Clock, config::Config};

pub(crate) struct Slack {
    http: reqwest::Client,
    api_url: Url,
    bot_token: SecretString,
    database: Database,
    clock: Clock,
    directory: Directory,
}

impl Slack {
    pub(crate) fn new(config: &Config, database: Database, clock: Clock) -> anyhow::Result<Self> {
        let (api_url, bot_token) = (config.api_url.clone(), config.bot_token.clone());
        let http = service::http_client(&api_url).connect_timeout(api::CONNECT_TIMEOUT).build()?;
        Ok(Self { http, api_url, bot_token, database, clock, directory: Directory::default() })
    }
}
