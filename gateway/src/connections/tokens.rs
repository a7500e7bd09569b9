//! A connection's tokens, with all that is needed to refresh and revoke them.

use std::time::Duration;

use anyhow::Context;
use axum::http::HeaderValue;
use oauth2::{AccessToken, RefreshToken, TokenResponse};
use serde::{Deserialize, Serialize};
use store::Timestamp;
use url::Url;

use super::network::Network;
use crate::{
    auth::oauth_client::{IssuedTokens, OAuthClient},
    config::UpstreamOAuth,
};

/// How long before its end a token is replaced, unless that is over a quarter of its lifetime.
const MARGIN: Duration = Duration::from_secs(30);

/// What a connection keeps encrypted. This is a stored format, as are its parts.
#[derive(Serialize, Deserialize)]
pub(super) struct Tokens {
    pub(super) access: Access,
    pub(super) refresh: Option<RefreshToken>,
    pub(super) origin: TokenOrigin,
}

/// An access token and its times.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Access {
    pub(super) token: AccessToken,
    replace_at: Option<Timestamp>,
    expires_at: Option<Timestamp>,
}

/// Where tokens came from. They go back only there, whatever the upstream's metadata says later.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct TokenOrigin {
    pub(super) client: OAuthClient,
    pub(super) token_endpoint: Url,
    pub(super) revocation_endpoint: Option<Url>,
    pub(super) resource: String,
    pub(super) network: Network,
}

impl Tokens {
    pub(super) fn new(issued: &IssuedTokens, origin: TokenOrigin) -> Self {
        Self { access: Access::new(issued), refresh: issued.refresh_token().cloned(), origin }
    }
}

impl TokenOrigin {
    /// Takes the configured secret, which may have been rotated, if the client is the preset one.
    /// Returns whether it is.
    pub(super) fn follow_preset(&mut self, config: &UpstreamOAuth) -> bool {
        let is_preset = config.client_id.as_ref() == Some(&self.client.id);
        if is_preset {
            self.client.set_secret(config.client_secret.as_ref());
        }
        is_preset
    }
}

impl Access {
    pub(super) fn new(issued: &IssuedTokens) -> Self {
        let (now, lifetime) = (Timestamp::now(), issued.expires_in());
        Self {
            token: issued.access_token.clone(),
            replace_at: lifetime.map(|lifetime| now + lifetime - MARGIN.min(lifetime / 4)),
            expires_at: lifetime.map(|lifetime| now + lifetime),
        }
    }

    pub(super) fn is_due(&self) -> bool {
        self.replace_at.is_some_and(|time| time <= Timestamp::now())
    }

    pub(super) fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|time| time <= Timestamp::now())
    }

    /// Whether it is the token in `header`.
    pub(super) fn is_in(&self, header: Option<&HeaderValue>) -> bool {
        let token = header.and_then(|header| header.as_bytes().strip_prefix(b"Bearer "));
        token == Some(self.token.secret().as_bytes())
    }

    pub(super) fn header(&self) -> anyhow::Result<HeaderValue> {
        let header = HeaderValue::try_from(format!("Bearer {}", self.token.secret()));
        let mut header = header.context("its access token cannot be sent in a header")?;
        header.set_sensitive(true);
        Ok(header)
    }
}
