//! Keeping one upstream connected.

use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{
    Fault, Upstream,
    backoff::{Backoff, FIRST_PAUSE, LONGEST_PAUSE, LONGEST_WAIT, LONGEST_WAIT_WHILE_DOWN},
    connection::Connection,
    fault::within,
    handshake::Connector,
    listing,
    message::Reply,
    refresh::Refresher,
};
use crate::catalog::{Catalog, Listing};

impl Upstream {
    pub(super) async fn supervise(&self) {
        match &self.accounts {
            Some(accounts) => Box::pin(self.list_through_accounts(accounts)).await,
            None => drop(Box::pin(self.stay_connected(&self.connector)).await),
        }
    }

    /// Connects again and again. Returns only if the account that `connector` uses is of no more use.
    pub(super) async fn stay_connected(&self, connector: &Connector) -> Fault {
        let mut backoff = Backoff::new(FIRST_PAUSE, LONGEST_PAUSE);
        loop {
            let started = Instant::now();
            let fault = match self.connect(connector).await {
                Ok((connection, server_info)) => {
                    self.use_connection(&connection.into(), &server_info).await
                }
                Err(fault) => {
                    self.note_failed_handshake(&fault);
                    fault
                }
            };
            if self.blames_account(&fault) {
                return fault;
            }
            // Not on success alone, or a process that dies just after each start would spin.
            if started.elapsed() > LONGEST_PAUSE * 2 {
                backoff.reset();
            }
            backoff.pause(fault.wait_up_to(LONGEST_WAIT_WHILE_DOWN)).await;
        }
    }

    fn note_failed_handshake(&self, fault: &Fault) {
        let is_busy = matches!(fault, Fault::RateLimited { .. } | Fault::Failed { .. });
        let may_be_up = self.blames_account(fault) || (is_busy && self.health.is_up());
        if !may_be_up {
            self.health.mark_down(fault);
        }
    }

    /// Connects and reads the catalog once, for commands that keep nothing running.
    pub(crate) async fn probe(&self) -> Result<Catalog, Fault> {
        match &self.accounts {
            Some(accounts) => self.probe_through_accounts(accounts).await,
            None => self.probe_with(&self.connector).await,
        }
    }

    pub(super) async fn probe_with(&self, connector: &Connector) -> Result<Catalog, Fault> {
        let (connection, server_info) = self.connect(connector).await?;
        let limit = self.tuning().start_timeout;
        let mut listing = match within(limit, self.fetch_tools(&connection, &server_info)).await {
            Ok(listing) => listing,
            Err(fault) => match connection.channel() {
                Some(channel) if connection.has_ended() => return Err(channel.close().await),
                _ => return Err(fault),
            },
        };
        let faults = self.fetch_rest(&mut listing, &connection, self.tuning().timeout).await;
        let mut catalog = Catalog::new(&self.namespace, listing);
        catalog
            .withheld
            .extend(faults.iter().map(|fault| format!("a list of prompts or resources: {fault}")));
        Ok(catalog)
    }

    async fn connect(&self, connector: &Connector) -> Result<(Connection, Value), Fault> {
        Box::pin(connector.connect(&self.own_caller, self.health.message_count())).await
    }

    /// The last listing, with its tools read anew.
    pub(super) async fn fetch_tools(
        &self,
        connection: &Connection,
        server_info: &Value,
    ) -> Result<Listing, Fault> {
        let previous = self.catalog.latest_listing();
        let listing =
            listing::fetch_tools(connection, &self.own_caller, server_info, previous).await?;
        Ok(if self.accounts.is_some() { listing.shared_part() } else { listing })
    }

    /// Reads the other lists into `listing`, unless each person has their own.
    pub(super) async fn fetch_rest(
        &self,
        listing: &mut Listing,
        connection: &Connection,
        limit: Duration,
    ) -> Vec<Fault> {
        if self.accounts.is_some() {
            return Vec::new();
        }
        listing::fetch_rest(listing, connection, &self.own_caller, limit, listing::MAX_BYTES).await
    }

    /// Serves through a connection until it is no more use, and then stops its process, if it has
    /// one.
    async fn use_connection(&self, connection: &Arc<Connection>, server_info: &Value) -> Fault {
        self.health.note_message();
        let serving = Box::pin(async {
            tokio::select! {
                fault = Refresher::new(self, connection, server_info).run() => fault,
                never = self.follow_changes(connection, server_info) => never,
            }
        });
        let Some(channel) = connection.channel() else { return serving.await };
        let outcome = channel.ended().run_until_cancelled(serving).await;
        let has_ended = connection.has_ended();
        let cause = channel.close().await;
        // An event stream that ends says nothing about the server, until a new one fails to open.
        if has_ended && connection.is_process() {
            self.health.mark_down(&cause);
        }
        outcome.unwrap_or(cause)
    }

    /// Asks for a refresh whenever the server announces a change. Never returns.
    async fn follow_changes(&self, connection: &Connection, server_info: &Value) -> Fault {
        let announces = ["tools", "prompts", "resources"].iter().any(|list| {
            server_info.pointer(&format!("/capabilities/{list}/listChanged"))
                == Some(&Value::Bool(true))
        });
        if !announces || matches!(connection, Connection::StatelessHttp(..)) {
            return std::future::pending().await;
        }
        loop {
            let started = Instant::now();
            let listening = connection.listen(&self.own_caller, &[]);
            let mut replies = match within(self.tuning().timeout_when_busy(), listening).await {
                Ok(replies) => replies,
                Err(fault) => {
                    sleep(fault.wait_up_to(LONGEST_WAIT).max(self.tuning().refresh)).await;
                    continue;
                }
            };
            while let Some(Ok(reply)) = replies.next().await {
                if matches!(reply, Reply::Notification { method, .. } if method.ends_with("/list_changed"))
                {
                    self.changed.notify_one();
                }
            }
            // A stream that ends at once is one that the server does not really offer.
            if started.elapsed() < LONGEST_PAUSE {
                sleep(self.tuning().refresh).await;
            } else {
                self.changed.notify_one();
            }
        }
    }
}
