//! HTTP to an upstream.

mod bearer;
mod client;
mod connect_timeout;
mod pool;
mod remote;
mod reply_body;
mod status;

use std::{path::Path, sync::Arc};

use axum::{
    body::Body,
    http::{HeaderMap, HeaderValue, Method, Request, StatusCode, Uri, header},
};
use bytes::Bytes;
use client::{Client, path_and_query, without_secrets};
use futures::{StreamExt, stream};
use identity::{Caller, Profile};
pub(crate) use remote::client_builder;
pub(crate) use reply_body::Events;
use reply_body::{ReplyReader, decompressed};
use status::replies_in;

use super::Replies;
use crate::{
    auth::upstream_tokens::ServerTokens,
    config::HttpTarget,
    connections::TokenSource,
    limits::{PerUserSemaphore, PersonKey, ReplyBudget},
    protocol::{Headers, SESSION_HEADER},
    upstream::{Fault, Tuning, message::Reply, spec::SharedTuning},
};

const USUAL_HEADERS: usize = 14;

pub(crate) struct HttpTransport {
    client: Arc<Client>,
    /// The path and query of the configured URL.
    endpoint: Uri,
    configured_headers: HeaderMap,
    tokens: Option<ServerTokens>,
    /// For an upstream that takes OAuth, whose token goes with every request.
    oauth: Option<Arc<TokenSource>>,
    tuning: SharedTuning,
    replies: PerUserSemaphore,
}

pub(crate) struct Response {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) content: Content,
    /// Whether this may be the server saying that it does not know the session.
    pub(crate) may_have_lost_session: bool,
}

pub(crate) enum Content {
    Messages(Vec<Reply>),
    Events(Box<Events>),
}

impl Response {
    /// The cookies that it sets. A load balancer uses them to keep a session at one server.
    pub(crate) fn cookies(&self) -> Option<HeaderValue> {
        let set = self.headers.get_all(header::SET_COOKIE).iter();
        let pairs: Vec<_> =
            set.filter_map(|cookie| cookie.to_str().ok()?.split(';').next()).collect();
        HeaderValue::try_from(pairs.join("; ")).ok().filter(|all| !all.is_empty())
    }
}

impl Content {
    /// The replies to a handshake. Some HTTP+SSE servers open a session for any method and read no
    /// body, which counts as a refusal.
    pub(crate) fn into_greeting(self) -> Replies {
        let Self::Events(events) = self else { return self.into_replies() };
        let next = async |mut events: Box<Events>| {
            while let Some(event) = events.next().await? {
                if event.name.as_deref() == Some("endpoint") {
                    return Err(Fault::Rejected(StatusCode::METHOD_NOT_ALLOWED));
                }
                if let Some(reply) = event.into_reply() {
                    return Ok(Some((reply, events)));
                }
            }
            Ok(None)
        };
        stream::try_unfold(events, next).boxed()
    }

    pub(crate) fn into_replies(self) -> Replies {
        match self {
            Self::Messages(replies) => stream::iter(replies.into_iter().map(Ok)).boxed(),
            Self::Events(events) => events.into_replies(),
        }
    }
}

