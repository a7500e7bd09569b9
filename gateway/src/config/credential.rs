//! `[upstreams.<namespace>.credential]`.

use identity::ExchangeTerms;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CredentialTable {
    url: Option<Endpoints>,
    issuer: Option<String>,
    requires_scope: Option<String>,
    token_field: Option<String>,
    client_id: Option<String>,
    client_secret: Option<String>,
    audience: Option<String>,
    resource: Option<String>,
    scope: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a URL, a path, or a list of them")]
enum Endpoints {
    One(String),
    Many(Vec<String>),
}

impl CredentialTable {
    pub(super) fn check(self) -> anyhow::Result<ExchangeTerms> {
        let terms = ExchangeTerms {
            issuer: self.issuer,
            endpoints: match self.url {
                None => Vec::new(),
                Some(Endpoints::One(url)) => vec![url],
                Some(Endpoints::Many(urls)) => urls,
            },
            requires_scope: self.requires_scope,
            token_field: self.token_field,
            client_id: self.client_id,
            client_secret: self.client_secret,
            audience: self.audience,
            resource: self.resource,
            scope: self.scope,
        };
        terms.check()?;
        Ok(terms)
    }
}
