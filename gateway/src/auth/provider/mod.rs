//! The OpenID Connect provider at which people sign in.

mod renewal;
mod token_endpoint;
mod user_info;

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, anyhow};
use identity::{Claims, Issuer, Metadata, TokenError};
pub(super) use renewal::Reading;
use reqwest::{Method, RequestBuilder, StatusCode, header::HeaderMap};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use self::user_info::UserInfo;
use crate::{config::SignInConfig, util::Secret};

const TIMEOUT: Duration = Duration::from_secs(8);
const MAX_REPLY_BYTES: usize = 1 << 20;
pub(crate) struct Provider {
    pub(crate) config: SignInConfig,
    pub(super) configured_at: i64,
}

pub(crate) struct SignedIn {
    pub(crate) claims: Claims,
    pub(super) tokens: Tokens,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Tokens {
    access_token: String,
    refresh_token: Option<String>,
    /// The client that they were issued to. Earlier versions did not record it.
    client_id: Option<String>,
    /// Whether this sign-in's claims come from the user info endpoint too. Earlier versions did not
    /// record it.
    opens_user_info: Option<bool>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ProviderError {
    /// It said no to this person.
    #[error("{0}")]
    Refused(String),
    /// It limits our requests, or has renewed the person's tokens and not given all their claims.
    #[error(transparent)]
    Busy(anyhow::Error),
    /// It is down, or we are set up wrongly. That is no reason to sign anyone out.
    #[error(transparent)]
    Unavailable(#[from] anyhow::Error),
}

impl Provider {
    pub(crate) fn new(config: SignInConfig) -> Self {
        Self { config, configured_at: store::now() }
    }

    /// Where to send the browser. The state, nonce and verifier all follow from `attempt`.
    pub(crate) async fn authorization_url(
        &self,
        redirect_uri: &str,
        attempt: &Secret,
    ) -> anyhow::Result<Url> {
        let metadata = self.metadata().await?;
        let offers = |scope: &str| metadata.scopes_supported.iter().any(|offered| offered == scope);
        let offline = offers("offline_access");
        let scopes = [
            ("openid", true),
            ("profile", offers("profile") || metadata.scopes_supported.is_empty()),
            ("email", offers("email") || metadata.scopes_supported.is_empty()),
            ("groups", offers("groups")),
            ("offline_access", offline),
        ];
        let scopes: Vec<_> =
            scopes.into_iter().filter_map(|(scope, wanted)| wanted.then_some(scope)).collect();
        let mut parameters = BTreeMap::from([
            ("response_type", "code".to_owned()),
            ("client_id", self.config.client_id.clone()),
            ("redirect_uri", redirect_uri.to_owned()),
            ("scope", scopes.join(" ")),
            ("state", attempt.derive("state").expose().to_owned()),
            ("nonce", attempt.derive("nonce").expose().to_owned()),
            ("code_challenge", attempt.derive("verifier").hash()),
            ("code_challenge_method", "S256".to_owned()),
        ]);
        // The standard ties a refresh token to this. The providers that we know by name do not.
        if offline && self.config.provider.is_none() {
            parameters.insert("prompt", "consent".to_owned());
        }
        parameters
            .extend(self.config.parameters.iter().map(|(name, value)| (&**name, value.clone())));
        let mut url = self
            .endpoint(metadata.authorization_endpoint.as_ref(), "authorization_endpoint")?
            .clone();
        url.query_pairs_mut()
            .extend_pairs(parameters.into_iter().filter(|(_, value)| !value.is_empty()));
        Ok(url)
    }

    pub(crate) async fn redeem(
        &self,
        code: &str,
        redirect_uri: &str,
        attempt: &Secret,
    ) -> Result<SignedIn, ProviderError> {
        let (metadata, verifier) = (self.metadata().await?, attempt.derive("verifier"));
        let grant = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", redirect_uri),
            ("code_verifier", verifier.expose()),
        ];
        let (mut tokens, id_token) = self.request_tokens(&metadata, grant).await?;
        let mut claims = self.verify(&id_token.context("it sent no ID token")?).await?;
        if !claims
            .get("nonce")
            .and_then(Value::as_str)
            .is_some_and(|nonce| attempt.derive("nonce").is(nonce))
        {
            return Err(ProviderError::Refused("its ID token is for another sign-in".into()));
        }
        tokens.client_id = Some(self.config.client_id.clone());
        tokens.opens_user_info = Some(false);
        if let UserInfo::Given(details) = self.user_info(&metadata, &tokens).await? {
            claims = merged(claims.get("sub"), details, claims.clone())?;
            tokens.opens_user_info = Some(true);
        }
        if tokens.refresh_token.is_none() {
            tracing::warn!(
                "the provider gave no refresh token, so this sign-in ends with its access token; \
                 allow the `refresh_token` grant and `offline_access` for the client"
            );
        }
        Ok(SignedIn { claims, tokens })
    }

    /// For `doctor`.
    pub(crate) async fn check(&self) -> anyhow::Result<()> {
        let metadata = self.metadata().await?;
        self.endpoint(metadata.authorization_endpoint.as_ref(), "authorization_endpoint")?;
        self.issuer()?.check().await?;
        self.check_client(&metadata).await
    }

    /// Read for each sign-in and refresh. They are rare, and a cache would only go stale.
    pub(super) async fn metadata(&self) -> anyhow::Result<Metadata> {
        Metadata::discover(&self.config.issuer).await
    }

    fn issuer(&self) -> anyhow::Result<Issuer> {
        let SignInConfig { issuer, client_id, rules, .. } = &self.config;
        Issuer::outside(issuer, vec![client_id.clone()], Vec::new(), None, rules.clone())
    }

    async fn verify(&self, id_token: &str) -> Result<Claims, ProviderError> {
        self.issuer()?.verify_id_token(id_token).await.map_err(|error| match error {
            TokenError::KeysUnavailable => {
                ProviderError::Busy(anyhow!("its signing keys cannot be read"))
            }
            other => ProviderError::Refused(format!("its ID token is not valid: {other}")),
        })
    }

    fn endpoint<'a>(&self, url: Option<&'a Url>, name: &str) -> anyhow::Result<&'a Url> {
        let secure = |url: &&Url| {
            url.scheme() == "https"
                || (url.scheme() == "http" && self.config.issuer.starts_with("http:"))
        };
        url.filter(secure).with_context(|| format!("its metadata has no HTTPS `{name}`"))
    }

