//! `countersign up`.

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use countersign_gateway::{BuiltInServer, Gateway, Installation, ServeFlags};
use server_kit::{Access, Setup};
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::sync::CancellationToken;

use crate::{banner, servers};

#[derive(clap::Args)]
pub(crate) struct Up {
    #[command(flatten)]
    flags: ServeFlags,
}

impl Up {
    pub(crate) async fn run(self) -> anyhow::Result<ExitCode> {
        let flags = self.flags;
        if flags.health_check {
            return service::check_health(flags.listen).await;
        }
        flags.log_format.install();
        let shutdown = service::shutdown_signal()?;
        let installation = Installation::locate(&flags.installation)?;
        let configured = installation.namespaces()?;
        let disabled = installation.disabled_namespaces(&servers::names())?;
        let taken = [configured.as_slice(), &disabled].concat();
        service::export_metrics(flags.metrics_listen).await?;
        service::export_traces(installation.settings(), "countersign")?;
        let listener = service::listen(flags.listen, "--listen").await?;
        let address = listener.local_addr()?;

        // The servers stop only after the gateway, whose last calls still need them.
        let gateway_stopped = CancellationToken::new();
        let (mut running, mut built_in, mut states) = (JoinSet::new(), Vec::new(), Vec::new());
        let mut turning_on = BTreeMap::new();
        for (blueprint, setup) in
            servers::set_up(&installation, &taken, &service::local_url(address)).await
        {
            let namespace = blueprint.namespace;
            match setup? {
                Setup::Off(advice) => {
                    states.push((namespace.to_owned(), format!("off: {advice}")));
                    turning_on.insert(namespace, advice);
                }
                Setup::On(server) => {
                    let own = TcpListener::bind(SocketAddr::from((Ipv4Addr::LOCALHOST, 0))).await?;
                    let access =
                        Access::behind_gateway(&service::local_url(address).parse()?, namespace)?;
                    built_in.push(BuiltInServer {
                        namespace,
                        address: own.local_addr()?,
                        delegate: server.delegate,
                        credential: server.credential.clone(),
                    });
                    states.push((namespace.to_owned(), format!("on: {}", server.summary)));
                    running.spawn(server.serve(
                        blueprint,
                        own,
                        access,
                        Vec::new(),
                        gateway_stopped.clone(),
                    ));
                }
            }
        }
        states.extend(
            configured
                .into_iter()
                .map(|namespace| (namespace, "from the configuration".to_owned())),
        );
        let off = |namespace| (namespace, "off: it has `enabled = false`".to_owned());
        states.extend(disabled.into_iter().map(off));

        let gateway =
            Gateway::start(installation.clone(), address, &built_in, &servers::names(), turning_on)
                .await?;
        let print_banner = async {
            while gateway.readiness().is_err() {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            banner::print(&installation, address, &gateway.public_url(), &states).await
        };
        let print_banner =
            async { shutdown.run_until_cancelled(print_banner).await.unwrap_or(Ok(())) };
        let outcome =
            tokio::try_join!(Arc::clone(&gateway).serve(listener, shutdown.clone()), print_banner);

        gateway_stopped.cancel();
        running.join_all().await;
        outcome.map(|_| ExitCode::SUCCESS)
    }
}
