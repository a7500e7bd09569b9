//! Building a profile from an outside provider's claims.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use crate::{Claims, EVERY_NAMESPACE, Profile, SERVICE_PREFIX, TokenError};

/// The longest value that is taken from a claim. Subjects and organizations are database keys, and
/// PostgreSQL cannot index much longer ones.
const MAX_CLAIM_BYTES: usize = 1024;

/// An identity provider whose claim names are known.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    Keycloak,
    Entra,
    Okta,
    Auth0,
    Cognito,
}

/// Which claims of an issuer fill each field of a profile, and which scopes its people are granted.
///
/// Each field has a list of claim paths. Scopes and roles are gathered from all of them; for the
/// others the first that is present wins.
#[derive(Clone, Debug, PartialEq)]
pub struct ClaimRules {
    pub subject: Vec<String>,
    pub name: Vec<String>,
    pub email: Vec<String>,
    pub org: Vec<String>,
    pub scopes: Vec<String>,
    pub roles: Vec<String>,
    /// A prefix to remove from scopes, as in Cognito's `https://mcp.example.org/feedback`.
    pub scope_prefix: Option<String>,
    pub fixed_org: Option<String>,
    pub scopes_for_everyone: Vec<String>,
    pub scopes_by_role: BTreeMap<String, Vec<String>>,
    pub forward: Vec<String>,
}

impl ClaimRules {
    pub fn new(provider: Option<Provider>) -> Self {
        let paths = |paths: &[&str]| paths.iter().map(|&path| path.to_owned()).collect();
        let defaults = Self {
            subject: paths(&["sub"]),
            name: paths(&["name"]),
            email: paths(&["email"]),
            org: paths(&["org"]),
            scopes: paths(&["scope", "scp"]),
            roles: paths(&["roles"]),
            scope_prefix: None,
            fixed_org: None,
            scopes_for_everyone: Vec::new(),
            scopes_by_role: BTreeMap::new(),
            forward: Vec::new(),
        };
        match provider {
            None => defaults,
            Some(Provider::Keycloak) => Self {
                name: paths(&["name", "preferred_username"]),
                org: paths(&["organization", "org"]),
                roles: paths(&["realm_access.roles"]),
                ..defaults
            },
            // Entra's `sub` differs for each application, and its application tokens have only roles.
            Some(Provider::Entra) => Self {
                subject: paths(&["oid"]),
                email: paths(&["email", "upn", "preferred_username"]),
                org: paths(&["tid"]),
                scopes: paths(&["scp", "roles"]),
                ..defaults
            },
            // Okta's `sub` is the login name, which can change.
            Some(Provider::Okta) => {
                Self { subject: paths(&["uid", "sub"]), roles: paths(&["groups"]), ..defaults }
            }
            Some(Provider::Auth0) => Self {
                org: paths(&["org_id"]),
                scopes: paths(&["scope", "permissions"]),
                ..defaults
            },
            Some(Provider::Cognito) => {
                Self { name: paths(&["username"]), roles: paths(&["cognito:groups"]), ..defaults }
            }
        }
    }

    pub fn profile(&self, realm: &str, claims: &Claims) -> Result<Profile, TokenError> {
        let text = |paths: &[String]| values_at(claims, paths).find_map(scalar);
        let roles = names_in(claims, &self.roles);
        let forwarded = |path: &String| Some((path.clone(), lookup(claims, path)?.clone()));
        Ok(Profile {
            realm: realm.to_owned(),
            subject: text(&self.subject)
                .filter(|subject| !subject.starts_with(SERVICE_PREFIX))
                .ok_or(TokenError::BadClaim("subject"))?,
            name: text(&self.name),
            email: text(&self.email),
            org: self.org(claims)?,
            scopes: self.scopes(claims, &roles),
            roles,
            client_id: ["client_id", "azp", "cid", "appid"]
                .into_iter()
                .find_map(|name| scalar(claims.get(name)?)),
            ext: self.forward.iter().filter_map(forwarded).collect(),
            grant: None,
            toolset: None,
            owner: None,
            act: None,
        })
    }