    async fn user_info(&self, metadata: &Metadata, tokens: &Tokens) -> anyhow::Result<UserInfo> {
        let Some(url) = &metadata.userinfo_endpoint else { return Ok(UserInfo::NotOffered) };
        let request = request(Method::GET, self.endpoint(Some(url), "userinfo_endpoint")?)?;
        let (status, headers, body) = send(request.bearer_auth(&tokens.access_token)).await?;
        UserInfo::read(status, &headers, body)
    }
}

/// Both sets of claims, which must be about `subject`. The signed ones win.
fn merged(
    subject: Option<&Value>,
    mut details: Claims,
    signed: Claims,
) -> Result<Claims, ProviderError> {
    if [&details, &signed].iter().any(|claims| !claims.is_empty() && claims.get("sub") != subject) {
        return Err(ProviderError::Refused("it answered about another person".into()));
    }
    // An address and the word that it is verified must come from the same place.
    if signed.get("email").is_some_and(|email| details.get("email") != Some(email)) {
        details.remove("email_verified");
    }
    details.extend(signed);
    Ok(details)
}

fn request(method: Method, url: &Url) -> anyhow::Result<RequestBuilder> {
    let client = service::http_client(url).timeout(TIMEOUT).build()?;
    Ok(client.request(method, url.clone()).header("accept", "application/json"))
}

/// A body that is no JSON object reads as an empty one.
async fn send(request: RequestBuilder) -> anyhow::Result<(StatusCode, HeaderMap, Claims)> {
    let response = request.send().await.map_err(|error| anyhow!(service::root_cause(&error)))?;
    let (status, headers) = (response.status(), response.headers().clone());
    let body = service::read_json(response, MAX_REPLY_BYTES).await?;
    Ok((status, headers, serde_json::from_slice(&body).unwrap_or_default()))
}
