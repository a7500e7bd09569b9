//! An upstream whose transport and era are known.

use std::{sync::Arc, time::Duration};

use axum::http::{HeaderValue, Method};
use futures::{StreamExt, stream};
use identity::Caller;
use serde_json::{Value, json};
use wire::{RawObject, raw};

use super::{
    Answer, Fault, Request,
    fault::within,
    legacy::{session::Session, sessions::UpstreamSessions},
    message,
    pending::{BackChannel, PendingRequest, next_id},
    transport::{
        Replies,
        http::HttpTransport,
        multiplexer::{Channel, ChannelKind},
    },
};
use crate::protocol::{self, Era, METHOD_HEADER, VERSION_HEADER};

/// A way to send requests to an upstream.
pub(super) enum Connection {
    ModernHttp(Arc<HttpTransport>),
    /// The server keeps no sessions, so one handshake serves everyone.
    StatelessHttp(Arc<HttpTransport>, Arc<Session>),
    SessionHttp(Arc<HttpTransport>, Arc<UpstreamSessions>),
    /// A process, or an HTTP+SSE session.
    Channel(Arc<Channel>, Era),
}

impl Connection {
    /// Asks the server about itself. `None` if it does not speak the modern era.
    pub(super) async fn discover(&self, caller: &Caller) -> Result<Option<Value>, Fault> {
        let answer =
            self.request(&Request::new(caller, "server/discover", RawObject::default())).await?;
        let server_info = answer.body.ok().as_ref().map(message::server_info).transpose()?;
        Ok(server_info.filter(|server_info| {
            let versions = server_info.get("supportedVersions").and_then(Value::as_array);
            versions.is_some_and(|versions| versions.contains(&protocol::MODERN.into()))
        }))
    }

    pub(super) fn era(&self) -> Era {
        match self {
            Self::ModernHttp(_) => Era::Modern,
            Self::StatelessHttp(..) | Self::SessionHttp(..) => Era::Legacy,
            Self::Channel(_, era) => *era,
        }
    }

    pub(super) fn channel(&self) -> Option<&Arc<Channel>> {
        match self {
            Self::Channel(channel, _) => Some(channel),
            _ => None,
        }
    }

    /// Whether its process or its event stream has ended.
    pub(super) fn has_ended(&self) -> bool {
        self.channel().is_some_and(|channel| channel.ended().is_cancelled())
    }

    pub(super) fn is_process(&self) -> bool {
        self.channel().is_some_and(|channel| channel.kind != ChannelKind::Session)
    }

    /// Whether it serves one person alone, so that each caller needs another like it.
    pub(super) fn is_personal(&self) -> bool {
        self.channel().is_some_and(|channel| channel.kind != ChannelKind::SharedProcess)
    }

    /// Opens the session for `request`, if it needs one, so that a delay there is not taken for a
    /// call that was sent.
    pub(super) async fn prepare(&self, request: &Request, limit: Duration) -> Result<(), Fault> {
        if let Self::SessionHttp(transport, sessions) = self {
            let opening = Box::pin(within(limit, sessions.get_or_open(transport, request)));
            opening.await.map_err(Fault::in_handshake)?;
        }
        Ok(())
    }

    pub(super) async fn request(&self, request: &Request) -> Result<Answer, Fault> {
        self.open(request).await?.answer().await
    }

    pub(super) async fn open(&self, request: &Request) -> Result<PendingRequest, Fault> {
        match self {
            Self::ModernHttp(transport) => open_modern(transport, request).await,
            Self::StatelessHttp(_, session) => Ok(Box::pin(session.send(request)).await?.0),
            Self::SessionHttp(transport, sessions) => {
                Box::pin(sessions.send(transport, request)).await
            }
            Self::Channel(channel, era) => {
                let number = next_id();
                let id = raw(&number);
                let replies = channel.call(number, request, request.encode(*era, &id, true));
                PendingRequest::new(id, BackChannel::Channel(Arc::clone(channel))).sent(replies)
            }
        }
    }

    /// Notifications about `uris`, or about list changes if there are none. Others may be mixed in.
    pub(super) async fn listen(&self, caller: &Caller, uris: &[String]) -> Result<Replies, Fault> {
        let subscriptions = uris
            .iter()
            .map(|uri| Request::new(caller, "resources/subscribe", [("uri", raw(uri))].into()));
        match self {
            Self::ModernHttp(_) | Self::Channel(_, Era::Modern) => {
                let wanted = if uris.is_empty() {
                    json!({ "toolsListChanged": true, "promptsListChanged": true, "resourcesListChanged": true })
                } else {
                    json!({ "resourceSubscriptions": uris })
                };
                let request = Request::new(
                    caller,
                    "subscriptions/listen",
                    [("notifications", raw(&wanted))].into(),
                );
                let next = async |mut pending: PendingRequest| {
                    Some((Ok(pending.next().await.ok()?), pending))
                };
                Ok(stream::unfold(self.open(&request).await?, next).boxed())
            }
            Self::Channel(channel, Era::Legacy) => {
                let notifications = channel.notifications();
                for subscription in subscriptions.collect::<Vec<_>>() {
                    self.request(&subscription).await?;
                }
                Ok(notifications)
            }
            // A session has only one such stream, so each listener gets a session of its own.
            Self::StatelessHttp(transport, _) | Self::SessionHttp(transport, _) => {
                let session = Arc::new(
                    Session::open(transport, caller, Some(&raw(&json!({}))), None).await?.0,
                );
                for subscription in subscriptions.collect::<Vec<_>>() {
                    session.send(&subscription).await?.0.answer().await?;
                }
                Ok(session.notifications())
            }
        }
    }
}

async fn open_modern(
    transport: &HttpTransport,
    request: &Request,
) -> Result<PendingRequest, Fault> {
    let mut headers = transport.headers_for(&request.credentials, &request.context);
    for (name, value) in &request.mirrored {
        headers.append(name, value.clone());
    }
    headers.insert(VERSION_HEADER, HeaderValue::from_static(protocol::MODERN));
    headers.insert(METHOD_HEADER, HeaderValue::from_static(request.method));
    // A server in JavaScript would round a long number, and answer under another id.
    let is_long_number = request.id.get().len() > 15 && !request.id.get().starts_with('"');
    let id = if is_long_number { raw(&next_id()) } else { request.id.clone() };
    let body = request.encode(Era::Modern, &id, false);
    let response = transport.send(Method::POST, &request.caller, headers, body).await?;
    let replies = match request.method {
        "server/discover" => response.content.into_greeting(),
        _ => response.content.into_replies(),
    };
    PendingRequest::new(id, BackChannel::Closed).sent(Ok(replies))
}
