//! A running gateway.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::{
    Installation,
    audit::Audit,
    config::{Namespace, UpstreamConfig},
    inspect,
    live::{Live, Surroundings},
    mcp::Sessions,
    reload::Reloads,
    routes,
    seats::Seats,
    upstream::Shared,
};

const HOUSEKEEPING: Duration = Duration::from_mins(1);

pub struct Gateway {
    installation: Installation,
    surroundings: Surroundings,
    live: ArcSwap<Live>,
    pub(crate) shared: Shared,
    pub(crate) audit: Arc<Audit>,
    pub(crate) sessions: Arc<Sessions>,
    pub(crate) listeners: Seats,
    /// Ends the listening streams, which would otherwise hold up the drain.
    pub(crate) closing: CancellationToken,
}

impl Gateway {
    /// Starts to contact the upstreams. `built_in` gives the namespace and address of each server
    /// that runs in this process.
    pub async fn start(
        installation: Installation,
        address: SocketAddr,
        built_in: &[(&str, SocketAddr)],
    ) -> anyhow::Result<Arc<Self>> {
        let config = installation.config()?;
        let shared = installation.shared().await?;
        let built_in = built_in.iter().map(|&(namespace, address)| {
            Ok((
                Namespace(namespace.to_owned()),
                UpstreamConfig::built_in(&format!("http://{address}/mcp"))?,
            ))
        });
        let surroundings = Surroundings {
            listen_url: service::local_url(address),
            built_in: built_in.collect::<anyhow::Result<_>>()?,
        };
        Ok(Arc::new(Self {
            live: ArcSwap::from_pointee(Live::build(config, &surroundings, &shared, None).await?),
            audit: Audit::new(shared.database.clone()).into(),
            sessions: Sessions::load(&shared.database).await?,
            listeners: Seats::default(),
            closing: CancellationToken::new(),
            installation,
            surroundings,
            shared,
        }))
    }

    pub(crate) fn live(&self) -> Arc<Live> {
        self.live.load_full()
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
        let header_timeout = self.live().config.limits.header_timeout_seconds.get();
        let drained = CancellationToken::new();
        let requests = async {
            service::serve(listener, routes::router(&self), header_timeout, shutdown.clone()).await;
            drained.cancel();
        };
        let chores = async {
            let chores = async {
                tokio::join!(
                    self.shared.keys.follow(),
                    self.follow_config(reloads),
                    self.report_doubts(),
                    self.keep_house()
                )
            };
            shutdown.run_until_cancelled(chores).await;
            self.closing.cancel();
        };
        tokio::join!(requests, chores, self.audit.write_until(&drained));

        self.live.store(self.live().without_upstreams().into());
        self.shared.close().await;
        Ok(())
    }

    async fn follow_config(&self, mut reloads: Reloads<'_>) {
        loop {
            let source = reloads.next().await;
            let rebuilt = async {
                let config = source?.parse(self.installation.settings())?;
                Live::build(config, &self.surroundings, &self.shared, Some(&self.live())).await
            };
            let outcome = match rebuilt.await {
                Ok(live) => {
                    self.live.store(live.into());
                    self.shared.changes.send_replace(());
                    tracing::info!("the configuration is reloaded");
                    "ok"
                }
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

    async fn keep_house(&self) {
        loop {
            self.live().rate_limits.prune();
            let days = self.live().config.audit.retention_days;
            if let Err(error) = self.audit.purge(days).await {
                tracing::warn!(%error, "cannot remove old audit rows");
            }
            tokio::time::sleep(HOUSEKEEPING).await;
        }
    }
}
