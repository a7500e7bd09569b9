//! Streamable HTTP to an upstream.
//!
//! This is hyper, not reqwest: on the path of every call, and without redirects or proxies.

mod pool;
mod reply_body;
mod status;

use std::{sync::Arc, time::Duration};

use axum::{
    body::Body,
    http::{HeaderMap, HeaderValue, Method, Request, StatusCode, Uri, header},
};
use bytes::Bytes;
use futures::{StreamExt, future::ready, stream, stream::BoxStream};
use http_body_util::Full;
use identity::{Caller, Profile};
use pool::Pool;
use reply_body::ReplyReader;
use status::single_reply;

use crate::{
    auth::upstream_tokens::ServerTokens,
    config::HttpTarget,
    limits::{PerUserSemaphore, PersonKey, ReplyBudget},
    protocol::SESSION_HEADER,
    upstream::{self, Fault, Tuning, message::Reply, spec::SharedTuning},
};

const USUAL_HEADERS: usize = 12;
const BACKGROUND_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) type Replies = BoxStream<'static, Result<Reply, Fault>>;

pub(crate) struct HttpTransport {
    pool: Arc<Pool>,
    target: HttpTarget,
    tokens: Option<ServerTokens>,
    tuning: SharedTuning,
    replies: PerUserSemaphore,
}

pub(crate) struct Response {
    pub(crate) session: Option<HeaderValue>,
    pub(crate) replies: Replies,
    /// Whether this may be the server saying that it does not know the session.
    pub(crate) may_have_lost_session: bool,
}

impl HttpTransport {
    pub(crate) fn new(
        target: HttpTarget,
        tokens: Option<ServerTokens>,
        tuning: SharedTuning,
        replies: PerUserSemaphore,
    ) -> anyhow::Result<Self> {
        Ok(Self { pool: Pool::start(&target.url)?, target, tokens, tuning, replies })
    }

    pub(crate) fn tuning(&self) -> Tuning {
        **self.tuning.load()
    }

    /// The caller's credentials, and what only a trusted upstream may know of a request.
    pub(crate) fn headers_for(&self, request: &upstream::Request) -> HeaderMap {
        let mut headers = HeaderMap::with_capacity(USUAL_HEADERS);
        add(&mut headers, &request.credentials);
        if self.tokens.is_some() {
            for (name, value) in &request.context {
                headers.insert(name, value.clone());
            }
        }
        headers
    }

    pub(crate) async fn send(
        &self,
        method: Method,
        caller: &Caller,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response, Fault> {
        let in_session = headers.contains_key(SESSION_HEADER);
        headers.insert(header::ACCEPT, HeaderValue::from_static(wire::ACCEPT_BOTH));
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        // The caller's own credential takes the place of the one that reads the catalog.
        let personal = headers.remove(header::AUTHORIZATION);
        add(&mut headers, &self.target.headers);
        if let Some(credential) = personal {
            headers.insert(header::AUTHORIZATION, credential);
        }
        if let Some(tokens) = &self.tokens {
            let token =
                tokens.authorization(caller).map_err(|e| Fault::Unavailable(e.to_string()))?;
            headers.insert(header::AUTHORIZATION, token);
        }
        let mut request = Request::new(Full::new(body));
        *request.method_mut() = method;
        *request.uri_mut() =
            self.target.url.path_and_query().cloned().map(Uri::from).unwrap_or_default();
        *request.headers_mut() = headers;

        let (mut parts, body) = self.pool.send(request).await?.into_parts();
        let tuning = self.tuning();
        let budget = ReplyBudget::new(&self.replies, PersonKey::of(caller), tuning.replies);
        // Half, so that a caller is told of the lack of room and not of a silent server.
        let body = ReplyReader::new(body, budget, tuning.replies.largest, tuning.timeout / 2);

        let mut may_have_lost_session = false;
        let replies = if parts.status.is_success() && wire::is_event_stream(&parts.headers) {
            body.events().filter_map(|event| ready(event.map(Reply::parse).transpose())).boxed()
        } else {
            let body = body.whole().await?;
            // The protocol says 404, but many servers answer 400 and name the session.
            may_have_lost_session = in_session
                && (parts.status == 404
                    || (parts.status == 400
                        && String::from_utf8_lossy(&body).to_lowercase().contains("session")));
            match single_reply(&parts, &body) {
                Err(fault) if !may_have_lost_session => return Err(fault),
                reply => stream::iter(reply.transpose()).boxed(),
            }
        };
        Ok(Response {
            session: parts.headers.remove(SESSION_HEADER),
            replies,
            may_have_lost_session,
        })
    }

    /// Passes on a browser's request for a page. `path` starts with `/`, and stands beside `/mcp`.
    pub(crate) async fn page(
        &self,
        person: &Profile,
        path: &str,
        mut request: Request<Full<Bytes>>,
    ) -> Result<hyper::Response<Body>, Fault> {
        let unusable = |error: &dyn std::fmt::Display| Fault::Unavailable(error.to_string());
        let tokens = self.tokens.as_ref().ok_or(Fault::Rejected(StatusCode::NOT_FOUND))?;
        let (base, endpoint) =
            self.target.url.path().trim_end_matches('/').rsplit_once('/').unwrap_or_default();
        if path.split(['/', '?']).nth(1) == Some(endpoint) && !endpoint.is_empty() {
            return Err(Fault::Rejected(StatusCode::NOT_FOUND));
        }
        *request.uri_mut() = format!("{base}{path}").parse().map_err(|error| unusable(&error))?;
        add(request.headers_mut(), &self.target.headers);
        request.headers_mut().insert(
            header::AUTHORIZATION,
            tokens.for_pages(person).map_err(|error| unusable(&error))?,
        );
        Ok(self.pool.send(request).await?.map(Body::new))
    }

    /// Sends something whose fate changes nothing: a cancellation, a reply, the end of a session.
    pub(crate) fn send_later(
        self: &Arc<Self>,
        method: Method,
        caller: &Caller,
        headers: HeaderMap,
        body: Bytes,
    ) {
        let (transport, caller) = (Arc::clone(self), caller.clone());
        // Destructors call this, and may run after the runtime has gone.
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                let sending = transport.send(method, &caller, headers, body);
                let _ = tokio::time::timeout(BACKGROUND_TIMEOUT, sending).await;
            });
        }
    }
}

/// Each name in `more` replaces that name in `headers`.
fn add(headers: &mut HeaderMap, more: &HeaderMap) {
    for name in more.keys() {
        headers.remove(name);
    }
    for (name, value) in more {
        headers.append(name, value.clone());
    }
}
