//! The tokens that tell a trusted upstream who is calling.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use axum::http::HeaderValue;
use identity::{Caller, Profile, SigningKey, TokenKind};
use quick_cache::sync::Cache;

use super::keys::KeyRing;

const LIFETIME: Duration = Duration::from_mins(2);
/// How long a token is reused. That leaves a minute for the upstream's clock to differ from ours.
const REUSE: Duration = Duration::from_mins(1);
const DELEGATION_LIFETIME: Duration = Duration::from_mins(10);
const CACHED: usize = 4096;

/// Mints the tokens that upstreams are given, and no others.
#[derive(Clone)]
pub(crate) struct UpstreamTokens(pub(crate) Arc<KeyRing>);

impl UpstreamTokens {
    pub(crate) fn for_server(&self, namespace: Arc<str>) -> ServerTokens {
        ServerTokens { namespace, keys: Arc::clone(&self.0), minted: Cache::new(CACHED) }
    }

    /// Mints a token with which an upstream calls the gateway as `person`. Returns `None` if it
    /// cannot be signed.
    pub(crate) fn delegation(&self, person: &Profile) -> Option<String> {
        self.0.signer().mint(TokenKind::Delegation, person, DELEGATION_LIFETIME).ok()
    }
}

/// The tokens for one trusted upstream, each reused for a short while.
pub(crate) struct ServerTokens {
    namespace: Arc<str>,
    keys: Arc<KeyRing>,
    minted: Cache<Caller, Minted>,
}

#[derive(Clone)]
struct Minted {
    header: HeaderValue,
    kid: Arc<str>,
    /// When it was minted, by the wall clock: tokens expire by that, even while a laptop sleeps.
    at: SystemTime,
}

impl ServerTokens {
    /// Returns an `Authorization` value for this upstream's pages.
    pub(crate) fn for_pages(&self, person: &Profile) -> anyhow::Result<HeaderValue> {
        mint(&self.keys.signer(), TokenKind::Person(&self.namespace), &self.namespace, person)
    }

    /// Returns an `Authorization` value for MCP requests, which only this upstream accepts.
    pub(crate) fn authorization(&self, caller: &Caller) -> anyhow::Result<HeaderValue> {
        let key = self.keys.signer();
        if let Some(minted) = self.minted.get(caller)
            && *minted.kid == *key.kid()
            && minted.at.elapsed().is_ok_and(|age| age < REUSE)
        {
            return Ok(minted.header);
        }

        let header = mint(&key, TokenKind::Server(&self.namespace), &self.namespace, caller)?;
        let minted =
            Minted { header: header.clone(), kid: key.kid().into(), at: SystemTime::now() };
        self.minted.insert(caller.clone(), minted);
        Ok(header)
    }
}

fn mint(
    key: &SigningKey,
    kind: TokenKind,
    namespace: &str,
    person: &Profile,
) -> anyhow::Result<HeaderValue> {
    let scopes = person.scope_for(namespace).into_iter().collect();
    let token = key.mint(kind, &Profile { scopes, grant: None, ..person.clone() }, LIFETIME)?;
    let mut header = HeaderValue::try_from(format!("Bearer {token}"))?;
    header.set_sensitive(true);
    Ok(header)
}
