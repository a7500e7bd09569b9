//! Requests to the provider's token endpoint, and telling a refused grant from a refused client.

use std::fmt;

use anyhow::{Context, anyhow, ensure};
use identity::{Claims, Metadata};
use reqwest::{Method, StatusCode};
use serde_json::Value;
use url::form_urlencoded::byte_serialize;

use super::{
    ProviderError, Tokens,
    http::{request, secure_endpoint, send},
};
use crate::{config::SignInConfig, util::Secret};

/// How providers describe a wrong client id or secret when they call it `invalid_grant`. The word
/// "client" alone will not do: the standard's own text for a bad grant has it.
const CLIENT_FAULTS: [&str; 10] = [
    "client authentication",
    "authenticate client",
    "authenticate the client",
    "client credential",
    "client secret",
    "client not found",
    "invalid client",
    "invalid secret",
    "unauthorized client",
    "unknown client",
];

pub(super) struct TokenEndpoint<'a> {
    config: &'a SignInConfig,
    metadata: &'a Metadata,
}

/// The token endpoint's response.
struct TokenReply {
    status: StatusCode,
    fields: Claims,
}

impl<'a> TokenEndpoint<'a> {
    pub(super) fn new(config: &'a SignInConfig, metadata: &'a Metadata) -> Self {
        Self { config, metadata }
    }

    /// Checks the client id and secret by sending a refresh token that cannot exist. A provider
    /// complains about the token only once it has accepted the client.
    pub(super) async fn check_client(&self) -> anyhow::Result<()> {
        let grant = vec![("grant_type", "refresh_token"), ("refresh_token", "countersign-doctor")];
        let reply = self.post_grant(grant).await?;
        ensure!(reply.blames_the_grant(), "{reply}; check `client_id` and `client_secret`");
        Ok(())
    }

    /// Posts a grant. Returns the new tokens, and the ID token if there is one.
    pub(super) async fn request_tokens(
        &self,
        grant: Vec<(&'a str, &'a str)>,
    ) -> Result<(Tokens, Option<String>), ProviderError> {
        let reply = self.post_grant(grant).await?;
        if reply.status == StatusCode::TOO_MANY_REQUESTS {
            return Err(ProviderError::Busy(anyhow!("{reply}")));
        }
        match reply.text("error") {
            _ if reply.status.is_server_error() => Err(anyhow!("{reply}").into()),
            "" if reply.status.is_success() => {
                let id_token =
                    reply.fields.get("id_token").and_then(Value::as_str).map(str::to_owned);
                let tokens = serde_json::from_value(reply.fields.into()).ok();
                Ok((tokens.context("it sent no access token")?, id_token))
            }
            "invalid_grant" if reply.blames_the_grant() => {
                Err(ProviderError::Refused(reply.to_string()))
            }
            // These may be about the person or about us: Auth0 answers a wrong secret so.
            "access_denied" | "interaction_required" => {
                self.check_client().await?;
                Err(ProviderError::Refused(reply.to_string()))
            }
            _ => Err(anyhow!("{reply}; check `client_id` and `client_secret`").into()),
        }
    }

    async fn post_grant(&self, mut form: Vec<(&'a str, &'a str)>) -> anyhow::Result<TokenReply> {
        let url = self.metadata.token_endpoint.as_ref();
        let mut request =
            request(Method::POST, secure_endpoint(&self.config.issuer, url, "token_endpoint")?)?;
        let id = self.config.client_id.as_str();
        let methods = &self.metadata.token_endpoint_auth_methods_supported;
        match self.config.client_secret.as_ref().map(Secret::expose) {
            None => form.push(("client_id", id)),
            Some(secret)
                if methods.is_empty()
                    || methods.iter().any(|method| method == "client_secret_basic") =>
            {
                let encode = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
                request = request.basic_auth(encode(id), Some(encode(secret)));
            }
            Some(secret) => form.extend([("client_id", id), ("client_secret", secret)]),
        }
        let (status, _, fields) = send(request.form(&form)).await?;
        Ok(TokenReply { status, fields })
    }
}

impl TokenReply {
    fn text(&self, name: &str) -> &str {
        self.fields.get(name).and_then(Value::as_str).unwrap_or_default()
    }

    /// Returns true if the error is about the refresh token, which means that the client was
    /// accepted.
    fn blames_the_grant(&self) -> bool {
        let description = self.text("error_description").to_lowercase().replace('_', " ");
        let names_token = description.contains("refresh token");
        match self.text("error") {
            "invalid_grant" => {
                names_token || !CLIENT_FAULTS.iter().any(|fault| description.contains(fault))
            }
            "invalid_request" | "invalid_token" => names_token,
            _ => false,
        }
    }
}

impl fmt::Display for TokenReply {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (error, description) = (self.text("error"), self.text("error_description"));
        write!(formatter, "it answered {}: {error:.60} {description:.200}", self.status)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn invalid_grant_blames_the_grant_unless_it_describes_the_client() {
        for (description, is_the_grant) in [
            ("", true),
            ("The resource owner credentials are invalid, or were issued to another client", true),
            ("Session doesn't have required client", true),
            ("Invalid refresh_token or client credentials", true),
            ("Client authentication failed", false),
            ("invalid client_secret", false),
        ] {
            let body = json!({ "error": "invalid_grant", "error_description": description });
            let fields = serde_json::from_value(body).unwrap();
            let reply = TokenReply { status: StatusCode::BAD_REQUEST, fields };
            assert_eq!(reply.blames_the_grant(), is_the_grant, "{description}");
        }
    }
}
