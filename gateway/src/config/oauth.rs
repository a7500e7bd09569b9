//! `[oauth]`.

use std::{num::NonZeroU16, time::Duration};

use serde::Deserialize;
use toml::Spanned;

use super::{List, RedirectUri, limits::Seconds};

/// The gateway's [OAuth authorization server](hosts.md#oauth).
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct OAuthConfig {
    /// The `issuer` of one of the `[[issuers]]`. Hosts are told to [use it as the authorization
    /// server](identity.md#other-issuers-tokens) instead of the gateway.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub(crate) advertise: Option<Spanned<String>>,
    /// Lets clients register themselves at `/oauth/register`.
    pub(crate) dynamic_registration: bool,
    /// Accepts clients whose id is the URL of a client ID metadata document.
    pub(crate) client_documents: bool,
    /// How long an access token is valid. The host must then refresh it.
    pub(crate) access_token_seconds: Seconds,
    /// How long a person's consent for a client lasts. Activity does not extend it.
    pub(crate) grant_days: NonZeroU16,
    /// How long a replaced refresh token still works after its replacement is first used. 0 gives
    /// no grace period.
    refresh_grace_seconds: u32,
    /// Pre-registered clients.
    pub(crate) clients: Vec<PresetClient>,
}

/// A pre-registered OAuth client.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct PresetClient {
    /// The id that the client sends. Each client needs its own.
    #[cfg_attr(test, schemars(with = "String"))]
    pub(crate) client_id: Spanned<String>,
    /// The name that people are shown for the client.
    pub(crate) name: Option<String>,
    /// The secret that the client must send. Omit it for a public client.
    pub(crate) client_secret: Option<String>,
    /// Where the client may receive authorization codes. [Connecting hosts](hosts.md#oauth) says
    /// which URIs are allowed.
    pub(crate) redirect_uris: List<RedirectUri>,
}

impl Default for OAuthConfig {
    fn default() -> Self {
        Self {
            advertise: None,
            dynamic_registration: true,
            client_documents: true,
            access_token_seconds: Seconds::of(900),
            grant_days: NonZeroU16::MIN.saturating_add(29),
            refresh_grace_seconds: 600,
            clients: Vec::new(),
        }
    }
}

impl OAuthConfig {
    /// Returns `refresh_grace_seconds` as a duration.
    pub(crate) fn refresh_grace(&self) -> Duration {
        Duration::from_secs(self.refresh_grace_seconds.into())
    }
}
