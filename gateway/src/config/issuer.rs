//! `[[issuers]]`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::ensure;
use identity::{ClaimRules, Issuer, KeySource, Provider};
use serde::Deserialize;

use super::{List, checked_table, values::HttpUrl};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct IssuerConfig(Fields);

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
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

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ClaimPaths {
    subject: List<String>,
    name: List<String>,
    email: List<String>,
    org: List<String>,
    scopes: List<String>,
    roles: List<String>,
}

impl<'de> Deserialize<'de> for IssuerConfig {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked_table(deserializer, |fields: Fields| {
            ensure!(
                !fields.issuer.is_empty(),
                "set `issuer` to the `iss` of the provider's tokens"
            );
            ensure!(
                !(fields.audiences.is_empty() && fields.client_ids.is_empty()),
                "set `audiences` to the `aud` of its tokens for Countersign, or `client_ids` if they \
                 have none"
            );
            let sources = [
                fields.jwks_url.is_some(),
                fields.jwks_file.is_some(),
                fields.public_key_file.is_some(),
            ];
            ensure!(
                sources.into_iter().filter(|&given| given).count() <= 1,
                "keep only one of `jwks_url`, `jwks_file` and `public_key_file`"
            );
            ensure!(
                fields.org.as_deref() != Some(""),
                "`org` is empty; name one, or remove the key"
            );
            Ok(Self(fields))
        })
    }
}

impl IssuerConfig {
    pub(crate) fn name(&self) -> &str {
        &self.0.issuer
    }

    pub(crate) fn build(&self, directory: &Path) -> anyhow::Result<Issuer> {
        let fields = self.0.clone();
        let keys = (fields.jwks_url.map(|HttpUrl(url)| KeySource::JwksUrl(url)))
            .or(fields.jwks_file.map(|path| KeySource::JwksFile(directory.join(path))))
            .or(fields.public_key_file.map(|path| KeySource::PemFile(directory.join(path))));

        let usual = ClaimRules::new(fields.provider);
        let or = |given: List<String>, usual| if given.is_empty() { usual } else { given.to_vec() };
        let rules = ClaimRules {
            subject: or(fields.claims.subject, usual.subject),
            name: or(fields.claims.name, usual.name),
            email: or(fields.claims.email, usual.email),
            org: or(fields.claims.org, usual.org),
            scopes: or(fields.claims.scopes, usual.scopes),
            roles: or(fields.claims.roles, usual.roles),
            scope_prefix: fields.scope_prefix,
            fixed_org: fields.org,
            scopes_for_everyone: fields.scopes,
            scopes_by_role: fields.scopes_by_role,
            forward: fields.forward_claims,
        };
        let (audiences, client_ids) = (fields.audiences.to_vec(), fields.client_ids.to_vec());
        Issuer::outside(&fields.issuer, audiences, client_ids, keys, rules)
    }
}
