//! The HTTP+SSE transport of protocol version 2024-11-05.
//!
//! A GET opens a session's event stream, whose first event names the address for the client's
//! messages. Everything that the server says arrives on that stream.

use std::sync::Arc;

use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header::COOKIE};
use bytes::Bytes;
use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use identity::Caller;

use super::{
    http::{Content, Events, HttpTransport},
    multiplexer::{self, Channel, ChannelKind, Multiplexer, Outgoing, OutgoingRequest},
};
use crate::{
    limits::FREE_BYTES,
    upstream::{Fault, fault::within, message::Reply},
};

struct Session {
    transport: Arc<HttpTransport>,
    multiplexer: Arc<Multiplexer>,
    /// Where messages are posted.
    endpoint: Uri,
    caller: Caller,
    cookies: Option<HeaderValue>,
}

/// Whether the server still knows a session.
enum SessionState {
    Known,
    Lost,
}

/// Opens a session for `caller`. Returns `None` if the server's reply is not of this transport.
pub(crate) async fn open(
    transport: &Arc<HttpTransport>,
    caller: &Caller,
    credentials: &HeaderMap,
) -> Result<Option<Channel>, Fault> {
    let response = match transport
        .send(Method::GET, caller, credentials.clone(), Bytes::new())
        .await
    {
        Err(Fault::Rejected(status)) if !matches!(status.as_u16(), 401 | 403) => return Ok(None),
        response => response?,
    };
    let cookies = response.cookies();
    let Content::Events(mut events) = response.content else { return Ok(None) };
    let endpoint = loop {
        let Some(event) = events.next().await? else { return Ok(None) };
        if event.name.as_deref() == Some("endpoint") {
            break transport.resolve(String::from_utf8_lossy(&event.data).trim())?;
        }
    };
    let (channel, multiplexer) = multiplexer::new(ChannelKind::Session);
    let session = Session {
        transport: Arc::clone(transport),
        multiplexer,
        endpoint,
        caller: caller.clone(),
        cookies,
    };
    tokio::spawn(session.run(events, credentials.clone()));
    Ok(Some(channel))
}

impl Session {
    async fn run(self, events: Box<Events>, credentials: HeaderMap) {
        let fault = tokio::select! {
            fault = self.read(events) => fault,
            fault = self.write(credentials) => fault,
            () = self.multiplexer.ended.cancelled() => stream_ended(),
        };
        self.multiplexer.end(&fault);
        self.multiplexer.mark_stopped(fault);
    }

    async fn read(&self, mut events: Box<Events>) -> Fault {
        loop {
            match events.next().await {
                Ok(Some(event)) if event.name.is_none() => {
                    let is_large = event.data.len() > FREE_BYTES;
                    match Reply::parse(event.data) {
                        // Hundreds of these can wait for each call, so they must be small.
                        Some(Reply::Notification { .. }) if is_large => {}
                        Some(reply) => self.multiplexer.route(reply),
                        None => {}
                    }
                }
                Ok(Some(_)) => {}
                Ok(None) => return stream_ended(),
                // Nothing says whose answer was too large.
                Err(fault) if self.multiplexer.open_calls() > 1 => {
                    return Fault::Broken(fault.to_string());
                }
                Err(fault) => return fault,
            }
        }
    }

    /// Posts messages until the server no longer knows the session. They are posted side by side,
    /// because some servers reply to a POST only once they have run it.
    async fn write(&self, mut credentials: HeaderMap) -> Fault {
        let mut posts = FuturesUnordered::new();
        let mut requests = 0_u64;
        loop {
            let outgoing = tokio::select! {
                Some(state) = posts.next() => match state {
                    SessionState::Known => continue,
                    SessionState::Lost => return stream_ended(),
                },
                outgoing = self.multiplexer.next_outgoing() => outgoing,
            };
            match outgoing {
                // The end of the handshake must arrive before the first call.
                Outgoing::Message(body) if requests == 1 => {
                    self.post_message(credentials.clone(), body).await;
                }
                Outgoing::Message(body) => {
                    posts.push(self.post_message(credentials.clone(), body).boxed());
                }
                Outgoing::Request(mut request) => {
                    requests += 1;
                    // A session outlives the credential that opened it.
                    credentials.extend(request.credentials);
                    request.credentials = credentials.clone();
                    posts.push(self.post_request(request).boxed());
                }
            }
        }
    }

    /// Posts a reply or a notification, whose fate changes nothing.
    async fn post_message(&self, credentials: HeaderMap, body: Bytes) -> SessionState {
        let _ = self.post(&self.caller, credentials, body).await;
        SessionState::Known
    }

    async fn post_request(&self, request: Box<OutgoingRequest>) -> SessionState {
        let OutgoingRequest { id, body, caller, credentials, context } = *request;
        let headers = self.transport.headers_for(&credentials, &context);
        match self.post(&caller, headers, body).await {
            // The call has a time-out of its own, which progress renews.
            Ok(()) | Err(Fault::TimedOut(_)) => SessionState::Known,
            Err(fault) => {
                let is_lost =
                    matches!(fault, Fault::Rejected(StatusCode::NOT_FOUND | StatusCode::GONE));
                self.multiplexer.fail(id, fault);
                if is_lost { SessionState::Lost } else { SessionState::Known }
            }
        }
    }

    async fn post(
        &self,
        caller: &Caller,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<(), Fault> {
        headers.extend(self.cookies.clone().map(|cookies| (COOKIE, cookies)));
        let posting =
            self.transport.send_to(self.endpoint.clone(), Method::POST, caller, headers, body);
        let response = within(self.transport.tuning().timeout_when_busy(), posting).await?;
        // An error status can come with the request's answer.
        if let Content::Messages(replies) = response.content
            && !response.status.is_success()
        {
            for reply in replies {
                self.multiplexer.route(reply);
            }
        }
        Ok(())
    }
}

fn stream_ended() -> Fault {
    Fault::Broken("its event stream has ended".into())
}
