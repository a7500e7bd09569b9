//! The OpenID Connect provider at which people sign in.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, anyhow};
use identity::{Claims, Issuer, Metadata, TokenError};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::{Url, form_urlencoded::byte_serialize};

use crate::{config::SignInConfig, secret::Secret};

const TIMEOUT: Duration = Duration::from_secs(8);
const MAX_REPLY_BYTES: usize = 1 << 20;

pub(crate) struct Provider {
    pub(crate) config: SignInConfig,
}

pub(crate) struct SignedIn {
    pub(crate) claims: Claims,
    pub(super) tokens: Tokens,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Tokens {
    access_token: String,
    refresh_token: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ProviderError {
    /// It said no to this person.
    #[error("{0}")]
    Refused(String),
    /// It is down, or we are set up wrongly. That is no reason to sign anyone out.
    #[error(transparent)]
    Unavailable(#[from] anyhow::Error),
}

impl Provider {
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
        let (tokens, id_token) = self.request_tokens(&metadata, grant).await?;
        let mut claims = self.verify(&id_token.context("it sent no ID token")?).await?;
        if !claims
            .get("nonce")
            .and_then(Value::as_str)
            .is_some_and(|nonce| attempt.derive("nonce").is(nonce))
        {
            return Err(ProviderError::Refused("its ID token is for another sign-in".into()));
        }
        if let Some(details) = self.user_info(&metadata, &tokens).await? {
            claims = merged(claims.get("sub"), details, claims.clone())?;
        }
        if tokens.refresh_token.is_none() {
            tracing::warn!(
                "the provider gave no refresh token, so this sign-in ends with its access token; \
                 allow the `refresh_token` grant and `offline_access` for the client"
            );
        }
        Ok(SignedIn { claims, tokens })
    }

    /// Asks about the person again. Only what the provider says now counts, so a lost role is lost.
    pub(super) async fn recheck(&self, signed_in: &mut SignedIn) -> Result<(), ProviderError> {
        let metadata = self.metadata().await?;
        let mut from_id_token = None;
        if let Some(refresh_token) = signed_in.tokens.refresh_token.clone() {
            let grant = vec![("grant_type", "refresh_token"), ("refresh_token", &*refresh_token)];
            let (tokens, id_token) = self.request_tokens(&metadata, grant).await?;
            signed_in.tokens =
                Tokens { refresh_token: tokens.refresh_token.or(Some(refresh_token)), ..tokens };
            if let Some(id_token) = id_token {
                from_id_token = Some(self.verify(&id_token).await?);
            }
        }
        signed_in.claims =
            match (self.user_info(&metadata, &signed_in.tokens).await?, from_id_token) {
                (None, None) => {
                    return Err(ProviderError::Refused(
                        "it has no way to ask about a person again".into(),
                    ));
                }
                (details, token) => merged(
                    signed_in.claims.get("sub"),
                    details.unwrap_or_default(),
                    token.unwrap_or_default(),
                )?,
            };
        Ok(())
    }

    /// For `doctor`.
    pub(crate) async fn check(&self) -> anyhow::Result<()> {
        let metadata = self.metadata().await?;
        self.endpoint(metadata.authorization_endpoint.as_ref(), "authorization_endpoint")?;
        self.issuer()?.check().await?;
        // A token that cannot exist is `invalid_grant` only to a client whose secret is right.
        let grant = vec![("grant_type", "refresh_token"), ("refresh_token", "countersign-doctor")];
        match self.request_tokens(&metadata, grant).await {
            Err(ProviderError::Unavailable(cause)) => Err(cause),
            _ => Ok(()),
        }
    }

    /// Read for each sign-in and refresh. They are rare, and a cache would only go stale.
    async fn metadata(&self) -> anyhow::Result<Metadata> {
        Metadata::discover(&self.config.issuer).await
    }

    fn issuer(&self) -> anyhow::Result<Issuer> {
        let SignInConfig { issuer, client_id, rules, .. } = &self.config;
        Issuer::outside(issuer, vec![client_id.clone()], Vec::new(), None, rules.clone())
    }

    async fn verify(&self, id_token: &str) -> Result<Claims, ProviderError> {
        self.issuer()?.verify_id_token(id_token).await.map_err(|error| match error {
            TokenError::KeysUnavailable => anyhow!("its signing keys cannot be read").into(),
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

    /// Also gives the ID token, if there is one.
    async fn request_tokens<'a>(
        &'a self,
        metadata: &Metadata,
        mut form: Vec<(&'a str, &'a str)>,
    ) -> Result<(Tokens, Option<String>), ProviderError> {
        let mut request = request(
            Method::POST,
            self.endpoint(metadata.token_endpoint.as_ref(), "token_endpoint")?,
        )?;
        let (id, methods) =
            (&*self.config.client_id, &metadata.token_endpoint_auth_methods_supported);
        match self.config.client_secret.as_ref().map(Secret::expose) {
            None => form.push(("client_id", id)),
            Some(secret)
                if methods.is_empty()
                    || methods.iter().any(|method| method == "client_secret_basic") =>
            {
                let encode = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
                request = request.basic_auth(encode(id), Some(encode(secret)));
            }
            Some(secret) => form.extend([("client_id", id), ("client_secret", secret)]),
        }
        let (status, mut reply) = send(request.form(&form)).await?;
        let text = |name| reply.get(name).and_then(Value::as_str).unwrap_or_default();
        let refusal = format!(
            "it answered {status}: {:.60} {:.200}",
            text("error"),
            text("error_description")
        );
        match text("error") {
            "" if status.is_success() => {
                let id_token =
                    reply.remove("id_token").and_then(|token| Some(token.as_str()?.to_owned()));
                Ok((
                    serde_json::from_value(reply.into()).ok().context("it sent no access token")?,
                    id_token,
                ))
            }
            "invalid_grant" | "access_denied" | "interaction_required" => {
                Err(ProviderError::Refused(refusal))
            }
            _ => Err(anyhow!("{refusal}; check `client_id` and `client_secret`").into()),
        }
    }

    async fn user_info(
        &self,
        metadata: &Metadata,
        tokens: &Tokens,
    ) -> Result<Option<Claims>, ProviderError> {
        let Some(url) = &metadata.userinfo_endpoint else { return Ok(None) };
        let request = request(Method::GET, self.endpoint(Some(url), "userinfo_endpoint")?)?;
        match send(request.bearer_auth(&tokens.access_token)).await? {
            (StatusCode::OK, claims) if claims.contains_key("sub") => Ok(Some(claims)),
            // Its access token may be for another audience, or its answer signed. The ID token will do.
            (StatusCode::OK | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => Ok(None),
            (status, _) => Err(anyhow!("its `userinfo_endpoint` answered {status}").into()),
        }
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
async fn send(request: RequestBuilder) -> anyhow::Result<(StatusCode, Claims)> {
    let response = request.send().await.map_err(|error| anyhow!(service::root_cause(&error)))?;
    let status = response.status();
    let body = service::read_json(response, MAX_REPLY_BYTES).await?;
    Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
}
