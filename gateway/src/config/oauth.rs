//! `[oauth]`.

use std::{num::NonZeroU16, time::Duration};

use serde::Deserialize;
use toml::Spanned;

use super::{List, RedirectUri, limits::Seconds};

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct OAuthConfig {
    /// One of the `[[issuers]]`, which clients are sent to in place of the gateway.
    pub(crate) advertise: Option<Spanned<String>>,
    pub(crate) dynamic_registration: bool,
    pub(crate) client_documents: bool,
    pub(crate) access_token_seconds: Seconds,
    pub(crate) grant_days: NonZeroU16,
    refresh_grace_seconds: u32,
    pub(crate) clients: Vec<PresetClient>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PresetClient {
    pub(crate) client_id: Spanned<String>,
    pub(crate) name: Option<String>,
    pub(crate) client_secret: Option<String>,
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
    /// How long a spent refresh token still works after its successor was used.
    pub(crate) fn refresh_grace(&self) -> Duration {
        Duration::from_secs(self.refresh_grace_seconds.into())
    }
}
