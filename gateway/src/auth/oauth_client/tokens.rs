//! A token endpoint's successful response, as servers really write it.

use std::time::Duration;

use oauth2::{AccessToken, RefreshToken, Scope, TokenResponse, basic::BasicTokenType};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The tokens that a server has issued. Unlike the crate's own type, this takes a response without
/// a `token_type`, and a lifetime in quotes.
#[derive(Serialize, Deserialize)]
pub(crate) struct IssuedTokens {
    pub(crate) access_token: AccessToken,
    refresh_token: Option<RefreshToken>,
    pub(crate) id_token: Option<String>,
    #[serde(default)]
    expires_in: Value,
    #[serde(default)]
    scope: Value,
}

impl IssuedTokens {
    /// The scopes that were granted, if the server says. GitHub and Slack put commas between them.
    pub(crate) fn granted_scopes(&self) -> Option<Vec<String>> {
        match &self.scope {
            Value::String(text) => Some(identity::split_scopes(text).collect()),
            list => serde_json::from_value(list.clone()).ok(),
        }
    }
}

impl TokenResponse for IssuedTokens {
    type TokenType = BasicTokenType;

    fn access_token(&self) -> &AccessToken {
        &self.access_token
    }

    fn token_type(&self) -> &BasicTokenType {
        &BasicTokenType::Bearer
    }

    fn expires_in(&self) -> Option<Duration> {
        let seconds = self.expires_in.as_f64().or_else(|| self.expires_in.as_str()?.parse().ok());
        Duration::try_from_secs_f64(seconds?).ok().filter(|lifetime| !lifetime.is_zero())
    }

    fn refresh_token(&self) -> Option<&RefreshToken> {
        self.refresh_token.as_ref().filter(|token| !token.secret().is_empty())
    }

    fn scopes(&self) -> Option<&Vec<Scope>> {
        None
    }
}

impl std::fmt::Debug for IssuedTokens {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("IssuedTokens").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lifetimes_and_scopes_are_read_in_each_form() {
        for (fields, seconds, scopes) in [
            (r#""expires_in": 60, "scope": "a b""#, Some(60), Some("a b")),
            (r#""expires_in": "60", "scope": "a,b""#, Some(60), Some("a b")),
            (r#""expires_in": 60.0, "scope": ["a", "b"]"#, Some(60), Some("a b")),
            (r#""expires_in": 0, "scope": null"#, None, None),
            (r#""expires_in": -1, "token_type": "user""#, None, None),
        ] {
            let json = format!(r#"{{"access_token": "x", {fields}}}"#);
            let tokens: IssuedTokens = serde_json::from_str(&json).unwrap();
            assert_eq!(tokens.expires_in(), seconds.map(Duration::from_secs), "{fields}");
            assert_eq!(tokens.granted_scopes().map(|all| all.join(" ")).as_deref(), scopes);
        }
    }
}
