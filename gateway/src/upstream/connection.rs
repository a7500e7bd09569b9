//! An upstream whose transport and era are known.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use axum::http::{HeaderMap, HeaderValue, Method};
use bytes::Bytes;
use futures::{StreamExt, stream};
use identity::Caller;
use quick_cache::sync::Cache;
use serde_json::{Value, json};
use wire::raw;

use super::{
    Answer, Fault, Request,
    exchange::{Exchange, WayBack},
    http::{HttpLink, Replies},
    session::{self, Session},
    stdio::StdioLink,
};
use crate::{
    Person,
    protocol::{self, Era, METHOD_HEADER, VERSION_HEADER, meta},
};

/// Ids for requests that share a session or a process, where callers' own ids could collide.
static NEXT_ID: AtomicU64 = AtomicU64::new(1);

pub(super) enum Connection {
    ModernHttp(Arc<HttpLink>),
    /// The server keeps no sessions, so one handshake serves everyone.
    StatelessHttp(Arc<HttpLink>, Arc<Session>),
    /// A session for each person and set of client capabilities.
    SessionHttp(Arc<HttpLink>, Box<Cache<(Person, String), Arc<Session>>>),
    Stdio(Arc<StdioLink>, Era),
}

impl Connection {
    /// Finds the server's era, preferring the modern one. Also gives what it says about itself.
    pub(super) async fn over_http(
        link: &Arc<HttpLink>,
        caller: &Caller,
        max_sessions: usize,
    ) -> Result<(Self, Value), Fault> {
        let modern = Self::ModernHttp(Arc::clone(link));
        match modern.discover(caller).await {
            Ok(Some(greeting)) => return Ok((modern, greeting)),
            Err(fault @ Fault::Unavailable(_)) => return Err(fault),
            // Legacy servers refuse an unknown first request in every way imaginable.
            Ok(None) | Err(_) => {}
        }
        let (session, greeting) = Session::open(link, caller, None).await?;
        let link = Arc::clone(link);
        if session.has_id() {
            Ok((Self::SessionHttp(link, Cache::new(max_sessions).into()), greeting))
        } else {
            Ok((Self::StatelessHttp(link, session.into()), greeting))
        }
    }

    /// As [`Self::over_http`]. Some legacy servers exit or fall silent on `server/discover`, so a
    /// second try can leave it out.
    pub(super) async fn over_stdio(
        link: StdioLink,
        caller: &Caller,
        try_modern: bool,
    ) -> Result<(Self, Value), Fault> {
        let link = Arc::new(link);
        let modern = Self::Stdio(Arc::clone(&link), Era::Modern);
        if try_modern && let Some(greeting) = modern.discover(caller).await? {
            return Ok((modern, greeting));
        }
        let legacy = Self::Stdio(Arc::clone(&link), Era::Legacy);
        let (_, greeting) =
            session::read_greeting(legacy.ask(&session::initialize(caller, None)).await?)?;
        link.send(session::initialized());
        Ok((legacy, greeting))
    }

