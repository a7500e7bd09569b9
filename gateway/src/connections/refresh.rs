//! Keeping a connection's access token fresh.
//!
//! A refresh token may work only once, and its reuse may revoke the whole grant. So a lease in the
//! database lets one refresh run at a time, on any replica, and everyone who waited shares its outcome.

use std::{sync::Arc, time::Duration};

use anyhow::anyhow;
use axum::http::HeaderValue;
use oauth2::TokenResponse;
use store::{Rows, Sql, Timestamp};
use tokio::time::{Instant, sleep, timeout};

use super::{
    AccessError, Connection, OAuthServer, network,
    tokens::{Access, Tokens},
};
use crate::auth::oauth_client::{ErrorReply, TokenError};

/// How long one replica may refresh. It is longer than the request can take, and is never renewed,
/// so a database outage cannot let a second refresh begin beside the first.
const LEASE: Duration = network::TIMEOUT.saturating_add(Duration::from_secs(5));
const POLL: Duration = Duration::from_millis(50);
/// How long new tokens are held for a database that is away.
const LONGEST_OUTAGE: Duration = Duration::from_mins(10);

/// How a refresh at the authorization server ended.
enum Refresh {
    /// With the scopes, if the server named them.
    Done(Option<Vec<String>>),
    Refused,
    Failed(anyhow::Error),
}

impl OAuthServer {
    /// Returns a connection's `Authorization` header. `refused` is one that has just got a 401.
    pub(super) async fn authorization(
        self: &Arc<Self>,
        id: &str,
        refused: Option<&HeaderValue>,
    ) -> Result<HeaderValue, AccessError> {
        let (connection, Tokens { access, refresh, .. }) = self.load(id).await?;
        let is_refused = access.is_in(refused);
        // Without a refresh token, only the upstream can say that the access token is over.
        if !is_refused && (!access.is_due() || refresh.is_none()) {
            return Ok(access.header()?);
        }
        // In a task, because a caller who leaves must not take the new refresh token with them.
        let refreshing = self.store.refreshes.spawn(Arc::clone(self).refresh_once(connection));
        match refreshing.await.map_err(anyhow::Error::from)? {
            Ok(fresh) => Ok(fresh.header()?),
            Err(AccessError::Unavailable(_)) if !is_refused && !access.has_expired() => {
                Ok(access.header()?)
            }
            Err(error) => Err(error),
        }
    }

    async fn load(&self, id: &str) -> Result<(Connection, Tokens), AccessError> {
        let connection = self.store.get(id).await?.ok_or(AccessError::NotConnected)?;
        let tokens = self.store.tokens(&connection)?.ok_or(AccessError::NotConnected)?;
        Ok((connection, tokens))
    }

    /// Returns the outcome of the first refresh that ends after `seen` was read.
    async fn refresh_once(self: Arc<Self>, seen: Connection) -> Result<Access, AccessError> {
        let deadline = Instant::now() + LEASE * 2;
        while Instant::now() < deadline {
            if let Some(leased) = self.take_lease(&seen).await? {
                self.refresh(&leased).await?;
            } else {
                sleep(POLL).await;
            }
            let (connection, tokens) = self.load(&seen.id).await?;
            if connection.refreshes == seen.refreshes {
                continue;
            }
            if connection.last_refresh_failed {
                break;
            }
            return Ok(tokens.access);
        }
        Err(anyhow!("its authorization server has not renewed a token").into())
    }

    /// Returns `None` if another refresh is under way, or has ended since `seen` was read.
    async fn take_lease(&self, seen: &Connection) -> store::Result<Option<Connection>> {
        let now = Timestamp::now();
        let take = Sql::update("connections", [("busy_until", (now + LEASE).into())])
            .push("WHERE id = ? AND refreshes = ? AND busy_until < ? RETURNING *")
            .bind(&seen.id)
            .bind(seen.refreshes)
            .bind(now);
        self.store.database.write(take).await?.optional()
    }

