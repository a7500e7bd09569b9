//! Keeping one upstream connected.

use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{
    Fault, Transport, Upstream,
    backoff::{Backoff, FIRST_PAUSE, LONGEST_PAUSE, LONGEST_WAIT, LONGEST_WAIT_WHILE_DOWN},
    connection::Connection,
    fault::within,
    listing,
    message::Reply,
    refresh::{HTTP_DEADLINE, Refresher},
    transport::stdio::StdioTransport,
};
use crate::catalog::{Catalog, Listing};

/// How long a process has to start, since it may have to download itself first.
const START_DEADLINE: Duration = Duration::from_secs(30);

impl Upstream {
    pub(super) async fn supervise(&self) {
        let mut backoff = Backoff::new(FIRST_PAUSE, LONGEST_PAUSE);
        loop {
            let started = Instant::now();
            let fault = match self.connect(self.tuning().timeout.max(HTTP_DEADLINE)).await {
                Ok((connection, server_info)) => {
                    self.use_connection(&connection.into(), &server_info).await
                }
                Err(fault) => {
                    let is_busy = matches!(fault, Fault::RateLimited { .. } | Fault::Failed { .. });
                    if !(is_busy && self.health.is_up()) {
                        self.health.mark_down(&fault);
                    }
                    fault
                }
            };
            // Not on success alone, or a process that dies just after each start would spin.
            if started.elapsed() > LONGEST_PAUSE * 2 {
                backoff.reset();
            }
            backoff.pause(fault.wait_up_to(LONGEST_WAIT_WHILE_DOWN)).await;
        }
    }

    /// Connects and reads the catalog once, for commands that keep nothing running.
    pub(crate) async fn probe(&self) -> Result<Catalog, Fault> {
        let (connection, server_info) = self.connect(HTTP_DEADLINE).await?;
        let mut listing =
            within(HTTP_DEADLINE, self.fetch_tools(&connection, &server_info)).await?;
        let faults =
            listing::fetch_rest(&mut listing, &connection, &self.own_caller, HTTP_DEADLINE).await;
        let mut catalog = Catalog::new(&self.namespace, listing);
        catalog
            .withheld
            .extend(faults.iter().map(|fault| format!("a list of prompts or resources: {fault}")));
        Ok(catalog)
    }

    async fn connect(&self, http_deadline: Duration) -> Result<(Connection, Value), Fault> {
        match &self.transport {
            Transport::Http(transport, sessions) => {
                within(http_deadline, Connection::over_http(transport, sessions, &self.own_caller))
                    .await
            }
            Transport::Command(target) => {
                let start = async |try_modern| {
                    let (directory, tuning) = (&self.spec.directory, Arc::clone(&self.tuning));
                    let transport = StdioTransport::start(
                        &self.namespace,
                        target,
                        directory,
                        tuning,
                        &self.shared,
                        self.health.message_count(),
                    )
                    .map_err(|error| Fault::Unavailable(format!("{error:#}")))?;
                    within(
                        START_DEADLINE,
                        Connection::over_stdio(transport, &self.own_caller, try_modern),
                    )
                    .await
                };
                let started = match start(true).await {
                    Err(fault) if fault.is_silence() => start(false).await,
                    started => started,
                };
                started.map_err(|fault| match fault {
                    Fault::Broken(_) | Fault::Unreachable(_) => Fault::Unreachable(
                        "its process ended before it answered. It gets no environment but `env`, so \
                         it may need `env = { PATH = \"${PATH}\", HOME = \"${HOME}\" }`"
                            .into(),
                    ),
                    other => other,
                })
            }
        }
    }

    /// The last listing, with its tools read anew.
    pub(super) async fn fetch_tools(
        &self,
        connection: &Connection,
        server_info: &Value,
    ) -> Result<Listing, Fault> {
        let previous = self.catalog().map(|catalog| catalog.listing.clone()).unwrap_or_default();
        listing::fetch_tools(connection, &self.own_caller, server_info, previous).await
    }

    /// Serves through a connection until it is no more use, and then stops its process, if it has
    /// one.
    async fn use_connection(&self, connection: &Arc<Connection>, server_info: &Value) -> Fault {
        self.health.note_message();
        let fault = tokio::select! {
            biased;
            () = connection.ended() => {
                let fault = Fault::Unreachable("its process has ended".into());
                self.health.mark_down(&fault);
                fault
            }
            fault = Refresher::new(self, connection, server_info).run() => fault,
            never = self.follow_changes(connection, server_info) => never,
        };
        connection.close().await;
        fault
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
