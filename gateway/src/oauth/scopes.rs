//! The scopes that a client requests, and those of them that a person can grant.

use std::collections::BTreeSet;

use identity::Profile;

use super::error::OAuthError;
use crate::{
    auth::Grant,
    snapshot::{Endpoint, Snapshot},
};

/// Returns the server or the toolset that an RFC 8707 `resource` names, or `None` for all of `/mcp`.
pub(super) fn endpoint_name(
    snapshot: &Snapshot,
    resource: &str,
) -> Result<Option<String>, OAuthError> {
    let url = service::parse_http_url(resource).ok().filter(|url| {
        url.origin().ascii_serialization() == snapshot.public_url
            && url.query().is_none()
            && url.fragment().is_none()
    });
    match url.as_ref().map(|url| url.path().trim_end_matches('/')) {
        Some("" | "/mcp") => Ok(None),
        path => {
            let name = path
                .and_then(|path| path.strip_prefix("/mcp/"))
                .filter(|name| snapshot.has_endpoint(name));
            let advice = format!(
                "`resource` must be `{}/mcp`, or one of its namespaces or toolsets.",
                snapshot.public_url
            );
            name.map(|name| Some(name.to_owned()))
                .ok_or_else(|| OAuthError::new("invalid_target", advice))
        }
    }
}

/// Returns the namespace scopes among `asked`, limited to those that `endpoint` reaches. A
/// client that names none, or only scopes such as `openid`, requests them all.
pub(super) fn wanted(
    snapshot: &Snapshot,
    asked: Option<&str>,
    endpoint: Endpoint,
) -> BTreeSet<String> {
    let names_a_server = |scope: &String| snapshot.upstream(namespace(scope)).is_some();
    let mut wanted: BTreeSet<_> =
        identity::split_scopes(asked.unwrap_or_default()).filter(names_a_server).collect();
    if wanted.is_empty() {
        // A misspelt request to read must not become one to write.
        let suffix = if asked.is_some_and(|asked| asked.contains(":read")) { ":read" } else { "" };
        wanted.extend(snapshot.namespaces().iter().map(|name| format!("{name}{suffix}")));
    }
    wanted.retain(|scope| endpoint.reaches(namespace(scope)));
    wanted
}

/// Checks whether `wanted` is full use of all that `endpoint` has now. A host that copies the scopes
/// from our challenge asks for that, and means the servers that are added later too.
pub(super) fn is_everything(
    snapshot: &Snapshot,
    wanted: &BTreeSet<String>,
    endpoint: Endpoint,
) -> bool {
    let mut reached = snapshot.namespaces().iter().filter(|name| endpoint.reaches(name));
    endpoint.namespace().is_none() && reached.all(|name| wanted.contains(name))
}

/// Returns as much of `wanted` as `holder` has, with one scope for each namespace.
pub(super) fn within(wanted: &BTreeSet<String>, holder: &Profile) -> BTreeSet<String> {
    let granted = wanted.iter().map(|scope| namespace(scope)).filter_map(|name| {
        let held = holder.scope_for(name)?;
        Some(if wanted.contains(name) { held } else { format!("{name}:read") })
    });
    granted.collect()
}

/// Returns the scopes for a new token of `grant`. `asked` is a refresh's own `scope`.
pub(super) fn of_token(
    snapshot: &Snapshot,
    grant: &Grant,
    person: &Profile,
    asked: Option<&str>,
) -> BTreeSet<String> {
    let consented = grant.scopes();
    let granted = if grant.covers_all {
        person.scopes.iter().filter(|scope| !namespace(scope).contains(':')).cloned().collect()
    } else {
        within(&consented, person)
    };
    let Some(asked) = asked.map(|asked| wanted(snapshot, Some(asked), Endpoint::All)) else {
        return granted;
    };
    // Hosts repeat what they first asked for or got, and mean no limit by it.
    let mut current =
        consented.iter().filter(|scope| snapshot.upstream(namespace(scope)).is_some()).peekable();
    let is_repeat =
        current.peek().is_some() && current.all(|scope| asked.contains(namespace(scope)));
    if grant.covers_all && is_repeat {
        return granted;
    }
    within(&asked, &Profile { scopes: granted, ..Profile::default() })
}

/// Names the scopes of a token by the servers that it can use now.
pub(super) fn usable(snapshot: &Snapshot, token: &Profile) -> BTreeSet<String> {
    let endpoint = snapshot.endpoint(token.toolset.as_deref());
    let reached = snapshot.namespaces().iter().filter(|name| endpoint.reaches(name));
    reached.filter_map(|name| token.scope_for(name)).collect()
}

pub(super) fn namespace(scope: &str) -> &str {
    scope.strip_suffix(":read").unwrap_or(scope)
}

#[cfg(test)]
mod tests {
    use identity::{Profile, join_scopes, split_scopes};

    #[test]
    fn a_grant_is_never_wider_than_the_request_or_the_person() {
        for (wanted, held, granted) in [
            ("a b:read", "*", "a b:read"),
            ("a a:read b", "a", "a"),
            ("a b", "a:read c", "a:read"),
            ("a:read", "a", "a:read"),
            ("a", "", ""),
        ] {
            let holder = Profile { scopes: split_scopes(held).collect(), ..Profile::default() };
            assert_eq!(
                join_scopes(&super::within(&split_scopes(wanted).collect(), &holder)),
                granted
            );
        }
    }
}
