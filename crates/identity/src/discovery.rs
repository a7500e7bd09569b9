//! An issuer's metadata, by OpenID Connect discovery or else RFC 8414.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use serde::Deserialize;
use url::Url;

const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;

/// The cause of a failed fetch that the issuer answered with 429.
#[derive(Debug, thiserror::Error)]
#[error("{0} answered 429 Too Many Requests")]
pub struct RateLimited(Url);

/// The fields of an issuer's metadata that we use.
#[derive(Deserialize)]
pub struct Metadata {
    issuer: String,
    jwks_uri: String,
    pub authorization_endpoint: Option<Url>,
    pub token_endpoint: Option<Url>,
    pub userinfo_endpoint: Option<Url>,
    #[serde(default)]
    pub scopes_supported: Vec<String>,
    #[serde(default)]
    pub token_endpoint_auth_methods_supported: Vec<String>,
    #[serde(default)]
    pub prompt_values_supported: Vec<String>,
    registration_endpoint: Option<String>,
    client_id_metadata_document_supported: Option<bool>,
}

impl Metadata {
    pub async fn discover(issuer: &str) -> anyhow::Result<Self> {
        let base = Url::parse(issuer)?;
        let at = |path: String| {
            let mut url = base.clone();
            url.set_path(&path);
            url
        };
        let path = base.path().trim_end_matches('/');
        let document = match fetch(&at(format!("{path}/.well-known/openid-configuration"))).await {
            Ok(document) => document,
            Err(first) => fetch(&at(format!("/.well-known/oauth-authorization-server{path}")))
                .await
                .map_err(|_| first)?,
        };

        let metadata: Self =
            serde_json::from_slice(&document).context("the issuer's metadata is not usable")?;
        ensure!(
            metadata.issuer == issuer,
            "the provider calls itself `{}`; set the issuer to exactly that",
            metadata.issuer
        );
        Ok(metadata)
    }

    pub(crate) fn keys_url(&self) -> anyhow::Result<Url> {
        let keys = service::parse_http_url(&self.jwks_uri).context("`jwks_uri`")?;
        ensure!(
            keys.scheme() == "https" || self.issuer.starts_with("http:"),
            "`jwks_uri` is not HTTPS"
        );
        Ok(keys)
    }

    /// Lists the ways in which a client can register itself.
    pub(crate) fn registration(&self) -> Vec<&'static str> {
        let ways = [
            self.client_id_metadata_document_supported
                .unwrap_or(false)
                .then_some("client metadata documents"),
            self.registration_endpoint.as_ref().map(|_| "dynamic registration"),
        ];
        ways.into_iter().flatten().collect()
    }
}

pub(crate) async fn fetch(url: &Url) -> anyhow::Result<Vec<u8>> {
    let client = service::http_client(url).timeout(FETCH_TIMEOUT).build()?;
    let response = client.get(url.clone()).send().await;
    let response = response.map_err(|error| anyhow!("{url}: {}", service::root_cause(&error)))?;
    if response.status() == reqwest::StatusCode::TOO_MANY_REQUESTS {
        return Err(RateLimited(url.clone()).into());
    }
    ensure!(response.status().is_success(), "{url} answered {}", response.status());
    Ok(service::read_json(response, MAX_DOCUMENT_BYTES).await?.into())
}
