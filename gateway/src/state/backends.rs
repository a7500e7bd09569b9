//! What the gateway and its commands open before they read or serve anything.

use std::{sync::Arc, time::Duration};

use store::Database;

use crate::{
    auth::{
        keys::{KeyRing, Keys},
        upstream_tokens::UpstreamTokens,
    },
    connections::{Connections, SecretKeys},
    upstream::{PersonDirs, SharedResources},
};

const CLOSING_TIMEOUT: Duration = Duration::from_secs(5);

/// The database, the signing keys and what the upstreams share.
pub(crate) struct Backends {
    pub(crate) database: Database,
    pub(crate) keys: Arc<KeyRing>,
    pub(crate) upstreams: SharedResources,
}

impl Backends {
    pub(crate) async fn open(
        database: Database,
        secret_keys: SecretKeys,
        person_dirs: PersonDirs,
    ) -> anyhow::Result<Self> {
        let keys = Arc::new(KeyRing::load(Keys(database.clone())).await?);
        let upstreams = SharedResources::new(
            &database,
            UpstreamTokens(Arc::clone(&keys)),
            Connections::new(database.clone(), secret_keys),
            person_dirs,
        );
        Ok(Self { database, keys, upstreams })
    }

    /// Waits for the processes of upstreams that have been dropped, and closes the database.
    pub(crate) async fn close(&self) {
        self.upstreams.connections.close().await;
        let closing = async { tokio::join!(self.upstreams.close(), self.database.close()) };
        let _ = tokio::time::timeout(CLOSING_TIMEOUT, closing).await;
    }
}
