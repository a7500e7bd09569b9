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
    claims::{ClaimPaths, Mapping},
    values::HttpUrl,
};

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

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Fields {
    issuer: String,
    audiences: List<String>,
    client_ids: List<String>,
    jwks_url: Option<HttpUrl>,
    jwks_file: Option<PathBuf>,
    public_key_file: Option<PathBuf>,
    provider: Option<Provider>,
    claims: ClaimPaths,
    scope_prefix: Option<String>,
    org: Option<String>,
    scopes: Vec<String>,
    scopes_by_role: BTreeMap<String, Vec<String>>,
    forward_claims: Vec<String>,
}

impl<'de> Deserialize<'de> for IssuerConfig {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked_table(deserializer, Self::check)
    }
}

impl IssuerConfig {
    fn check(fields: Fields) -> anyhow::Result<Self> {
        let Fields { issuer, audiences, client_ids, jwks_url, jwks_file, public_key_file, .. } =
            fields;
        let Fields {
            provider,
            claims,
            scope_prefix,
            org,
            scopes,
            scopes_by_role,
            forward_claims,
            ..
        } = fields;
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
        let rules =
            Mapping { provider, claims, scope_prefix, org, scopes, scopes_by_role, forward_claims }
                .rules()?;
        Ok(Self { issuer, audiences, client_ids, jwks_url, jwks_file, public_key_file, rules })
    }

    pub(crate) fn name(&self) -> &str {
        &self.issuer
    }

    pub(crate) fn build(&self, directory: &Path) -> anyhow::Result<Issuer> {
        let table = self.clone();
        let keys = (table.jwks_url.map(|HttpUrl(url)| KeySource::JwksUrl(url)))
            .or(table.jwks_file.map(|path| KeySource::JwksFile(directory.join(path))))
            .or(table.public_key_file.map(|path| KeySource::PemFile(directory.join(path))));
        let (audiences, client_ids) = (table.audiences.to_vec(), table.client_ids.to_vec());
        Issuer::outside(&table.issuer, audiences, client_ids, keys, table.rules)
    }
}
