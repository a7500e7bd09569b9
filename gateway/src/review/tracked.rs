//! A catalog in both its latest and its accepted version.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arc_swap::ArcSwapOption;

use super::{
    Reviews,
    definition::{self, Definitions},
    record::Source,
};
use crate::{
    catalog::{Catalog, Listing},
    config::Changes,
};

/// The catalog of an upstream, or of one account at it.
pub(crate) struct TrackedCatalog {
    source: Source,
    latest: ArcSwapOption<Catalog>,
    /// What is served while changes are held. There is none until the accepted versions are known.
    as_accepted: ArcSwapOption<Catalog>,
    state: Mutex<State>,
    /// Held while the database is asked, so that an older answer cannot replace a newer one.
    syncing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    accepted: Option<Definitions>,
    /// Whether the latest catalog came from the server, and not only from the database.
    is_fresh: bool,
    /// The catalog that this replica last recorded.
    recorded: Option<Arc<Catalog>>,
}

impl TrackedCatalog {
    pub(crate) fn new(namespace: &Arc<str>, account: Option<&str>) -> Self {
        Self {
            source: Source {
                namespace: Arc::clone(namespace),
                account: account.map(str::to_owned),
            },
            latest: ArcSwapOption::empty(),
            as_accepted: ArcSwapOption::empty(),
            state: Mutex::default(),
            syncing: tokio::sync::Mutex::default(),
        }
    }

    /// Starts from the listing that was stored last. If that is from before changes were tracked, it
    /// counts as the first.
    pub(crate) async fn restore(
        &self,
        reviews: &Reviews,
        stored: Option<Listing>,
        mode: Option<Changes>,
    ) -> store::Result<()> {
        let stored = stored.map(|listing| Arc::new(Catalog::new(&self.source.namespace, listing)));
        self.latest.store(stored.clone());
        let Some(mode) = mode else { return Ok(()) };
        let accepted = match (reviews.accepted(&self.source).await?, stored) {
            (None, Some(stored)) => Some(reviews.record(&self.source, &stored, mode).await?),
            (accepted, _) => accepted,
        };
        self.set_accepted(accepted);
        Ok(())
    }

    /// The catalog that callers get. `mode` is `None` for a server whose changes are not tracked.
    pub(crate) fn served(&self, mode: Option<Changes>) -> Option<Arc<Catalog>> {
        if mode == Some(Changes::Hold) { self.as_accepted.load_full() } else { self.latest() }
    }

    /// The lists as the server last gave them, to read newer ones into.
    pub(crate) fn latest_listing(&self) -> Listing {
        self.latest().map_or_else(Listing::unread, |catalog| catalog.listing.clone())
    }

    pub(crate) fn latest(&self) -> Option<Arc<Catalog>> {
        self.latest.load_full()
    }

    /// Returns what callers would get if `catalog` were the latest.
    pub(crate) fn would_serve(&self, catalog: Catalog, mode: Option<Changes>) -> Catalog {
        let state = self.state();
        let accepted = state.accepted.as_ref().filter(|_| mode == Some(Changes::Hold));
        accepted.and_then(|accepted| definition::as_accepted(&catalog, accepted)).unwrap_or(catalog)
    }

    /// Takes a listing that the server has just given. Returns whether it differs from the last.
    pub(crate) fn set_latest(&self, listing: Listing) -> bool {
        let mut state = self.state();
        state.is_fresh = true;
        let is_changed = self.latest().is_none_or(|known| !known.has(&listing));
        if is_changed {
            self.latest.store(Some(Catalog::new(&self.source.namespace, listing).into()));
            self.rebuild(&state);
        }
        is_changed
    }

    /// Records the latest catalog if it is new, and takes up what the operator has accepted. Returns
    /// whether the accepted versions have changed.
    pub(crate) async fn sync(
        &self,
        reviews: &Reviews,
        mode: Option<Changes>,
    ) -> store::Result<bool> {
        let _turn = self.syncing.lock().await;
        let Some((latest, mode)) = self.latest().zip(mode) else { return Ok(false) };
        let mut is_changed = false;
        let mut is_recorded =
            self.state().recorded.as_ref().is_some_and(|known| Arc::ptr_eq(known, &latest));
        if self.as_accepted.load().as_ref().is_none_or(|catalog| !catalog.held.is_empty()) {
            is_changed = self.set_accepted(reviews.accepted(&self.source).await?);
            // A replica that still saw the server as it was may have taken the change back.
            if let Some(catalog) = self.as_accepted.load_full() {
                is_recorded &= reviews.shows_held(&self.source, &catalog).await?;
            }
        }
        if !is_recorded && self.state().is_fresh {
            is_changed |=
                self.set_accepted(Some(reviews.record(&self.source, &latest, mode).await?));
            self.state().recorded = Some(latest);
        }
        Ok(is_changed)
    }

    fn set_accepted(&self, accepted: Option<Definitions>) -> bool {
        let mut state = self.state();
        let is_changed = state.accepted != accepted;
        if is_changed {
            state.accepted = accepted;
            self.rebuild(&state);
        }
        is_changed
    }

    fn rebuild(&self, state: &State) {
        let catalog = self.latest().zip(state.accepted.as_ref()).map(|(latest, accepted)| {
            definition::as_accepted(&latest, accepted).map_or(latest, Arc::new)
        });
        self.as_accepted.store(catalog);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
