//! `[upstreams.<namespace>.oauth]`.

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use serde::Deserialize;
use url::Host;

use super::values::List;
use crate::util::Secret;

/// A checked `oauth` table.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct UpstreamOAuth {
    pub(crate) grant: GrantType,
    pub(crate) client_id: Option<String>,
    pub(crate) client_secret: Option<Secret>,
    pub(crate) scopes: Option<BTreeSet<String>>,
    pub(crate) issuer: Option<String>,
    /// The hosts that the operator has named, the issuer's included.
    pub(crate) trusted_hosts: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema, serde::Serialize), schemars(inline))]
#[serde(rename_all = "snake_case")]
pub(crate) enum GrantType {
    #[default]
    AuthorizationCode,
    ClientCredentials,
}

/// OAuth at an upstream, where [each person connects their own account](connections.md). An empty
/// table is enough for a server that lets clients register.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, expecting = "a table, such as `oauth = {}`")]
pub(super) struct OAuthTable {
    /// The id of a client that you have registered, with the redirect URI
    /// `<public_url>/console/connections/callback`. Without one, the gateway registers itself.
    client_id: Option<String>,
    /// The secret for `client_id`.
    client_secret: Option<String>,
    /// The scopes to ask for at first. The default is what the server names. When a call needs
    /// another, the person is asked to connect again with that one too.
    scopes: Option<List<String>>,
    /// With `client_credentials`, nobody connects: the gateway [uses the server as
    /// itself](connections.md#one-account-for-the-gateway), with `client_id` and `client_secret`.
    #[serde(default)]
    grant: GrantType,
    /// The authorization server to use. The default is the first that the server's metadata names.
    issuer: Option<String>,
    /// Hosts that the server's metadata may name even if their addresses are private. The hosts of
    /// `url` and `issuer` always may.
    trusted_hosts: Option<List<String>>,
}

impl OAuthTable {
    pub(super) fn check(self) -> anyhow::Result<UpstreamOAuth> {
        let Self { client_id, client_secret, scopes, grant, issuer, trusted_hosts } = self;
        for (key, value) in [("client_id", &client_id), ("client_secret", &client_secret)] {
            let is_blank = value.as_ref().is_some_and(|value| value.trim().is_empty());
            ensure!(!is_blank, "`oauth.{key}` is empty; fill it in, or remove it");
        }
        ensure!(
            client_id.is_some() || client_secret.is_none(),
            "`oauth.client_secret` needs its `client_id`"
        );
        ensure!(
            grant != GrantType::ClientCredentials || client_secret.is_some(),
            "the `client_credentials` grant needs `client_id` and `client_secret`"
        );

        let mut hosts = Vec::new();
        for name in trusted_hosts.unwrap_or_default().iter() {
            let host = Host::parse(name.trim()).ok().filter(|_| !name.contains('*'));
            hosts.push(host.map(|host| host.to_string()).with_context(|| {
                format!("`oauth.trusted_hosts` has `{name}`; give a bare name, such as `sso.example.org`")
            })?);
        }
        if let Some(issuer) = &issuer {
            let url = service::parse_http_url(issuer).context("`oauth.issuer`")?;
            hosts.extend(url.host_str().map(str::to_owned));
        }
        let split = |list: List<String>| {
            list.iter().flat_map(|scopes| identity::split_scopes(scopes)).collect()
        };
        Ok(UpstreamOAuth {
            grant,
            client_id: client_id.map(|id| id.trim().to_owned()),
            client_secret: client_secret.map(|secret| secret.trim().into()),
            scopes: scopes.map(split),
            issuer: issuer.map(|issuer| issuer.trim().to_owned()),
            trusted_hosts: hosts,
        })
    }
}
