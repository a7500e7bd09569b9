//! From a bearer token to a [`Caller`].

use std::sync::{Arc, Weak};

use axum::http::{HeaderMap, header::AUTHORIZATION};
use jsonwebtoken::{Algorithm, TokenData};
use quick_cache::sync::Cache;
use tokio::task::JoinSet;

use crate::{Caller, GATEWAY_ISSUER, Issuer, claims::Claims, keys::PublicKey};

pub const MAX_TOKEN_BYTES: usize = 16 * 1024;
const CACHED_TOKENS: usize = 10_000;

/// Why a request has no caller. The texts go into a header, so they hold nothing from the token.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum TokenError {
    #[error("Send a token in the header `Authorization: Bearer <token>`.")]
    Missing,
    #[error("The token is longer than the limit of {0} bytes.")]
    TooLong(usize),
    #[error("The token is not a well-formed JWT. Send one access token, in JWT format.")]
    Malformed,
    #[error("The token must be signed with RS256, ES256 or EdDSA.")]
    UnsupportedAlgorithm,
    #[error("The token's issuer is missing or not trusted here.")]
    UnknownIssuer,
    #[error("The token is not signed by a current key of its issuer. Get a new one.")]
    BadSignature,
    #[error("The token has expired. Get a new one.")]
    Expired,
    #[error("The token is not valid yet. Check the clocks.")]
    NotYetValid,
    #[error("The token was not issued for this endpoint. Check its audience.")]
    WrongAudience,
    #[error("This kind of token gives no access here. Send an access token.")]
    WrongKind,
    #[error("The token has no usable `{0}` claim.")]
    BadClaim(&'static str),
    #[error("The token names several organizations. Get one for a single organization.")]
    SeveralOrganizations,
    #[error("The token has been revoked. Get a new one.")]
    Revoked,
    /// Not the token's fault: it could not be checked.
    #[error("The issuer's keys have not been loaded yet. Try again in a few seconds.")]
    KeysUnavailable,
}

/// Verifies tokens from several issuers, and keeps their keys fresh for as long as it lives.
pub struct Verifier {
    issuers: Vec<Arc<Issuer>>,
    max_token_bytes: usize,
    /// By the token's digest, so that no token stays in memory.
    verified: Cache<Fingerprint, Verified>,
    _refreshers: JoinSet<()>,
}

#[derive(Clone)]
struct Verified {
    caller: Caller,
    expires: f64,
    /// Dead once the issuer has withdrawn the key.
    key: Weak<PublicKey>,
}

impl Verifier {
    pub fn start(issuers: Vec<Issuer>, max_token_bytes: usize) -> Self {
        let issuers: Vec<_> = issuers.into_iter().map(Arc::new).collect();
        let refresh =
            |issuer: Arc<Issuer>| async move { issuer.keys.keep_fresh(&issuer.name).await };
        Self {
            _refreshers: issuers.iter().cloned().map(refresh).collect(),
            issuers,
            max_token_bytes,
            verified: Cache::new(CACHED_TOKENS),
        }
    }

    /// Whether every issuer's keys have arrived.
    pub fn has_keys(&self) -> bool {
        self.issuers.iter().all(|issuer| issuer.keys.is_loaded())
    }

    /// The caller that a request's `Authorization` header proves.
    pub async fn authenticate(&self, headers: &HeaderMap) -> Result<Caller, TokenError> {
        self.verify(bearer(headers)?).await
    }

    pub async fn verify(&self, token: &str) -> Result<Caller, TokenError> {
        if token.len() > self.max_token_bytes {
            return Err(TokenError::TooLong(self.max_token_bytes));
        }
        let fingerprint = fingerprint(token);
        if let Some(seen) = self.verified.get(&fingerprint)
            && seen.key.strong_count() > 0
            && seen.expires > crate::now().as_secs_f64()
        {
            return Ok(seen.caller);
        }
        // Boxed, so that the usual cached case does not carry a key fetch's state.
        let verified = Box::pin(self.verify_afresh(token)).await?;
        self.verified.insert(fingerprint, verified.clone());
        Ok(verified.caller)
    }

    async fn verify_afresh(&self, token: &str) -> Result<Verified, TokenError> {
        let TokenData { header, claims } = read_unverified(token)?;
        let named =
            |issuer: &&Arc<Issuer>| claims.get("iss").is_some_and(|iss| *iss == issuer.name);
        let issuer = self.issuers.iter().find(named).ok_or(TokenError::UnknownIssuer)?;

        let key = Arc::downgrade(&issuer.signer_of(token, &header).await?);
        let issued_at = claims.get("iat").and_then(serde_json::Value::as_u64);
        let (profile, expires) = issuer.admit(&header, claims)?;
        let caller = Caller::verified(profile, issued_at, issuer.name != GATEWAY_ISSUER);
        Ok(Verified { caller, expires, key })
    }
}

pub(crate) type Fingerprint = [u8; 32];

pub(crate) fn fingerprint(token: &str) -> Fingerprint {
    blake3::hash(token.as_bytes()).into()
}

pub(crate) fn bearer(headers: &HeaderMap) -> Result<&str, TokenError> {
    let mut values = headers.get_all(AUTHORIZATION).into_iter();
    let value = values.next().ok_or(TokenError::Missing)?;
    match (str::from_utf8(value.as_bytes()).map(|value| value.split_once(' ')), values.next()) {
        (Ok(Some((scheme, token))), None) if scheme.eq_ignore_ascii_case("bearer") => {
            Ok(token.trim_ascii())
        }
        (Ok(_), None) => Err(TokenError::Missing),
        _ => Err(TokenError::Malformed),
    }
}

/// Only to choose the key: nothing is believed until that key has signed it.
pub(crate) fn read_unverified(token: &str) -> Result<TokenData<Claims>, TokenError> {
    let data =
        jsonwebtoken::dangerous::insecure_decode(token).map_err(|_| TokenError::Malformed)?;
    let supported =
        matches!(data.header.alg, Algorithm::RS256 | Algorithm::ES256 | Algorithm::EdDSA);
    supported.then_some(data).ok_or(TokenError::UnsupportedAlgorithm)
}
