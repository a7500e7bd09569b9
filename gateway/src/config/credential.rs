//! `[upstreams.<namespace>.credential]`.

use identity::ExchangeTerms;
use serde::Deserialize;

/// The token exchange that obtains [each caller's own
/// credential](upstreams.md#per-user-credentials) for an upstream. It follows RFC 8693 unless
/// `token_field` is set.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(test, schemars(extend("required" = ["url"])))]
pub(super) struct CredentialTable {
    /// The token endpoint: a path to append to the issuer's URL, or a full URL with the issuer's
    /// origin. If you give a list, the first endpoint that exists is used.
    #[cfg_attr(test, schemars(with = "super::List<String>"))]
    url: Option<Endpoints>,
    /// Only this issuer's tokens are exchanged. It is required if you set `client_id` or a full
    /// `url`.
    issuer: Option<String>,
    /// A scope that the caller's token must have for the exchange. The gateway advertises it to
    /// hosts.
    requires_scope: Option<String>,
    /// Replaces RFC 8693 with a plain `POST` that has the caller's token as its bearer token. The
    /// credential is read from this field of the JSON response. It cannot be combined with the keys
    /// below.
    token_field: Option<String>,
    /// The gateway's client id at the issuer.
    client_id: Option<String>,
    /// The secret for `client_id`, which must also be set. It is sent with HTTP Basic authentication.
    client_secret: Option<String>,
    /// The request's `audience` parameter.
    audience: Option<String>,
    /// The request's `resource` parameter.
    resource: Option<String>,
    /// The request's `scope` parameter.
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
