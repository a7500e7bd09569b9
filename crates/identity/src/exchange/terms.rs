//! Where and how a token is exchanged, as an operator writes it.

use anyhow::{Context, ensure};
use serde::Deserialize;
use url::Url;

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExchangeTerms {
    /// The one issuer whose tokens are exchanged. Without it, each goes to its own.
    pub(super) issuer: Option<String>,
    /// Tried in turn while they are not found.
    #[serde(deserialize_with = "one_or_more")]
    url: Vec<String>,
    pub requires_scope: Option<String>,
    /// Chooses a bearer POST over RFC 8693, and names the member of its reply.
    pub(super) token_field: Option<String>,
    pub(super) client_id: Option<String>,
    pub(super) client_secret: Option<String>,
    pub(super) audience: Option<String>,
    pub(super) resource: Option<String>,
    pub(super) scope: Option<String>,
}

impl ExchangeTerms {
    pub fn check(&self) -> anyhow::Result<()> {
        ensure!(!self.url.is_empty(), "`credential` needs a `url`, such as \"/oauth/token\"");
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
            None if self.client_id.is_none() && self.url.iter().all(|url| url.starts_with('/')) => {
                Ok(())
            }
            None => anyhow::bail!(
                "a whole `url` or a client belongs to one issuer; name it in `issuer`"
            ),
        }
    }

    /// A path is appended to the issuer's URL. No address is anywhere but at the issuer's origin.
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
        self.url.iter().map(resolve).collect()
    }
}

/// Without the secret.
impl std::fmt::Debug for ExchangeTerms {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("ExchangeTerms").field("url", &self.url).finish_non_exhaustive()
    }
}

fn one_or_more<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a URL, a path, or a list of them")]
    enum Urls {
        One(String),
        More(Vec<String>),
    }
    Ok(match Urls::deserialize(from)? {
        Urls::One(url) => vec![url],
        Urls::More(urls) => urls,
    })
}
