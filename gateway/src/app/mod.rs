//! A running gateway.

mod restrictions;
mod routes;
mod watcher;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use approval::State;
use arc_swap::ArcSwap;
use axum::http::HeaderMap;
use identity::{Caller, Profile, TokenError};
use service::HeaderLimits;
use store::jobs::{Policy, Worker};
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use watcher::{Reloads, SETTLING};

use crate::{
    admin::{Installation, inspect},
    approvals::{Announcer, Approvals},
    audit::{Audit, Entry, Outcome},
    auth::{Freshness, Login, LoginError, People, Revocations, grants::Grants},
    config::{Namespace, Source, UpstreamConfig},
    limits::Seats,
    snapshot::{Live, Surroundings},
    state::client_sessions::Sessions,
    upstream::Shared,
};

const HOUSEKEEPING: Duration = Duration::from_mins(1);
const REVOCATION_POLL: Duration = Duration::from_secs(1);
/// After the last request, for approved calls whose callers have left.
const RUNS_DRAIN: Duration = Duration::from_secs(45);

pub struct Gateway {
    installation: Installation,
    surroundings: Surroundings,
    live: ArcSwap<Live>,
    pub(crate) shared: Shared,
    pub(crate) audit: Arc<Audit>,
    pub(crate) sessions: Arc<Sessions>,
    pub(crate) listeners: Seats,
    /// Requests that wait for a decision.
    pub(crate) approval_waits: Seats,
    /// The bytes of open requests.
    pub(crate) bodies: Seats,
    pub(crate) people: People,
    revocations: Revocations,
    pub(crate) approvals: Approvals,
    /// Approved calls and checks at the provider, which outlive the requests that start them.
    pub(crate) runs: TaskTracker,
    /// Ends the listening streams, which would otherwise hold up the drain.
    pub(crate) closing: CancellationToken,
}

impl Gateway {
    /// Starts to contact the upstreams. `built_in` gives, for each server that runs in this process,
    /// its namespace, its address and any further lines for its table.
    pub async fn start(
        installation: Installation,
        address: SocketAddr,
        built_in: &[(&str, SocketAddr, &str)],
    ) -> anyhow::Result<Arc<Self>> {
        let config = installation.config()?;
        let shared = installation.shared().await?;
        let ended_rules = restrictions::check_start(&shared.database, &config).await?;
        let built_in = built_in.iter().map(|&(namespace, address, more)| {
            Ok((
                Namespace(namespace.to_owned()),
                UpstreamConfig::built_in(&format!("http://{address}/mcp"), more)?,
            ))
        });
        let surroundings = Surroundings {
            listen_url: service::local_url(address),
            built_in: built_in.collect::<anyhow::Result<_>>()?,
        };
        let live = Live::build(config, &surroundings, &shared, None).await?;
        let people = People(shared.database.clone());
        people.record_address(&live.public_url).await?;
        let audit = Arc::new(Audit::new(shared.database.clone()));
        restrictions::report_ended(&audit, &ended_rules);
        restrictions::remember(&shared.database, &live.config).await?;
        Ok(Arc::new(Self {
            live: ArcSwap::from_pointee(live),
            people,
            revocations: Revocations::load(shared.database.clone()).await?,
            approvals: Approvals::new(shared.database.clone()),
            runs: TaskTracker::new(),
            audit,
            sessions: Sessions::load(&shared.database).await?,
            listeners: Seats::default(),
            approval_waits: Seats::default(),
            bodies: Seats::default(),
            closing: CancellationToken::new(),
            installation,
            surroundings,
            shared,
        }))
    }

    pub(crate) fn live(&self) -> Arc<Live> {
        self.live.load_full()
    }

    /// The caller that a request's token proves, unless that token has been revoked.
    pub(crate) async fn authenticate(
        &self,
        live: &Live,
        headers: &HeaderMap,
    ) -> Result<Caller, TokenError> {
        let caller = live.verifier.authenticate(headers).await?;
        self.revocations.check(&caller).map(|()| caller)
    }

    /// Who `login` is under the configuration `live`. If they are no longer welcome, it is ended.
    pub(crate) async fn person(
        &self,
        live: &Live,
        login: &Login,
        freshness: Freshness<'_>,
    ) -> Result<Profile, LoginError> {
        self.people.person(login, live.provider.as_ref(), freshness, &self.runs).await
    }

    /// While the database is away, what was known stays.
    pub(crate) async fn apply_revocations(&self) {
        self.revocations.refresh().await;
    }

