//! What commands do with people's connections to upstreams.

use super::{Finding, Installation, Stores};
use crate::connections::{Connections, Rotation, SealedRows};

impl Installation {
    fn connections(&self, stores: &Stores) -> anyhow::Result<Connections> {
        Ok(Connections::new(stores.database.clone(), self.secret_keys()?))
    }

    /// Whether the configuration has an upstream at which people connect accounts.
    pub fn has_connections(&self) -> bool {
        self.config().is_ok_and(|config| {
            config.upstreams.values().any(|table| table.target.needs_connections())
        })
    }

    /// Encrypts every stored token with a new secret key.
    pub async fn rotate_secret_key(&self) -> anyhow::Result<Rotation> {
        self.connections(&self.stores().await?)?.rotate_key().await
    }

    /// Revokes the tokens of connections that have ended. Returns false if some are left for a
    /// gateway to try again.
    pub async fn finish_revocations(&self, stores: &Stores) -> anyhow::Result<bool> {
        let upstreams = self.config().map(|config| config.upstreams).unwrap_or_default();
        let target = move |namespace: &str| {
            let (_, table) = upstreams.iter().find(|(name, _)| name.0 == namespace)?;
            Some(table.target.clone())
        };
        Ok(self.connections(stores)?.finish_revocations(Box::new(target)).await)
    }
}

/// Reports stored tokens that the first secret key does not open.
pub(super) async fn check_key(connections: &Connections) -> Vec<Finding> {
    let SealedRows { older, lost, .. } = match connections.count_sealed().await {
        Ok(rows) => rows,
        Err(error) => return vec![Finding::Failed(format!("secret key: {error:#}"))],
    };
    let older = (older > 0).then(|| {
        format!("secret key: {older} stored token(s) still need an older key; run `countersign keys rotate-secret`")
    });
    let lost = (lost > 0).then(|| {
        format!("secret key: no key opens {lost} stored token(s); restore the key, or have people connect again")
    });
    older.into_iter().chain(lost).map(Finding::Warning).collect()
}
