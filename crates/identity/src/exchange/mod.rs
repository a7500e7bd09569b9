//! OAuth token exchange: trading a caller's token, at its own issuer, for their credential at
//! another service.

mod terms;

use std::time::{Duration, Instant};

use axum::http::{HeaderMap, StatusCode};
use quick_cache::sync::Cache;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
pub use terms::ExchangeTerms;
use url::Url;

use crate::{
    Caller,
    token::{Fingerprint, bearer, fingerprint, now},
};

/// The time allowed for an exchange. A tool may then wait 40 s, and a whole call must take under
/// 45.
const TIMEOUT: Duration = Duration::from_secs(4);
/// How long a failure is cached for its token.
const FAILURE_TTL_SECONDS: f64 = 2.0;
const MAX_REPLY_BYTES: usize = 64 << 10;
const CACHE_CAPACITY: usize = 4096;
/// The lifetime of a credential that does not say when it expires.
const DEFAULT_TTL_SECONDS: f64 = 60.0;
/// How long before its expiry a credential leaves the cache, so that it does not expire on its way.
const MARGIN_SECONDS: f64 = 5.0;

/// A token exchange client with a cache.
pub struct Exchange {
    terms: ExchangeTerms,
    /// Outcomes by the hash of the caller's token, so a new sign-in gets a new credential.
    cache: Cache<Fingerprint, Cached>,
}

#[derive(Clone)]
struct Cached {
    credential: Result<Credential, ExchangeError>,
    expires: f64,
}

/// A bearer token. It is only ever shown by its last four characters.
#[derive(Clone)]
pub struct Credential(SecretString);

/// Why no credential was obtained. The messages are for the caller.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ExchangeError {
    #[error(
        "This server acts with your own account at another service, so it needs a token straight from that \
         service's issuer, and yours is not. Nothing was run. Connect with such a token."
    )]
    OtherIssuer,
    #[error(
        "This server needs a token with the scope `{0}`, so nothing was run. Sign in again, and grant it."
    )]
    NoScope(String),
    #[error("Your sign-in has expired, so nothing was run. Sign in again.")]
    Expired,
    #[error(
        "Your issuer gave no credential for this server ({0}), so nothing was run. Try again later, or tell the operator."
    )]
    Failed(String),
}

impl Exchange {
    pub fn new(terms: ExchangeTerms) -> Self {
        Self { terms, cache: Cache::new(CACHE_CAPACITY) }
    }

    /// Returns the caller's credential, from the cache or by an exchange. `headers` are those of
    /// the request that authenticated `caller`.
    pub async fn credential(
        &self,
        caller: &Caller,
        headers: &HeaderMap,
    ) -> Result<Credential, ExchangeError> {
        // The gateway's own tokens name a provider as their realm too, and must not be sent there.
        if !caller.is_from_outside()
            || self.terms.issuer.as_ref().is_some_and(|only| *only != caller.realm)
        {
            return Err(ExchangeError::OtherIssuer);
        }
        if let Some(scope) =
            self.terms.requires_scope.as_ref().filter(|scope| !caller.scopes.contains(*scope))
        {
            return Err(ExchangeError::NoScope(scope.clone()));
        }
        let token = bearer(headers).map_err(|_| ExchangeError::OtherIssuer)?;
        let (key, started) = (fingerprint(token), now().as_secs_f64());
        self.cache.remove_if(&key, |cached| cached.expires < started + MARGIN_SECONDS);
        let attempt = async {
            let outcome = tokio::time::timeout(TIMEOUT, self.obtain(&caller.realm, token)).await;
            let outcome =
                outcome.unwrap_or(Err(ExchangeError::Failed("it did not answer in time".into())));
            let expires = now().as_secs_f64() + MARGIN_SECONDS + FAILURE_TTL_SECONDS;
            Ok::<_, std::convert::Infallible>(
                outcome.unwrap_or_else(|error| Cached { credential: Err(error), expires }),
            )
        };
        let Ok(cached) = self.cache.get_or_insert_async(&key, attempt).await;
        // Some issuers hand back what they stored at sign-in, however old it is.
        if cached.expires > started { cached.credential } else { Err(ExchangeError::Expired) }
    }

