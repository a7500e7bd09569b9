//! Connecting to an upstream, and finding its transport and era.

use std::{
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use axum::http::HeaderMap;
use identity::Caller;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::{
    Fault, Request,
    connection::Connection,
    fault::within,
    legacy::{
        session::{self, Session},
        sessions::UpstreamSessions,
    },
    transport::{http::HttpTransport, multiplexer::Channel, sse, stdio::Launcher},
};
use crate::{
    audit::Outcome,
    protocol::{Era, notification},
};

/// How long a process has to answer `server/discover` before it is also sent `initialize`. Some
/// legacy servers never answer a method that they do not know.
const STDIO_DISCOVERY: Duration = Duration::from_secs(2);

/// How an upstream is reached.
#[derive(Clone)]
pub(super) enum Connector {
    /// A server over HTTP, with its sessions. They outlive a connection, so that only the server
    /// can end them.
    Http(Arc<HttpTransport>, Arc<UpstreamSessions>),
    Command(Arc<Launcher>),
}

/// A connection, and what the server said about itself.
type Connected = (Connection, Value);

impl Connector {
    pub(super) fn http(transport: impl Into<Arc<HttpTransport>>) -> Self {
        let transport = transport.into();
        let sessions = UpstreamSessions::new(&transport);
        Self::Http(transport, sessions.into())
    }

    /// Makes the gateway's own connection, preferring the modern era. `messages` counts what a
    /// process writes.
    pub(super) async fn connect(
        &self,
        caller: &Caller,
        messages: Arc<AtomicU64>,
    ) -> Result<Connected, Fault> {
        match self {
            Self::Http(transport, sessions) => {
                let limit = transport.tuning().start_timeout;
                let connecting = timeout(limit, over_http(transport, sessions, caller));
                connecting.await.unwrap_or_else(|_| Err(Fault::Unavailable(too_slow(limit))))
            }
            Self::Command(launcher) => {
                let started = Instant::now();
                let first = start_process(launcher, caller, None, Arc::clone(&messages)).await;
                let Err(first @ Fault::ProcessFailed { .. }) = first else { return first };
                let was_slow = started.elapsed() >= launcher.tuning.load().start_timeout;
                // Some legacy servers exit or hang on `server/discover`.
                let second = start_process(launcher, caller, Some(Era::Legacy), messages).await;
                second.map_err(|second| if was_slow { first } else { second })
            }
        }
    }

    /// Starts a person's own process or HTTP+SSE session, for a server of a known era.
    pub(super) async fn connect_person(
        &self,
        caller: &Caller,
        credentials: &HeaderMap,
        era: Era,
    ) -> Result<Connection, Fault> {
        let (connection, _) = match self {
            Self::Http(transport, _) => {
                let opening = over_sse(transport, caller, credentials);
                let opened = within(transport.tuning().start_timeout, opening).await?;
                opened.ok_or(Fault::Unavailable("it no longer speaks HTTP+SSE".into()))?
            }
            Self::Command(launcher) => {
                start_process(launcher, caller, Some(era), Arc::default()).await?
            }
        };
        Ok(connection)
    }
}

async fn over_http(
    transport: &Arc<HttpTransport>,
    sessions: &Arc<UpstreamSessions>,
    caller: &Caller,
) -> Result<Connected, Fault> {
    let tuning = transport.tuning();
    // Some servers never answer what they do not know, so each try leaves time for the next.
    let try_limit = tuning.timeout.min(tuning.start_timeout / 2);
    let modern = Connection::ModernHttp(Arc::clone(transport));
    match within(try_limit, modern.discover(caller)).await {
        Ok(Some(server_info)) => return Ok((modern, server_info)),
        Err(
            fault @ (Fault::Unreachable(_)
            | Fault::Redirected(_)
            | Fault::ConnectTimedOut
            | Fault::Unavailable(_)
            | Fault::NotConnected(_)
            | Fault::RateLimited { .. }),
        ) => return Err(fault),
        Err(fault) if fault.retry_after().is_some() => return Err(fault),
        // Legacy servers refuse an unknown first request in every way imaginable.
        Ok(None) | Err(_) => {}
    }
    let transport = Arc::clone(transport);
    match Session::open(&transport, caller, None, None).await {
        Ok((session, server_info)) if session.has_id() => {
            Ok((Connection::SessionHttp(transport, Arc::clone(sessions)), server_info))
        }
        Ok((session, server_info)) => {
            Ok((Connection::StatelessHttp(transport, session.into()), server_info))
        }
        Err(refusal) if may_speak_sse(&refusal) => {
            match within(try_limit, over_sse(&transport, caller, &HeaderMap::new())).await {
                Ok(Some(connected)) => Ok(connected),
                Err(fault) if fault.outcome() != Outcome::OutcomeUnknown => Err(fault),
                // It is no HTTP+SSE server either, so the first refusal says more.
                Ok(None) | Err(_) => Err(refusal),
            }
        }
        Err(fault) => Err(fault),
    }
}

/// Whether an HTTP+SSE server could have failed a POST of `initialize` in this way.
fn may_speak_sse(refusal: &Fault) -> bool {
    match refusal {
        Fault::Rejected(status) => !matches!(status.as_u16(), 401 | 403),
        Fault::Failed { status, retry_at: None } => matches!(status.as_u16(), 500 | 501),
        Fault::Unavailable(_) | Fault::Broken(_) => true,
        _ => false,
    }
}

/// Opens an HTTP+SSE session. Returns `None` if the server does not speak that transport.
async fn over_sse(
    transport: &Arc<HttpTransport>,
    caller: &Caller,
    credentials: &HeaderMap,
) -> Result<Option<Connected>, Fault> {
    let Some(channel) = sse::open(transport, caller, credentials).await? else { return Ok(None) };
    initialize(&channel.into(), caller, credentials).await.map(Some)
}

/// Starts a process and waits for its handshake. Without an `era`, it finds out which is spoken.
async fn start_process(
    launcher: &Launcher,
    caller: &Caller,
    era: Option<Era>,
    messages: Arc<AtomicU64>,
) -> Result<Connected, Fault> {
    let started = launcher.start(caller, messages);
    let channel = Arc::new(started.map_err(|error| Fault::Unavailable(format!("{error:#}")))?);
    let handshake = async {
        match era {
            None => find_era(&channel, caller).await,
            Some(Era::Legacy) => initialize(&channel, caller, &HeaderMap::new()).await,
            Some(Era::Modern) => discover(&channel, caller)
                .await?
                .ok_or(Fault::Unavailable("it no longer speaks the modern protocol".into())),
        }
    };
    let limit = launcher.tuning.load().start_timeout;
    let cause = match timeout(limit, handshake).await {
        Ok(Ok(connected)) => return Ok(connected),
        Ok(Err(_)) if channel.ended().is_cancelled() => return Err(channel.close().await),
        Ok(Err(fault)) => fault.to_string(),
        Err(_) => too_slow(limit),
    };
    let last_lines = channel.close().await.last_lines().into();
    Err(Fault::ProcessFailed { cause: cause.into(), last_lines })
}

async fn find_era(channel: &Arc<Channel>, caller: &Caller) -> Result<Connected, Fault> {
    let discovered = timeout(STDIO_DISCOVERY, discover(channel, caller)).await;
    let is_silent = discovered.is_err();
    if let Some(connected) = discovered.unwrap_or(Ok(None))? {
        return Ok(connected);
    }
    let no_credentials = HeaderMap::new();
    let initialized = tokio::select! {
        initialized = initialize(channel, caller, &no_credentials) => initialized,
        never = keep_writing(channel), if is_silent => never,
    };
    match initialized {
        // A modern server that was only slow to start.
        Err(refusal @ Fault::Unavailable(_)) => discover(channel, caller).await?.ok_or(refusal),
        initialized => initialized,
    }
}

/// Sends a harmless notification now and then, and never returns. Old Python servers crash on
/// `server/discover`, but exit only when they have read another line.
async fn keep_writing<T>(channel: &Channel) -> T {
    loop {
        sleep(STDIO_DISCOVERY).await;
        channel.send(notification("notifications/cancelled", &json!({ "requestId": 0 })));
    }
}

async fn discover(channel: &Arc<Channel>, caller: &Caller) -> Result<Option<Connected>, Fault> {
    let modern = Connection::Channel(Arc::clone(channel), Era::Modern);
    Ok(modern.discover(caller).await?.map(|server_info| (modern, server_info)))
}

async fn initialize(
    channel: &Arc<Channel>,
    caller: &Caller,
    credentials: &HeaderMap,
) -> Result<Connected, Fault> {
    let legacy = Connection::Channel(Arc::clone(channel), Era::Legacy);
    let request = Request { credentials: credentials.clone(), ..session::initialize(caller, None) };
    let (_, server_info) = session::read_initialize_result(legacy.request(&request).await?)?;
    channel.send(session::initialized());
    Ok((legacy, server_info))
}

fn too_slow(limit: Duration) -> String {
    format!("it did not answer within {limit:?}; if it needs longer, raise `start_timeout_seconds`")
}
