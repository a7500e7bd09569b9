//! An upstream whose transport and era are known.

use std::{sync::Arc, time::Duration};

use axum::http::{HeaderValue, Method};
use futures::{StreamExt, stream};
use identity::Caller;
use serde_json::{Value, json};
use tokio::time::timeout;
use wire::{RawObject, raw};

use super::{
    Answer, Fault, Request,
    fault::within,
    legacy::{
        session::{self, Session},
        sessions::UpstreamSessions,
    },
    message,
    pending::{BackChannel, PendingRequest, next_id},
    transport::{
        http::{HttpTransport, Replies},
        stdio::StdioTransport,
    },
};
use crate::protocol::{self, Era, METHOD_HEADER, VERSION_HEADER};

/// How long a process has to answer `server/discover`. Some legacy servers never answer a method
/// that they do not know.
const STDIO_DISCOVERY: Duration = Duration::from_secs(2);

/// A way to send requests to an upstream.
pub(super) enum Connection {
    ModernHttp(Arc<HttpTransport>),
    /// The server keeps no sessions, so one handshake serves everyone.
    StatelessHttp(Arc<HttpTransport>, Arc<Session>),
    SessionHttp(Arc<HttpTransport>, Arc<UpstreamSessions>),
    Stdio(Arc<StdioTransport>, Era),
}

impl Connection {
    /// Finds the server's era, preferring the modern one. Also gives what it says about itself.
    pub(super) async fn over_http(
        transport: &Arc<HttpTransport>,
        sessions: &Arc<UpstreamSessions>,
        caller: &Caller,
    ) -> Result<(Self, Value), Fault> {
        let modern = Self::ModernHttp(Arc::clone(transport));
        match modern.discover(caller).await {
            Ok(Some(server_info)) => return Ok((modern, server_info)),
            Err(
                fault @ (Fault::Unreachable(_)
                | Fault::ConnectTimedOut
                | Fault::Unavailable(_)
                | Fault::RateLimited { .. }),
            ) => return Err(fault),
            Err(fault) if fault.retry_after().is_some() => return Err(fault),
            // Legacy servers refuse an unknown first request in every way imaginable.
            Ok(None) | Err(_) => {}
        }
        let (session, server_info) = Session::open(transport, caller, None, None).await?;
        let transport = Arc::clone(transport);
        if session.has_id() {
            Ok((Self::SessionHttp(transport, Arc::clone(sessions)), server_info))
        } else {
            Ok((Self::StatelessHttp(transport, session.into()), server_info))
        }
    }

    /// Finds the era of a process, as [`Self::over_http`] does. Some legacy servers exit on
    /// `server/discover`, so a second try can leave it out.
    pub(super) async fn over_stdio(
        transport: StdioTransport,
        caller: &Caller,
        try_modern: bool,
    ) -> Result<(Self, Value), Fault> {
        let transport = Arc::new(transport);
        let modern = Self::Stdio(Arc::clone(&transport), Era::Modern);
        if try_modern
            && let Ok(discovered) = timeout(STDIO_DISCOVERY, modern.discover(caller)).await
            && let Some(server_info) = discovered?
        {
            return Ok((modern, server_info));
        }
        let legacy = Self::Stdio(Arc::clone(&transport), Era::Legacy);
        match session::read_initialize_result(
            legacy.request(&session::initialize(caller, None)).await?,
        ) {
            Ok((_, server_info)) => {
                transport.send(session::initialized());
                Ok((legacy, server_info))
            }
            // A modern server that was only slow to start.
            Err(refusal) => modern
                .discover(caller)
                .await?
                .map(|server_info| (modern, server_info))
                .ok_or(refusal),
        }
    }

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
            Self::Stdio(_, era) => *era,
        }
    }

    /// Returns when the connection can never work again.
    pub(super) async fn ended(&self) {
        match self {
            Self::Stdio(transport, _) => transport.ended().cancelled().await,
            _ => std::future::pending().await,
        }
    }

    /// Stops its process, if it has one, and waits until that is gone.
    pub(super) async fn close(&self) {
        if let Self::Stdio(transport, _) = self {
            transport.stop().await;
        }
    }

    pub(super) fn is_process(&self) -> bool {
        matches!(self, Self::Stdio(..))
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
            Self::Stdio(transport, era) => {
                let number = next_id();
                let id = raw(&number);
                let replies = transport.call(number, request, request.encode(*era, &id, true));
                PendingRequest::new(id, BackChannel::Stdio(Arc::clone(transport))).sent(replies)
            }
        }
    }

    /// Notifications about `uris`, or about list changes if there are none. Others may be mixed in.
    pub(super) async fn listen(&self, caller: &Caller, uris: &[String]) -> Result<Replies, Fault> {
        let subscriptions = uris
            .iter()
            .map(|uri| Request::new(caller, "resources/subscribe", [("uri", raw(uri))].into()));
        match self {
            Self::ModernHttp(_) | Self::Stdio(_, Era::Modern) => {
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
            Self::Stdio(transport, Era::Legacy) => {
                let notifications = transport.notifications();
                for subscription in subscriptions.collect::<Vec<_>>() {
                    self.request(&subscription).await?;
                }
                Ok(notifications.take_until(transport.ended().clone().cancelled_owned()).boxed())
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
    let mut headers = transport.headers_for(request);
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
    PendingRequest::new(id, BackChannel::Closed).sent(Ok(response.replies))
}
