//! The settings of a token exchange.

use anyhow::{Context, ensure};
use url::Url;

/// Where and how a token is exchanged. The fields are the keys of an upstream's `credential`
/// table, which `docs/configuration.md` describes.
#[derive(Clone, Default, PartialEq)]
pub struct ExchangeTerms {
    /// The one issuer whose tokens are exchanged. Without it, each token goes to its own issuer.
    pub issuer: Option<String>,
    /// Token endpoints, as paths or URLs. The first that exists is used.
    pub endpoints: Vec<String>,
    pub requires_scope: Option<String>,
    /// Selects a plain bearer POST instead of RFC 8693, and names the credential in its reply.
    pub token_field: Option<String>,
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub audience: Option<String>,
    pub resource: Option<String>,
    pub scope: Option<String>,
}

impl ExchangeTerms {
    /// Checks that the fields fit together.
    pub fn check(&self) -> anyhow::Result<()> {
        ensure!(!self.endpoints.is_empty(), "`credential` needs a `url`, such as \"/oauth/token\"");
        let rfc_8693 =
            [&self.client_id, &self.client_secret, &self.audience, &self.resource, &self.scope];
        ensure!(
            self.token_field.is_none() || rfc_8693.iter().all(|value| value.is_none()),
            "with `token_field` the token is posted alone; remove it, or the keys of RFC 8693"
        );
        ensure!(
            self.client_secret.is_none() || self.client_id.is_some(),
            "`client_secret` needs a `client_id`"
        );
        match &self.issuer {
            Some(issuer) => self.urls(issuer).map(drop),
            None if self.client_id.is_none()
                && self.endpoints.iter().all(|url| url.starts_with('/')) =>
            {
                Ok(())
            }
            None => anyhow::bail!(
                "a whole `url` or a client belongs to one issuer; name it in `issuer`"
            ),
        }
    }

    /// Resolves the endpoints: a path is appended to the issuer's URL. Each must have the issuer's
    /// origin.
    pub(super) fn urls(&self, issuer: &str) -> anyhow::Result<Vec<Url>> {
        let home = service::parse_http_url(issuer).context("the issuer is not a URL")?.origin();
        let resolve = |text: &String| {
            let base = if text.starts_with('/') { issuer.trim_end_matches('/') } else { "" };
            let url = service::parse_http_url(&format!("{base}{text}"))?;
            ensure!(
                url.origin() == home,
                "`{text}` is not at the issuer, and a token goes nowhere else"
            );
            Ok(url)
        };
        self.endpoints.iter().map(resolve).collect()
    }
}

/// Omits the client secret.
impl std::fmt::Debug for ExchangeTerms {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter
            .debug_struct("ExchangeTerms")
            .field("endpoints", &self.endpoints)
            .finish_non_exhaustive()
    }
}
