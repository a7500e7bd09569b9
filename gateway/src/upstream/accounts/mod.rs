//! An upstream at which each person has their own account.
//!
//! Each account has its own handshake, sessions and lists of prompts and resources, so nothing passes
//! from one to another, or to a person's next account. Only the list of tools is shared.

mod account;
mod own_lists;
mod shared_list;

use std::{collections::HashSet, sync::Arc};

use account::Account;
use axum::http::StatusCode;
use identity::Caller;
use quick_cache::sync::Cache;
use tokio::sync::Notify;

use super::{
    AccountProblem, Answer, Fault, Request, Upstream, connection::Connection,
    transport::http::HttpTransport,
};
use crate::{
    connections::{AccessError, Holder, OAuthServer},
    review::TrackedCatalog,
};

/// The accounts at one upstream that this replica has used.
pub(super) struct Accounts {
    server: Arc<OAuthServer>,
    /// The transport without a token, from which each account's is made.
    transport: Arc<HttpTransport>,
    in_use: Cache<Holder, Arc<Account>>,
    /// Signalled when someone connects or disconnects at this replica.
    changed: Notify,
}

impl Accounts {
    pub(super) fn new(server: OAuthServer, transport: Arc<HttpTransport>) -> Self {
        let in_use = Cache::new(transport.tuning().max_sessions);
        Self { server: server.into(), transport, in_use, changed: Notify::new() }
    }

    /// Returns the holder's account as the database has it now.
    async fn find(&self, holder: Holder) -> Result<Arc<Account>, Fault> {
        let connection = self.server.connection_of(&holder).await.map_err(AccessError::from)?;
        let id = connection.map(|connection| connection.id);
        self.in_use.remove_if(&holder, |account| Some(&account.id) != id.as_ref());
        let id = id.ok_or(Fault::NotConnected(AccountProblem::Missing))?;
        self.in_use.get_or_insert_async(&holder, async { Ok(self.account(&id).into()) }).await
    }

    fn account(&self, id: &str) -> Account {
        Account::new(&self.server, id, &self.transport)
    }

    /// The connection for a caller's requests.
    pub(super) async fn connection_for(&self, caller: &Caller) -> Result<Arc<Connection>, Fault> {
        let account = self.find(Holder::of(caller)).await?;
        Ok(account.connect(caller).await?.0)
    }

    /// Whether an HTTP+SSE server no longer knew the caller's session, as some do after a refresh.
    /// Only in that transport is a 404 never the tool's own answer.
    pub(super) fn has_lost_session(
        &self,
        caller: &Caller,
        outcome: &Result<Answer, Fault>,
    ) -> bool {
        matches!(outcome, Err(Fault::Rejected(StatusCode::NOT_FOUND)))
            && self
                .in_use
                .get(&Holder::of(caller))
                .is_some_and(|account| account.uses_event_stream())
    }

    /// Learns from how a call ended.
    pub(super) fn note_outcome(&self, request: &Request, outcome: &Result<Answer, Fault>) {
        let (Err(fault), holder) = (outcome, Holder::of(&request.caller)) else { return };
        let Some(account) = self.in_use.get(&holder) else { return };
        match fault {
            Fault::NotConnected(AccountProblem::LacksScope) if request.method == "tools/call" => {
                account.note_lacking(&request.params.text("name").unwrap_or_default());
            }
            // The server may speak another era now, which only a handshake tells.
            Fault::Rejected(status) if *status != StatusCode::FORBIDDEN => {
                account.forget_handshake();
            }
            _ => {}
        }
    }

    /// Has a caller's prompts and resources read again, because their server says that they changed.
    pub(super) fn note_list_change(&self, caller: &Caller) {
        if let Some(account) = self.in_use.get(&Holder::of(caller)) {
            account.lists.mark_stale();
        }
    }

    /// The own catalog of each account that this replica has used.
    pub(super) fn catalogs(&self) -> Vec<Arc<TrackedCatalog>> {
        self.in_use.iter().map(|(_, account)| Arc::clone(&account.lists.catalog)).collect()
    }

    /// Drops the sessions of accounts that were disconnected elsewhere.
    async fn drop_ended(&self) -> store::Result<()> {
        let known: HashSet<_> = self.in_use.iter().map(|(_, account)| account.id.clone()).collect();
        if !known.is_empty() {
            let ended = &known - &self.server.connection_ids().await?.into_iter().collect();
            self.in_use.retain(|_, account| !ended.contains(&account.id));
        }
        Ok(())
    }
}

impl Upstream {
    /// Its OAuth side, if each person connects their own account.
    pub(crate) fn oauth_server(&self) -> Option<&OAuthServer> {
        self.accounts.as_ref().map(|accounts| &*accounts.server)
    }

    /// Whether it needs an account to list its tools, and has none that works.
    pub(crate) fn is_unconnected(&self) -> bool {
        self.health.is_unconnected()
    }

    /// Fails if the caller needs an account here and has no token for one. With `held_tool`, the
    /// upstream's name of a tool that would wait for approval, it also fails if that lacked a scope.
    pub(crate) async fn check_account(
        &self,
        caller: &Caller,
        held_tool: Option<&str>,
    ) -> Result<(), Fault> {
        let Some(accounts) = &self.accounts else { return Ok(()) };
        let checking = async {
            let account = accounts.find(Holder::of(caller)).await?;
            if held_tool.is_some_and(|tool| account.lacks_scope_for(tool)) {
                return Err(Fault::NotConnected(AccountProblem::LacksScope));
            }
            account.tokens.authorization(None).await?;
            Ok(())
        };
        Box::pin(checking).await
    }

    /// Takes up a connection that the holder has just made or ended at this replica.
    pub(crate) async fn note_connection_change(&self, holder: Holder) {
        let Some(accounts) = &self.accounts else { return };
        accounts.changed.notify_one();
        if let Ok(account) = accounts.find(holder).await {
            // A failure is reported to the first caller, who tries again.
            let _ = self.read_first_tools(&account).await;
        }
        self.shared.changes.send_replace(());
    }

    /// Whether a fault is one account's, so that another might succeed.
    pub(super) fn blames_account(&self, fault: &Fault) -> bool {
        self.accounts.is_some()
            && matches!(fault, Fault::NotConnected(_) | Fault::Rejected(StatusCode::FORBIDDEN))
    }
}