    fn scopes(&self, claims: &Claims, roles: &BTreeSet<String>) -> BTreeSet<String> {
        let prefix = self.scope_prefix.as_deref().unwrap_or_default();
        let claimed = values_at(claims, &self.scopes)
            .flat_map(|value| match value {
                Value::String(list) => list.split_whitespace().collect(),
                // An entry such as the role "no feedback" must not grant `feedback`.
                _ => strings(value),
            })
            .filter_map(|scope| scope.strip_prefix(prefix))
            .filter(|&scope| scope != EVERY_NAMESPACE && !scope.contains(char::is_whitespace));
        let by_role = roles.iter().filter_map(|role| self.scopes_by_role.get(role)).flatten();
        claimed
            .map(str::to_owned)
            .chain(self.scopes_for_everyone.iter().chain(by_role).cloned())
            .collect()
    }

    /// Reads the organization, which Keycloak gives as a list or as a map by name. A token for
    /// several is refused, because a guess would show one organization's records to another's
    /// admin.
    fn org(&self, claims: &Claims) -> Result<Option<String>, TokenError> {
        if self.fixed_org.is_some() {
            return Ok(self.fixed_org.clone());
        }
        let candidates = match values_at(claims, &self.org).next() {
            None => return Ok(None),
            Some(Value::String(name)) if name.is_empty() => return Ok(None),
            Some(Value::Array(list)) => list.iter().map(scalar).collect(),
            Some(Value::Object(map)) => {
                map.keys().map(|name| scalar(&name.as_str().into())).collect()
            }
            Some(one) => vec![scalar(one)],
        };
        match candidates.as_slice() {
            [] => Ok(None),
            [Some(org)] => Ok(Some(org.clone())),
            [None] => Err(TokenError::BadClaim("organization")),
            _ => Err(TokenError::SeveralOrganizations),
        }
    }
}

/// Collects every string at any of `paths`, such as a person's roles or groups.
pub fn names_in(claims: &Claims, paths: &[String]) -> BTreeSet<String> {
    values_at(claims, paths).flat_map(strings).map(str::to_owned).collect()
}

fn values_at<'a>(claims: &'a Claims, paths: &'a [String]) -> impl Iterator<Item = &'a Value> {
    paths.iter().filter_map(|path| lookup(claims, path)).filter(|value| !value.is_null())
}

