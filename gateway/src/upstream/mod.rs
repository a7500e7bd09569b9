//! The servers behind the gateway. Whatever their transport and era, the rest of the gateway speaks
//! to them in the modern era's terms.

mod backoff;
mod call;
mod connection;
mod credentials;
mod fault;
mod health;
mod legacy;
mod listing;
mod message;
mod pending;
mod refresh;
mod restart_notices;
mod spec;
mod supervisor;
mod transport;

use std::{sync::Arc, time::Duration};

use arc_swap::{ArcSwap, ArcSwapOption};
use axum::{body::Body, http::StatusCode, response::Response};
use bytes::Bytes;
pub(crate) use credentials::GatewayInfo;
pub(crate) use fault::Fault;
use health::Health;
use http_body_util::{BodyExt, Full};
use identity::{Caller, Profile};
pub(crate) use legacy::parked::{INPUT_TIMEOUT, is_continuation};
use legacy::{parked, sessions::UpstreamSessions};
pub(crate) use message::{Answer, Request};
use restart_notices::RestartNotices;
use spec::SharedTuning;
pub(crate) use spec::{Spec, Tuning};
use tokio::{
    sync::{Notify, watch},
    time::{Instant, timeout_at},
};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use transport::http::HttpTransport;

use crate::{
    auth::upstream_tokens::UpstreamTokens,
    catalog::{Catalog, ListingStore},
    config::{CommandTarget, Target},
    limits::{PerUserSemaphore, PersonKey},
};

/// How long after an upstream is added that lists wait for its first catalog.
const FIRST_CATALOG: Duration = Duration::from_millis(1500);
/// How long after it is added that calls wait for its first connection.
const FIRST_CONNECTION: Duration = Duration::from_secs(5);

/// What all upstreams have in common.
#[derive(Clone)]
pub(crate) struct SharedResources {
    listings: ListingStore,
    tokens: UpstreamTokens,
    /// Signalled when a catalog or the configuration changes.
    pub(crate) changes: watch::Sender<()>,
    processes: TaskTracker,
    /// The bytes of replies that their callers do not have yet.
    pub(crate) replies: PerUserSemaphore,
    restart_notices: Arc<RestartNotices>,
}

impl SharedResources {
    pub(crate) fn new(listings: ListingStore, tokens: UpstreamTokens) -> Self {
        Self {
            listings,
            tokens,
            changes: watch::Sender::new(()),
            processes: TaskTracker::new(),
            replies: PerUserSemaphore::default(),
            restart_notices: Arc::default(),
        }
    }

    /// Waits for the processes of upstreams that have been dropped.
    pub(crate) async fn close(&self) {
        self.processes.close();
        self.processes.wait().await;
    }
}

/// One server behind the gateway.
pub(crate) struct Upstream {
    pub(crate) namespace: Arc<str>,
    pub(crate) spec: Spec,
    shared: SharedResources,
    transport: Transport,
    token_exchange: Option<identity::Exchange>,
    own_caller: Caller,
    added: Instant,
    /// The last good catalog, which stays listed while the server is down.
    catalog: ArcSwapOption<Catalog>,
    health: Health,
    /// Signalled when the server announces that a list has changed.
    changed: Notify,
    tuning: SharedTuning,
    calls: PerUserSemaphore,
    listening_sessions: PerUserSemaphore,
    pages: PerUserSemaphore,
    parked: parked::ParkedCalls,
}

enum Transport {
    /// A server over HTTP, with its sessions. They outlive a connection, so that only the server
    /// can end them.
    Http(Arc<HttpTransport>, Arc<UpstreamSessions>),
    Command(CommandTarget),
}

/// An upstream that is kept connected for as long as this lives. Calls that are under way hold
/// their own connection, so they outlive it.
pub(crate) struct Supervised {
    pub(crate) upstream: Arc<Upstream>,
    _supervisor: AbortOnDropHandle<()>,
}

