//! A legacy server over HTTP: the handshake, and the session that it may open.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use arc_swap::ArcSwapOption;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header::AUTHORIZATION};
use bytes::Bytes;
use futures::{StreamExt, channel::mpsc, future::ready, stream};
use identity::Caller;
use serde_json::{Value, json};
use tokio::{sync::oneshot, time::Instant};
use tokio_util::task::AbortOnDropHandle;
use wire::{RawJson, RawObject, raw};

use crate::{
    protocol::{self, Era, VERSION_HEADER, capability_for, fallback_reply, notification},
    upstream::{
        Answer, Fault, Request,
        backoff::{Backoff, FIRST_PAUSE, LONGEST_PAUSE, LONGEST_WAIT},
        message::{self, Reply},
        pending::{BackChannel, PendingRequest, next_id},
        transport::http::{HttpTransport, Replies},
    },
};

/// How long to wait for a session's stream to open. Some servers send no headers until they have a
/// message.
const STREAM_OPENING: Duration = Duration::from_millis(300);
const LONGEST_STREAM_PAUSE: Duration = Duration::from_mins(2);

/// A session at a legacy server. It is ended upstream when the last user drops it.
pub(crate) struct Session {
    /// Its serial number, higher than every earlier session's and process's.
    pub(crate) number: u64,
    endpoint: SessionEndpoint,
    /// The session's open calls, oldest first, if its client can be asked questions.
    calls: Option<Arc<Mutex<Vec<Call>>>>,
    stream: Option<AbortOnDropHandle<()>>,
}

type Call = mpsc::Sender<Result<Reply, Fault>>;

#[derive(Clone)]
struct SessionEndpoint {
    transport: Arc<HttpTransport>,
    caller: Caller,
    /// The agreed version and, if there is one, the session's id.
    headers: HeaderMap,
    /// The person's latest credential, since a session outlives the one that opened it.
    credential: Arc<ArcSwapOption<HeaderValue>>,
}

impl Session {
    /// Performs the handshake. Returns the session and what the server said about itself.
    pub(crate) async fn open(
        transport: &Arc<HttpTransport>,
        caller: &Caller,
        capabilities: Option<&RawJson>,
        credential: Option<&HeaderValue>,
    ) -> Result<(Self, Value), Fault> {
        let endpoint = SessionEndpoint {
            transport: Arc::clone(transport),
            caller: caller.clone(),
            headers: HeaderMap::new(),
            credential: ArcSwapOption::from_pointee(credential.cloned()).into(),
        };
        let request = initialize(caller, capabilities);
        let body = request.encode(Era::Legacy, &request.id, false);
        let response = transport.send(Method::POST, caller, endpoint.headers(), body).await?;
        let mut session = Self { number: next_id(), endpoint, calls: None, stream: None };
        if let Some(id) = response.session {
            session.endpoint.headers.insert(wire::SESSION_HEADER, id);
        }

        let pending =
            PendingRequest::new(request.id, BackChannel::Closed).sent(Ok(response.replies))?;
        let (version, server_info) = read_initialize_result(pending.answer().await?)?;
        session.endpoint.headers.insert(VERSION_HEADER, HeaderValue::from_static(version));
        transport.send(Method::POST, caller, session.endpoint.headers(), initialized()).await?;
        Ok((session, server_info))
    }

    pub(crate) fn has_id(&self) -> bool {
        self.endpoint.headers.contains_key(wire::SESSION_HEADER)
    }

    /// Sends a request. The flag says whether the reply looks as if the server has lost the session.
    pub(crate) async fn send(
        self: &Arc<Self>,
        request: &Request,
    ) -> Result<(PendingRequest, bool), Fault> {
        let id = raw(&next_id());
        let body = request.encode(Era::Legacy, &id, false);
        let back_channel = BackChannel::Session(Arc::clone(self), request.caller.clone());
        let (pending, server_requests) = (PendingRequest::new(id, back_channel), self.join());
        if let Some(credential) = request.credentials.get(AUTHORIZATION).filter(|_| self.has_id()) {
            self.endpoint.credential.store(Some(credential.clone().into()));
        }
        let mut headers = self.endpoint.headers();
        headers.extend(self.endpoint.transport.headers_for(request));
        let response =
            self.endpoint.transport.send(Method::POST, &request.caller, headers, body).await;

        let may_be_lost = response.as_ref().is_ok_and(|response| response.may_have_lost_session);
        let replies = response.map(|response| match server_requests {
            None => response.replies,
            Some(server_requests) => {
                let own = response.replies.map(Some).chain(stream::iter([None]));
                let both = stream::select(own, server_requests.map(Some));
                both.scan((), |(), reply| ready(reply)).boxed()
            }
        });
        Ok((pending.sent(replies)?, may_be_lost))
    }

    /// Sends a reply or a cancellation.
    pub(crate) fn send_back(&self, caller: &Caller, message: Bytes) {
        self.endpoint.transport.send_later(Method::POST, caller, self.endpoint.headers(), message);
    }

