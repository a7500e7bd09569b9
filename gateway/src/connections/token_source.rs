//! Where the token for a request to an upstream comes from.

use std::{collections::BTreeSet, sync::Arc};

use axum::http::HeaderValue;

use super::{OAuthServer, own_token::OwnToken};

pub(crate) enum TokenSource {
    /// The connection with this id.
    Connection(Arc<OAuthServer>, String),
    Own(Box<OwnToken>),
}

/// Why there is no token.
#[derive(Debug)]
pub(crate) enum AccessError {
    /// The connection has ended, or its tokens cannot be decrypted.
    NotConnected,
    /// Its token is refused, and there is no new one. The connection is kept, in case that passes.
    Refused,
    Unavailable(anyhow::Error),
}

impl TokenSource {
    /// The gateway's own tokens, by the client credentials grant.
    pub(crate) fn own(server: OAuthServer) -> Self {
        Self::Own(OwnToken::new(server).into())
    }

    /// Returns the `Authorization` header, with a new token if the last is due or is `refused`.
    pub(crate) async fn authorization(
        &self,
        refused: Option<&HeaderValue>,
    ) -> Result<HeaderValue, AccessError> {
        match self {
            Self::Connection(server, id) => server.authorization(id, refused).await,
            Self::Own(token) => Ok(token.authorization(refused).await?),
        }
    }

    /// Records scopes that the upstream has asked for, so that the next consent includes them.
    pub(crate) async fn want(&self, scopes: BTreeSet<String>) {
        if let Self::Connection(server, id) = self
            && let Err(error) = server.store.want(id, scopes).await
        {
            tracing::warn!(%error, "cannot store the scopes that a connection lacks");
        }
    }
}

impl From<anyhow::Error> for AccessError {
    fn from(cause: anyhow::Error) -> Self {
        Self::Unavailable(cause)
    }
}

impl From<store::Error> for AccessError {
    fn from(error: store::Error) -> Self {
        Self::Unavailable(anyhow::Error::from(error).context("its connections cannot be read"))
    }
}