    pub(crate) fn grants(&self) -> Grants<'_> {
        Grants(&self.shared.database)
    }

    /// The address that clients are given, without `/mcp`.
    pub fn public_url(&self) -> String {
        self.live().public_url.clone()
    }

    /// Calls need no database, so its outage does not take a replica out of service.
    pub fn readiness(&self) -> Result<(), &'static str> {
        let ready = self.live().upstreams().all(|upstream| upstream.is_ready());
        ready.then_some(()).ok_or("a built-in server has not given its catalog")
    }

    /// Serves until `shutdown`, then finishes open calls, writes their audit rows and stops its processes.
    pub async fn serve(
        self: Arc<Self>,
        listener: TcpListener,
        shutdown: CancellationToken,
    ) -> anyhow::Result<()> {
        let reloads = Reloads::watch(&self.installation, &self.live().config.source)?;
        let limits = self.live().config.limits.clone();
        let headers = HeaderLimits {
            timeout: limits.header_timeout_seconds.get(),
            token_bytes: limits.token_bytes.get(),
        };
        let drained = CancellationToken::new();
        let requests = async {
            service::serve(listener, routes::all(&self), headers, shutdown.clone()).await;
            self.runs.close();
            let _ = tokio::time::timeout(RUNS_DRAIN, self.runs.wait()).await;
            drained.cancel();
        };
        let chores = async {
            let chores = async {
                tokio::join!(self.follow_config(reloads), self.report_doubts(), self.keep_house())
            };
            shutdown.run_until_cancelled(chores).await;
            self.closing.cancel();
        };
        // An approved call can still start during a stop, so access must stay current until the end.
        let access = drained.run_until_cancelled(async {
            tokio::join!(self.shared.keys.follow(), self.follow_revocations())
        });
        let policy = Policy { concurrency: 1, ..Policy::default() };
        let announcer =
            Worker::new(self.shared.database.clone(), Announcer(Arc::clone(&self)), policy);
        tokio::join!(
            requests,
            chores,
            access,
            announcer.run(&shutdown),
            self.audit.write_until(&drained)
        );

        self.live.store(self.live().without_upstreams().into());
        self.shared.close().await;
        Ok(())
    }

    async fn follow_config(&self, mut reloads: Reloads<'_>) {
        metrics::counter!("countersign_reloads_total", "outcome" => "failed").increment(0);
        loop {
            let source = reloads.next().await;
            let outcome = match self.reload(source, &mut reloads).await {
                Ok(true) => "ok",
                Ok(false) => continue,
                Err(error) => {
                    tracing::error!(
                        "keeping the old configuration, because the new one is bad: {error:#}"
                    );
                    "failed"
                }
            };
            metrics::counter!("countersign_reloads_total", "outcome" => outcome).increment(1);
        }
    }

    /// Gives whether the file was applied. It is not if it changes again while it settles.
    async fn reload(
        &self,
        source: anyhow::Result<Source>,
        reloads: &mut Reloads<'_>,
    ) -> anyhow::Result<bool> {
        let (source, old) = (source?, self.live());
        restrictions::check_reload(&old.config.source, &source)?;
        let config = source.parse(self.installation.settings())?;
        let ended_rules = config.ended(old.config.restrictions());
        if !ended_rules.is_empty() || config.lacks_settings_of(&old.config) {
            tracing::info!(
                "the new configuration takes something away, so it must first stay unchanged for {SETTLING:?}"
            );
            if !reloads.settles().await {
                return Ok(false);
            }
        }

        let live =
            Arc::new(Live::build(config, &self.surroundings, &self.shared, Some(&old)).await?);
        drop(old);
        self.live.store(Arc::clone(&live));
        self.shared.changes.send_replace(());
        restrictions::report_ended(&self.audit, &ended_rules);
        tracing::info!("the configuration is reloaded");
        if let Err(error) = restrictions::remember(&self.shared.database, &live.config).await {
            tracing::warn!(%error, "cannot store which rules are in force");
        }
        Ok(true)
    }

    /// Warns once about each likely mistake, as the catalogs that show it arrive.
    async fn report_doubts(&self) {
        let (mut changes, mut reported) = (self.shared.changes.subscribe(), Vec::new());
        loop {
            let live = self.live();
            let catalogs = live
                .upstreams()
                .map(|upstream| (upstream.namespace.to_string(), upstream.catalog()));
            let doubts = inspect::doubts(&live.config, &catalogs.collect());
            drop(live);
            doubts
                .iter()
                .filter(|doubt| !reported.contains(*doubt))
                .for_each(|doubt| tracing::warn!("{doubt}"));
            reported = doubts;
            let _ = changes.changed().await;
        }
    }

    async fn follow_revocations(&self) {
        loop {
            tokio::time::sleep(REVOCATION_POLL).await;
            self.apply_revocations().await;
        }
    }

    async fn remove_old_rows(&self) -> store::Result<()> {
        let live = self.live();
        let (audit_days, approval_days) =
            (live.config.audit.retention_days, live.config.approvals.retention_days);
        let grace_start = store::now() - store::millis(live.config.oauth.refresh_grace());
        drop(live);
        for lapsed in self.approvals.sweep(approval_days).await? {
            let mut entry = Entry::action(&self.audit, &lapsed.caller, "approval/lapse");
            entry.target(None, &lapsed.tool);
            entry.approval(&lapsed.id);
            let expired = lapsed.standing.state == State::Expired;
            entry.end(if expired { Outcome::Expired } else { Outcome::OutcomeUnknown }, None);
        }
        self.people.purge().await?;
        self.grants().forget_successors(grace_start).await?;
        self.audit.purge(audit_days).await
    }

    async fn keep_house(&self) {
        loop {
            self.live().rate_limits.prune();
            if let Err(error) = self.remove_old_rows().await {
                tracing::warn!(%error, "cannot remove old rows");
            }
            tokio::time::sleep(HOUSEKEEPING).await;
        }
    }
}