    /// What the server says apart from any call. A session has only one such stream.
    pub(crate) fn notifications(self: Arc<Self>) -> Replies {
        let endpoint = self.endpoint.clone();
        let replies =
            stream::once(async move { stream::iter(endpoint.listen().await).flatten() }).flatten();
        let answer_requests = move |reply: &Result<Reply, Fault>| {
            if let Ok(Reply::ServerRequest { id, method, .. }) = reply {
                self.send_back(&self.endpoint.caller, fallback_reply(id, method));
            }
        };
        replies.inspect(answer_requests).boxed()
    }

    /// Keeps that stream open, because servers ping on it and end a session that does not answer.
    pub(crate) async fn keep_stream_open(&mut self, accepts_requests: bool) {
        self.calls = accepts_requests.then(Arc::default);
        let (opened, is_open) = oneshot::channel();
        let reading =
            self.endpoint.clone().read_stream(self.calls.clone().unwrap_or_default(), opened);
        self.stream = Some(AbortOnDropHandle::new(tokio::spawn(reading)));
        if accepts_requests {
            let _ = tokio::time::timeout(STREAM_OPENING, is_open).await;
        }
    }

    fn join(&self) -> Option<mpsc::Receiver<Result<Reply, Fault>>> {
        let mut calls = self.calls.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner);
        let (sender, receiver) = mpsc::channel(8);
        calls.retain(|call| !call.is_closed());
        calls.push(sender);
        Some(receiver)
    }
}

impl SessionEndpoint {
    fn headers(&self) -> HeaderMap {
        let mut headers = self.headers.clone();
        headers
            .extend(self.credential.load().as_deref().map(|value| (AUTHORIZATION, value.clone())));
        headers
    }

    async fn listen(&self) -> Result<Replies, Fault> {
        let response =
            self.transport.send(Method::GET, &self.caller, self.headers(), Bytes::new()).await?;
        if response.may_have_lost_session {
            return Err(Fault::Rejected(StatusCode::NOT_FOUND));
        }
        Ok(response.replies)
    }

    /// Reads the session's stream, and opens it again whenever it ends. Drops `opened` after the
    /// first try.
    async fn read_stream(self, calls: Arc<Mutex<Vec<Call>>>, opened: oneshot::Sender<()>) {
        let mut opened = Some(opened);
        let mut backoff = Backoff::new(FIRST_PAUSE, LONGEST_STREAM_PAUSE);
        loop {
            let (started, outcome) = (Instant::now(), self.listen().await);
            opened.take();
            match outcome {
                Ok(mut replies) => {
                    while let Some(Ok(reply)) = replies.next().await {
                        self.route_request(reply, &calls);
                        backoff.reset();
                    }
                    if started.elapsed() > LONGEST_PAUSE {
                        backoff.reset();
                    }
                    backoff.pause(Duration::ZERO).await;
                }
                // It offers no such stream, or has lost the session.
                Err(Fault::Rejected(status)) if status != StatusCode::UNAUTHORIZED => return,
                Err(fault) => backoff.pause(fault.wait_up_to(LONGEST_WAIT)).await,
            }
        }
    }

    /// Passes a request on the stream, which names no call, to the newest call. That is safe
    /// because a session is one person's.
    fn route_request(&self, reply: Reply, calls: &Mutex<Vec<Call>>) {
        let Reply::ServerRequest { id, method, .. } = &reply else { return };
        let (fallback, needs_person) =
            (fallback_reply(id, method), capability_for(method).is_some());
        let mut calls = calls.lock().unwrap_or_else(PoisonError::into_inner);
        let newest = calls.iter_mut().rfind(|call| needs_person && !call.is_closed());
        if newest.is_none_or(|call| call.try_send(Ok(reply)).is_err()) {
            self.transport.send_later(Method::POST, &self.caller, self.headers(), fallback);
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.has_id() {
            let endpoint = &self.endpoint;
            endpoint.transport.send_later(
                Method::DELETE,
                &endpoint.caller,
                endpoint.headers(),
                Bytes::new(),
            );
        }
    }
}

/// The `initialize` request. Without `capabilities`, it declares the gateway's own.
pub(crate) fn initialize(caller: &Caller, capabilities: Option<&RawJson>) -> Request {
    let params = RawObject::from([
        ("protocolVersion", raw(protocol::NEWEST_LEGACY)),
        ("clientInfo", raw(&protocol::implementation())),
    ]);
    let mut request = Request::new(caller, "initialize", params);
    let capabilities = capabilities.or(request.meta.get(protocol::meta::CAPABILITIES));
    request.params.set("capabilities", raw(&capabilities));
    request
}

pub(crate) fn initialized() -> Bytes {
    notification("notifications/initialized", &json!({}))
}

/// The agreed version, and the whole result.
pub(crate) fn read_initialize_result(answer: Answer) -> Result<(&'static str, Value), Fault> {
    let result = answer.body.map_err(|error| {
        Fault::Unavailable(format!("it refused `initialize`: {:.200}", error.to_json().get()))
    })?;
    let offered = result.text("protocolVersion").unwrap_or_default();
    let version =
        protocol::LEGACY.into_iter().find(|&known| known == offered).ok_or_else(|| {
            Fault::Unavailable(format!("it speaks the unknown protocol version `{offered:.40}`"))
        })?;
    Ok((version, message::server_info(&result)?))
}
