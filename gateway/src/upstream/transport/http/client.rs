//! The HTTP client for one upstream's origin.

use std::{path::Path, sync::Arc, time::Duration};

use axum::{
    body::Body,
    http::{HeaderMap, HeaderValue, Request, Response, Uri, header},
};
use bytes::Bytes;
use http_body_util::Full;
use url::{Position, Url};

use super::{pool::Pool, remote::RemoteClient};
use crate::{
    config::HttpTarget,
    upstream::{Fault, spec::SharedTuning},
};

/// How long an idle connection is kept.
pub(super) const IDLE_TIMEOUT: Duration = Duration::from_secs(90);
const MAX_REDIRECTS: usize = 5;

/// A client whose requests name only a path and a query, so no credential can leave the origin.
pub(super) struct Client {
    url: Url,
    connections: Connections,
}

enum Connections {
    /// Plain HTTP without a proxy.
    Direct(Arc<Pool>),
    Remote(RemoteClient),
}

impl Client {
    pub(super) fn new(
        target: &HttpTarget,
        directory: &Path,
        tuning: &SharedTuning,
    ) -> anyhow::Result<Self> {
        let url = target.url.clone();
        let connections = if url.scheme() == "http" && !service::is_proxied(&url) {
            Connections::Direct(Pool::start(&url, Arc::clone(tuning))?)
        } else {
            Connections::Remote(RemoteClient::new(target, directory, tuning)?)
        };
        Ok(Self { url, connections })
    }

    /// Sends `request` at most once.
    pub(super) async fn send(&self, mut request: Request<Bytes>) -> Result<Response<Body>, Fault> {
        let user_agent = request.headers_mut().entry(header::USER_AGENT);
        user_agent.or_insert(HeaderValue::from_static(service::USER_AGENT));
        match &self.connections {
            Connections::Direct(pool) => {
                Ok(pool.send(request.map(Full::new)).await?.map(Body::new))
            }
            Connections::Remote(client) => Box::pin(client.send(request)).await,
        }
    }

    /// Sends `request`, and follows redirects within the origin.
    pub(super) async fn send_following(
        &self,
        mut request: Request<Bytes>,
    ) -> Result<Response<Body>, Fault> {
        let mut redirects = 0;
        loop {
            let response = self.send(request.clone()).await?;
            let Some(location) = response.headers().get(header::LOCATION) else {
                return Ok(response);
            };
            // After a 302 or a 303, clients send a GET, which cannot carry a message.
            let keeps_method = match (response.status().as_u16(), request.method().is_safe()) {
                (301 | 307 | 308, _) | (302 | 303, true) => true,
                (302, false) => false,
                _ => return Ok(response),
            };
            let target =
                self.resolve(request.uri(), &String::from_utf8_lossy(location.as_bytes()))?;
            redirects += 1;
            match self.path_of(&target) {
                Some(path) if keeps_method && redirects <= MAX_REDIRECTS => {
                    *request.uri_mut() = path;
                }
                _ => return Err(Fault::Redirected(without_secrets(&target))),
            }
        }
    }

    /// Resolves an address that the server gave in its reply to a request for `path`.
    pub(super) fn resolve(&self, path: &Uri, reference: &str) -> Result<Url, Fault> {
        let base = Url::parse(&format!("{}{path}", &self.url[..Position::BeforePath]));
        base.and_then(|base| base.join(reference))
            .map_err(|error| Fault::Unavailable(format!("it named an unusable address ({error})")))
    }

    /// Returns the path and query of `target`, if it is in this origin.
    pub(super) fn path_of(&self, target: &Url) -> Option<Uri> {
        // A server behind a proxy that ends TLS names itself with `http`. The request stays secure.
        let is_downgrade = (self.url.scheme(), target.scheme()) == ("https", "http")
            && (self.url.host(), self.url.port()) == (target.host(), target.port());
        let is_within = target.origin() == self.url.origin() || is_downgrade;
        is_within.then(|| path_and_query(target).ok())?
    }
}

pub(super) fn path_and_query(url: &Url) -> anyhow::Result<Uri> {
    Ok(url[Position::BeforePath..Position::AfterQuery].parse()?)
}

/// Shows an address without the parts that may hold a credential.
pub(super) fn without_secrets(url: &Url) -> Box<str> {
    format!("{}{:.200}", url.origin().ascii_serialization(), url.path()).into()
}

/// How long the server says that it keeps an idle connection.
pub(super) fn announced_idle_timeout(headers: &HeaderMap) -> Option<Duration> {
    let mut parameters = headers.get("keep-alive")?.to_str().ok()?.split(',');
    let seconds = parameters.find_map(|parameter| parameter.trim().strip_prefix("timeout="))?;
    seconds.parse().ok().map(Duration::from_secs)
}
