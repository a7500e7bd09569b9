//! The state that the tools share.

use std::{sync::Arc, time::Duration};

use identity::Caller;
use serde::{Serialize, de::DeserializeOwned};
use store::{AnyRow, Database, Location, Row, Sql};
use tokio::sync::watch;

use crate::{
    clock::Clock,
    config::Config,
    data::DATA,
    slack::{Slack, SlackError},
};

/// A call stops waiting here, which leaves time for a last look within the 45 seconds.
pub(crate) const MAX_WAIT: Duration = Duration::from_secs(40);
/// And here it stops reading, however slow Slack is.
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(42);
const POLL: Duration = Duration::from_secs(3);

pub(crate) struct Desk {
    pub(crate) config: Config,
    pub(crate) database: Database,
    pub(crate) slack: Arc<Slack>,
    pub(crate) clock: Clock,
    /// Signalled when Socket Mode tells of something.
    pub(crate) news: watch::Sender<()>,
}

/// Why a request was not carried out.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// The text says what the caller should do instead.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Slack(#[from] SlackError),
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        Self::Slack(error.into())
    }
}

impl Desk {
    pub(crate) async fn open(
        config: Config,
        location: &Location,
        clock: Clock,
    ) -> anyhow::Result<Self> {
        let database = DATA.open(location).await?;
        let slack = Slack::new(&config, database.clone(), clock.clone())?.into();
        Ok(Self { config, database, slack, clock, news: watch::Sender::new(()) })
    }

    /// Returns when it is worth looking at Slack again, and at `deadline` at the latest.
    pub(crate) async fn pause(&self, news: &mut watch::Receiver<()>, deadline: i64) {
        let next = self.clock.after(POLL).min(deadline);
        let woken = async {
            let _ = news.changed().await;
            // A busy channel must not turn every message into a call.
            tokio::time::sleep(Duration::from_millis(200)).await;
        };
        tokio::select! {
            () = self.clock.sleep_until(next) => {}
            () = woken => {}
        }
    }
}

pub(crate) fn owned_by(caller: &Caller) -> Sql {
    Sql::new("realm = ? AND subject = ?").bind(&caller.realm).bind(&caller.subject)
}

pub(crate) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// A column of JSON. Null reads as JSON's own.
pub(crate) fn from_json<T: DeserializeOwned>(row: &AnyRow, column: &str) -> store::Result<T> {
    let json: Option<String> = row.try_get(column)?;
    serde_json::from_str(json.as_deref().unwrap_or("null"))
        .map_err(|error| store::Error::Decode(error.into()))
}

/// Refuses a required text that has nothing in it.
pub(crate) fn require_text<'a>(name: &str, text: &'a str) -> Result<&'a str, Error> {
    Some(text.trim())
        .filter(|text| !text.is_empty())
        .ok_or_else(|| Error::Refused(format!("`{name}` is blank. Fill it in and call again.")))
}
