//! `[[issuers]]`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::ensure;
use identity::{ClaimRules, Issuer, KeySource, Provider};
use serde::Deserialize;

use super::{
    List, checked_table,
    claims::{ClaimMapping, ClaimPaths},
    values::HttpUrl,
};

/// A checked `[[issuers]]` table.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct IssuerConfig {
    issuer: String,
    audiences: List<String>,
    client_ids: List<String>,
    jwks_url: Option<HttpUrl>,
    jwks_file: Option<PathBuf>,
    public_key_file: Option<PathBuf>,
    rules: ClaimRules,
}

/// An identity provider whose [access tokens are accepted](identity.md#other-issuers-tokens). It
/// needs `audiences` or `client_ids`. Its public keys are found by discovery, unless you set one of
/// `jwks_url`, `jwks_file` and `public_key_file`.
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(test, schemars(extend("required" = ["issuer"])))]
pub(super) struct IssuerTable {
    /// The exact value of the tokens' `iss` claim.
    issuer: String,
    /// Accepted values of `aud`. A trailing slash is ignored.
    audiences: List<String>,
    /// Accepted values of `client_id`, for tokens that have no `aud`.
    client_ids: List<String>,
    /// The address of the issuer's JWK set.
    jwks_url: Option<HttpUrl>,
    /// A file that holds the issuer's JWK set.
    jwks_file: Option<PathBuf>,
    /// A PEM file that holds one or more of the issuer's public keys.
    public_key_file: Option<PathBuf>,
    /// Selects the [claims](identity.md#claims) that hold the subject, organization, scopes and
    /// roles.
    #[cfg_attr(test, schemars(with = "Option<super::reference::Provider>"))]
    provider: Option<Provider>,
    /// Overrides where individual claims are read from.
    claims: ClaimPaths,
    /// Only claimed scopes with this prefix are used, and the prefix is removed.
    scope_prefix: Option<String>,
    /// A fixed organization for everyone from this issuer.
    org: Option<String>,
    /// Scopes to grant to everyone from this issuer.
    scopes: Vec<String>,
    /// Scopes to grant to the holders of each role, such as `{ editor = ["wiki"] }`.
    scopes_by_role: BTreeMap<String, Vec<String>>,
    /// Claims to pass to trusted upstreams, inside the `ext` claim.
    forward_claims: Vec<String>,
}

impl<'de> Deserialize<'de> for IssuerConfig {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked_table(deserializer, Self::check)
    }
}

impl IssuerConfig {
    fn check(table: IssuerTable) -> anyhow::Result<Self> {
        let IssuerTable {
            issuer, audiences, client_ids, jwks_url, jwks_file, public_key_file, ..
        } = table;
        let IssuerTable {
            provider,
            claims,
            scope_prefix,
            org,
            scopes,
            scopes_by_role,
            forward_claims,
            ..
        } = table;
        ensure!(!issuer.is_empty(), "set `issuer` to the `iss` of the provider's tokens");
        ensure!(
            !(audiences.is_empty() && client_ids.is_empty()),
            "set `audiences` to the `aud` of its tokens for Countersign, or `client_ids` if they \
             have none"
        );
        let sources = [jwks_url.is_some(), jwks_file.is_some(), public_key_file.is_some()];
        ensure!(
            sources.into_iter().filter(|&given| given).count() <= 1,
            "keep only one of `jwks_url`, `jwks_file` and `public_key_file`"
        );
        let rules = ClaimMapping {
            provider,
            claims,
            scope_prefix,
            org,
            scopes,
            scopes_by_role,
            forward_claims,
        }
        .rules()?;
        Ok(Self { issuer, audiences, client_ids, jwks_url, jwks_file, public_key_file, rules })
    }

    pub(crate) fn name(&self) -> &str {
        &self.issuer
    }

    /// Creates the issuer. Relative paths to key files start from `directory`.
    pub(crate) fn build(&self, directory: &Path) -> anyhow::Result<Issuer> {
        let table = self.clone();
        let keys = (table.jwks_url.map(|HttpUrl(url)| KeySource::JwksUrl(url)))
            .or(table.jwks_file.map(|path| KeySource::JwksFile(directory.join(path))))
            .or(table.public_key_file.map(|path| KeySource::PemFile(directory.join(path))));
        let (audiences, client_ids) = (table.audiences.to_vec(), table.client_ids.to_vec());
        Issuer::outside(&table.issuer, audiences, client_ids, keys, table.rules)
    }
}
