//! Streamable HTTP to an upstream, over pooled connections.
//!
//! This is hyper's client, not reqwest: on the path of every call, and without redirects or proxies.

use std::{error::Error, sync::Arc, time::Duration};

use axum::{
    body::Body,
    http::{HeaderMap, HeaderValue, Method, Request, StatusCode, header},
};
use bytes::Bytes;
use futures::{StreamExt, future::ready, stream, stream::BoxStream};
use http_body_util::{Full, LengthLimitError, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use identity::{Caller, Profile};

use super::{Fault, Tuning, message::Reply, spec::LiveTuning, token::ServerTokens};
use crate::config::HttpTarget;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// Node and uvicorn close an idle connection after five seconds, and a call sent just then is lost.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
const BACKGROUND_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) type Replies = BoxStream<'static, Result<Reply, Fault>>;

pub(super) struct HttpLink {
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    target: HttpTarget,
    tokens: Option<ServerTokens>,
    tuning: LiveTuning,
}

pub(super) struct Response {
    pub(super) session: Option<HeaderValue>,
    pub(super) replies: Replies,
    /// Whether this may be the server saying that it does not know the session.
    pub(super) doubts_session: bool,
}

impl HttpLink {
    pub(super) fn new(
        target: HttpTarget,
        tokens: Option<ServerTokens>,
        tuning: LiveTuning,
    ) -> anyhow::Result<Self> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let tls = if target.url.scheme_str() == Some("https") {
            HttpsConnectorBuilder::new().with_provider_and_platform_verifier(provider)?
        } else {
            // Plain HTTP must work on a machine that has no CA certificates.
            let unused = rustls::ClientConfig::builder_with_provider(provider)
                .with_safe_default_protocol_versions()?
                .with_root_certificates(rustls::RootCertStore::empty());
            HttpsConnectorBuilder::new().with_tls_config(unused.with_no_client_auth())
        };
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .build(tls.https_or_http().enable_http1().wrap_connector(tcp));
        Ok(Self { client, target, tokens, tuning })
    }

    pub(super) fn tuning(&self) -> Tuning {
        **self.tuning.load()
    }

    /// Adds the caller's credentials, and what only a trusted upstream may know of a request.
    pub(super) fn with_context(
        &self,
        mut headers: HeaderMap,
        request: &super::Request,
    ) -> HeaderMap {
        headers.extend(request.credentials.clone());
        if self.tokens.is_some() {
            headers.extend(request.context.clone());
        }
        headers
    }

    pub(super) async fn send(
        &self,
        method: Method,
        caller: &Caller,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response, Fault> {
        let in_session = headers.contains_key(wire::SESSION_HEADER);
        headers.insert(header::ACCEPT, HeaderValue::from_static(wire::ACCEPT_BOTH));
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        // The caller's own credential takes the place of the one that reads the catalog.
        let personal = headers.remove(header::AUTHORIZATION);
        headers.extend(self.target.headers.clone());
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
        *request.uri_mut() = self.target.url.clone();
        *request.headers_mut() = headers;

        let response = self.client.request(request).await.map_err(|error| failed(&error))?;
        let (mut parts, body) = response.into_parts();
        let limit = self.tuning().max_reply_bytes;
        let body = Body::new(Limited::new(body, limit));

        let mut doubts_session = false;
        let replies = if parts.status.is_success() && wire::is_event_stream(&parts.headers) {
            let replies = wire::events(body).filter_map(move |event| {
                ready(
                    event
                        .map(|data| Reply::parse(&data))
                        .map_err(|e| broken(&e, limit))
                        .transpose(),
                )
            });
            replies.boxed()
        } else {
            let body =
                axum::body::to_bytes(body, usize::MAX).await.map_err(|e| broken(&e, limit))?;
            let text = str::from_utf8(&body).unwrap_or_default();
            // The protocol says 404, but many servers answer 400 and name the session.
            doubts_session = in_session
                && (parts.status == 404
                    || (parts.status == 400 && text.to_lowercase().contains("session")));
            match single_reply(parts.status, text) {
                Err(fault) if !doubts_session => return Err(fault),
                reply => stream::iter(reply.transpose()).boxed(),
            }
        };
        Ok(Response {
            session: parts.headers.remove(wire::SESSION_HEADER),
            replies,
            doubts_session,
        })
    }

    /// Passes on a browser's request for a page. `path` starts with `/`, and stands beside `/mcp`.
    pub(super) async fn page(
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
        let uri = axum::http::uri::Builder::from(self.target.url.clone())
            .path_and_query(format!("{base}{path}"));
        *request.uri_mut() = uri.build().map_err(|error| unusable(&error))?;
        request.headers_mut().extend(self.target.headers.clone());
        request.headers_mut().insert(
            header::AUTHORIZATION,
            tokens.for_pages(person).map_err(|error| unusable(&error))?,
        );
        Ok(self.client.request(request).await.map_err(|error| failed(&error))?.map(Body::new))
    }

    /// Sends something whose fate changes nothing: a cancellation, a reply, the end of a session.
    pub(super) fn send_later(
        self: &Arc<Self>,
        method: Method,
        caller: &Caller,
        headers: HeaderMap,
        body: Bytes,
    ) {
        let (link, caller) = (Arc::clone(self), caller.clone());
        // Destructors call this, and may run after the runtime has gone.
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                let sending = link.send(method, &caller, headers, body);
                let _ = tokio::time::timeout(BACKGROUND_TIMEOUT, sending).await;
            });
        }
    }
}

fn failed(error: &hyper_util::client::legacy::Error) -> Fault {
    let cause = service::root_cause(error);
    if error.is_connect() { Fault::Unavailable(cause) } else { Fault::Broken(cause) }
}

fn single_reply(status: StatusCode, body: &str) -> Result<Option<Reply>, Fault> {
    let described = || Fault::Rejected(status).to_string();
    match (status.as_u16(), Reply::parse(body)) {
        (200..=299, reply) => Ok(reply),
        (400 | 404 | 500, Some(Reply::Answer { id, mut answer })) if id.get() != "null" => {
            answer.status = status;
            Ok(Some(Reply::Answer { id, answer }))
        }
        // Our own servers, before they have keys. A proxy's 503 may come after the call has run.
        (503, Some(Reply::Answer { answer, .. })) if answer.error_code() == Some(503) => {
            Err(Fault::Unavailable(described()))
        }
        (429, _) => Err(Fault::Unavailable(described())),
        // Only these say that the request was not acted on. A proxy's 408 or 499 does not.
        (301 | 302 | 307 | 308 | 400..=407 | 410..=415 | 421 | 422 | 426 | 431, _) => {
            Err(Fault::Rejected(status))
        }
        _ => Err(Fault::Broken(described())),
    }
}

fn broken(error: &(dyn Error + 'static), limit: usize) -> Fault {
    if std::iter::successors(Some(error), |&error| error.source())
        .any(<dyn Error>::is::<LengthLimitError>)
    {
        Fault::TooLarge(limit)
    } else {
        Fault::Broken(service::root_cause(error))
    }
}
