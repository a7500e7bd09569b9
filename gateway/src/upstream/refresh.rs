//! Keeping one upstream's catalog fresh, which is also how its health is checked.
//!
//! One reading is under way at a time, and no caller's request is ever the check. A reading that
//! fails or is slow leaves the last catalog in use. The server is down only if it takes no
//! connection, or if a call got no answer and it then answers nobody for [`UNRESPONSIVE`].

use std::{pin::pin, sync::Arc, time::Duration};

use serde_json::Value;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{
    Fault, Upstream,
    backoff::{Backoff, FIRST_PAUSE, LONGEST_PAUSE, LONGEST_WAIT, LONGEST_WAIT_WHILE_DOWN},
    connection::Connection,
};
use crate::catalog::Listing;

const UNRESPONSIVE: Duration = Duration::from_secs(10);
/// How long calls wait for a list: for the tools if older ones are known, and then for the others.
const BRIEF_WAIT: Duration = Duration::from_secs(1);

pub(super) struct Refresher<'a> {
    upstream: &'a Upstream,
    connection: &'a Arc<Connection>,
    server_info: &'a Value,
    backoff: Backoff,
    has_listed: bool,
    /// When the first of the readings began that have had no answer.
    unanswered_since: Option<Instant>,
    /// The earliest time at which a failed call may bring a refresh forward.
    next_check: Instant,
}

impl<'a> Refresher<'a> {
    pub(super) fn new(
        upstream: &'a Upstream,
        connection: &'a Arc<Connection>,
        server_info: &'a Value,
    ) -> Self {
        Self {
            upstream,
            connection,
            server_info,
            backoff: Backoff::new(BRIEF_WAIT, LONGEST_PAUSE),
            has_listed: false,
            unanswered_since: None,
            next_check: Instant::now(),
        }
    }

    /// Refreshes the catalog until the connection is no more use, and returns why.
    pub(super) async fn run(mut self) -> Fault {
        loop {
            match self.read_tools().await {
                Ok(listing) => self.complete(listing).await,
                Err(fault) if self.connection.has_ended() => return fault,
                Err(fault) if self.upstream.blames_account(&fault) => return fault,
                Err(fault) => {
                    self.note_failure(&fault);
                    if self.needs_new_connection(&fault) {
                        return fault;
                    }
                    self.wait_to_retry(&fault).await;
                    // The server may speak another era now, which only a handshake tells.
                    if matches!(fault, Fault::Rejected(_)) {
                        return fault;
                    }
                }
            }
        }
    }

    async fn read_tools(&mut self) -> Result<Listing, Fault> {
        let asked = Instant::now();
        self.unanswered_since.get_or_insert(asked);
        let mut reading = pin!(self.upstream.fetch_tools(self.connection, self.server_info));
        loop {
            if let Ok(outcome) = timeout(BRIEF_WAIT, &mut reading).await {
                return outcome;
            }
            self.update_health();
            if asked.elapsed() >= self.wait_limit() {
                return Err(Fault::TimedOut(self.wait_limit()));
            }
        }
    }

    /// How long to wait for a list. A server that does one thing at a time answers after its calls,
    /// and asking again would only lengthen its queue.
    fn wait_limit(&self) -> Duration {
        let tuning = self.upstream.tuning();
        let usual = if self.connection.is_process() || self.is_busy() {
            tuning.timeout_when_busy()
        } else {
            tuning.timeout.max(UNRESPONSIVE)
        };
        if self.upstream.catalog().is_some() { usual } else { usual.max(tuning.start_timeout) }
    }

    fn is_unresponsive(&self) -> bool {
        // An open call may keep it busy, and silent, for as long as the call's own time-out.
        let excused = if self.is_busy() { self.upstream.tuning().timeout } else { Duration::ZERO };
        self.upstream.health.is_suspect()
            && self.unanswered_since.is_some_and(|since| since.elapsed() >= UNRESPONSIVE + excused)
    }

    fn is_busy(&self) -> bool {
        !self.upstream.calls.is_empty()
    }