    /// Asks the authorization server, stores the outcome and gives up the lease.
    async fn refresh(&self, connection: &Connection) -> Result<(), AccessError> {
        let mut tokens = self.store.tokens(connection)?.ok_or(AccessError::NotConnected)?;
        let outcome = timeout(network::TIMEOUT, self.ask(&mut tokens)).await;
        let outcome =
            outcome.unwrap_or_else(|_| Refresh::Failed(anyhow!("it did not answer in time")));
        let label = match &outcome {
            Refresh::Done(_) => "done",
            Refresh::Refused => "refused",
            Refresh::Failed(_) => "failed",
        };
        let namespace = Arc::clone(&self.namespace);
        metrics::counter!("countersign_connection_refreshes_total", "namespace" => namespace, "outcome" => label)
            .increment(1);

        // A slower refresh must not undo what a faster one has stored.
        let unchanged = Sql::new("WHERE id = ? AND refreshes = ?")
            .bind(&connection.id)
            .bind(connection.refreshes);
        let statement = match outcome {
            Refresh::Done(scopes) => return Ok(self.keep(connection, &tokens, scopes).await?),
            Refresh::Refused => Sql::new("DELETE FROM connections"),
            Refresh::Failed(cause) => {
                tracing::warn!(
                    namespace = &*self.namespace,
                    "cannot refresh a connection: {cause:#}"
                );
                Sql::new(
                    "UPDATE connections SET refreshes = refreshes + 1, last_refresh_failed = 1, busy_until = 0",
                )
            }
        };
        self.store.database.write(statement.append(unchanged)).await?;
        Ok(())
    }

    async fn ask(&self, tokens: &mut Tokens) -> Refresh {
        let Some(refresh_token) = &tokens.refresh else { return Refresh::Refused };
        let origin = &mut tokens.origin;
        let is_preset = self.config.client_id.as_ref() == Some(&origin.client.id);
        if is_preset {
            origin.client.set_secret(self.config.client_secret.as_ref());
        }
        origin.network = self.network.clone();
        let endpoint = match self.network.endpoint(&origin.token_endpoint).await {
            Ok(endpoint) => endpoint,
            Err(cause) => return Refresh::Failed(cause),
        };
        match origin.client.refresh(&endpoint, refresh_token, Some(&origin.resource)).await {
            Ok(issued) => {
                tokens.access = Access::new(&issued);
                tokens.refresh = issued.refresh_token().cloned().or(tokens.refresh.take());
                Refresh::Done(issued.granted_scopes())
            }
            Err(TokenError::Answered(reply)) if is_refusal(&reply, is_preset) => {
                tracing::info!(namespace = &*self.namespace, "a connection has ended: {reply}");
                if reply.blames_the_client() {
                    // Otherwise the next attempt to connect finds this out.
                    let _ = self.forget_client(&origin.client).await;
                }
                Refresh::Refused
            }
            Err(error) => Refresh::Failed(error.into()),
        }
    }

    /// Stores new tokens. The old ones are spent, so this outwaits a database outage.
    async fn keep(
        &self,
        connection: &Connection,
        tokens: &Tokens,
        scopes: Option<Vec<String>>,
    ) -> anyhow::Result<()> {
        let scopes = scopes.filter(|scopes| !scopes.is_empty()).map(|scopes| scopes.join(" "));
        let changes = [
            ("sealed", (&self.store.keys.seal(&connection.id, tokens)?).into()),
            ("scopes", scopes.as_ref().unwrap_or(&connection.scopes).into()),
        ];
        let update = Sql::update("connections", changes)
            .push(", refreshes = refreshes + 1, last_refresh_failed = 0, busy_until = 0")
            .push("WHERE id = ? RETURNING 1")
            .bind(&connection.id);
        let deadline = Instant::now() + LONGEST_OUTAGE;
        loop {
            match self.store.database.write(update.clone()).await {
                Ok(rows) if rows.is_empty() => return self.discard(connection, tokens).await,
                Ok(_) => return Ok(()),
                Err(error) if Instant::now() > deadline => return Err(error.into()),
                Err(_) => sleep(POLL * 4).await,
            }
        }
    }

    /// Revokes the new tokens of a connection that ended while they were issued. One that was
    /// replaced keeps them, as it does its old ones.
    async fn discard(&self, connection: &Connection, tokens: &Tokens) -> anyhow::Result<()> {
        if self.store.find(&connection.holder, &self.namespace).await?.is_some() {
            return Ok(());
        }
        self.store.queue_revocation(&self.namespace, tokens).await
    }
}

/// Whether an error ends the connection. A preset client's fault is the operator's to mend, while a
/// registered client that is refused stays so.
fn is_refusal(reply: &ErrorReply, is_preset: bool) -> bool {
    !reply.is_temporary() && (reply.blames_the_grant() || (reply.blames_the_client() && !is_preset))
}
