//! A server's `WWW-Authenticate` challenge.

use std::collections::BTreeSet;

use axum::http::{HeaderMap, header::WWW_AUTHENTICATE};
use http_auth::ChallengeParser;

/// The parameters of a `Bearer` challenge that the gateway uses.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Challenge {
    pub(super) resource_metadata: Option<String>,
    pub(crate) scopes: BTreeSet<String>,
    /// Whether the token is good, but lacks a scope.
    pub(crate) lacks_scope: bool,
}

impl Challenge {
    /// Reads the challenge in a response's headers. It is empty if there is none.
    pub(crate) fn of(headers: &HeaderMap) -> Self {
        let lines = headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|line| line.to_str().ok());
        let challenges = lines.flat_map(|line| ChallengeParser::new(line).flatten());
        let bearers =
            challenges.filter(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));

        let mut found = Self::default();
        for (name, value) in bearers.flat_map(|challenge| challenge.params) {
            let value = value.to_unescaped();
            match &*name.to_ascii_lowercase() {
                "resource_metadata" => found.resource_metadata = Some(value),
                "scope" => found.scopes = value.split_whitespace().map(str::to_owned).collect(),
                "error" => found.lacks_scope = value == "insufficient_scope",
                _ => {}
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_bearer_challenge_counts() {
        let line = r#"Basic realm="x", scope="no", bearer error=insufficient_scope, Scope="a b", error_description="scope=\"c\"""#;
        let challenge =
            Challenge::of(&HeaderMap::from_iter([(WWW_AUTHENTICATE, line.parse().unwrap())]));
        let scopes = ["a".into(), "b".into()].into();
        assert_eq!(challenge, Challenge { resource_metadata: None, scopes, lacks_scope: true });
    }
}
