//! Whether an upstream takes calls, and the signs of life that decide it.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use arc_swap::ArcSwapOption;
use tokio::sync::{Notify, watch};

use super::{AccountProblem, Fault, connection::Connection};

pub(super) struct Health {
    namespace: Arc<str>,
    status: watch::Sender<Status>,
    /// Counts what the server has said, to anyone.
    messages: Arc<AtomicU64>,
    /// That count as it stood when the last call that got no answer began.
    unanswered_at: AtomicU64,
    check_requested: Notify,
    /// Why its lists could not be read, if the last try failed.
    stale: ArcSwapOption<String>,
}

enum Status {
    Starting,
    Up(Arc<Connection>),
    /// It needs people's own accounts, and none can be used to read its tools.
    Unconnected,
    Down(Fault),
}

impl Status {
    fn connection(&self) -> Result<Arc<Connection>, Fault> {
        match self {
            Self::Up(connection) => Ok(Arc::clone(connection)),
            Self::Down(fault)
                if fault.retry_after().is_some() || matches!(fault, Fault::RateLimited { .. }) =>
            {
                Err(fault.clone().in_handshake())
            }
            Self::Down(fault) => Err(Fault::Unavailable(fault.to_string())),
            Self::Unconnected => Err(Fault::NotConnected(AccountProblem::Missing)),
            Self::Starting => Err(Fault::starting()),
        }
    }
}

impl Health {
    pub(super) fn new(namespace: &Arc<str>) -> Self {
        Self {
            namespace: Arc::clone(namespace),
            status: watch::Sender::new(Status::Starting),
            messages: AtomicU64::new(1).into(),
            unanswered_at: AtomicU64::new(0),
            check_requested: Notify::new(),
            stale: ArcSwapOption::empty(),
        }
    }

    pub(super) fn is_starting(&self) -> bool {
        matches!(*self.status.borrow(), Status::Starting)
    }

    pub(super) fn is_up(&self) -> bool {
        matches!(*self.status.borrow(), Status::Up(_))
    }

    pub(super) fn is_unconnected(&self) -> bool {
        matches!(*self.status.borrow(), Status::Unconnected)
    }

    /// Returns once it is no longer starting.
    pub(super) async fn started(&self) {
        let mut status = self.status.subscribe();
        let _ = status.wait_for(|status| !matches!(status, Status::Starting)).await;
    }

    /// Why it takes no calls, if it takes none.
    pub(super) fn fault(&self) -> Option<Fault> {
        match &*self.status.borrow() {
            Status::Down(fault @ Fault::ProcessFailed { .. }) => Some(fault.clone()),
            Status::Unconnected => None,
            status => status.connection().err(),
        }
    }

    /// The connection for a call, or why there is none.
    pub(super) fn connection(&self) -> Result<Arc<Connection>, Fault> {
        self.status.borrow().connection()
    }

    pub(super) fn mark_up(&self, connection: &Arc<Connection>, tools: usize) {
        let before = self.status.send_replace(Status::Up(Arc::clone(connection)));
        if !matches!(before, Status::Up(_)) {
            tracing::info!(namespace = &*self.namespace, tools, "the server is up");
        }
        self.export(true);
    }

    pub(super) fn mark_unconnected(&self) {
        if !matches!(self.status.send_replace(Status::Unconnected), Status::Unconnected) {
            tracing::info!(
                namespace = &*self.namespace,
                "the server waits for someone to connect an account"
            );
        }
        self.export(true);
    }

    pub(super) fn mark_down(&self, fault: &Fault) {
        let before = self.status.send_replace(Status::Down(fault.clone()));
        if !matches!(before, Status::Down(known) if known.to_string() == fault.to_string()) {
            let last_lines = Some(fault.last_lines().join("\n")).filter(|text| !text.is_empty());
            tracing::warn!(
                namespace = &*self.namespace,
                last_lines,
                "the server is down, and will be retried: {fault}"
            );
        }
        self.export(false);
    }

    fn export(&self, is_up: bool) {
        metrics::gauge!("countersign_upstream_up", "namespace" => Arc::clone(&self.namespace))
            .set(u8::from(is_up));
    }

    pub(super) fn stale(&self) -> Option<Arc<String>> {
        self.stale.load_full()
    }

    pub(super) fn note_fresh_lists(&self) {
        self.stale.store(None);
    }

    pub(super) fn note_stale_lists(&self, fault: &Fault) {
        let (namespace, cause) = (Arc::clone(&self.namespace), Arc::new(fault.to_string()));
        if self.stale.swap(Some(Arc::clone(&cause))) != Some(cause) {
            tracing::warn!(namespace = &*namespace, "cannot read its lists: {fault}");
        }
        metrics::counter!("countersign_upstream_list_failures_total", "namespace" => namespace)
            .increment(1);
    }

    /// The counter of messages, for a process, which also writes when nobody is waiting for it.
    pub(super) fn message_count(&self) -> Arc<AtomicU64> {
        Arc::clone(&self.messages)
    }

    pub(super) fn note_message(&self) {
        self.messages.fetch_add(1, Relaxed);
    }

    /// The number of messages so far. A call reads it when it begins, for
    /// [`Self::note_failed_call`].
    pub(super) fn messages(&self) -> u64 {
        self.messages.load(Relaxed)
    }

    pub(super) fn note_failed_call(&self, fault: &Fault, messages_before: u64) {
        match fault {
            _ if fault.is_silence() => {
                self.unanswered_at.fetch_max(messages_before, Relaxed);
                self.check_requested.notify_one();
            }
            // It may have been replaced by a server of another era. 401 and 403 are about the caller.
            Fault::Rejected(status) if !matches!(status.as_u16(), 401 | 403) => {
                self.check_requested.notify_one();
            }
            Fault::Rejected(_) | Fault::RateLimited { .. } | Fault::Failed { .. } => {
                self.note_message();
            }
            _ => {}
        }
    }

    /// Whether a call got no answer, and the server has said nothing since that call began.
    pub(super) fn is_suspect(&self) -> bool {
        self.unanswered_at.load(Relaxed) == self.messages()
    }

    /// Returns when a failed call has given a reason to check on the server.
    pub(super) async fn check_requested(&self) {
        self.check_requested.notified().await;
    }
}
