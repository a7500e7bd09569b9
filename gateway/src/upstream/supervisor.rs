//! Keeping one upstream connected and its catalog fresh.
//!
//! This is also the circuit breaker. A failed call only asks for a refresh. If that fails too, the
//! upstream is down and calls fail at once, until a later try succeeds. So no caller's request
//! is ever the probe, and one slow tool cannot take its server down.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use super::{
    Fault, Health, Listing, Transport, Upstream, connection::Connection, message::Reply,
    stdio::StdioLink,
};
use crate::catalog::Catalog;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
pub(super) const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const HTTP_DEADLINE: Duration = Duration::from_secs(10);
const HURRIED: Duration = Duration::from_secs(1);
/// A process may have to download itself first.
const START_DEADLINE: Duration = Duration::from_secs(30);
/// A process that is busy with one long call may ignore us for a while, and a restart loses its state.
const SILENT_REFRESHES: u32 = 6;

impl Upstream {
    pub(super) async fn supervise(&self) {
        let mut pause = FIRST_PAUSE;
        loop {
            let started = Instant::now();
            let fault = match self.connect().await {
                Ok((connection, greeting)) => self.attend(&connection.into(), &greeting).await,
                Err(fault) => fault,
            };
            self.mark_down(&fault);
            // Not on success alone, or a process that dies just after each start would spin.
            if started.elapsed() > LONGEST_PAUSE * 2 {
                pause = FIRST_PAUSE;
            }
            sleep(pause.mul_f64(0.75 + fastrand::f64() / 4.0)).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// Connects and reads the catalog once, for commands that keep nothing running.
    pub(crate) async fn probe(&self) -> Result<Catalog, Fault> {
        let (connection, greeting) = self.connect().await?;
        let (listing, faults) = self.fetch(&connection, &greeting, HTTP_DEADLINE).await?;
        let mut catalog = Catalog::new(&self.namespace, listing);
        catalog
            .withheld
            .extend(faults.iter().map(|fault| format!("a list of prompts or resources: {fault}")));
        Ok(catalog)
    }

    async fn connect(&self) -> Result<(Connection, Value), Fault> {
        match &self.transport {
            Transport::Http(link) => {
                let connecting = Connection::over_http(link, &self.own_caller);
                within(HTTP_DEADLINE, connecting).await
            }
            Transport::Command(target) => {
                let start = async |try_modern| {
                    let (directory, tuning) = (&self.spec.directory, Arc::clone(&self.tuning));
                    let link = StdioLink::start(
                        &self.namespace,
                        target,
                        directory,
                        tuning,
                        &self.shared.processes,
                    )
                    .map_err(|error| Fault::Unavailable(format!("{error:#}")))?;
                    within(
                        START_DEADLINE,
                        Connection::over_stdio(link, &self.own_caller, try_modern),
                    )
                    .await
                };
                let started = match start(true).await {
                    Err(Fault::Broken(_) | Fault::TimedOut(_)) => start(false).await,
                    started => started,
                };
                started.map_err(|fault| match fault {
                    Fault::Broken(_) => Fault::Unavailable(
                        "its process ended before it answered. It gets no environment but `env`, so \
                         it may need `env = { PATH = \"${PATH}\", HOME = \"${HOME}\" }`"
                            .into(),
                    ),
                    other => other,
                })
            }
        }
    }

    /// Also gives the faults of the lists other than tools, which get only `patience`.
    async fn fetch(
        &self,
        connection: &Connection,
        greeting: &Value,
        patience: Duration,
    ) -> Result<(Listing, Vec<Fault>), Fault> {
        let previous = self.catalog().map(|catalog| catalog.listing.clone()).unwrap_or_default();
        let tools = Listing::fetch_tools(connection, &self.own_caller, greeting, previous);
        let mut listing = within(HTTP_DEADLINE, tools).await?;
        let faults = listing.fetch_rest(connection, &self.own_caller, patience).await;
        Ok((listing, faults))
    }

    /// Returns when the connection is no more use.
    async fn attend(&self, connection: &Arc<Connection>, greeting: &Value) -> Fault {
        tokio::select! {
            fault = self.keep_refreshing(connection, greeting) => fault,
            never = self.follow_changes(connection, greeting) => never,
            () = connection.ended() => Fault::Unavailable("its process has ended".into()),
        }
    }

    async fn keep_refreshing(&self, connection: &Arc<Connection>, greeting: &Value) -> Fault {
        let may_be_silent =
            if matches!(self.transport, Transport::Command(_)) { SILENT_REFRESHES } else { 0 };
        let mut silent = 0;
        loop {
            // Calls are waiting for the first listing, so a slow list is left for the second.
            let hurried = !self.is_up();
            match self
                .fetch(connection, greeting, if hurried { HURRIED } else { HTTP_DEADLINE })
                .await
            {
                Ok((listing, faults)) => {
                    silent = 0;
                    self.publish(connection, listing).await;
                    match faults.first() {
                        Some(_) if hurried => continue,
                        Some(fault) => tracing::warn!(
                            namespace = &*self.namespace,
                            "keeping the last list of prompts or resources: {fault}"
                        ),
                        None => {}
                    }
                    // However often calls fail or the server announces changes, this paces the asking.
                    sleep(FIRST_PAUSE).await;
                    let _ = timeout(self.tuning().refresh, self.refresh.notified()).await;
                }
                Err(fault @ Fault::TimedOut(_)) if silent < may_be_silent => {
                    silent += 1;
                    self.mark_down(&fault);
                }
                Err(fault) => return fault,
            }
        }
    }

    /// Asks for a refresh whenever the server announces a change. Never returns.
    async fn follow_changes(&self, connection: &Connection, greeting: &Value) -> Fault {
        let announces = ["tools", "prompts", "resources"].iter().any(|list| {
            greeting.pointer(&format!("/capabilities/{list}/listChanged"))
                == Some(&Value::Bool(true))
        });
        if !announces || matches!(connection, Connection::StatelessHttp(..)) {
            return std::future::pending().await;
        }
        loop {
            let started = Instant::now();
            if let Ok(mut replies) =
                within(HTTP_DEADLINE, connection.listen(&self.own_caller, &[])).await
            {
                while let Some(Ok(reply)) = replies.next().await {
                    if matches!(reply, Reply::Notification { method, .. } if method.ends_with("/list_changed"))
                    {
                        self.refresh.notify_one();
                    }
                }
            }
            // A stream that ends at once is one that the server does not really offer.
            if started.elapsed() < LONGEST_PAUSE {
                sleep(self.tuning().refresh).await;
            } else {
                self.refresh.notify_one();
            }
        }
    }

    async fn publish(&self, connection: &Arc<Connection>, listing: Listing) {
        let known =
            self.catalog().filter(|old| wire::raw(&old.listing).get() == wire::raw(&listing).get());
        let (namespace, changed) = (&*self.namespace, known.is_none());
        let catalog = known.unwrap_or_else(|| Catalog::new(&self.namespace, listing).into());
        let was_up = self.is_up();
        if changed || !was_up {
            catalog
                .withheld
                .iter()
                .for_each(|reason| tracing::warn!(namespace, "withheld: {reason}"));
        }
        if !was_up {
            tracing::info!(namespace, tools = catalog.tools.entries.len(), "the server is up");
        }
        self.catalog.store(Some(Arc::clone(&catalog)));
        self.health.send_replace(Health::Up(Arc::clone(connection)));
        metrics::gauge!("countersign_upstream_up", "namespace" => Arc::clone(&self.namespace))
            .set(1);
        if changed {
            self.shared.changes.send_replace(());
        }
        if (changed || !was_up)
            && let Err(error) =
                catalog.listing.save(&self.shared.database, namespace, &self.spec.digest()).await
        {
            tracing::warn!(namespace, %error, "cannot store the catalog");
        }
    }

    fn mark_down(&self, fault: &Fault) {
        let cause = fault.to_string();
        let before = self.health.send_replace(Health::Down(cause.clone()));
        if !matches!(before, Health::Down(known) if known == cause) {
            tracing::warn!(
                namespace = &*self.namespace,
                "the server is down, and will be retried: {cause}"
            );
        }
        metrics::gauge!("countersign_upstream_up", "namespace" => Arc::clone(&self.namespace))
            .set(0);
    }
}

/// An `async fn` would take the room of `work` twice.
pub(super) fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Fault>>,
) -> impl Future<Output = Result<T, Fault>> {
    timeout(limit, work).map(move |outcome| outcome.unwrap_or(Err(Fault::TimedOut(limit))))
}
