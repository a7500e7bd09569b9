//! A legacy server over HTTP: the handshake, and the session that it may open.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use axum::http::{HeaderMap, HeaderValue, Method, header::AUTHORIZATION};
use bytes::Bytes;
use futures::{StreamExt, channel::mpsc, stream};
use identity::Caller;
use serde_json::{Value, json};
use tokio::{sync::oneshot, time::Instant};
use tokio_util::task::AbortOnDropHandle;
use wire::{RawJson, raw};

use super::{
    Answer, Fault, Request,
    exchange::{Exchange, WayBack, next_id},
    http::{HttpLink, Replies},
    message::Reply,
};
use crate::protocol::{self, Era, VERSION_HEADER, notification, stand_in_reply};

/// Some servers send no headers until they have something to say.
const STREAM_OPENING: Duration = Duration::from_millis(300);

/// Ends the session upstream when the last user drops it.
pub(super) struct Session {
    line: Line,
    /// The session's open calls, oldest first.
    calls: Arc<Mutex<Vec<Call>>>,
    questions: Option<AbortOnDropHandle<()>>,
}

type Call = mpsc::Sender<Result<Reply, Fault>>;

#[derive(Clone)]
struct Line {
    link: Arc<HttpLink>,
    caller: Caller,
    /// The agreed version and, if there are any, the session's id and the credential that opened it.
    headers: HeaderMap,
}

impl Session {
    /// Also gives what the server said about itself.
    pub(super) async fn open(
        link: &Arc<HttpLink>,
        caller: &Caller,
        capabilities: Option<&RawJson>,
        credential: Option<&HeaderValue>,
    ) -> Result<(Self, Value), Fault> {
        let headers: HeaderMap =
            credential.map(|value| (AUTHORIZATION, value.clone())).into_iter().collect();
        let hello = initialize(caller, capabilities);
        let body = hello.encode(Era::Legacy, &hello.id, false);
        let response = link.send(Method::POST, caller, headers.clone(), body).await?;
        let line = Line { link: Arc::clone(link), caller: caller.clone(), headers };
        let mut session = Self { line, calls: Arc::default(), questions: None };
        if let Some(id) = response.session {
            session.line.headers.insert(wire::SESSION_HEADER, id);
        }

        let exchange = Exchange::new(hello.id, WayBack::Closed).sent(Ok(response.replies))?;
        let (version, greeting) = read_greeting(exchange.answer().await?)?;
        session.line.headers.insert(VERSION_HEADER, HeaderValue::from_static(version));
        link.send(Method::POST, caller, session.line.headers.clone(), initialized()).await?;
        Ok((session, greeting))
    }

    pub(super) fn has_id(&self) -> bool {
        self.line.headers.contains_key(wire::SESSION_HEADER)
    }

    /// Sends a request. The flag says whether the reply looks as if the server has lost the session.
    pub(super) async fn send(
        self: &Arc<Self>,
        request: &Request,
    ) -> Result<(Exchange, bool), Fault> {
        let id = raw(&next_id());
        let body = request.encode(Era::Legacy, &id, false);
        let way_back = WayBack::Session(Arc::clone(self), request.caller.clone());
        let (exchange, questions) = (Exchange::new(id, way_back), self.join());
        let mut headers = self.line.headers.clone();
        headers.extend(self.line.link.headers_for(request));
        let response = self.line.link.send(Method::POST, &request.caller, headers, body).await;

        let in_doubt = response.as_ref().is_ok_and(|response| response.doubts_session);
        let replies = response.map(|response| match questions {
            None => response.replies,
            Some(questions) => {
                let own = response.replies.map(Some).chain(stream::iter([None]));
                let both = stream::select(own, questions.map(Some));
                both.scan((), |(), reply| std::future::ready(reply)).boxed()
            }
        });
        Ok((exchange.sent(replies)?, in_doubt))
    }

    /// Sends a reply or a cancellation.
    pub(super) fn say(&self, caller: &Caller, message: Bytes) {
        self.line.link.send_later(Method::POST, caller, self.line.headers.clone(), message);
    }

    /// What the server says apart from any call. A session has only one such stream.
    pub(super) fn announcements(self: Arc<Self>) -> Replies {
        let line = self.line.clone();
        let replies =
            stream::once(async move { stream::iter(line.listen().await).flatten() }).flatten();
        replies.inspect(move |_| _ = &self).boxed()
    }

    /// Servers also ask questions on that stream, naming no call. They go to the newest one, which
    /// is safe because a session is one person's.
    pub(super) async fn take_questions(mut self) -> Self {
        let (line, calls) = (self.line.clone(), Arc::clone(&self.calls));
        let (opened, is_open) = oneshot::channel::<()>();
        self.questions = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            let mut opened = Some(opened);
            while let Ok(mut replies) = line.listen().await {
                let started = Instant::now();
                opened.take();
                while let Some(Ok(reply)) = replies.next().await {
                    let Reply::Question { id, method, .. } = &reply else { continue };
                    let unheard = stand_in_reply(id, method);
                    let mut calls = calls.lock().unwrap_or_else(PoisonError::into_inner);
                    let newest = calls.iter_mut().rfind(|call| !call.is_closed());
                    if newest.is_none_or(|call| call.try_send(Ok(reply)).is_err()) {
                        line.link.send_later(
                            Method::POST,
                            &line.caller,
                            line.headers.clone(),
                            unheard,
                        );
                    }
                }
                // One that ends at once is one that the server does not really offer.
                if started.elapsed() < Duration::from_secs(5) {
                    return;
                }
            }
        })));
        let _ = tokio::time::timeout(STREAM_OPENING, is_open).await;
        self
    }

    fn join(&self) -> Option<mpsc::Receiver<Result<Reply, Fault>>> {
        self.questions.as_ref()?;
        let (sender, receiver) = mpsc::channel(8);
        let mut calls = self.calls.lock().unwrap_or_else(PoisonError::into_inner);
        calls.retain(|call| !call.is_closed());
        calls.push(sender);
        Some(receiver)
    }
}

impl Line {
    async fn listen(&self) -> Result<Replies, Fault> {
        Ok(self
            .link
            .send(Method::GET, &self.caller, self.headers.clone(), Bytes::new())
            .await?
            .replies)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.has_id() {
            let Line { link, caller, headers } = &self.line;
            link.send_later(Method::DELETE, caller, headers.clone(), Bytes::new());
        }
    }
}

/// Without `capabilities`, it declares the gateway's own.
pub(super) fn initialize(caller: &Caller, capabilities: Option<&RawJson>) -> Request {
    let params = json!({ "protocolVersion": protocol::NEWEST_LEGACY, "clientInfo": protocol::implementation() });
    let mut request = Request::new(caller, "initialize", &params);
    let capabilities = capabilities.or(request.meta.get(protocol::meta::CAPABILITIES));
    request.params.set("capabilities", raw(&capabilities));
    request
}

pub(super) fn initialized() -> Bytes {
    notification("notifications/initialized", &json!({}))
}

/// The agreed version, and the whole result.
pub(super) fn read_greeting(answer: Answer) -> Result<(&'static str, Value), Fault> {
    let result = answer.body.map_err(|error| {
        Fault::Unavailable(format!("it refused `initialize`: {:.200}", error.to_json().get()))
    })?;
    let offered = result.text("protocolVersion").unwrap_or_default();
    let version =
        protocol::LEGACY.into_iter().find(|&known| known == offered).ok_or_else(|| {
            Fault::Unavailable(format!("it speaks the unknown protocol version `{offered:.40}`"))
        })?;
    Ok((version, serde_json::to_value(&result).unwrap_or_default()))
}
