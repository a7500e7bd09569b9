//! Socket Mode: one connection, over which Slack pushes clicks and other events.

use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use futures::{SinkExt, StreamExt};
use reqwest::{StatusCode, Upgraded};
use secrecy::SecretString;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{Message as Frame, handshake::client::generate_key, protocol::Role},
};

use crate::{
    Client, SlackError, TIMEOUT, Ts,
    reply::{parse, text_at},
};

/// How long the connection may be silent before we ping it, and then again before we reconnect.
const IDLE_TIMEOUT: Duration = Duration::from_secs(20);
const MIN_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_mins(2);

/// Opens Socket Mode connections.
#[derive(Clone)]
pub struct SocketMode {
    pub client: Client,
    pub app_token: SecretString,
}

/// An open Socket Mode connection.
pub struct Socket(WebSocketStream<Upgraded>);

/// Something that Slack has pushed to us.
pub enum Event {
    Click(Click),
    /// Something happened to a message, which is a reply in `thread` if that is known.
    Change {
        channel: String,
        thread: Option<Ts>,
    },
    Other,
}

/// A press of a button.
pub struct Click {
    pub channel: String,
    /// The message that has the button.
    pub message: Ts,
    pub user: String,
    /// The button's value.
    pub value: String,
    pub at: Ts,
}

impl SocketMode {
    /// Gives `serve` one connection after another, with exponential backoff. Never returns.
    pub async fn stay_connected<F>(&self, serve: impl Fn(Socket) -> F)
    where
        F: Future<Output = anyhow::Result<()>>,
    {
        let mut backoff = MIN_BACKOFF;
        loop {
            let started = Instant::now();
            let outcome = match self.connect().await {
                Ok(socket) => {
                    tracing::info!("Socket Mode is connected");
                    serve(socket).await
                }
                Err(cause) => Err(cause),
            };
            if started.elapsed() > MAX_BACKOFF {
                backoff = MIN_BACKOFF;
            }
            if let Err(cause) = outcome {
                tracing::warn!(
                    "Slack's buttons do not work until Socket Mode reconnects: {cause:#}"
                );
                if let Some(wait) = cause.downcast_ref().and_then(SlackError::retry_after) {
                    backoff = backoff.max(wait);
                }
            }
            sleep(backoff.mul_f64(1.0 + fastrand::f64() / 4.0)).await;
            backoff = (backoff * 2).min(MAX_BACKOFF);
        }
    }

    /// Asks for the address of a new connection. It holds a ticket, so it must never be logged.
    pub async fn request_url(&self) -> Result<String, SlackError> {
        let (_, reply) = self.client.call(&self.app_token, "apps.connections.open", &[]).await?;
        text_at(&reply, "/url")
    }

    /// Opens a connection. The handshake goes through reqwest, for the same proxy and certificates as
    /// other calls.
    async fn connect(&self) -> anyhow::Result<Socket> {
        let url = service::parse_http_url(&self.request_url().await?.replacen("ws", "http", 1))?;
        ensure!(
            url.scheme() == "https" || self.client.url.scheme() == "http",
            "Slack offered a connection without TLS"
        );
        let request = self
            .client
            .http
            .get(url)
            .header("connection", "Upgrade")
            .header("upgrade", "websocket")
            .header("sec-websocket-version", "13")
            .header("sec-websocket-key", generate_key());
        let without_ticket =
            |error: reqwest::Error| anyhow!(service::root_cause(&error.without_url()));
        let response = timeout(TIMEOUT, request.send())
            .await
            .context("the handshake timed out")?
            .map_err(without_ticket)?;
        ensure!(
            response.status() == StatusCode::SWITCHING_PROTOCOLS,
            "the handshake got HTTP {}",
            response.status()
        );
        let stream = response.upgrade().await.map_err(without_ticket)?;
        Ok(Socket(WebSocketStream::from_raw_socket(stream, Role::Client, None).await))
    }
}

impl Socket {
    /// Waits for the next event, and returns it with the id to acknowledge it by. Returns `None` when
    /// Slack asks for a new connection.
    pub async fn next(&mut self) -> anyhow::Result<Option<(String, Event)>> {
        let mut pinged = false;
        loop {
            let Ok(frame) = timeout(IDLE_TIMEOUT, self.0.next()).await else {
                ensure!(!pinged, "the connection has gone silent");
                pinged = true;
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
                        envelope
                            .get("payload")
                            .and_then(Event::from_payload)
                            .unwrap_or(Event::Other),
                    )));
                }
                _ => {}
            }
        }
    }

    pub async fn acknowledge(&mut self, id: &str) -> anyhow::Result<()> {
        Ok(self.0.send(Frame::text(json!({ "envelope_id": id }).to_string())).await?)
    }
}

impl Event {
    fn from_payload(payload: &Value) -> Option<Self> {
        let text = |paths: &[&str]| {
            paths.iter().find_map(|path| payload.pointer(path)?.as_str()).map(str::to_owned)
        };
        let time = |paths: &[&str]| text(paths)?.parse().ok();
        Some(if payload.get("type")? == "block_actions" {
            Self::Click(Click {
                channel: text(&["/container/channel_id", "/channel/id"])?,
                message: time(&["/container/message_ts", "/message/ts"])?,
                user: text(&["/user/id"])?,
                value: text(&["/actions/0/value"])?,
                at: time(&["/actions/0/action_ts"])?,
            })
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
