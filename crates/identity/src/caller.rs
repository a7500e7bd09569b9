//! A person, and what they may reach.

use std::{collections::BTreeSet, ops::Deref, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The realm of people whose tokens were made on the command line.
pub const LOCAL_REALM: &str = "local";

/// The scope that grants every namespace. Only the gateway's own tokens can carry it.
pub const EVERY_NAMESPACE: &str = "*";

const ADMIN_ROLE: &str = "admin";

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
    /// Claims forwarded from the person's provider.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub ext: Map<String, Value>,
}

impl Profile {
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
pub struct Caller(Arc<Profile>);

/// Whose records a caller sees.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    Own,
    /// An admin: their own and their organization's.
    Organization,
    /// The operator: a local admin with no organization.
    Everyone,
}

impl Caller {
    pub(crate) fn verified(profile: Profile) -> Self {
        Self(Arc::new(profile))
    }

    /// A caller that no token has proved. Only the operator's word may make one, never a request's:
    /// `--dev-user`, `explain`, and the gateway reading a catalog.
    pub fn assumed(profile: Profile) -> Self {
        Self::verified(profile)
    }

    /// Whether the scopes grant a tool: `<namespace>` all, `<namespace>:read` the read-only ones.
    pub fn may_use(&self, namespace: &str, read_only: bool) -> bool {
        self.scopes.contains(namespace)
            || self.scopes.contains(EVERY_NAMESPACE)
            || (read_only && self.scopes.iter().any(|s| s.strip_suffix(":read") == Some(namespace)))
    }

    pub fn reach(&self) -> Reach {
        if !self.roles.contains(ADMIN_ROLE) {
            Reach::Own
        } else if self.realm == LOCAL_REALM && self.org.is_none() {
            Reach::Everyone
        } else {
            Reach::Organization
        }
    }
}

impl Deref for Caller {
    type Target = Profile;

    fn deref(&self) -> &Profile {
        &self.0
    }
}

/// Reads scopes as a person types them, with spaces or commas between.
pub fn split_scopes(text: &str) -> impl Iterator<Item = String> {
    text.split([' ', ',']).filter(|scope| !scope.is_empty()).map(str::to_owned)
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
        to.serialize_str(&set.iter().map(String::as_str).collect::<Vec<_>>().join(" "))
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
            let caller = Caller::verified(Profile { scopes, ..Profile::default() });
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
            Caller::verified(Profile { realm, org, roles, ..Profile::default() }).reach()
        };
        assert_eq!(reach("local", None, "admin"), Reach::Everyone);
        assert_eq!(reach("local", Some("acme"), "admin"), Reach::Organization);
        assert_eq!(reach("https://login.example.org", None, "admin"), Reach::Organization);
        assert_eq!(reach("local", None, "editor"), Reach::Own);
    }
}
