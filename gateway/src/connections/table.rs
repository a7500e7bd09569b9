//! The stored connections.

use std::collections::BTreeSet;

use identity::{Profile, SERVICE_PREFIX};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use store::{Database, Flag, FromRow, Owner, Rows, Sql, Timestamp};
use tokio_util::task::TaskTracker;

use super::{SecretKeys, refresh::LEASE, tokens::Tokens};
use crate::{auth::Credential, db::connections::end_connections};

/// How many connections are considered for reading an upstream's tools.
const LISTING_CANDIDATES: i64 = 20;
/// The limit on the scopes that a server can ask to have added.
const MAX_WANTED_BYTES: usize = 2048;

/// The store of connections.
#[derive(Clone)]
pub(crate) struct Connections {
    pub(super) database: Database,
    pub(super) keys: SecretKeys,
    /// Refreshes, which must outlive the calls that start them.
    pub(super) refreshes: TaskTracker,
}

/// Whose a connection is: a person's, or one service credential's. A new credential of the same
/// name has none, since it may have another owner.
#[derive(Clone, Debug, PartialEq, Eq, Hash, FromRow, Serialize, Deserialize)]
pub(crate) struct Holder {
    pub(super) realm: String,
    pub(super) subject: String,
    /// The credential's id, or empty text for a person.
    pub(super) credential: String,
}

/// One holder's account at one upstream.
#[derive(FromRow)]
pub(crate) struct Connection {
    pub(crate) id: String,
    pub(crate) namespace: String,
    pub(super) server: String,
    #[sqlx(flatten)]
    pub(super) holder: Holder,
    pub(crate) scopes: String,
    wanted_scopes: String,
    pub(super) sealed: String,
    pub(super) refreshes: i64,
    pub(super) retry_at: Option<Timestamp>,
    #[sqlx(try_from = "Flag")]
    pub(super) was_declined: bool,
    pub(super) busy_until: Option<Timestamp>,
    pub(crate) created_at: Timestamp,
}

impl Holder {
    pub(crate) fn of(caller: &Profile) -> Self {
        let credential =
            caller.grant.clone().filter(|_| caller.subject.starts_with(SERVICE_PREFIX));
        Self {
            realm: caller.realm.clone(),
            subject: caller.subject.clone(),
            credential: credential.unwrap_or_default(),
        }
    }

    pub(crate) fn service(credential: &Credential) -> Self {
        Self {
            realm: credential.owner.realm.clone(),
            subject: credential.subject(),
            credential: credential.id.clone(),
        }
    }

    /// The id of its service credential, if it is a service.
    pub(crate) fn credential(&self) -> Option<&str> {
        Some(&*self.credential).filter(|id| !id.is_empty())
    }

    pub(super) fn filter(&self) -> Sql {
        let owner = Owner::new(&self.realm, &self.subject);
        owner.filter().push("AND credential = ?").bind(&self.credential)
    }
}

impl Connection {
    /// The scopes that it has, and those that the server has since asked for.
    pub(super) fn all_scopes(&self) -> impl Iterator<Item = String> {
        self.scopes
            .split_whitespace()
            .chain(self.wanted_scopes.split_whitespace())
            .map(String::from)
    }

    /// The scopes that the server has asked for, and that it lacks.
    pub(crate) fn missing_scopes(&self) -> Vec<&str> {
        let is_missing = |wanted: &&str| self.scopes.split_whitespace().all(|held| held != *wanted);
        self.wanted_scopes.split_whitespace().filter(is_missing).collect()
    }
}

impl Connections {
    pub(crate) fn new(database: Database, keys: SecretKeys) -> Self {
        Self { database, keys, refreshes: TaskTracker::new() }
    }

    /// Lists a holder's connections, even those that are of no more use.
    pub(crate) async fn list(&self, holder: &Holder) -> store::Result<Vec<Connection>> {
        self.select(holder.filter().push("ORDER BY namespace")).await
    }

    pub(super) async fn find(
        &self,
        holder: &Holder,
        namespace: &str,
    ) -> store::Result<Option<Connection>> {
        Ok(self.select(holder.filter().push("AND namespace = ?").bind(namespace)).await?.pop())
    }

