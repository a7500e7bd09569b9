//! Each organization's [`Index`], kept in step with the table.

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering::Relaxed},
};

use embedding::Embedder;
use quick_cache::sync::Cache;
use store::{Database, Organization, Rows, Sql};
use tokio::sync::RwLock;

use super::{
    index::{Index, Ranking, Search, Update},
    models::Models,
};
use crate::{error::Result, privacy::Pseudonyms};

/// How many changes are read at a time. An organization with more intents is loaded in advance.
const BATCH_SIZE: i64 = 2000;

pub(super) struct IndexCache {
    database: Database,
    models: Arc<Models>,
    pseudonyms: Pseudonyms,
    indexes: Cache<Organization, Arc<RwLock<Index>>>,
    /// The count in the table `deletions` when the cache was last cleared. It starts below zero.
    deletions: AtomicI64,
}

impl IndexCache {
    pub(super) fn new(database: Database, models: Arc<Models>, pseudonyms: Pseudonyms) -> Self {
        Self {
            database,
            models,
            pseudonyms,
            indexes: Cache::new(1024),
            deletions: AtomicI64::new(-1),
        }
    }

    /// Brings the organization's index up to date, and runs [`Index::search`] on it.
    pub(super) async fn search(
        &self,
        organization: &Organization,
        search: Search,
    ) -> Result<Ranking> {
        let index = self.current_index(organization).await?.read_owned().await;
        run_blocking(move || index.search(&search)).await
    }

    /// Clears the cache if intents have been deleted. Returns true if it did, and on the first call.
    pub(super) async fn clear_if_stale(&self) -> store::Result<bool> {
        let rows = self.database.read(Sql::new("SELECT count FROM deletions")).await?;
        // The first deletion creates the row.
        let count = rows.optional_scalar()?.unwrap_or(0);
        let is_stale = self.deletions.fetch_max(count, Relaxed) < count;
        if is_stale {
            self.indexes.clear();
        }
        Ok(is_stale)
    }

    /// Loads the large organizations, so that their first search need not.
    pub(super) async fn warm_up(&self) -> Result<()> {
        let select =
            Sql::new("SELECT realm, org FROM intents GROUP BY realm, org HAVING count(*) > ?")
                .bind(BATCH_SIZE);
        let large: Vec<Organization> = self.database.read(select).await?.all()?;
        for organization in &large {
            self.current_index(organization).await?;
        }
        Ok(())
    }

    /// Returns the organization's index, after applying the changes that it has not seen.
    async fn current_index(&self, organization: &Organization) -> Result<Arc<RwLock<Index>>> {
        let empty = || Ok::<_, store::Error>(Arc::default());
        let index = self.indexes.get_or_insert_with(organization, empty)?;
        loop {
            let seen = index.read().await.sequence;
            let updates = self.updates_after(organization, seen).await?;
            if updates.is_empty() {
                return Ok(index);
            }
            let mut writing = Arc::clone(&index).write_owned().await;
            run_blocking(move || updates.into_iter().for_each(|update| writing.apply(update)))
                .await?;
        }
    }

    async fn updates_after(
        &self,
        organization: &Organization,
        sequence: i64,
    ) -> store::Result<Vec<Update>> {
        let select = Sql::new("SELECT id, sequence, subject, stance, counterpart,")
            .push("CASE WHEN incognito = 0 AND archived = 0 THEN payload END AS payload,")
            .push("CASE WHEN embedding_model = ? THEN embedding END AS embedding")
            .bind(self.models.embedder.as_ref().map(Embedder::id))
            .push("FROM intents WHERE")
            .append(organization.filter())
            .push("AND sequence > ? ORDER BY sequence LIMIT ?")
            .bind(sequence)
            .bind(BATCH_SIZE);
        let mut updates: Vec<Update> = self.database.read(select).await?.all()?;
        // `userIds` names people as matches show them.
        for update in &mut updates {
            update.person = self.pseudonyms.public_subject(&update.person);
        }
        Ok(updates)
    }
}

async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    Ok(tokio::task::spawn_blocking(work).await?)
}

#[cfg(test)]
mod tests {
    use crate::error::Error;

    #[tokio::test]
    async fn a_panic_is_reported_as_itself_and_not_as_an_outage() {
        let error = super::run_blocking::<()>(|| panic!("a bad index")).await.unwrap_err();
        assert!(matches!(error, Error::Task(_)), "{error:?}");
        testkit::assert_contains(error.to_string(), "a bad index");
    }
}