impl HttpTransport {
    /// `directory` is where the target's relative paths start from.
    pub(crate) fn new(
        target: &HttpTarget,
        directory: &Path,
        tokens: Option<ServerTokens>,
        tuning: SharedTuning,
        replies: PerUserSemaphore,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            client: Client::new(target, directory, &tuning)?.into(),
            endpoint: path_and_query(&target.url)?,
            configured_headers: target.headers.clone(),
            tokens,
            oauth: None,
            tuning,
            replies,
        })
    }

    /// A transport over the same connections, whose requests have a token from `source`.
    pub(crate) fn with_oauth(&self, source: Arc<TokenSource>) -> Self {
        Self {
            client: Arc::clone(&self.client),
            endpoint: self.endpoint.clone(),
            configured_headers: self.configured_headers.clone(),
            tokens: None,
            oauth: Some(source),
            tuning: Arc::clone(&self.tuning),
            replies: self.replies.clone(),
        }
    }

    pub(crate) fn tuning(&self) -> Tuning {
        **self.tuning.load()
    }

    /// The caller's credentials, and the context that only a trusted upstream may know.
    pub(crate) fn headers_for(&self, credentials: &HeaderMap, context: &Headers) -> HeaderMap {
        let mut headers = HeaderMap::with_capacity(USUAL_HEADERS);
        add(&mut headers, credentials);
        if self.tokens.is_some() {
            for (name, value) in context {
                headers.insert(name, value.clone());
            }
        }
        headers
    }

    /// Resolves an address that the server has named. It must be in the server's own origin.
    pub(crate) fn resolve(&self, reference: &str) -> Result<Uri, Fault> {
        let target = self.client.resolve(&self.endpoint, reference)?;
        self.client.path_of(&target).ok_or_else(|| {
            let target = without_secrets(&target);
            Fault::Unavailable(format!("it wants messages at another origin, `{target}`"))
        })
    }

    /// Sends a request to the configured URL.
    pub(crate) fn send(
        &self,
        method: Method,
        caller: &Caller,
        headers: HeaderMap,
        body: Bytes,
    ) -> impl Future<Output = Result<Response, Fault>> {
        self.send_to(self.endpoint.clone(), method, caller, headers, body)
    }

    pub(crate) async fn send_to(
        &self,
        path: Uri,
        method: Method,
        caller: &Caller,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response, Fault> {
        let in_session = headers.contains_key(SESSION_HEADER);
        let accept = if method == Method::GET { "text/event-stream" } else { wire::ACCEPT_BOTH };
        headers.insert(header::ACCEPT, HeaderValue::from_static(accept));
        if method == Method::POST {
            headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        // The caller's own credential takes the place of the one that reads the catalog.
        let personal = headers.remove(header::AUTHORIZATION);
        add(&mut headers, &self.configured_headers);
        if let Some(credential) = personal {
            headers.insert(header::AUTHORIZATION, credential);
        }
        if let Some(tokens) = &self.tokens {
            let token =
                tokens.authorization(caller).map_err(|e| Fault::Unavailable(e.to_string()))?;
            headers.insert(header::AUTHORIZATION, token);
        }
        let mut request = Request::new(body);
        *request.method_mut() = method;
        *request.uri_mut() = path;
        *request.headers_mut() = headers;

        let (response, token) = match &self.oauth {
            None => (self.client.send_following(request).await?, None),
            Some(source) => {
                // Half, so that a caller is told that nothing was run.
                let sending =
                    bearer::send(&self.client, source, request, self.tuning().timeout / 2);
                Box::pin(sending).await.map(|(response, token)| (response, Some(token)))?
            }
        };
        let (parts, body) = response.into_parts();
        let body = decompressed(&parts.headers, body);
        let tuning = self.tuning();
        let budget = ReplyBudget::new(&self.replies, PersonKey::of(caller), tuning.replies);
        // Half, so that a caller is told of the lack of room and not of a silent server.
        let body = ReplyReader::new(body, budget, tuning.replies.largest, tuning.timeout / 2);

        let mut may_have_lost_session = false;
        let content = if parts.status.is_success() && wire::is_event_stream(&parts.headers) {
            Content::Events(body.events().into())
        } else {
            let mut body = body.whole().await?;
            if let Some(token) = token.filter(|_| !parts.status.is_success()) {
                body = bearer::redact(body, &token);
            }
            // The protocol says 404, but many servers answer 400 and name the session.
            may_have_lost_session = in_session
                && (parts.status == 404
                    || (parts.status == 400
                        && String::from_utf8_lossy(&body).to_lowercase().contains("session")));
            match replies_in(&parts, &body) {
                Err(_) if may_have_lost_session => Content::Messages(Vec::new()),
                replies => Content::Messages(replies?),
            }
        };
        Ok(Response {
            status: parts.status,
            headers: parts.headers,
            content,
            may_have_lost_session,
        })
    }

    /// Passes on a browser's request for a page. `path` starts with `/`, and stands beside `/mcp`.
    pub(crate) async fn page(
        &self,
        person: &Profile,
        path: &str,
        mut request: Request<Bytes>,
    ) -> Result<hyper::Response<Body>, Fault> {
        let unusable = |error: &dyn std::fmt::Display| Fault::Unavailable(error.to_string());
        let tokens = self.tokens.as_ref().ok_or(Fault::Rejected(StatusCode::NOT_FOUND))?;
        let (base, endpoint) =
            self.endpoint.path().trim_end_matches('/').rsplit_once('/').unwrap_or_default();
        if path.split(['/', '?']).nth(1) == Some(endpoint) && !endpoint.is_empty() {
            return Err(Fault::Rejected(StatusCode::NOT_FOUND));
        }
        *request.uri_mut() = format!("{base}{path}").parse().map_err(|error| unusable(&error))?;
        add(request.headers_mut(), &self.configured_headers);
        request.headers_mut().insert(
            header::AUTHORIZATION,
            tokens.for_pages(person).map_err(|error| unusable(&error))?,
        );
        self.client.send(request).await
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
                let _ = tokio::time::timeout(transport.tuning().timeout, sending).await;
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
