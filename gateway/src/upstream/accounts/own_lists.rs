//! An account's own instructions, prompts and resources, which are read when its holder asks.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use arc_swap::ArcSwapOption;
use identity::Caller;
use tokio::{
    sync::Mutex,
    time::{Instant, timeout},
};

use super::Account;
use crate::{
    catalog::Catalog,
    connections::Holder,
    review::TrackedCatalog,
    upstream::{Fault, Upstream, listing},
};

/// The most bytes of one list. Every connected person can have this much.
const MAX_BYTES: usize = 2 << 20;
/// How long a list waits for a server that kept the last one waiting in vain.
const BRIEF_WAIT: Duration = Duration::from_millis(100);

pub(super) struct OwnLists {
    /// A catalog without tools.
    pub(super) catalog: Arc<TrackedCatalog>,
    read_at: ArcSwapOption<Instant>,
    /// Whether the last list that waited for them went without.
    was_late: AtomicBool,
    /// Held while they are read.
    reading: Arc<Mutex<()>>,
}

impl OwnLists {
    pub(super) fn new(namespace: &Arc<str>, account: &str) -> Self {
        Self {
            catalog: TrackedCatalog::new(namespace, Some(account)).into(),
            read_at: ArcSwapOption::empty(),
            was_late: AtomicBool::new(false),
            reading: Arc::default(),
        }
    }

    pub(super) fn mark_stale(&self) {
        self.read_at.store(None);
    }

    fn are_newer_than(&self, age: Duration) -> bool {
        self.read_at.load().as_ref().is_some_and(|time| time.elapsed() < age)
    }
}

impl Upstream {
    /// The caller's own instructions, prompts and resources, as they were last read.
    pub(crate) fn own_catalog(&self, caller: &Caller) -> Option<Arc<Catalog>> {
        self.accounts
            .as_ref()?
            .in_use
            .get(&Holder::of(caller))?
            .lists
            .catalog
            .served(self.changes())
    }

    /// Whether the caller had an account here when that was last looked up.
    pub(crate) fn has_account_of(&self, caller: &Caller) -> bool {
        self.accounts
            .as_ref()
            .is_some_and(|accounts| accounts.in_use.contains_key(&Holder::of(caller)))
    }

    /// Reads the caller's own lists for a request that spans all servers, which one that hangs must
    /// not hold up again and again.
    pub(crate) async fn update_own_lists(self: &Arc<Self>, caller: &Caller, limit: Duration) {
        let Some(accounts) = &self.accounts else { return };
        let account = accounts.in_use.get(&Holder::of(caller));
        let is_slow = account.is_some_and(|account| account.lists.was_late.load(Relaxed));
        let outcome = self.read_own_lists(caller, if is_slow { BRIEF_WAIT } else { limit }).await;
        if let Some(account) = accounts.in_use.get(&Holder::of(caller)) {
            account.lists.was_late.store(outcome.is_err(), Relaxed);
        }
    }

    /// Reads the caller's own lists, if they have any and those are old. After `limit` the reading
    /// goes on by itself, and listeners hear of its result.
    pub(crate) async fn read_own_lists(
        self: &Arc<Self>,
        caller: &Caller,
        limit: Duration,
    ) -> Result<(), Fault> {
        let Some(accounts) = &self.accounts else { return Ok(()) };
        let reading = async {
            let account = accounts.find(Holder::of(caller)).await?;
            let turn = Arc::clone(&account.lists.reading).lock_owned().await;
            if account.lists.are_newer_than(self.tuning().refresh) {
                return Ok(());
            }
            let (upstream, caller) = (Arc::clone(self), caller.clone());
            let task = tokio::spawn(async move {
                let _turn = turn;
                upstream.replace_own_lists(&account, &caller).await
            });
            task.await.unwrap_or(Ok(()))
        };
        let late = || Err(Fault::Unavailable("it has not given the caller's lists yet".into()));
        timeout(limit, reading).await.unwrap_or_else(|_| late())
    }

    async fn replace_own_lists(&self, account: &Account, caller: &Caller) -> Result<(), Fault> {
        let (connection, server_info) = account.connect(caller).await?;
        let mut new = listing::with_greeting(account.lists.catalog.latest_listing(), &server_info);
        let faults =
            listing::fetch_rest(&mut new, &connection, caller, self.tuning().timeout, MAX_BYTES)
                .await;
        if let Some(fault) = faults.first() {
            tracing::info!(
                namespace = &*self.namespace,
                "cannot read an account's prompts or resources: {fault}"
            );
        }
        account.lists.was_late.store(false, Relaxed);
        account.lists.read_at.store(Some(Instant::now().into()));
        if account.lists.catalog.set_latest(new) {
            self.shared.changes.send_replace(());
        }
        self.sync(&account.lists.catalog).await;
        Ok(())
    }
}