/// Follows a dotted path. Names may hold dots themselves, as Auth0's `https://example.org/roles` does.
fn lookup<'a>(claims: &'a Claims, path: &str) -> Option<&'a Value> {
    claims.get(path).or_else(|| {
        claims.iter().find_map(|(name, value)| {
            lookup(value.as_object()?, path.strip_prefix(name.as_str())?.strip_prefix('.')?)
        })
    })
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text)
            if (1..=MAX_CLAIM_BYTES).contains(&text.len()) && !text.contains(char::is_control) =>
        {
            Some(text.clone())
        }
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// Reads a claim that is one string or a list of them.
pub(crate) fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(list) => list.iter().filter_map(Value::as_str).collect(),
        other => other.as_str().into_iter().collect(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[track_caller]
    fn check(rules: &ClaimRules, claims: &Value, expected: &Value) {
        let mut profile = json!(rules.profile("realm", claims.as_object().unwrap()).unwrap());
        assert_eq!(profile.as_object_mut().unwrap().remove("realm").unwrap(), "realm");
        assert_eq!(&profile, expected);
    }

    #[test]
    fn keycloak() {
        for organization in [json!(["acme"]), json!({ "acme": { "id": "7" } })] {
            check(
                &ClaimRules::new(Some(Provider::Keycloak)),
                &json!({ "sub": "u1", "preferred_username": "user1", "azp": "n8n",
                    "scope": "openid feedback", "organization": organization,
                    "realm_access": { "roles": ["admin"] } }),
                &json!({ "sub": "u1", "name": "user1", "org": "acme", "client_id": "n8n",
                    "scope": "feedback openid", "roles": ["admin"] }),
            );
        }
    }

    #[test]
    fn entra() {
        check(
            &ClaimRules::new(Some(Provider::Entra)),
            &json!({ "sub": "pairwise", "oid": "o1", "tid": "t1", "upn": "u@example.org",
                "appid": "app", "scp": "wiki:read files", "roles": ["feedback", "no slack"] }),
            &json!({ "sub": "o1", "email": "u@example.org", "org": "t1", "client_id": "app",
                "scope": "feedback files wiki:read", "roles": ["feedback", "no slack"] }),
        );
    }

    #[test]
    fn okta() {
        check(
            &ClaimRules::new(Some(Provider::Okta)),
            &json!({ "sub": "u@example.org", "uid": "00u1", "cid": "0oa1", "scp": ["feedback"],
                "groups": "not admin" }),
            &json!({ "sub": "00u1", "client_id": "0oa1", "scope": "feedback", "roles": ["not admin"] }),
        );
    }

    #[test]
    fn auth0() {
        let roles = vec!["https://example.org/app.roles".to_owned()];
        check(
            &ClaimRules { roles, ..ClaimRules::new(Some(Provider::Auth0)) },
            &json!({ "sub": "auth0|1", "org_id": "org_1", "scope": "openid",
                "permissions": ["feedback"], "https://example.org/app": { "roles": ["admin"] } }),
            &json!({ "sub": "auth0|1", "org": "org_1", "scope": "feedback openid", "roles": ["admin"] }),
        );
    }

    #[test]
    fn cognito() {
        let scope_prefix = Some("https://mcp.example.org/".to_owned());
        check(
            &ClaimRules { scope_prefix, ..ClaimRules::new(Some(Provider::Cognito)) },
            &json!({ "sub": "u1", "username": "user1", "client_id": "c1", "cognito:groups": ["admin"],
                "scope": "openid https://mcp.example.org/feedback other/wiki" }),
            &json!({ "sub": "u1", "name": "user1", "client_id": "c1", "scope": "feedback",
                "roles": ["admin"] }),
        );
    }

    #[test]
    fn configured_grants_apply_and_the_gateways_own_claims_do_not() {
        check(
            &ClaimRules {
                fixed_org: Some("acme".into()),
                scopes_for_everyone: vec!["feedback".into()],
                scopes_by_role: [("editor", "wiki"), ("admin", "files")]
                    .map(|(role, scope)| (role.into(), vec![scope.into()]))
                    .into(),
                forward: vec!["drupal.name".into(), "absent".into()],
                ..ClaimRules::new(None)
            },
            &json!({ "sub": "u1", "org": "other", "roles": ["editor"], "scope": "*",
                "realm": "local", "ext": { "a": 1 }, "drupal": { "name": "d1" } }),
            &json!({ "sub": "u1", "org": "acme", "scope": "feedback wiki", "roles": ["editor"],
                "ext": { "drupal.name": "d1" } }),
        );
    }

    #[test]
    fn an_unclear_person_or_organization_is_refused() {
        for (claims, expected) in [
            (json!({ "sub": "u", "org": ["a", "b"] }), TokenError::SeveralOrganizations),
            (json!({ "sub": "u", "org": true }), TokenError::BadClaim("organization")),
            (json!({ "sub": "u".repeat(1025) }), TokenError::BadClaim("subject")),
            (json!({ "sub": "u", "org": "o".repeat(1025) }), TokenError::BadClaim("organization")),
            (json!({ "sub": "u\0" }), TokenError::BadClaim("subject")),
        ] {
            let profile = ClaimRules::new(None).profile("realm", claims.as_object().unwrap());
            assert_eq!(profile, Err(expected));
        }
    }
}
