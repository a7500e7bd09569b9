//! A caller's identity, scopes and roles.

use std::{collections::BTreeSet, ops::Deref, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The realm of people whose tokens were made on the command line.
pub const LOCAL_REALM: &str = "local";

/// The scope that grants every namespace. Only the gateway's own tokens can carry it.
pub const EVERY_NAMESPACE: &str = "*";

/// The prefix of a service credential's subject. No provider's subject may have it.
pub const SERVICE_PREFIX: &str = "service:";

pub const ADMIN_ROLE: &str = "admin";

/// What a token says about a person. Its serialized form is the claims of the gateway's tokens.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Profile {
    pub realm: String,
    #[serde(rename = "sub")]
    pub subject: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub email: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub org: Option<String>,
    #[serde(rename = "scope", with = "space_separated")]
    pub scopes: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub roles: BTreeSet<String>,
    /// The OAuth client that the token was issued to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_id: Option<String>,
    /// The grant, service credential or printed token whose revocation ends the token.
    #[serde(rename = "sid", skip_serializing_if = "Option::is_none")]
    pub grant: Option<String>,
    /// The toolset outside which the token may use nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub toolset: Option<String>,
    /// For a service, the subject of the person who is responsible for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// In a delegation token, the server that acts for the person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub act: Option<Actor>,
    /// Claims forwarded from the person's provider.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub ext: Map<String, Value>,
}

/// The `act` claim of RFC 8693: who acts on the subject's behalf.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Actor {
    pub sub: String,
}

impl Profile {
    /// Checks whether the scopes grant a tool: `<namespace>` grants all, and `<namespace>:read` the
    /// read-only ones.
    pub fn may_use(&self, namespace: &str, read_only: bool) -> bool {
        self.scopes.contains(namespace)
            || self.scopes.contains(EVERY_NAMESPACE)
            || (read_only && self.scopes.iter().any(|s| s.strip_suffix(":read") == Some(namespace)))
    }

    /// Returns whose records this person can see.
    pub fn visibility(&self) -> Visibility {
        if !self.roles.contains(ADMIN_ROLE) {
            Visibility::Own
        } else if self.realm == LOCAL_REALM && self.org.is_none() {
            Visibility::Everyone
        } else {
            Visibility::Organization
        }
    }

    /// Returns the widest scope held for `namespace`.
    pub fn scope_for(&self, namespace: &str) -> Option<String> {
        if self.may_use(namespace, false) {
            Some(namespace.to_owned())
        } else {
            self.may_use(namespace, true).then(|| format!("{namespace}:read"))
        }
    }

    /// Returns the name to show. It is not unique: only the realm and subject identify a person.
    pub fn display_name(&self) -> &str {
        self.name.as_deref().or(self.email.as_deref()).unwrap_or(&self.subject)
    }

    /// Adds the claims of `--claim` flags. `name` and `email` also fill their own fields.
    #[must_use]
    pub fn with_claims(mut self, claims: &[(String, Value)]) -> Self {
        self.ext.extend(claims.iter().cloned());
        let claimed = |name| self.ext.get(name).and_then(Value::as_str).map(str::to_owned);
        self.name = self.name.take().or_else(|| claimed("name"));
        self.email = self.email.take().or_else(|| claimed("email"));
        self
    }
}

/// A [`Profile`] that has been verified. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Caller {
    profile: Arc<Profile>,
    issued_at: Option<u64>,
    is_from_outside: bool,
}

/// Whose records a caller sees.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Visibility {
    Own,
    /// An admin: their own and their organization's.
    Organization,
    /// The operator: a local admin with no organization.
    Everyone,
}

impl Caller {
    pub(crate) fn verified(
        profile: Profile,
        issued_at: Option<u64>,
        is_from_outside: bool,
    ) -> Self {
        Self { profile: profile.into(), issued_at, is_from_outside }
    }

    /// Creates a caller without a token. This may be done only on the operator's authority, never a
    /// request's: for `--dev-user`, `--login-link`, `explain`, the gateway reading a catalog, and
    /// an approved call whose caller was verified when it was held.
    pub fn assumed(profile: Profile) -> Self {
        Self::verified(profile, None, false)
    }

    pub fn profile(&self) -> Arc<Profile> {
        Arc::clone(&self.profile)
    }

    /// Checks whether the token was signed by the issuer of the caller's realm, and not by the
    /// gateway.
    pub fn is_from_outside(&self) -> bool {
        self.is_from_outside
    }

    /// Returns the token's `iat`, in seconds, if it has one.
    pub fn issued_at(&self) -> Option<u64> {
        self.issued_at
    }
}

impl Deref for Caller {
    type Target = Profile;

    fn deref(&self) -> &Profile {
        &self.profile
    }
}

/// Reads scopes as a person types them, with spaces or commas between.
pub fn split_scopes(text: &str) -> impl Iterator<Item = String> {
    text.split([' ', ',']).filter(|scope| !scope.is_empty()).map(str::to_owned)
}

/// Joins scopes with spaces, as OAuth writes them.
pub fn join_scopes(scopes: &BTreeSet<String>) -> String {
    scopes.iter().map(String::as_str).collect::<Vec<_>>().join(" ")
}

/// Reads the `K=V` of a `--claim` flag.
pub fn parse_claim(text: &str) -> Result<(String, Value), &'static str> {
    match text.split_once('=') {
        // As a mere claim, `org` would leave an admin without one, and so make them the operator.
        Some(("org" | "role" | "roles" | "scope" | "sub" | "realm", _)) => {
            Err("the subject, organization, roles and scopes have flags of their own")
        }
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.into())),
        _ => Err("write `NAME=VALUE`"),
    }
}

mod space_separated {
    use std::collections::BTreeSet;

    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(
        set: &BTreeSet<String>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        to.serialize_str(&super::join_scopes(set))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<BTreeSet<String>, D::Error> {
        Ok(String::deserialize(from)?.split_whitespace().map(str::to_owned).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scope_grants_its_own_namespace_only() {
        let grants = |scopes: &str| {
            let scopes = split_scopes(scopes).collect();
            let caller = Caller::assumed(Profile { scopes, ..Profile::default() });
            (caller.may_use("wiki", true), caller.may_use("wiki", false))
        };
        assert_eq!(grants("wiki"), (true, true));
        assert_eq!(grants("*"), (true, true));
        assert_eq!(grants("files, wiki:read"), (true, false));
        assert_eq!(grants("wikis wik wiki:write Wiki :read"), (false, false));
    }

    #[test]
    fn only_a_local_admin_without_an_organization_is_the_operator() {
        let reach = |realm: &str, org: Option<&str>, role: &str| {
            let (realm, org, roles) = (realm.into(), org.map(Into::into), [role.into()].into());
            Caller::assumed(Profile { realm, org, roles, ..Profile::default() }).visibility()
        };
        assert_eq!(reach("local", None, "admin"), Visibility::Everyone);
        assert_eq!(reach("local", Some("acme"), "admin"), Visibility::Organization);
        assert_eq!(reach("https://login.example.org", None, "admin"), Visibility::Organization);
        assert_eq!(reach("local", None, "editor"), Visibility::Own);
    }
}
