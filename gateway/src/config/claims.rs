//! The keys that `[[issuers]]` and `[sign_in]` share: how claims become a profile.

use std::collections::BTreeMap;

use anyhow::ensure;
use identity::{ClaimRules, Provider};
use serde::Deserialize;

use super::List;

/// The keys that turn claims into a profile. Serde cannot both flatten a struct and refuse unknown
/// keys, so each table repeats them.
pub(super) struct ClaimMapping {
    pub(super) provider: Option<Provider>,
    pub(super) claims: ClaimPaths,
    pub(super) scope_prefix: Option<String>,
    pub(super) org: Option<String>,
    pub(super) scopes: Vec<String>,
    pub(super) scopes_by_role: BTreeMap<String, Vec<String>>,
    pub(super) forward_claims: Vec<String>,
}

/// The claims that describe a person. Each key takes a dotted path, such as
/// `resource_access.countersign.roles`, and overrides the [default for the
/// `provider`](identity.md#claims). Scopes and roles are gathered from every path in a list. For
/// the other keys, the first path that is present is used.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(super) struct ClaimPaths {
    /// The person's id within the realm.
    subject: List<String>,
    /// The person's name, for display.
    name: List<String>,
    /// The person's email address.
    email: List<String>,
    /// The person's organization.
    org: List<String>,
    /// The person's scopes, as a string or a list.
    pub(super) scopes: List<String>,
    /// The person's roles, as a string or a list.
    roles: List<String>,
}

impl ClaimMapping {
    /// Applies these keys over the provider's defaults.
    pub(super) fn rules(self) -> anyhow::Result<ClaimRules> {
        ensure!(self.org.as_deref() != Some(""), "`org` is empty; name one, or remove the key");
        let defaults = ClaimRules::new(self.provider);
        let or = |given: List<String>, defaults| {
            if given.is_empty() { defaults } else { given.to_vec() }
        };
        Ok(ClaimRules {
            subject: or(self.claims.subject, defaults.subject),
            name: or(self.claims.name, defaults.name),
            email: or(self.claims.email, defaults.email),
            org: or(self.claims.org, defaults.org),
            scopes: or(self.claims.scopes, defaults.scopes),
            roles: or(self.claims.roles, defaults.roles),
            scope_prefix: self.scope_prefix,
            fixed_org: self.org,
            scopes_for_everyone: self.scopes,
            scopes_by_role: self.scopes_by_role,
            forward: self.forward_claims,
        })
    }
}
