//! An upstream's catalog: which version callers get, and its copy in the database.

use std::sync::Arc;

use super::{Accounts, Upstream};
use crate::{
    catalog::{Catalog, Listing},
    config::Changes,
    review::TrackedCatalog,
};

/// How many reasons for withheld entries are logged. The console and `doctor` show them all.
const LOGGED_REASONS: usize = 100;

impl Upstream {
    /// The catalog that callers get.
    pub(crate) fn catalog(&self) -> Option<Arc<Catalog>> {
        self.catalog.served(self.changes())
    }

    /// Returns what callers would get of a catalog that a command has probed.
    pub(crate) fn would_serve(&self, catalog: Catalog) -> Catalog {
        self.catalog.would_serve(catalog, self.changes())
    }

    pub(super) fn changes(&self) -> Option<Changes> {
        self.tuning.load().changes
    }

    /// Takes a listing that the server has just given. Returns whether it differs from the last.
    pub(super) fn set_listing(&self, listing: Listing) -> bool {
        let is_changed = self.catalog.set_latest(listing);
        if is_changed {
            self.shared.changes.send_replace(());
        }
        is_changed
    }

    /// Logs what the latest catalog withholds, and stores its listing.
    pub(super) async fn store_listing(&self) {
        let (namespace, Some(catalog)) = (&*self.namespace, self.catalog.latest()) else { return };
        for reason in catalog.withheld.iter().take(LOGGED_REASONS) {
            tracing::warn!(namespace, "withheld: {reason}");
        }
        let digest = self.spec.digest();
        if let Err(error) = self.shared.listings.save(&catalog.listing, namespace, &digest).await {
            tracing::warn!(namespace, %error, "cannot store the catalog");
        }
    }

    /// Takes up what the operator has accepted, for the upstream and for each account at it.
    pub(crate) async fn follow_acceptance(&self) {
        self.sync_review().await;
        for catalog in self.accounts.as_ref().map(Accounts::catalogs).unwrap_or_default() {
            self.sync(&catalog).await;
        }
    }

    pub(super) async fn sync_review(&self) {
        self.sync(&self.catalog).await;
    }

    /// Runs [`TrackedCatalog::sync`]. After a failure, whatever is held stays held.
    pub(super) async fn sync(&self, catalog: &TrackedCatalog) {
        match Box::pin(catalog.sync(&self.shared.reviews, self.changes())).await {
            Ok(false) => {}
            Ok(true) => self.shared.changes.send_replace(()),
            Err(error) => {
                let namespace = &*self.namespace;
                tracing::warn!(namespace, %error, "cannot compare the catalog with the accepted one");
            }
        }
    }
}
