//! The token of the client credentials grant, with which the gateway uses a server as itself.

use anyhow::{Context, anyhow};
use axum::http::HeaderValue;
use tokio::{sync::Mutex, time::Instant};

use super::{OAuthServer, discovery::Discovery, tokens::Access};

/// One replica's token. It is not stored, since another can be had at any time.
pub(crate) struct OwnToken {
    server: OAuthServer,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    access: Option<Access>,
    /// When the last request failed, and why.
    failure: Option<(Instant, String)>,
}

impl OwnToken {
    pub(super) fn new(server: OAuthServer) -> Self {
        Self { server, state: Mutex::default() }
    }

    /// Returns the `Authorization` header. `refused` is one that has just got a 401.
    pub(super) async fn authorization(
        &self,
        refused: Option<&HeaderValue>,
    ) -> anyhow::Result<HeaderValue> {
        let arrived = Instant::now();
        let mut state = self.state.lock().await;
        state.access.take_if(|access| access.is_in(refused) || access.has_expired());
        // Calls that waited for a request share its failure.
        let has_just_failed = state.failure.as_ref().is_some_and(|(time, _)| *time > arrived);
        if state.access.as_ref().is_none_or(Access::is_due) && !has_just_failed {
            match self.request().await {
                Ok(access) => state.access = Some(access),
                Err(cause) => state.failure = Some((Instant::now(), format!("{cause:#}"))),
            }
        }
        let cause = state.failure.as_ref().map_or("", |(_, cause)| cause);
        state
            .access
            .as_ref()
            .with_context(|| format!("the gateway got no token for it: {cause}"))?
            .header()
    }

    async fn request(&self) -> anyhow::Result<Access> {
        let OAuthServer { config, network, .. } = &self.server;
        let Discovery { resource, scopes, metadata, .. } = self.server.discover().await?;
        let id = config.client_id.as_deref().unwrap_or_default();
        let client = self.server.preset_client(id, &metadata).await?;
        let endpoint = network.endpoint(&network.parse(&metadata.token_endpoint)?).await?;
        let scope = identity::join_scopes(config.scopes.as_ref().unwrap_or(&scopes));
        let issued = client.own_token(&endpoint, &scope, &resource).await;
        Ok(Access::new(&issued.map_err(|error| {
            anyhow!("{error}; check `oauth.client_id` and `oauth.client_secret`")
        })?))
    }
}
