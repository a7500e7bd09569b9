//! The servers behind the gateway. Whatever their transport and era, the rest of the gateway speaks
//! to them in the modern era's terms.

mod accounts;
mod backoff;
mod call;
mod catalog;
mod connection;
mod credentials;
mod fault;
mod handshake;
mod health;
mod legacy;
mod links;
mod listing;
mod message;
mod pending;
mod person_dirs;
mod personal;
mod refresh;
mod restart_notices;
mod shared;
mod spec;
mod supervisor;
mod transport;

use std::{sync::Arc, time::Duration};

use accounts::Accounts;
use arc_swap::ArcSwap;
use axum::{body::Body, http::StatusCode, response::Response};
use bytes::Bytes;
pub(crate) use credentials::GatewayInfo;
pub(crate) use fault::{AccountProblem, Fault};
use handshake::Connector;
use health::Health;
use http_body_util::BodyExt;
use identity::{Caller, Profile};
use legacy::parked;
pub(crate) use legacy::parked::{INPUT_TIMEOUT, is_continuation};
use links::ResourceLinks;
pub(crate) use message::{Answer, Request};
pub(crate) use person_dirs::{PersonDirs, PersonId};
use personal::PersonalConnections;
pub(crate) use shared::SharedResources;
use spec::SharedTuning;
pub(crate) use spec::{Spec, Tuning};
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};
use tokio_util::task::AbortOnDropHandle;
pub(crate) use transport::http::client_builder;
use transport::{http::HttpTransport, stdio::Launcher};

use crate::{
    catalog::Listing,
    config::{GrantType, HttpTarget, Target},
    connections::{OAuthServer, TokenSource},
    limits::{PerUserSemaphore, PersonKey},
    review::TrackedCatalog,
};

/// How long after an upstream is added that lists wait for its first catalog.
const FIRST_CATALOG: Duration = Duration::from_millis(1500);
/// How long after a server over HTTP is added that calls wait for its first connection.
const FIRST_CONNECTION: Duration = Duration::from_secs(5);

/// How long a request for a person's own prompts or resources waits for their lists.
pub(crate) const OWN_LISTS_WAIT: Duration = Duration::from_secs(5);

/// One server behind the gateway.
pub(crate) struct Upstream {
    pub(crate) namespace: Arc<str>,
    pub(crate) spec: Spec,
    shared: SharedResources,
    connector: Connector,
    personal: PersonalConnections,
    /// People's own accounts, if it needs them. `connector` is then not used.
    accounts: Option<Accounts>,
    token_exchange: Option<identity::Exchange>,
    own_caller: Caller,
    added: Instant,
    /// The last good catalog, which stays listed while the server is down.
    catalog: TrackedCatalog,
    health: Health,
    /// Signalled when the server announces that a list has changed.
    changed: Notify,
    tuning: SharedTuning,
    calls: PerUserSemaphore,
    listening_sessions: PerUserSemaphore,
    pages: PerUserSemaphore,
    parked: parked::ParkedCalls,
    links: ResourceLinks,
}

/// An upstream that is kept connected for as long as this lives. Calls that are under way hold
/// their own connection, so they outlive it.
pub(crate) struct Supervised {
    pub(crate) upstream: Arc<Upstream>,
    _supervisor: AbortOnDropHandle<()>,
}

