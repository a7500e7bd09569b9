//! Finding an upstream's authorization server, from its 401 and its metadata (RFC 9728, RFC 8414).
//!
//! Nothing is cached. People connect rarely, and a connection keeps what its refreshes need.

use std::collections::BTreeSet;

use anyhow::{Context, bail, ensure};
use axum::http::header::ACCEPT;
use reqwest::{StatusCode, redirect};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;
use url::Url;

use super::{
    Challenge, OAuthServer,
    network::{MAX_REDIRECTS, unreachable},
};

/// What an upstream and its authorization server say about themselves.
pub(super) struct Discovery {
    /// The resource indicator, exactly as the upstream publishes it.
    pub(super) resource: String,
    /// The scopes that the upstream asks for.
    pub(super) scopes: BTreeSet<String>,
    pub(super) metadata: ServerMetadata,
    /// Whether `metadata` was fetched, and not assumed as protocol version 2025-03-26 allows.
    pub(super) is_published: bool,
}

#[derive(Deserialize)]
struct ResourceMetadata {
    resource: String,
    authorization_servers: Option<Vec<String>>,
    scopes_supported: Option<BTreeSet<String>>,
}

/// The fields of an authorization server's metadata that we use. Some servers write `null`.
#[derive(Default, Deserialize)]
pub(super) struct ServerMetadata {
    pub(super) issuer: String,
    pub(super) authorization_endpoint: Option<String>,
    pub(super) token_endpoint: String,
    pub(super) registration_endpoint: Option<String>,
    pub(super) revocation_endpoint: Option<String>,
    pub(super) scopes_supported: Option<Vec<String>>,
    pub(super) code_challenge_methods_supported: Option<Vec<String>>,
    pub(super) token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub(super) client_id_metadata_document_supported: Option<bool>,
    pub(super) authorization_response_iss_parameter_supported: Option<bool>,
}

impl ServerMetadata {
    pub(super) fn auth_methods(&self) -> &[String] {
        self.token_endpoint_auth_methods_supported.as_deref().unwrap_or_default()
    }

    fn is_of(&self, issuer: &str) -> bool {
        self.issuer.trim_end_matches('/') == issuer.trim_end_matches('/')
    }

    /// The endpoints of a server that publishes no metadata.
    fn assumed(origin: &str) -> Self {
        Self {
            issuer: origin.to_owned(),
            authorization_endpoint: Some(format!("{origin}/authorize")),
            token_endpoint: format!("{origin}/token"),
            registration_endpoint: Some(format!("{origin}/register")),
            ..Self::default()
        }
    }
}

impl OAuthServer {
    pub(super) async fn discover(&self) -> anyhow::Result<Discovery> {
        let challenge = self.challenge().await?;
        let (resource, named_issuer, offered) = match self.resource_metadata(&challenge).await? {
            Some(ResourceMetadata { resource, authorization_servers, scopes_supported }) => {
                let first = authorization_servers.unwrap_or_default().into_iter().next();
                (resource, first, scopes_supported.unwrap_or_default())
            }
            None => (self.url[..url::Position::AfterPath].to_owned(), None, BTreeSet::new()),
        };
        let published = match (&self.config.issuer, &named_issuer) {
            (Some(trusted), Some(named)) => match self.copied_metadata(named, trusted).await {
                Some(copy) => Some(copy),
                None => Some(self.issuer_metadata(trusted).await?),
            },
            (Some(issuer), None) | (None, Some(issuer)) => {
                Some(self.issuer_metadata(issuer).await?)
            }
            (None, None) => self.own_metadata().await?,
        };
        let origin = self.url.origin().ascii_serialization();
        Ok(Discovery {
            resource,
            scopes: if challenge.scopes.is_empty() { offered } else { challenge.scopes },
            is_published: published.is_some(),
            metadata: published.unwrap_or_else(|| ServerMetadata::assumed(&origin)),
        })
    }

    /// Asks for the tools without a token, since some servers let anyone `initialize`.
    async fn challenge(&self) -> anyhow::Result<Challenge> {
        let origin = self.url.origin();
        let within_origin = redirect::Policy::custom(move |next| {
            let may_follow =
                next.url().origin() == origin && next.previous().len() <= MAX_REDIRECTS;
            if may_follow { next.follow() } else { next.stop() }
        });
        let http = self.network.client(&self.url).await?.redirect(within_origin).build()?;
        let list = json!({ "jsonrpc": "2.0", "id": 0, "method": "tools/list" });
        // A server of the HTTP+SSE transport has only a GET here.
        for request in [http.post(self.url.clone()).json(&list), http.get(self.url.clone())] {
            let request = request.headers(self.headers.clone()).header(ACCEPT, wire::ACCEPT_BOTH);
            let response = request.send().await.map_err(|error| unreachable(&self.url, &error))?;
            if !matches!(response.status(), StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED)
            {
                return Ok(Challenge::of(response.headers()));
            }
        }
        Ok(Challenge::default())
    }

