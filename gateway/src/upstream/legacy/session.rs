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
    protocol::{self, Era, VERSION_HEADER, capability_for, notification, stand_in_reply},
    upstream::{
        Answer, Fault, Request,
        backoff::{Backoff, FIRST_PAUSE, LONGEST_PAUSE, LONGEST_WAIT},
        message::{self, Reply},
        pending::{BackChannel, PendingRequest, next_id},
        transport::http::{HttpLink, Replies},
    },
};

/// Some servers send no headers until they have something to say.
const STREAM_OPENING: Duration = Duration::from_millis(300);
const LONGEST_STREAM_PAUSE: Duration = Duration::from_mins(2);

/// Ends the session upstream when the last user drops it.
pub(crate) struct Session {
    /// Higher than that of every session and process before it.
    pub(crate) number: u64,
    endpoint: SessionEndpoint,
    /// The session's open calls, oldest first, if its client can be asked questions.
    calls: Option<Arc<Mutex<Vec<Call>>>>,
    stream: Option<AbortOnDropHandle<()>>,
}

type Call = mpsc::Sender<Result<Reply, Fault>>;

#[derive(Clone)]
struct SessionEndpoint {
    link: Arc<HttpLink>,
    caller: Caller,
    /// The agreed version and, if there is one, the session's id.
    headers: HeaderMap,
    /// The person's latest, since a session outlives the credential that opened it.
    credential: Arc<ArcSwapOption<HeaderValue>>,
}

impl Session {
    /// Also gives what the server said about itself.
    pub(crate) async fn open(
        link: &Arc<HttpLink>,
        caller: &Caller,
        capabilities: Option<&RawJson>,
        credential: Option<&HeaderValue>,
    ) -> Result<(Self, Value), Fault> {
        let endpoint = SessionEndpoint {
            link: Arc::clone(link),
            caller: caller.clone(),
            headers: HeaderMap::new(),
            credential: ArcSwapOption::from_pointee(credential.cloned()).into(),
        };
        let hello = initialize(caller, capabilities);
        let body = hello.encode(Era::Legacy, &hello.id, false);
        let response = link.send(Method::POST, caller, endpoint.headers(), body).await?;
        let mut session = Self { number: next_id(), endpoint, calls: None, stream: None };
        if let Some(id) = response.session {
            session.endpoint.headers.insert(wire::SESSION_HEADER, id);
        }

        let pending =
            PendingRequest::new(hello.id, BackChannel::Closed).sent(Ok(response.replies))?;
        let (version, greeting) = read_greeting(pending.answer().await?)?;
        session.endpoint.headers.insert(VERSION_HEADER, HeaderValue::from_static(version));
        link.send(Method::POST, caller, session.endpoint.headers(), initialized()).await?;
        Ok((session, greeting))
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
        let (pending, questions) = (PendingRequest::new(id, back_channel), self.join());
        if let Some(credential) = request.credentials.get(AUTHORIZATION).filter(|_| self.has_id()) {
            self.endpoint.credential.store(Some(credential.clone().into()));
        }
        let mut headers = self.endpoint.headers();
        headers.extend(self.endpoint.link.headers_for(request));
        let response = self.endpoint.link.send(Method::POST, &request.caller, headers, body).await;

        let may_be_lost = response.as_ref().is_ok_and(|response| response.may_have_lost_session);
        let replies = response.map(|response| match questions {
            None => response.replies,
            Some(questions) => {
                let own = response.replies.map(Some).chain(stream::iter([None]));
                let both = stream::select(own, questions.map(Some));
                both.scan((), |(), reply| ready(reply)).boxed()
            }
        });
        Ok((pending.sent(replies)?, may_be_lost))
    }

    /// Sends a reply or a cancellation.
    pub(crate) fn say(&self, caller: &Caller, message: Bytes) {
        self.endpoint.link.send_later(Method::POST, caller, self.endpoint.headers(), message);
    }

    /// What the server says apart from any call. A session has only one such stream.
    pub(crate) fn announcements(self: Arc<Self>) -> Replies {
        let endpoint = self.endpoint.clone();
        let replies =
            stream::once(async move { stream::iter(endpoint.listen().await).flatten() }).flatten();
        let answer_questions = move |reply: &Result<Reply, Fault>| {
            if let Ok(Reply::Question { id, method, .. }) = reply {
                self.say(&self.endpoint.caller, stand_in_reply(id, method));
            }
        };
        replies.inspect(answer_questions).boxed()
    }

    /// Keeps that stream open, because servers ping on it and end a session that does not answer.
    pub(crate) async fn keep_stream_open(&mut self, takes_questions: bool) {
        self.calls = takes_questions.then(Arc::default);
        let (opened, is_open) = oneshot::channel();
        let attending =
            self.endpoint.clone().read_stream(self.calls.clone().unwrap_or_default(), opened);
        self.stream = Some(AbortOnDropHandle::new(tokio::spawn(attending)));
        if takes_questions {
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
            self.link.send(Method::GET, &self.caller, self.headers(), Bytes::new()).await?;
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
                        self.pass_on(reply, &calls);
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

    /// A question on the stream names no call. It goes to the newest one, which is safe because a
    /// session is one person's.
    fn pass_on(&self, reply: Reply, calls: &Mutex<Vec<Call>>) {
        let Reply::Question { id, method, .. } = &reply else { return };
        let (unheard, needs_person) =
            (stand_in_reply(id, method), capability_for(method).is_some());
        let mut calls = calls.lock().unwrap_or_else(PoisonError::into_inner);
        let newest = calls.iter_mut().rfind(|call| needs_person && !call.is_closed());
        if newest.is_none_or(|call| call.try_send(Ok(reply)).is_err()) {
            self.link.send_later(Method::POST, &self.caller, self.headers(), unheard);
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.has_id() {
            let endpoint = &self.endpoint;
            endpoint.link.send_later(
                Method::DELETE,
                &endpoint.caller,
                endpoint.headers(),
                Bytes::new(),
            );
        }
    }
}

/// Without `capabilities`, it declares the gateway's own.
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
pub(crate) fn read_greeting(answer: Answer) -> Result<(&'static str, Value), Fault> {
    let result = answer.body.map_err(|error| {
        Fault::Unavailable(format!("it refused `initialize`: {:.200}", error.to_json().get()))
    })?;
    let offered = result.text("protocolVersion").unwrap_or_default();
    let version =
        protocol::LEGACY.into_iter().find(|&known| known == offered).ok_or_else(|| {
            Fault::Unavailable(format!("it speaks the unknown protocol version `{offered:.40}`"))
        })?;
    Ok((version, message::greeting(&result)?))
}
