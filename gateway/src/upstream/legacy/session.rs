//! A legacy server over HTTP: the handshake, and the session that it may open.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use arc_swap::ArcSwapOption;
use axum::http::{
    HeaderMap, HeaderValue, Method, StatusCode,
    header::{AUTHORIZATION, COOKIE},
};
use bytes::Bytes;
use futures::{StreamExt, channel::mpsc, future::ready, stream};
use identity::Caller;
use serde_json::{Value, json};
use tokio::{sync::oneshot, time::Instant};
use tokio_util::task::AbortOnDropHandle;
use wire::{RawJson, RawObject, raw};

use super::resumption::ResumableReply;
use crate::{
    protocol::{self, Era, VERSION_HEADER, capability_for, fallback_reply, notification},
    upstream::{
        Answer, Fault, Request,
        backoff::{Backoff, FIRST_PAUSE, LONGEST_PAUSE, LONGEST_WAIT},
        message::{self, Reply, numeric_id},
        pending::{BackChannel, PendingRequest, next_id},
        transport::{
            Replies,
            http::{Content, HttpTransport},
        },
    },
};

/// How long to wait for a session's stream to open. Some servers send no headers until they have a
/// message.
const STREAM_OPENING: Duration = Duration::from_millis(300);
/// An early name of 2024-11-05, which the TypeScript SDK's client still accepts.
const DRAFT_VERSION: &str = "2024-10-07";
const LONGEST_STREAM_PAUSE: Duration = Duration::from_mins(2);

/// A session at a legacy server. It is ended upstream when the last user drops it.
pub(crate) struct Session {
    /// Its serial number, higher than every earlier session's and process's.
    pub(crate) number: u64,
    endpoint: SessionEndpoint,
    /// The session's open calls, oldest first, if its stream is kept open.
    calls: Option<Arc<Mutex<Vec<Call>>>>,
    stream: Option<AbortOnDropHandle<()>>,
}

/// An open call, for what the session's stream has to say to it.
struct Call {
    id: u64,
    may_need_input: bool,
    replies: mpsc::Sender<Result<Reply, Fault>>,
}

#[derive(Clone)]
struct SessionEndpoint {
    transport: Arc<HttpTransport>,
    caller: Caller,
    /// The agreed version and, if there is one, the session's id and cookies.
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
        if let Some(id) = response.headers.get(wire::SESSION_HEADER) {
            session.endpoint.headers.insert(wire::SESSION_HEADER, id.clone());
            session.endpoint.headers.extend(response.cookies().map(|all| (COOKIE, all)));
        }

        let replies = Ok(response.content.into_greeting());
        let pending = PendingRequest::new(request.id, BackChannel::Closed).sent(replies)?;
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
        let number = next_id();
        let id = raw(&number);
        let body = request.encode(Era::Legacy, &id, false);
        let back_channel = BackChannel::Session(Arc::clone(self), request.caller.clone());
        let pending = PendingRequest::new(id, back_channel);
        let from_stream = self.join(number, request);
        if let Some(credential) = request.credentials.get(AUTHORIZATION).filter(|_| self.has_id()) {
            self.endpoint.credential.store(Some(credential.clone().into()));
        }
        let (transport, caller) = (&self.endpoint.transport, &request.caller);
        let mut headers = self.endpoint.headers();
        headers.extend(transport.headers_for(&request.credentials, &request.context));
        let response = transport.send(Method::POST, caller, headers.clone(), body).await;

        let may_be_lost = response.as_ref().is_ok_and(|response| response.may_have_lost_session);
        let replies = response.map(|response| {
            let is_deferred = response.status == StatusCode::ACCEPTED;
            let own = match response.content {
                Content::Events(events) => {
                    let (transport, caller) = (Arc::clone(transport), caller.clone());
                    ResumableReply { transport, caller, headers, id: number, events }.into_replies()
                }
                content @ Content::Messages(_) => content.into_replies(),
            };
            match from_stream {
                None => own,
                // Some servers only accept a request, and answer it on the session's stream.
                Some(from_stream) if is_deferred => own.chain(from_stream).boxed(),
                Some(from_stream) => {
                    let own = own.map(Some).chain(stream::iter([None]));
                    let both = stream::select(own, from_stream.map(Some));
                    both.scan((), |(), reply| ready(reply)).boxed()
                }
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
    pub(crate) async fn keep_stream_open(&mut self) {
        let calls = Arc::clone(self.calls.insert(Arc::default()));
        let (opened, is_open) = oneshot::channel();
        let reading = self.endpoint.clone().read_stream(calls, opened);
        self.stream = Some(AbortOnDropHandle::new(tokio::spawn(reading)));
        let _ = tokio::time::timeout(STREAM_OPENING, is_open).await;
    }

    fn join(&self, id: u64, request: &Request) -> Option<mpsc::Receiver<Result<Reply, Fault>>> {
        let mut calls = self.calls.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner);
        let (replies, receiver) = mpsc::channel(8);
        calls.retain(|call| !call.replies.is_closed());
        calls.push(Call { id, may_need_input: request.may_need_input(), replies });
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
        Ok(response.content.into_replies())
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
                        self.route(reply, &calls);
                        backoff.reset();
                    }
                    if started.elapsed() > LONGEST_PAUSE {
                        backoff.reset();
                    }
                    backoff.pause(Duration::ZERO).await;
                }
                // It offers no such stream, or has lost the session.
                Err(Fault::Rejected(status)) if status != StatusCode::UNAUTHORIZED => return,
                Err(Fault::NotConnected(_)) => return,
                Err(fault) => backoff.pause(fault.wait_up_to(LONGEST_WAIT)).await,
            }
        }
    }

    /// Passes a message on the stream to its call. A request names none, and goes to the newest.
    /// That is safe because a session is one person's.
    fn route(&self, reply: Reply, calls: &Mutex<Vec<Call>>) {
        let mut calls = calls.lock().unwrap_or_else(PoisonError::into_inner);
        let mut open = calls.iter_mut().filter(|call| !call.replies.is_closed());
        match &reply {
            Reply::Answer { id, .. } => {
                if let Some(call) = open.find(|call| Some(call.id) == numeric_id(id)) {
                    let _ = call.replies.try_send(Ok(reply));
                }
            }
            Reply::ServerRequest { id, method, .. } => {
                let fallback = fallback_reply(id, method);
                let newest =
                    open.rfind(|call| call.may_need_input && capability_for(method).is_some());
                if newest.is_none_or(|call| call.replies.try_send(Ok(reply)).is_err()) {
                    self.transport.send_later(Method::POST, &self.caller, self.headers(), fallback);
                }
            }
            Reply::Notification { .. } => {}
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
    let version = protocol::LEGACY
        .into_iter()
        .chain([DRAFT_VERSION])
        .find(|&known| known == offered)
        .ok_or_else(|| {
            Fault::Unavailable(format!("it speaks the unknown protocol version `{offered:.40}`"))
        })?;
    Ok((version, message::server_info(&result)?))
}