impl Upstream {
    /// Creates an upstream without contacting it. It starts with the catalog that was last stored
    /// for the same server.
    pub(crate) async fn new(
        namespace: &str,
        spec: Spec,
        tuning: Tuning,
        shared: &SharedResources,
    ) -> anyhow::Result<Self> {
        let namespace: Arc<str> = namespace.into();
        let tuning = Arc::new(ArcSwap::from_pointee(tuning));
        let mut token_exchange = None;
        let transport = match spec.target.clone() {
            Target::Http(target) => {
                token_exchange =
                    target.credential.clone().map(|terms| identity::Exchange::new(*terms));
                let tokens =
                    target.trusted.then(|| shared.tokens.for_server(Arc::clone(&namespace)));
                let transport =
                    HttpTransport::new(target, tokens, Arc::clone(&tuning), shared.replies.clone());
                let transport = Arc::new(transport?);
                let sessions = UpstreamSessions::new(&transport).into();
                Transport::Http(transport, sessions)
            }
            Target::Command(target) => Transport::Command(target),
        };
        // Only a head start, so a database outage need not stop a reload.
        let stored = shared.listings.load(&namespace, &spec.digest()).await.ok().flatten();
        Ok(Self {
            catalog: ArcSwapOption::from_pointee(
                stored.map(|listing| Catalog::new(&namespace, listing)),
            ),
            own_caller: message::gateway_caller(&namespace),
            tuning,
            calls: PerUserSemaphore::default(),
            listening_sessions: PerUserSemaphore::default(),
            pages: PerUserSemaphore::default(),
            health: Health::new(&namespace),
            changed: Notify::new(),
            parked: parked::ParkedCalls::default(),
            added: Instant::now(),
            shared: shared.clone(),
            namespace,
            spec,
            transport,
            token_exchange,
        })
    }

    pub(crate) fn start(self) -> Supervised {
        let upstream = Arc::new(self);
        let supervised = Arc::clone(&upstream);
        let supervisor = tokio::spawn(async move { Box::pin(supervised.supervise()).await });
        Supervised { upstream, _supervisor: AbortOnDropHandle::new(supervisor) }
    }

    pub(crate) fn catalog(&self) -> Option<Arc<Catalog>> {
        self.catalog.load_full()
    }

    pub(crate) fn retune(&self, tuning: Tuning) {
        self.tuning.store(tuning.into());
    }

    fn tuning(&self) -> Tuning {
        **self.tuning.load()
    }

    /// Why it cannot take calls now, if it cannot.
    pub(crate) fn current_fault(&self) -> Option<Fault> {
        self.health.connection().err()
    }

    /// Why its lists may be out of date, if they may.
    pub(crate) fn stale(&self) -> Option<Arc<String>> {
        self.health.stale()
    }

    /// The title of its pages in the console, if it is trusted and says that it has some.
    pub(crate) fn pages_title(&self) -> Option<String> {
        let catalog = self
            .catalog()
            .filter(|_| matches!(&self.spec.target, Target::Http(target) if target.trusted))?;
        let title = catalog
            .listing
            .capabilities
            .get("experimental")?
            .get(web::PAGES_CAPABILITY)?
            .get("title")?;
        Some(format!("{:.30}", title.as_str()?))
    }

    /// A page of a trusted server's, as `person` is shown it.
    pub(crate) async fn page(
        &self,
        person: &Profile,
        path: &str,
        request: hyper::Request<Full<Bytes>>,
    ) -> Result<Response, Fault> {
        let Transport::Http(transport, _) = &self.transport else {
            return Err(Fault::Rejected(StatusCode::NOT_FOUND));
        };
        let Tuning { timeout, max_calls, .. } = self.tuning();
        let permit = self.pages.try_acquire_share(PersonKey::named(person), max_calls);
        let permit = permit.ok_or(Fault::Overloaded(max_calls))?;
        let response = fault::within(timeout, transport.page(person, path, request)).await?;
        // A page may be a stream that stays open.
        Ok(response.map(|body| Body::new(body.inspect_frame(move |_| _ = &permit))))
    }

    /// Whether it lets the gateway be ready. Only a built-in server that is down does not.
    pub(crate) fn is_ready(&self) -> bool {
        !self.spec.built_in || self.health.is_up()
    }

    /// Waits briefly for a new upstream's first catalog, because hosts keep a short list for hours.
    pub(crate) async fn await_catalog(&self) {
        if self.catalog.load().is_none() {
            self.await_first_attempt(FIRST_CATALOG).await;
        }
    }

    pub(crate) async fn await_connection(&self) {
        self.await_first_attempt(FIRST_CONNECTION).await;
    }

    async fn await_first_attempt(&self, limit: Duration) {
        if self.health.is_starting() {
            let _ = timeout_at(self.added + limit, self.health.started()).await;
        }
    }
}
