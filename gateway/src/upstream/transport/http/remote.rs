//! The client for an upstream behind TLS or a proxy.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::Context;
use axum::{
    body::Body,
    http::{Method, Request, Response, Version},
};
use bytes::Bytes;
use http_body_util::BodyExt;
use tokio::sync::Semaphore;
use url::Url;

use super::{
    client::{IDLE_TIMEOUT, announced_idle_timeout},
    connect_timeout::{ConnectTimeout, has_timed_out},
};
use crate::{
    config::HttpTarget,
    upstream::{Fault, spec::SharedTuning},
    util::tls,
};

/// The most requests that share an HTTP/2 connection. Servers allow about 100, and hyper would
/// queue any more behind calls that can take an hour.
const MAX_STREAMS: u32 = 64;
/// The flow-control window of one reply. The connection's has room for all of them, so a reply
/// that waits to be read holds up no other.
const STREAM_WINDOW: u32 = 512 << 10;
/// The idle time-out for a server that closes connections after five seconds, as Node and Apache
/// do. A call that is sent just as it closes is lost.
const BRIEF_IDLE_TIMEOUT: Duration = Duration::from_secs(4);

pub(super) struct RemoteClient {
    origin: String,
    is_proxied: bool,
    pooled: reqwest::Client,
    briefly_pooled: reqwest::Client,
    /// Gives each request a connection of its own.
    unpooled: reqwest::Client,
    speaks_http2: AtomicBool,
    closes_early: AtomicBool,
    streams: Arc<Semaphore>,
}

/// Starts to build a client that reaches `target` as calls do. `directory` is where its `ca_file`
/// is looked for.
pub(crate) fn client_builder(
    target: &HttpTarget,
    directory: &Path,
) -> anyhow::Result<reqwest::ClientBuilder> {
    let builder = service::http_client(&target.url);
    let Some(ca_file) = &target.ca_file else { return Ok(builder) };
    let tls = tls::trusting(&directory.join(ca_file)).context("`ca_file`")?;
    Ok(builder.tls_backend_preconfigured(tls))
}

impl RemoteClient {
    pub(super) fn new(
        target: &HttpTarget,
        directory: &Path,
        tuning: &SharedTuning,
    ) -> anyhow::Result<Self> {
        let build = |kept_connections, idle_timeout| {
            let tuning = Arc::clone(tuning);
            let timeout = move |connector| ConnectTimeout { connector, tuning: tuning.clone() };
            let builder = client_builder(target, directory)?
                .connect_timeout(Duration::MAX)
                .connector_layer(tower_layer::layer_fn(timeout))
                .pool_idle_timeout(idle_timeout)
                .pool_max_idle_per_host(kept_connections)
                .http2_initial_stream_window_size(STREAM_WINDOW)
                .http2_initial_connection_window_size(STREAM_WINDOW * MAX_STREAMS);
            builder.build().context("cannot set up TLS; install CA certificates, or set `ca_file`")
        };
        Ok(Self {
            origin: target.url.origin().ascii_serialization(),
            is_proxied: service::is_proxied(&target.url),
            pooled: build(usize::MAX, IDLE_TIMEOUT)?,
            briefly_pooled: build(usize::MAX, BRIEF_IDLE_TIMEOUT)?,
            unpooled: build(0, IDLE_TIMEOUT)?,
            closes_early: AtomicBool::new(false),
            speaks_http2: AtomicBool::new(false),
            streams: Semaphore::new(MAX_STREAMS as usize).into(),
        })
    }

    pub(super) async fn send(&self, request: Request<Bytes>) -> Result<Response<Body>, Fault> {
        let (parts, body) = request.into_parts();
        let url = Url::parse(&format!("{}{}", self.origin, parts.uri))
            .map_err(|error| Fault::Unavailable(error.to_string()))?;
        // A GET opens a stream that stays, and there can be one for each person.
        let may_share = parts.method != Method::GET;
        let permit =
            may_share.then(|| Arc::clone(&self.streams).try_acquire_owned().ok()).flatten();
        let client = if self.closes_early.load(Relaxed) {
            &self.briefly_pooled
        } else if permit.is_some() || !self.speaks_http2.load(Relaxed) {
            &self.pooled
        } else {
            &self.unpooled
        };

        let mut request = reqwest::Request::new(parts.method, url);
        *request.headers_mut() = parts.headers;
        *request.body_mut() = (!body.is_empty()).then(|| body.into());
        let response = client.execute(request).await.map_err(|error| self.fault(&error))?;
        self.speaks_http2.store(response.version() == Version::HTTP_2, Relaxed);
        if let Some(announced) = announced_idle_timeout(response.headers()) {
            self.closes_early.store(announced < BRIEF_IDLE_TIMEOUT * 2, Relaxed);
        }
        Ok(Response::from(response).map(|body| Body::new(body.inspect_frame(move |_| _ = &permit))))
    }

    fn fault(&self, error: &reqwest::Error) -> Fault {
        let cause = service::root_cause(error);
        if !error.is_connect() {
            Fault::Broken(cause)
        } else if has_timed_out(error) {
            Fault::ConnectTimedOut
        } else if cause.contains("UnknownIssuer") || cause.contains("CaUsedAsEndEntity") {
            Fault::Unreachable(
                "its certificate is not trusted; set `ca_file` to the certificate of its \
                 authority, or to its own if it is self-signed"
                    .into(),
            )
        } else if cause.contains("not valid for any names") {
            Fault::Unreachable(format!(
                "{cause}; issue the certificate with the server's name as `subjectAltName`"
            ))
        } else if self.is_proxied {
            Fault::Unreachable(format!(
                "{cause}, through the proxy; to connect directly, add its host to `NO_PROXY`"
            ))
        } else {
            Fault::Unreachable(cause)
        }
    }
}
