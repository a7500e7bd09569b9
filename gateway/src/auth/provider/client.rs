//! Signing a person in with the authorization code flow.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow};
use identity::{Claims, Issuer, Metadata, TokenError};
use oauth2::TokenResponse;
use serde_json::Value;
use store::Timestamp;
use url::Url;

use super::{
    ProviderError, SignedIn, Tokens,
    http::secure_endpoint,
    signed_in::merge_claims,
    token_endpoint::{TokenEndpoint, oauth_client},
    user_info::UserInfo,
};
use crate::{auth::oauth_client::CodeFlow, config::SignInConfig, util::Secret};

/// The provider that `[sign_in]` configures.
pub(crate) struct Provider {
    pub(crate) config: SignInConfig,
    /// When this configuration was loaded.
    pub(in crate::auth) configured_at: Timestamp,
}

/// Which account a person wants to sign in with.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Account {
    Any,
    /// Not the one that the provider would take without asking.
    Other,
}

impl Provider {
    pub(crate) fn new(config: SignInConfig) -> Self {
        Self { config, configured_at: Timestamp::now() }
    }

    /// Builds the URL to send the browser to. The state, the nonce and the PKCE verifier are all
    /// derived from `attempt`.
    pub(crate) async fn authorization_url(
        &self,
        redirect_uri: &str,
        attempt: &Secret,
        account: Account,
    ) -> anyhow::Result<Url> {
        let metadata = self.metadata().await?;
        let offers = |scope: &str| metadata.scopes_supported.iter().any(|offered| offered == scope);
        let offline = offers("offline_access");
        let scopes = [
            ("openid", true),
            ("profile", offers("profile") || metadata.scopes_supported.is_empty()),
            ("email", offers("email") || metadata.scopes_supported.is_empty()),
            ("groups", offers("groups")),
            ("offline_access", offline),
        ];
        let scopes: Vec<_> =
            scopes.into_iter().filter_map(|(scope, wanted)| wanted.then_some(scope)).collect();
        let (scope, nonce) = (scopes.join(" "), attempt.derive("nonce"));
        let mut parameters = BTreeMap::from([("scope", &*scope), ("nonce", nonce.expose())]);
        // OpenID Connect requires this for a refresh token. The preset providers do not.
        if offline && self.config.provider.is_none() {
            parameters.insert("prompt", "consent");
        }
        parameters.extend(self.config.parameters.iter().map(|(name, value)| (&**name, &**value)));
        // Google refuses `login`, and does not list what it takes.
        let can_choose =
            metadata.prompt_values_supported.iter().any(|value| value == "select_account")
                || self.config.issuer == "https://accounts.google.com";
        let change = if can_choose { "select_account" } else { "login" };
        let prompt = format!("{change} {}", parameters.get("prompt").unwrap_or(&""));
        if account == Account::Other {
            parameters.insert("prompt", prompt.trim_end());
        }
        oauth_client(&self.config, &metadata).authorization_url(
            self.authorization_endpoint(&metadata)?,
            CodeFlow { redirect_uri, attempt },
            parameters,
        )
    }

    /// Redeems the authorization code that the browser came back with.
    pub(crate) async fn redeem(
        &self,
        code: &str,
        redirect_uri: &str,
        attempt: &Secret,
    ) -> Result<SignedIn, ProviderError> {
        let metadata = self.metadata().await?;
        let endpoint = TokenEndpoint::new(&self.config, &metadata)?;
        let issued = endpoint.redeem(CodeFlow { redirect_uri, attempt }, code).await?;
        let id_token = issued.id_token.as_ref().context("it sent no ID token")?;
        let mut claims = self.verify(id_token).await?;
        if !claims
            .get("nonce")
            .and_then(Value::as_str)
            .is_some_and(|nonce| attempt.derive("nonce").is(nonce))
        {
            return Err(ProviderError::Refused("its ID token is for another sign-in".into()));
        }
        let mut tokens = Tokens {
            refresh_token: issued.refresh_token().cloned(),
            access_token: issued.access_token,
            client_id: Some(self.config.client_id.clone()),
            opens_user_info: Some(false),
        };
        if let UserInfo::Given(details) =
            UserInfo::fetch(&self.config.issuer, &metadata, &tokens).await?
        {
            claims = merge_claims(claims.get("sub"), details, claims.clone())?;
            tokens.opens_user_info = Some(true);
        }
        if tokens.refresh_token.is_none() {
            tracing::warn!(
                "the provider gave no refresh token, so this sign-in ends with its access token; \
                 allow the `refresh_token` grant and `offline_access` for the client"
            );
        }
        Ok(SignedIn { claims, tokens })
    }

    /// Fetches the provider's metadata. It is not cached, because sign-ins and refreshes are rare.
    pub(in crate::auth) async fn metadata(&self) -> anyhow::Result<Metadata> {
        Metadata::discover(&self.config.issuer).await
    }

    pub(super) fn issuer(&self) -> anyhow::Result<Issuer> {
        let SignInConfig { issuer, client_id, rules, .. } = &self.config;
        Issuer::outside(issuer, vec![client_id.clone()], Vec::new(), None, rules.clone())
    }

    pub(super) async fn verify(&self, id_token: &str) -> Result<Claims, ProviderError> {
        self.issuer()?.verify_id_token(id_token).await.map_err(|error| match error {
            TokenError::KeysUnavailable => {
                ProviderError::Busy(anyhow!("its signing keys cannot be read"))
            }
            other => ProviderError::Refused(format!("its ID token is not valid: {other}")),
        })
    }

    pub(super) fn authorization_endpoint<'a>(
        &self,
        metadata: &'a Metadata,
    ) -> anyhow::Result<&'a Url> {
        let url = metadata.authorization_endpoint.as_ref();
        secure_endpoint(&self.config.issuer, url, "authorization_endpoint")
    }
}