    fn is_gone(&self, fault: &Fault) -> bool {
        matches!(fault, Fault::Unreachable(_))
            || (matches!(fault, Fault::ConnectTimedOut) && !self.is_busy())
    }

    /// Decides whether calls go through, while there is no new list.
    fn update_health(&self) {
        let health = &self.upstream.health;
        if self.is_unresponsive() {
            let cause = "a call got no answer, and it has answered nothing since";
            health.mark_down(&Fault::Unavailable(cause.into()));
        } else if let Some(catalog) = self.upstream.catalog() {
            health.mark_up(self.connection, catalog.tools.entries.len());
        }
    }

    fn note_failure(&mut self, fault: &Fault) {
        let health = &self.upstream.health;
        if !fault.is_silence() {
            health.note_message();
            self.unanswered_since = None;
        }
        if self.is_gone(fault) || self.upstream.catalog().is_none() {
            health.mark_down(fault);
        } else {
            health.note_stale_lists(fault);
            self.update_health();
        }
    }

    fn needs_new_connection(&self, fault: &Fault) -> bool {
        match fault {
            _ if self.is_gone(fault) => true,
            // Only the first time at once, since a handshake does not cure every refusal.
            Fault::Rejected(_) => self.has_listed,
            // A restart loses the process's state, so it is the last resort.
            _ if self.connection.is_process() => {
                matches!(fault, Fault::TimedOut(_)) && self.is_unresponsive() && !self.is_busy()
            }
            _ => self.is_unresponsive(),
        }
    }

    async fn wait_to_retry(&mut self, fault: &Fault) {
        let health = &self.upstream.health;
        let longest = if health.is_up() { LONGEST_WAIT } else { LONGEST_WAIT_WHILE_DOWN };
        self.backoff.pause(fault.wait_up_to(longest)).await;
        if health.is_up() && !health.is_suspect() {
            self.wait_for_next_refresh().await;
        }
    }

    /// Reads the other lists, publishes them all, and waits for the next turn.
    async fn complete(&mut self, mut listing: Listing) {
        let Self { upstream, connection, .. } = *self;
        upstream.health.note_message();
        upstream.health.note_fresh_lists();
        self.backoff.reset();
        self.unanswered_since = None;

        // Calls are waiting for the first listing, so a slow list is left for the second.
        let are_calls_waiting = !upstream.health.is_up();
        let wait_limit = if are_calls_waiting {
            BRIEF_WAIT
        } else {
            upstream.tuning().timeout.max(UNRESPONSIVE)
        };
        let faults = upstream.fetch_rest(&mut listing, connection, wait_limit).await;
        self.publish(listing).await;
        self.has_listed = true;
        if are_calls_waiting && faults.iter().any(|fault| matches!(fault, Fault::TimedOut(_))) {
            return;
        }
        if let Some(fault) = faults.first() {
            tracing::warn!(
                namespace = &*upstream.namespace,
                "keeping the last list of prompts or resources: {fault}"
            );
        }
        // However often the server announces changes, this paces the asking.
        let waits = faults.iter().map(|fault| fault.wait_up_to(LONGEST_WAIT));
        sleep(waits.fold(FIRST_PAUSE, Duration::max)).await;
        self.wait_for_next_refresh().await;
    }

    async fn wait_for_next_refresh(&mut self) {
        let Self { upstream, next_check, .. } = *self;
        let check_requested = async {
            sleep_until(next_check).await;
            upstream.health.check_requested().await;
        };
        tokio::select! {
            () = sleep(upstream.tuning().refresh) => {}
            () = upstream.changed.notified() => {}
            () = check_requested => self.next_check = Instant::now() + LONGEST_PAUSE,
        }
    }

    async fn publish(&self, listing: Listing) {
        let upstream = self.upstream;
        let is_changed = upstream.set_listing(listing);
        // A first list that may be held is served only once the database has it.
        if upstream.catalog().is_none() {
            upstream.sync_review().await;
        }
        let tools = upstream.catalog().map_or(0, |catalog| catalog.tools.entries.len());
        upstream.health.mark_up(self.connection, tools);
        upstream.sync_review().await;
        if is_changed || !self.has_listed {
            upstream.store_listing().await;
        }
    }
}