    pub(super) async fn get(&self, id: &str) -> store::Result<Option<Connection>> {
        Ok(self.select(Sql::new("id = ?").bind(id)).await?.pop())
    }

    /// Lists a server's connections with the most scopes, oldest first among equals.
    pub(super) async fn widest(
        &self,
        namespace: &str,
        server: &str,
    ) -> store::Result<Vec<Connection>> {
        let condition = at_server(namespace, server)
            .push("ORDER BY length(scopes) - length(replace(scopes, ' ', '')) DESC, created_at, id")
            .push("LIMIT ?");
        self.select(condition.bind(LISTING_CANDIDATES)).await
    }

    pub(super) async fn ids_at(&self, namespace: &str, server: &str) -> store::Result<Vec<String>> {
        let select =
            Sql::new("SELECT id FROM connections WHERE").append(at_server(namespace, server));
        self.database.read(select).await?.scalars()
    }

    async fn select(&self, condition: Sql) -> store::Result<Vec<Connection>> {
        let select = Sql::new("SELECT * FROM connections WHERE").append(condition);
        self.database.read(select).await?.all()
    }

    /// Decrypts a connection's tokens. Returns `None` if their key is lost.
    pub(super) fn tokens(&self, connection: &Connection) -> anyhow::Result<Option<Tokens>> {
        self.open(&connection.id, &connection.sealed)
    }

    pub(super) fn open<T: DeserializeOwned>(
        &self,
        id: &str,
        sealed: &str,
    ) -> anyhow::Result<Option<T>> {
        Ok(self.keys.open(id, sealed)?.map(|opened| opened.value))
    }

    /// Records the scopes that a server has asked of a connection.
    pub(super) async fn want(&self, id: &str, mut scopes: BTreeSet<String>) -> store::Result<()> {
        let Some(connection) = self.get(id).await? else { return Ok(()) };
        scopes.extend(connection.wanted_scopes.split_whitespace().map(String::from));
        let wanted = identity::join_scopes(&scopes);
        if wanted != connection.wanted_scopes && wanted.len() <= MAX_WANTED_BYTES {
            let update = Sql::update("connections", [("wanted_scopes", (&wanted).into())]);
            self.database.write(update.push("WHERE id = ?").bind(id)).await?;
        }
        Ok(())
    }

    pub(super) async fn forget_wanted(
        &self,
        holder: &Holder,
        namespace: &str,
    ) -> store::Result<()> {
        let update = Sql::new("UPDATE connections SET wanted_scopes = '' WHERE namespace = ? AND");
        self.database.write(update.bind(namespace).append(holder.filter())).await.map(drop)
    }

    /// Ends a holder's connection, and has its tokens revoked. Returns its id, if there was one.
    pub(crate) async fn disconnect(
        &self,
        holder: &Holder,
        namespace: &str,
    ) -> store::Result<Option<String>> {
        Ok(self.end(holder.filter().push("AND namespace = ?").bind(namespace)).await?.pop())
    }

    /// Ends the connections of service credentials that have expired, and any that were made just
    /// as their person was blocked.
    pub(crate) async fn end_orphans(&self) -> store::Result<()> {
        let condition = Sql::new("(credential <> '' AND credential NOT IN")
            .push("(SELECT id FROM credentials WHERE expires_at > ?)) OR (realm, subject) IN")
            .push("(SELECT realm, subject FROM blocks WHERE lifted_at IS NULL)");
        self.end(condition.bind(Timestamp::now())).await.map(drop)
    }

    async fn end(&self, condition: Sql) -> store::Result<Vec<String>> {
        let mut transaction = self.database.begin().await?;
        let ended = end_connections(&mut transaction, condition).await?;
        transaction.commit().await.map(|()| ended)
    }

    /// Waits for the refreshes that are under way, which have new tokens to store.
    pub(crate) async fn close(&self) {
        self.refreshes.close();
        let _ = tokio::time::timeout(LEASE, self.refreshes.wait()).await;
    }
}

fn at_server(namespace: &str, server: &str) -> Sql {
    Sql::new("namespace = ? AND server = ?").bind(namespace).bind(server)
}