    /// Removes a credential from the cache, because its service has refused it.
    pub fn forget(&self, refused: &str) {
        self.cache.retain(|_, cached| {
            !cached.credential.as_ref().is_ok_and(|credential| credential.expose() == refused)
        });
    }

    async fn obtain(&self, issuer: &str, token: &str) -> Result<Cached, ExchangeError> {
        for url in self.terms.urls(issuer).map_err(|_| ExchangeError::OtherIssuer)? {
            let started = Instant::now();
            let (status, reply) = self
                .post(&url, token)
                .await
                .map_err(|error| ExchangeError::Failed(service::root_cause(&error)))?;
            tracing::info!(endpoint = url.path(), status = status.as_u16(), elapsed = ?started.elapsed(), "a token was offered for exchange");
            let code = reply.get("error").and_then(Value::as_str).unwrap_or_default();
            return Err(match (status.as_u16(), &self.terms.requires_scope) {
                (200, _) => {
                    return self
                        .read(&reply)
                        .ok_or(ExchangeError::Failed("its reply holds no token".into()));
                }
                (401, _) if code != "invalid_client" => ExchangeError::Expired,
                (400 | 404, _) if code.contains("token") || code == "invalid_grant" => {
                    ExchangeError::Expired
                }
                (404, _) => continue,
                (403, Some(scope)) => ExchangeError::NoScope(scope.clone()),
                _ => ExchangeError::Failed(
                    format!("HTTP {} {code:.40}", status.as_u16()).trim_end().into(),
                ),
            });
        }
        Err(ExchangeError::Failed("it has no such endpoint".into()))
    }

    async fn post(
        &self,
        url: &Url,
        token: &str,
    ) -> Result<(StatusCode, Value), service::ReadError> {
        let terms = &self.terms;
        let request = service::http_client(url).build()?.post(url.clone());
        let request = if terms.token_field.is_some() {
            request.bearer_auth(token).header("content-length", 0)
        } else {
            let form = request.form(&[
                ("grant_type", Some("urn:ietf:params:oauth:grant-type:token-exchange")),
                ("subject_token", Some(token)),
                ("subject_token_type", Some("urn:ietf:params:oauth:token-type:access_token")),
                ("audience", terms.audience.as_deref()),
                ("resource", terms.resource.as_deref()),
                ("scope", terms.scope.as_deref()),
                ("client_id", terms.client_id.as_deref().filter(|_| terms.client_secret.is_none())),
            ]);
            let encoded = |text: &str| {
                url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>()
            };
            match terms.client_id.as_ref().zip(terms.client_secret.as_ref()) {
                Some((id, secret)) => form.basic_auth(encoded(id), Some(encoded(secret))),
                None => form,
            }
        };
        let response = request.header("accept", "application/json").send().await?;
        let status = response.status();
        let body = service::read_body(response, MAX_REPLY_BYTES).await?;
        Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
    }

    fn read(&self, reply: &Value) -> Option<Cached> {
        let token =
            reply.get(self.terms.token_field.as_deref().unwrap_or("access_token"))?.as_str()?;
        let claims = jsonwebtoken::dangerous::insecure_decode::<Value>(token).ok();
        let own = claims.and_then(|data| data.claims.get("exp")?.as_f64());
        let lifetime =
            reply.get("expires_in").and_then(Value::as_f64).unwrap_or(DEFAULT_TTL_SECONDS);
        Some(Cached {
            credential: Ok(Credential::new(token)?),
            expires: own.unwrap_or(now().as_secs_f64() + lifetime),
        })
    }
}

impl ExchangeError {
    /// Checks whether signing in again would help.
    pub fn needs_sign_in(&self) -> bool {
        matches!(self, Self::Expired | Self::NoScope(_))
    }
}

impl Credential {
    /// Wraps a token. Returns `None` unless it can be sent in a header.
    pub fn new(token: &str) -> Option<Self> {
        (!token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()))
            .then(|| Self(token.into()))
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl std::fmt::Display for Credential {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let token = self.expose();
        write!(
            formatter,
            "…{}",
            token.get(token.len().saturating_sub(4).max(8)..).unwrap_or_default()
        )
    }
}
