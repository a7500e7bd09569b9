//! Requests to the provider's token endpoint, and what their errors mean for a sign-in.

use anyhow::anyhow;
use identity::Metadata;
use oauth2::RefreshToken;
use reqwest::StatusCode;

use super::{
    ProviderError,
    http::{http_client, secure_endpoint},
};
use crate::{
    auth::oauth_client::{CodeFlow, Endpoint, IssuedTokens, OAuthClient, TokenError},
    config::SignInConfig,
};

pub(super) struct TokenEndpoint {
    client: OAuthClient,
    endpoint: Endpoint,
}

impl TokenEndpoint {
    pub(super) fn new(config: &SignInConfig, metadata: &Metadata) -> anyhow::Result<Self> {
        let url = metadata.token_endpoint.as_ref();
        let url = secure_endpoint(&config.issuer, url, "token_endpoint")?;
        let endpoint = Endpoint::new(url.clone(), http_client(url)?);
        Ok(Self { client: oauth_client(config, metadata), endpoint })
    }

    pub(super) async fn check_client(&self) -> anyhow::Result<()> {
        self.client.check(&self.endpoint).await.map_err(|error| match error {
            TokenError::Answered(reply) => {
                anyhow!("{reply}; check `client_id` and `client_secret`")
            }
            TokenError::Failed(cause) => cause,
        })
    }

    pub(super) async fn redeem(
        &self,
        flow: CodeFlow<'_>,
        code: &str,
    ) -> Result<IssuedTokens, ProviderError> {
        self.classify(self.client.redeem(&self.endpoint, flow, code, None).await).await
    }

    pub(super) async fn refresh(
        &self,
        token: &RefreshToken,
    ) -> Result<IssuedTokens, ProviderError> {
        self.classify(self.client.refresh(&self.endpoint, token, None).await).await
    }

    async fn classify(
        &self,
        outcome: Result<IssuedTokens, TokenError>,
    ) -> Result<IssuedTokens, ProviderError> {
        let reply = match outcome {
            Ok(tokens) => return Ok(tokens),
            Err(TokenError::Failed(cause)) => return Err(cause.into()),
            Err(TokenError::Answered(reply)) => reply,
        };
        Err(match &*reply.code {
            _ if reply.status == StatusCode::TOO_MANY_REQUESTS => {
                ProviderError::Busy(anyhow!("{reply}"))
            }
            _ if reply.status.is_server_error() => anyhow!("{reply}").into(),
            "invalid_grant" if reply.blames_the_grant() => {
                ProviderError::Refused(reply.to_string())
            }
            // These may be about the person or about us: Auth0 answers a wrong secret so.
            "access_denied" | "interaction_required" => {
                self.check_client().await?;
                ProviderError::Refused(reply.to_string())
            }
            _ => anyhow!("{reply}; check `client_id` and `client_secret`").into(),
        })
    }
}

pub(super) fn oauth_client(config: &SignInConfig, metadata: &Metadata) -> OAuthClient {
    let methods = &metadata.token_endpoint_auth_methods_supported;
    OAuthClient::new(&config.client_id, config.client_secret.as_ref(), methods)
}
