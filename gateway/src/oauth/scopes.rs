//! The scopes that a client requests, and those of them that a person can grant.

use std::collections::BTreeSet;

use identity::Profile;

use super::error::OAuthError;
use crate::snapshot::{Endpoint, Snapshot};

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

/// Returns as much of `wanted` as `holder` has, with one scope for each namespace.
pub(super) fn within(wanted: &BTreeSet<String>, holder: &Profile) -> BTreeSet<String> {
    let granted = wanted.iter().map(|scope| namespace(scope)).filter_map(|name| {
        let held = holder.scope_for(name)?;
        Some(if wanted.contains(name) { held } else { format!("{name}:read") })
    });
    granted.collect()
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
