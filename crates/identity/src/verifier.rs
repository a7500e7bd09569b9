//! From a bearer token to a [`Caller`].

use std::sync::{Arc, Weak};

use axum::http::HeaderMap;
use jsonwebtoken::TokenData;
use quick_cache::sync::Cache;
use tokio::task::JoinSet;

use crate::{
    Caller, GATEWAY_ISSUER, Issuer,
    keys::PublicKey,
    token::{Fingerprint, TokenError, bearer, fingerprint, now, read_unverified},
};

pub const MAX_TOKEN_BYTES: usize = 16 * 1024;
const CACHED_TOKENS: usize = 10_000;

/// Verifies tokens from several issuers, and keeps their keys fresh for as long as it lives.
pub struct Verifier {
    issuers: Vec<Arc<Issuer>>,
    max_token_bytes: usize,
    /// Recently verified tokens. The key is a hash, so that no token stays in memory.
    verified: Cache<Fingerprint, Verified>,
    _refreshers: JoinSet<()>,
}

#[derive(Clone)]
struct Verified {
    caller: Caller,
    expires: f64,
    /// The key that signed the token. It is dropped once the issuer has withdrawn it.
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

    /// Checks whether every issuer's keys have been loaded.
    pub fn has_keys(&self) -> bool {
        self.issuers.iter().all(|issuer| issuer.keys.is_loaded())
    }

    /// Verifies the token in a request's `Authorization` header.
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
            && seen.expires > now().as_secs_f64()
        {
            return Ok(seen.caller);
        }
        // Boxed, so that the usual cached case does not carry a key fetch's state.
        let verified = Box::pin(self.verify_uncached(token)).await?;
        self.verified.insert(fingerprint, verified.clone());
        Ok(verified.caller)
    }

    async fn verify_uncached(&self, token: &str) -> Result<Verified, TokenError> {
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