impl Drop for Supervised {
    fn drop(&mut self) {
        self.upstream.personal.retire();
    }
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
        let (mut token_exchange, mut accounts) = (None, None);
        let connector = match spec.target.clone() {
            Target::Http(target) => {
                token_exchange =
                    target.credential.clone().map(|terms| identity::Exchange::new(*terms));
                let connector;
                (connector, accounts) = over_http(&namespace, &target, &spec, &tuning, shared)?;
                connector
            }
            Target::Command(target) => Connector::Command(Arc::new(Launcher {
                namespace: Arc::clone(&namespace),
                target,
                directory: spec.directory.clone(),
                tuning: Arc::clone(&tuning),
                shared: shared.clone(),
            })),
        };
        // Only a head start, so a database outage need not stop a reload.
        let stored = shared.listings.load(&namespace, &spec.digest()).await.ok().flatten();
        // It may have been read with a fixed token, before the table had `oauth`.
        let stored = if accounts.is_some() { stored.map(Listing::shared_part) } else { stored };
        let (catalog, changes) = (TrackedCatalog::new(&namespace, None), tuning.load().changes);
        let _ = catalog.restore(&shared.reviews, stored, changes).await;
        Ok(Self {
            catalog,
            own_caller: message::gateway_caller(&namespace),
            personal: PersonalConnections::new(&namespace, &connector, &tuning, shared),
            tuning,
            calls: PerUserSemaphore::default(),
            listening_sessions: PerUserSemaphore::default(),
            pages: PerUserSemaphore::default(),
            health: Health::new(&namespace),
            changed: Notify::new(),
            parked: parked::ParkedCalls::default(),
            links: ResourceLinks::default(),
            added: Instant::now(),
            shared: shared.clone(),
            namespace,
            spec,
            connector,
            accounts,
            token_exchange,
        })
    }

    pub(crate) fn start(self) -> Supervised {
        let upstream = Arc::new(self);
        let supervised = Arc::clone(&upstream);
        let supervisor = tokio::spawn(async move { Box::pin(supervised.supervise()).await });
        Supervised { upstream, _supervisor: AbortOnDropHandle::new(supervisor) }
    }

    pub(crate) fn retune(&self, tuning: Tuning) {
        self.tuning.store(tuning.into());
    }

    fn tuning(&self) -> Tuning {
        **self.tuning.load()
    }

    /// Why it cannot take calls now, if it cannot.
    pub(crate) fn current_fault(&self) -> Option<Fault> {
        self.health.fault()
    }

    pub(crate) fn is_starting(&self) -> bool {
        self.health.is_starting()
    }

    /// Why a person's own process last failed, unless another has started since.
    pub(crate) fn personal_fault(&self) -> Option<Arc<Fault>> {
        self.personal.last_failure()
    }

    /// Whether one of its results has recently given `caller` a link to `uri`.
    pub(crate) fn has_linked(&self, caller: &Caller, uri: &str) -> bool {
        self.links.contains(caller, uri)
    }

    /// Why its lists may be out of date, if they may.
    pub(crate) fn stale(&self) -> Option<Arc<String>> {
        self.health.stale()
    }

    pub(crate) fn is_trusted(&self) -> bool {
        matches!(&self.spec.target, Target::Http(target) if target.trusted)
    }

    /// The title of its pages in the console, if it is trusted and says that it has some.
    pub(crate) fn pages_title(&self) -> Option<String> {
        let catalog = self.catalog().filter(|_| self.is_trusted())?;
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
        request: hyper::Request<Bytes>,
    ) -> Result<Response, Fault> {
        let Connector::Http(transport, _) = &self.connector else {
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
    pub(crate) async fn await_catalog(&self, caller: &Caller) {
        if self.catalog().is_some() {
            return;
        }
        match &self.accounts {
            Some(accounts) => {
                Box::pin(self.await_first_tools(accounts, caller, FIRST_CATALOG)).await;
            }
            None => self.await_first_attempt(FIRST_CATALOG).await,
        }
    }

    pub(crate) async fn await_connection(&self) {
        let limit = match self.connector {
            _ if self.accounts.is_some() => return,
            Connector::Http(..) => FIRST_CONNECTION,
            Connector::Command(_) => self.tuning().start_timeout,
        };
        self.await_first_attempt(limit).await;
    }

    async fn await_first_attempt(&self, limit: Duration) {
        if self.health.is_starting() {
            let _ = timeout_at(self.added + limit, self.health.started()).await;
        }
    }
}

/// Sets up the way to a server over HTTP, and people's accounts there if it needs them.
fn over_http(
    namespace: &Arc<str>,
    target: &HttpTarget,
    spec: &Spec,
    tuning: &SharedTuning,
    shared: &SharedResources,
) -> anyhow::Result<(Connector, Option<Accounts>)> {
    let tokens = target.trusted.then(|| shared.tokens.for_server(Arc::clone(namespace)));
    let (tuning, replies) = (Arc::clone(tuning), shared.replies.clone());
    let transport = HttpTransport::new(target, &spec.directory, tokens, tuning, replies)?;
    let Some(oauth) = &target.oauth else { return Ok((Connector::http(transport), None)) };

    let server = OAuthServer::new(namespace, target, oauth, &spec.directory, &shared.connections);
    if oauth.grant == GrantType::ClientCredentials {
        return Ok((Connector::http(transport.with_oauth(TokenSource::own(server).into())), None));
    }
    server.check_key()?;
    let transport = Arc::new(transport);
    let accounts = Accounts::new(server, Arc::clone(&transport));
    Ok((Connector::http(transport), Some(accounts)))
}
