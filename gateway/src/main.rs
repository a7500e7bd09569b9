use std::process::ExitCode;

use clap::Parser;
use countersign_gateway::{Gateway, Installation, ServeFlags};

/// The Countersign gateway alone, in front of the upstreams in its configuration
#[derive(Parser)]
#[command(version)]
struct Flags {
    #[command(flatten)]
    serve: ServeFlags,
}

fn main() -> ExitCode {
    service::run_main(async {
        let flags = Flags::parse().serve;
        if flags.health_check {
            return service::check_health(flags.listen).await;
        }
        flags.log_format.install();
        let shutdown = service::shutdown_signal()?;
        let installation = Installation::locate(&flags.installation)?;
        service::export_metrics(flags.metrics_listen).await?;
        service::export_traces(installation.settings(), "countersign-gateway")?;

        let listener = service::listen(flags.listen, "--listen").await?;
        let address = listener.local_addr()?;
        let gateway = Gateway::start(installation, address, &[], &[], [].into()).await?;
        tracing::info!("the gateway is at {}/mcp", service::local_url(address));
        Box::pin(gateway.serve(listener, shutdown)).await?;
        Ok(ExitCode::SUCCESS)
    })
}
