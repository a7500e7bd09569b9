//! Revoking the tokens of connections that have ended, as durable jobs.

use std::time::Duration;

use oauth2::StandardRevocableToken;
use store::{
    Rows, Sql, Transaction,
    jobs::{Failure, Job, Outcome, Policy, Worker},
};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Connections, discovery::covers, tokens::Tokens};
use crate::{
    auth::oauth_client::TokenError,
    config::Target,
    db::connections::{EndedConnection, REVOCATION_JOB},
};

/// About a day of tries.
const MAX_ATTEMPTS: u32 = 300;
/// How long a person or a command waits to hear that tokens are revoked.
const BRIEF_WAIT: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(50);

/// Looks up a namespace's target in the configuration as it is now.
type FindTarget = Box<dyn Fn(&str) -> Option<Target> + Send + Sync>;

struct RevocationJob {
    connections: Connections,
    find_target: FindTarget,
}

impl Connections {
    /// Revokes ended connections' tokens, until `shutdown`.
    pub(crate) async fn run_revocations(
        &self,
        find_target: FindTarget,
        shutdown: &CancellationToken,
    ) {
        let policy = Policy { max_attempts: MAX_ATTEMPTS, ..Policy::default() };
        let job = RevocationJob { connections: self.clone(), find_target };
        Worker::new(self.database.clone(), job, policy).run(shutdown).await;
    }

    /// Waits briefly until the tokens of the connection `id` are revoked. Returns whether they are.
    pub(crate) async fn await_revocation(&self, id: &str) -> bool {
        self.await_none(Sql::new("WHERE id = ?").bind(id)).await
    }

    /// Works briefly on the waiting revocations, for a command. Returns whether all are done.
    pub(crate) async fn finish_revocations(&self, find_target: FindTarget) -> bool {
        let done = CancellationToken::new();
        let waiting = async {
            let _stop = done.drop_guard_ref();
            self.await_none(Sql::default()).await
        };
        tokio::join!(waiting, self.run_revocations(find_target, &done)).0
    }

    async fn await_none(&self, condition: Sql) -> bool {
        let select = Sql::new("SELECT 1 FROM ended_connections").append(condition).push("LIMIT 1");
        let waiting = async {
            while !self.database.read(select.clone()).await.is_ok_and(|rows| rows.is_empty()) {
                sleep(POLL).await;
            }
        };
        timeout(BRIEF_WAIT, waiting).await.is_ok()
    }

    /// Has tokens revoked that belong to no connection.
    pub(super) async fn queue_revocation(
        &self,
        namespace: &str,
        tokens: &Tokens,
    ) -> anyhow::Result<()> {
        let id = uuid::Uuid::new_v4().to_string();
        let ended = EndedConnection {
            sealed: self.keys.seal(&id, tokens)?,
            namespace: namespace.into(),
            id,
        };
        let mut transaction = self.database.begin().await?;
        ended.queue_revocation(&mut transaction).await?;
        Ok(transaction.commit().await?)
    }
}

impl Job for RevocationJob {
    const KIND: &'static str = REVOCATION_JOB;
    type Output = ();

    async fn run(&self, id: &str) -> Result<(), Failure> {
        let select = Sql::new("SELECT * FROM ended_connections WHERE id = ?").bind(id);
        let Some(ended) =
            self.connections.database.read(select).await?.optional::<EndedConnection>()?
        else {
            return Ok(());
        };
        let retry = |cause: &dyn std::fmt::Display| Failure::Transient {
            reason: format!("`{}` has not revoked a token: {cause:#}", ended.namespace),
            not_before: Duration::ZERO,
        };
        // Another process may have the key that this one lacks.
        let tokens = self.connections.open(id, &ended.sealed).map_err(|cause| retry(&cause))?;
        let Tokens { access, refresh, mut origin } =
            tokens.ok_or_else(|| retry(&"its key is lost"))?;
        if let Some(Target::Http(target)) = (self.find_target)(&ended.namespace)
            && let Some(config) = &target.oauth
            && covers(&origin.resource, &target.url)
        {
            origin.follow_preset(config);
        }
        let Some(url) = &origin.revocation_endpoint else { return Ok(()) };
        let endpoint = origin.network.endpoint(url).await.map_err(|cause| retry(&cause))?;

        let mut refusals = Vec::new();
        let mut all = Vec::from_iter(refresh.map(StandardRevocableToken::from));
        all.push(access.token.into());
        let count = all.len();
        for token in all {
            match origin.client.revoke(&endpoint, token).await {
                Ok(()) => {}
                Err(TokenError::Answered(reply)) if reply.says_token_is_invalid() => {}
                Err(TokenError::Answered(reply)) if !reply.is_temporary() => refusals.push(reply),
                Err(error) => return Err(retry(&error)),
            }
        }
        // Many servers revoke only one kind of token, which ends the other.
        match refusals.first().filter(|_| refusals.len() == count) {
            Some(reply) => Err(retry(reply)),
            None => Ok(()),
        }
    }

    async fn record(
        &self,
        transaction: &mut Transaction,
        id: &str,
        outcome: &Outcome<()>,
    ) -> store::Result<()> {
        if !matches!(outcome, Outcome::WillRetry(_)) {
            transaction
                .run(Sql::new("DELETE FROM ended_connections WHERE id = ?").bind(id))
                .await?;
        }
        Ok(())
    }
}
