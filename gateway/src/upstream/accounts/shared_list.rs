//! Reading the list of tools, which everyone shares, through someone's account.

use std::{collections::HashSet, time::Duration};

use identity::Caller;
use tokio::time::{timeout, timeout_at};

use super::{Account, Accounts};
use crate::{
    catalog::Catalog,
    connections::{AccessError, Holder},
    upstream::{AccountProblem, Fault, Upstream, fault::within},
};

/// How soon a replica notices that the first person has connected at another.
const POLL: Duration = Duration::from_secs(1);
/// How long a request waits for the first list of tools.
const FIRST_TOOLS: Duration = Duration::from_secs(10);

impl Accounts {
    async fn candidates(&self) -> Result<Vec<String>, Fault> {
        Ok(self.server.listing_candidates().await.map_err(AccessError::from)?)
    }

    /// Returns after `limit`, or when someone has connected or disconnected.
    async fn pause(&self, limit: Duration) {
        let _ = timeout(limit, self.changed.notified()).await;
        // While the database is away, their sessions stay for a little longer.
        let _ = self.drop_ended().await;
    }
}

impl Upstream {
    /// Keeps the tools fresh through the best account that works. Never returns.
    pub(in crate::upstream) async fn list_through_accounts(&self, accounts: &Accounts) {
        let mut failed = HashSet::new();
        loop {
            let candidates = match accounts.candidates().await {
                Ok(candidates) => candidates,
                Err(fault) => {
                    self.health.mark_down(&fault);
                    accounts.pause(POLL).await;
                    continue;
                }
            };
            let Some(id) = candidates.iter().find(|id| !failed.contains(*id)) else {
                if candidates.is_empty() {
                    self.health.note_fresh_lists();
                }
                self.health.mark_unconnected();
                accounts
                    .pause(if candidates.is_empty() { POLL } else { self.tuning().refresh })
                    .await;
                failed.clear();
                continue;
            };
            let account = accounts.account(id);
            let fault = tokio::select! {
                fault = self.stay_connected(&account.connector) => fault,
                () = self.until_replaced(accounts, id, &failed) => continue,
            };
            if !matches!(fault, Fault::NotConnected(AccountProblem::Missing)) {
                self.health.note_stale_lists(&fault);
            }
            failed.insert(account.id);
        }
    }

    /// Returns when the account `id` is no longer the best.
    async fn until_replaced(&self, accounts: &Accounts, id: &str, failed: &HashSet<String>) {
        loop {
            accounts.pause(self.tuning().refresh).await;
            if let Ok(candidates) = accounts.candidates().await
                && candidates.iter().find(|id| !failed.contains(*id)).is_none_or(|best| best != id)
            {
                return;
            }
        }
    }

    pub(in crate::upstream) async fn probe_through_accounts(
        &self,
        accounts: &Accounts,
    ) -> Result<Catalog, Fault> {
        let mut outcome = Err(Fault::NotConnected(AccountProblem::Missing));
        for id in accounts.candidates().await? {
            outcome = self.probe_with(&accounts.account(&id).connector).await;
            if !outcome.as_ref().is_err_and(|fault| self.blames_account(fault)) {
                break;
            }
        }
        outcome
    }

    /// Reads the tools through the caller's own account, if it needs one and has never listed them.
    pub(crate) async fn ensure_tools(&self, caller: &Caller) -> Result<(), Fault> {
        let Some(accounts) = self.accounts.as_ref().filter(|_| self.catalog().is_none()) else {
            return Ok(());
        };
        Box::pin(async { self.read_first_tools(&*accounts.find(Holder::of(caller)).await?).await })
            .await
    }

    /// Reads the first tools for a list, until `limit` after the caller's account was first used. A
    /// list is no place for the reason of a failure, which a call or the Servers page gives.
    pub(in crate::upstream) async fn await_first_tools(
        &self,
        accounts: &Accounts,
        caller: &Caller,
        limit: Duration,
    ) {
        if let Ok(account) = accounts.find(Holder::of(caller)).await
            && account.first_used.elapsed() < limit
        {
            let _ = timeout_at(account.first_used + limit, self.read_first_tools(&account)).await;
        }
    }

    pub(super) async fn read_first_tools(&self, account: &Account) -> Result<(), Fault> {
        if self.catalog().is_some() {
            return Ok(());
        }
        let reading = async {
            let (connection, server_info) = account.connect(&self.own_caller).await?;
            self.fetch_tools(&connection, &server_info).await
        };
        let listing = within(FIRST_TOOLS, reading).await.map_err(Fault::in_handshake)?;
        let is_changed = self.set_listing(listing);
        self.sync_review().await;
        if is_changed {
            self.store_listing().await;
        }
        Ok(())
    }
}
