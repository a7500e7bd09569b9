//! Which addresses an upstream's metadata may send the gateway to.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, anyhow, bail, ensure};
use axum::http::header::{ACCEPT, LOCATION};
use reqwest::StatusCode;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use url::Url;

use crate::{
    auth::oauth_client::Endpoint,
    config::{HttpTarget, UpstreamOAuth},
    util::tls,
};

/// The limit on one request to an authorization server.
pub(super) const TIMEOUT: Duration = Duration::from_secs(15);
pub(super) const MAX_DOCUMENT_BYTES: usize = 256 << 10;
pub(super) const MAX_REDIRECTS: usize = 3;

/// The way to an upstream's authorization server. A host that is the upstream's own, or that the
/// operator has named, is reached as the upstream is. Any other needs HTTPS and a public address.
///
/// This is a stored format, so that tokens can be revoked after the upstream's table has gone.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Network {
    trusted_hosts: Vec<String>,
    /// Whether the operator has chosen plain HTTP, which trusted hosts may then use.
    allows_http: bool,
    ca_file: Option<PathBuf>,
}

impl Network {
    /// `directory` is where the target's `ca_file` is looked for.
    pub(super) fn new(target: &HttpTarget, oauth: &UpstreamOAuth, directory: &Path) -> Self {
        let own_host = target.url.host_str().map(str::to_owned);
        let has_http_issuer = oauth.issuer.as_ref().is_some_and(|url| url.starts_with("http:"));
        Self {
            trusted_hosts: own_host.into_iter().chain(oauth.trusted_hosts.clone()).collect(),
            allows_http: target.url.scheme() == "http" || has_http_issuer,
            ca_file: target.ca_file.as_ref().map(|file| directory.join(file)),
        }
    }

    /// Parses an address from metadata, and checks its scheme. It contacts nothing.
    pub(super) fn parse(&self, address: &str) -> anyhow::Result<Url> {
        let url =
            service::parse_http_url(address).context("its metadata has an unusable address")?;
        self.check_scheme(&url).map(|()| url)
    }

    fn check_scheme(&self, url: &Url) -> anyhow::Result<()> {
        match url.scheme() {
            "https" => Ok(()),
            "http" if self.allows_http && self.trusts(url) => Ok(()),
            "http" if self.allows_http => bail!("{}; {}", not_https(url), trust_advice(url)),
            _ => bail!(not_https(url)),
        }
    }

    fn trusts(&self, url: &Url) -> bool {
        self.trusted_hosts.iter().any(|host| url.host_str() == Some(host))
    }

    /// Starts to build a client for `url`, if the gateway may go there. It follows no redirect.
    pub(super) async fn client(&self, url: &Url) -> anyhow::Result<reqwest::ClientBuilder> {
        self.check_scheme(url)?;
        if !self.trusts(url) {
            let guarded = tokio::time::timeout(TIMEOUT, fetch::guarded_client(url)).await;
            let guarded = guarded.with_context(|| format!("`{}` does not resolve", origin(url)))?;
            return guarded.map(|builder| builder.timeout(TIMEOUT)).map_err(|error| {
                anyhow!("`{}` is not used: {error}; {}", origin(url), trust_advice(url))
            });
        }
        let builder = service::http_client(url).timeout(TIMEOUT);
        Ok(match &self.ca_file {
            Some(file) => builder.tls_backend_preconfigured(tls::trusting(file)?),
            None => builder,
        })
    }

    pub(super) async fn endpoint(&self, url: &Url) -> anyhow::Result<Endpoint> {
        Ok(Endpoint::new(url.clone(), self.client(url).await?.build()?))
    }

    /// Fetches a metadata document. Returns `None` if there is no such document at `url`.
    pub(super) async fn document<T: DeserializeOwned>(
        &self,
        url: &Url,
    ) -> anyhow::Result<Option<T>> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let request = self.client(&url).await?.build()?.get(url.clone());
            let response = request.header(ACCEPT, "application/json").send().await;
            let response = response.map_err(|error| unreachable(&url, &error))?;
            let status = response.status();
            ensure!(
                !status.is_server_error() && status != StatusCode::TOO_MANY_REQUESTS,
                "`{}` answered {status}",
                origin(&url)
            );
            let location = response.headers().get(LOCATION).and_then(|value| value.to_str().ok());
            match location.filter(|_| status.is_redirection()) {
                Some(location) => url = url.join(location)?,
                None if status.is_success() => {
                    // Some sites answer every path with a page.
                    let body = service::read_json(response, MAX_DOCUMENT_BYTES).await;
                    return Ok(body.ok().and_then(|body| serde_json::from_slice(&body).ok()));
                }
                None => break,
            }
        }
        Ok(None)
    }
}

/// Describes a failed request, without the path and query, which may hold a secret.
pub(super) fn unreachable(url: &Url, error: &reqwest::Error) -> anyhow::Error {
    anyhow!("`{}` does not answer: {}", origin(url), service::root_cause(error))
}

fn origin(url: &Url) -> String {
    format!("{:.200}", url.origin().ascii_serialization())
}

fn not_https(url: &Url) -> String {
    format!("its metadata names `{}`, which is not HTTPS", origin(url))
}

fn trust_advice(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    format!("if you trust `{host:.200}`, add it to `oauth.trusted_hosts`")
}
