//! Telling a client how to get access: RFC 9728 metadata and RFC 6750 challenges.

use axum::{
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use wire::{RawJson, RpcError};

use crate::{Caller, TokenError};

/// An MCP endpoint, as OAuth clients see it.
#[derive(Clone, Copy, Debug)]
pub struct ProtectedResource<'a> {
    /// The public origin, such as `https://mcp.example.org`.
    pub origin: &'a str,
    /// The endpoint's path, such as `/mcp`.
    pub path: &'a str,
    /// The namespaces that it serves, which are also its scopes.
    pub namespaces: &'a [String],
    /// The scopes that a token needs for a token exchange at its issuer.
    pub exchange_scopes: &'a [String],
}

impl ProtectedResource<'_> {
    pub const METADATA_PATH: &'static str = "/.well-known/oauth-protected-resource";

    pub fn metadata(&self, authorization_server: &str) -> Value {
        let scopes = self.namespaces.iter().flat_map(|name| [name.clone(), format!("{name}:read")]);
        json!({
            "resource": format!("{}{}", self.origin, self.path),
            "resource_name": "Countersign",
            "authorization_servers": [authorization_server],
            "scopes_supported": scopes.chain(self.exchange_scopes.iter().cloned()).collect::<Vec<_>>(),
            "bearer_methods_supported": ["header"],
        })
    }

    /// Responds with 401 and a challenge, or with 503 if the token could not be checked.
    pub fn refuse_token(&self, error: &TokenError) -> Response {
        let message = error.to_string();
        let reason = match error {
            TokenError::KeysUnavailable => {
                let refusal = RpcError::http(StatusCode::SERVICE_UNAVAILABLE, message);
                return ([(header::RETRY_AFTER, "5")], refusal).into_response();
            }
            TokenError::Missing => String::new(),
            _ => format!(r#"error="invalid_token", error_description="{message}", "#),
        };
        let refusal = RpcError::http(StatusCode::UNAUTHORIZED, message).into_response();
        self.challenge(refusal, &reason, &self.namespaces.join(" "))
    }

    /// Responds with 403 to a call that lacks the scope `namespace`. The challenge also lists the
    /// scopes already held, because some clients ask for exactly what it says and would lose them.
    pub fn refuse_scope(&self, caller: &Caller, namespace: &str, id: Option<&RawJson>) -> Response {
        let scopes = self.namespaces.iter().filter_map(|name| {
            if name == namespace { Some(name.clone()) } else { caller.scope_for(name) }
        });
        let message = format!("This call needs the scope `{namespace}`. Get a token that has it.");
        let reason = format!(r#"error="insufficient_scope", error_description="{message}", "#);
        let refusal = RpcError::http(StatusCode::FORBIDDEN, message).reply_to(id);
        self.challenge(refusal, &reason, &scopes.collect::<Vec<_>>().join(" "))
    }

    /// Returns the challenge for a tool result's `_meta`, where hosts such as ChatGPT look for it
    /// to offer a new sign-in.
    pub fn sign_in_challenge(&self) -> String {
        self.describe(
            r#"error="invalid_token", error_description="Sign in again.", "#,
            &self.namespaces.join(" "),
        )
    }

    fn describe(&self, reason: &str, scopes: &str) -> String {
        let (Self { origin, path, .. }, metadata) = (self, Self::METADATA_PATH);
        let scopes = self
            .exchange_scopes
            .iter()
            .fold(scopes.to_owned(), |all, scope| format!("{all} {scope}"));
        format!(r#"Bearer {reason}resource_metadata="{origin}{metadata}{path}", scope="{scopes}""#)
    }

    fn challenge(&self, mut response: Response, reason: &str, scopes: &str) -> Response {
        let challenge = self.describe(reason, scopes);
        let challenge = challenge.try_into().unwrap_or(HeaderValue::from_static("Bearer"));
        response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
        response
    }
}