    /// `None` if the server does not speak the modern era.
    pub(super) async fn discover(&self, caller: &Caller) -> Result<Option<Value>, Fault> {
        let answer = self.ask(&Request::new(caller, "server/discover", &json!({}))).await?;
        let greeting = answer.body.ok().and_then(|result| serde_json::to_value(result).ok());
        Ok(greeting.filter(|greeting| {
            let versions = greeting.get("supportedVersions").and_then(Value::as_array);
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
            Self::Stdio(link, _) => link.ended().cancelled().await,
            _ => std::future::pending().await,
        }
    }

    pub(super) async fn ask(&self, request: &Request) -> Result<Answer, Fault> {
        self.open(request).await?.answer().await
    }

    pub(super) async fn open(&self, request: &Request) -> Result<Exchange, Fault> {
        match self {
            Self::ModernHttp(link) => open_modern(link, request).await,
            Self::StatelessHttp(link, session) => {
                Box::pin(open_legacy(link, session, request)).await
            }
            Self::SessionHttp(link, sessions) => {
                Box::pin(open_in_session(link, sessions, request)).await
            }
            Self::Stdio(link, era) => {
                let number = NEXT_ID.fetch_add(1, Ordering::Relaxed);
                let may_ask =
                    matches!(request.method, "tools/call" | "prompts/get" | "resources/read");
                let (id, person) = (raw(&number), may_ask.then(|| Person::of(&request.caller)));
                let replies = link.call(number, person, request.encode(*era, &id, true));
                Exchange::new(id, WayBack::Stdio(Arc::clone(link))).sent(replies)
            }
        }
    }

    /// Notifications about `uris`, or about list changes if there are none. Others may be mixed in.
    pub(super) async fn listen(&self, caller: &Caller, uris: &[String]) -> Result<Replies, Fault> {
        let subscriptions = uris
            .iter()
            .map(|uri| Request::new(caller, "resources/subscribe", &json!({ "uri": uri })));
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
                    &json!({ "notifications": wanted }),
                );
                let next = async |mut exchange: Exchange| {
                    Some((Ok(exchange.next().await.ok()?), exchange))
                };
                Ok(stream::unfold(self.open(&request).await?, next).boxed())
            }
            Self::Stdio(link, Era::Legacy) => {
                let announcements = link.announcements();
                for subscription in subscriptions.collect::<Vec<_>>() {
                    self.ask(&subscription).await?;
                }
                Ok(announcements.take_until(link.ended().clone().cancelled_owned()).boxed())
            }
            // A session has only one such stream, so each listener gets a session of its own.
            Self::StatelessHttp(link, _) | Self::SessionHttp(link, _) => {
                let session =
                    Arc::new(Session::open(link, caller, Some(&raw(&json!({})))).await?.0);
                for subscription in subscriptions.collect::<Vec<_>>() {
                    open_legacy(link, &session, &subscription).await?.answer().await?;
                }
                // Some servers send no headers until they have something to say.
                let link = Arc::clone(link);
                let (caller, headers) = (caller.clone(), session.headers.clone());
                let opening =
                    async move { link.send(Method::GET, &caller, headers, Bytes::new()).await };
                let replies = stream::once(opening)
                    .flat_map(|response| stream::iter(response.map(|r| r.replies)).flatten());
                Ok(replies.inspect(move |_| _ = &session).boxed())
            }
        }
    }
}

fn headers_for(link: &HttpLink, request: &Request, mut headers: HeaderMap) -> HeaderMap {
    if link.is_trusted() {
        headers.extend(request.context.clone());
    }
    headers
}

async fn open_modern(link: &HttpLink, request: &Request) -> Result<Exchange, Fault> {
    let mut headers = headers_for(link, request, request.mirrored.clone());
    headers.insert(VERSION_HEADER, HeaderValue::from_static(protocol::MODERN));
    headers.insert(METHOD_HEADER, HeaderValue::from_static(request.method));
    // A server in JavaScript would round a long number, and answer under another id.
    let is_long_number = request.id.get().len() > 15 && !request.id.get().starts_with('"');
    let id = if is_long_number {
        raw(&NEXT_ID.fetch_add(1, Ordering::Relaxed))
    } else {
        request.id.clone()
    };
    let body = request.encode(Era::Modern, &id, false);
    let response = link.send(Method::POST, &request.caller, headers, body).await?;
    Exchange::new(id, WayBack::Closed).sent(Ok(response.replies))
}

async fn open_legacy(
    link: &Arc<HttpLink>,
    session: &Arc<Session>,
    request: &Request,
) -> Result<Exchange, Fault> {
    let id = raw(&NEXT_ID.fetch_add(1, Ordering::Relaxed));
    let body = request.encode(Era::Legacy, &id, false);
    let way_back = WayBack::Http {
        link: Arc::clone(link),
        caller: request.caller.clone(),
        headers: session.headers.clone(),
        _session: Arc::clone(session),
    };
    let exchange = Exchange::new(id, way_back);
    let headers = headers_for(link, request, session.headers.clone());
    let response = link.send(Method::POST, &request.caller, headers, body).await;
    exchange.sent(response.map(|response| response.replies))
}

async fn open_in_session(
    link: &Arc<HttpLink>,
    sessions: &Cache<(Person, String), Arc<Session>>,
    request: &Request,
) -> Result<Exchange, Fault> {
    let capabilities = request.meta.get(meta::CAPABILITIES);
    let key = (Person::of(&request.caller), crate::audit::digest(capabilities));
    let attempt = async || {
        let opening = async {
            let opened = Session::open(link, &request.caller, capabilities).await;
            // However the handshake failed, the call itself was not sent.
            opened
                .map(|(session, _)| Arc::new(session))
                .map_err(|e| Fault::Unavailable(e.to_string()))
        };
        let session = sessions.get_or_insert_async(&key, opening).await?;
        let exchange = open_legacy(link, &session, request).await;
        if matches!(exchange, Err(Fault::SessionLost)) {
            sessions.remove_if(&key, |current| Arc::ptr_eq(current, &session));
        }
        exchange
    };
    match attempt().await {
        // The server turned the request away unread, so sending it again cannot run it twice.
        Err(Fault::SessionLost) => attempt().await,
        outcome => outcome,
    }
}