    async fn resource_metadata(
        &self,
        challenge: &Challenge,
    ) -> anyhow::Result<Option<ResourceMetadata>> {
        let named = challenge.resource_metadata.as_ref().map(|url| self.network.parse(url));
        let (name, path) = ("/.well-known/oauth-protected-resource", base_path(&self.url));
        let usual = [format!("{name}{path}"), name.to_owned()].map(|path| at(&self.url, &path));
        let found: Option<ResourceMetadata> =
            self.first_document(named.transpose()?.into_iter().chain(usual)).await?;
        // Otherwise a server could have people give it tokens for another.
        if let Some(ResourceMetadata { resource, .. }) = &found {
            ensure!(
                covers(resource, &self.url),
                "its metadata is for another resource, `{resource:.200}`; if that is this server, set `url` to it"
            );
        }
        Ok(found)
    }

    async fn issuer_metadata(&self, issuer: &str) -> anyhow::Result<ServerMetadata> {
        let metadata = self.metadata_at(&self.network.parse(issuer)?).await?;
        let metadata = metadata.with_context(|| {
            format!("its authorization server `{issuer:.200}` publishes no metadata; check `oauth.issuer`")
        })?;
        if !metadata.is_of(issuer) {
            bail!(
                "its authorization server `{issuer:.200}` calls itself `{:.200}`; if you trust that, set `oauth.issuer` to it",
                metadata.issuer
            );
        }
        Ok(metadata)
    }

    /// The metadata that some upstreams publish at `place` for another issuer, whose own describes
    /// another service. It counts only if every endpoint that gets a secret is at that issuer.
    async fn copied_metadata(&self, place: &str, issuer: &str) -> Option<ServerMetadata> {
        let copy = self.metadata_at(&self.network.parse(place).ok()?).await.ok()??;
        let origin = Url::parse(issuer).ok()?.origin();
        let others =
            [&copy.authorization_endpoint, &copy.registration_endpoint, &copy.revocation_endpoint];
        let is_at_issuer = |url: &String| Url::parse(url).is_ok_and(|url| url.origin() == origin);
        let is_faithful = copy.is_of(issuer)
            && is_at_issuer(&copy.token_endpoint)
            && others.into_iter().flatten().all(is_at_issuer);
        is_faithful.then_some(copy)
    }

    /// The metadata of an upstream that names no authorization server, and so is its own.
    async fn own_metadata(&self) -> anyhow::Result<Option<ServerMetadata>> {
        let Some(metadata) = self.metadata_at(&at(&self.url, "/")).await? else { return Ok(None) };
        if Url::parse(&metadata.issuer).is_ok_and(|issuer| issuer.origin() == self.url.origin()) {
            return Ok(Some(metadata));
        }
        // It has copied another's, and only the original is sure to have that issuer's endpoints.
        self.issuer_metadata(&metadata.issuer).await.map(Some)
    }

    async fn metadata_at(&self, issuer: &Url) -> anyhow::Result<Option<ServerMetadata>> {
        let path = base_path(issuer);
        let paths = [
            format!("/.well-known/oauth-authorization-server{path}"),
            format!("/.well-known/openid-configuration{path}"),
            format!("{path}/.well-known/openid-configuration"),
        ];
        self.first_document(paths.map(|path| at(issuer, &path))).await
    }

    async fn first_document<T: DeserializeOwned>(
        &self,
        places: impl IntoIterator<Item = Url>,
    ) -> anyhow::Result<Option<T>> {
        let mut places = Vec::from_iter(places);
        places.dedup();
        for url in places {
            if let Some(document) = self.network.document(&url).await? {
                return Ok(Some(document));
            }
        }
        Ok(None)
    }
}

fn base_path(url: &Url) -> &str {
    url.path().trim_end_matches('/')
}

fn at(origin: &Url, path: &str) -> Url {
    let mut url = origin.clone();
    url.set_path(path);
    url.set_query(None);
    url.set_fragment(None);
    url
}

/// Checks whether `resource` is the endpoint at `url`, or a path above it.
pub(super) fn covers(resource: &str, url: &Url) -> bool {
    Url::parse(resource).is_ok_and(|resource| {
        let below = base_path(url).strip_prefix(base_path(&resource));
        resource.origin() == url.origin()
            && below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_covers_only_its_own_origin_and_whole_segments() {
        let url = "https://notes.example/v1/mcp?team=7".parse().unwrap();
        for (resource, expected) in [
            ("https://notes.example", true),
            ("https://NOTES.example:443/v1/", true),
            ("https://notes.example/v1/mcp/", true),
            ("https://notes.example/v1/m", false),
            ("https://notes.example/v1/mcp/other", false),
            ("https://notes.example:8443/v1/mcp", false),
            ("http://notes.example/v1/mcp", false),
            ("urn:notes", false),
        ] {
            assert_eq!(covers(resource, &url), expected, "{resource}");
        }
    }
}
