//! Socket Mode: one connection, over which Slack pushes clicks and news.

use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use futures::{SinkExt, StreamExt};
use reqwest::{StatusCode, Upgraded};
use secrecy::SecretString;
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{Message as Frame, handshake::client::generate_key, protocol::Role},
};

use super::{
    Slack, SlackError, Ts,
    api::{TIMEOUT, parse},
    directory::text_at,
};

/// After this much silence we ping, and after as much again we reconnect.
const QUIET: Duration = Duration::from_secs(20);

pub(crate) struct Socket(WebSocketStream<Upgraded>);

pub(crate) enum Event {
    Click {
        channel: String,
        message: Ts,
        user: String,
        value: String,
        at: Ts,
    },
    /// Something happened to a message, which is a reply in `thread` if that is known.
    Change {
        channel: String,
        thread: Option<Ts>,
    },
    Other,
}

impl Slack {
    /// A fresh address for one connection. It holds a ticket, so it is never logged.
    pub(crate) async fn socket_url(&self, app_token: &SecretString) -> Result<String, SlackError> {
        text_at(&self.send(app_token, "apps.connections.open", &[]).await?.1, "/url")
    }

    /// The handshake goes through reqwest, for the same proxy and certificates as other calls.
    pub(crate) async fn connect(&self, app_token: &SecretString) -> anyhow::Result<Socket> {
        let url =
            service::parse_http_url(&self.socket_url(app_token).await?.replacen("ws", "http", 1))?;
        ensure!(
            url.scheme() == "https" || self.api_url.scheme() == "http",
            "Slack offered a connection without TLS"
        );
        let request = self
            .http
            .get(url)
            .header("connection", "Upgrade")
            .header("upgrade", "websocket")
            .header("sec-websocket-version", "13")
            .header("sec-websocket-key", generate_key());
        let hidden = |error: reqwest::Error| anyhow!(service::root_cause(&error.without_url()));
        let response = timeout(TIMEOUT, request.send())
            .await
            .context("the handshake timed out")?
            .map_err(hidden)?;
        ensure!(
            response.status() == StatusCode::SWITCHING_PROTOCOLS,
            "the handshake got HTTP {}",
            response.status()
        );
        Ok(Socket(
            WebSocketStream::from_raw_socket(
                response.upgrade().await.map_err(hidden)?,
                Role::Client,
                None,
            )
            .await,
        ))
    }
}

impl Socket {
    /// The next event and the id to acknowledge it by. `None` when Slack asks for a new connection.
    pub(crate) async fn next(&mut self) -> anyhow::Result<Option<(String, Event)>> {
        let mut pinged = false;
        loop {
            let Ok(frame) = timeout(QUIET, self.0.next()).await else {
                ensure!(!std::mem::replace(&mut pinged, true), "the connection has gone silent");
                self.0.send(Frame::Ping(Vec::new().into())).await?;
                continue;
            };
            pinged = false;
            let Frame::Text(text) = frame.context("the connection was closed")?? else { continue };
            let envelope = parse(text.as_bytes());
            let field = |name| envelope.get(name).and_then(Value::as_str);
            match (field("type"), field("reason"), field("envelope_id")) {
                (Some("disconnect"), Some("warning" | "refresh_requested"), _) => return Ok(None),
                (Some("disconnect"), reason, _) => {
                    bail!("Slack ended the connection: {:.60}", reason.unwrap_or_default())
                }
                (_, _, Some(id)) => {
                    return Ok(Some((
                        id.to_owned(),
                        envelope.get("payload").and_then(Event::read).unwrap_or(Event::Other),
                    )));
                }
                _ => {}
            }
        }
    }

    pub(crate) async fn acknowledge(&mut self, id: &str) -> anyhow::Result<()> {
        Ok(self.0.send(Frame::text(json!({ "envelope_id": id }).to_string())).await?)
    }
}

impl Event {
    fn read(payload: &Value) -> Option<Self> {
        let text = |paths: &[&str]| {
            paths.iter().find_map(|path| payload.pointer(path)?.as_str()).map(str::to_owned)
        };
        let time = |paths: &[&str]| text(paths)?.parse().ok();
        Some(if payload.get("type")? == "block_actions" {
            Self::Click {
                channel: text(&["/container/channel_id", "/channel/id"])?,
                message: time(&["/container/message_ts", "/message/ts"])?,
                user: text(&["/user/id"])?,
                value: text(&["/actions/0/value"])?,
                at: time(&["/actions/0/action_ts"])?,
            }
        } else {
            Self::Change {
                channel: text(&["/event/channel", "/event/item/channel"])?,
                thread: time(&[
                    "/event/thread_ts",
                    "/event/message/thread_ts",
                    "/event/previous_message/thread_ts",
                ]),
            }
        })
    }
}
