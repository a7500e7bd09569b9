//! Answering health checks, and making one.

use std::{net::SocketAddr, process::ExitCode, time::Duration};

use anyhow::{anyhow, ensure};
use axum::{Router, http::StatusCode, routing::get};

use crate::{http_client, local_url, root_cause};

/// Serves `/healthz`, and a `/readyz` that answers 503 with what `ready` says is missing.
pub fn health_routes<F, Ready>(ready: F) -> Router
where
    F: Fn() -> Ready + Clone + Send + Sync + 'static,
    Ready: Future<Output = Result<(), &'static str>> + Send,
{
    let readyz = async move || match ready().await {
        Ok(()) => (StatusCode::OK, "ready\n".to_owned()),
        Err(missing) => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {missing}\n")),
    };
    Router::new().route("/healthz", get("ok\n")).route("/readyz", get(readyz))
}

/// Asks the process at `address` whether it is ready, for images that have no shell and no curl.
pub async fn check_health(address: SocketAddr) -> anyhow::Result<ExitCode> {
    let url = format!("{}/readyz", local_url(address)).parse()?;
    let client = http_client(&url).no_proxy().timeout(Duration::from_secs(4)).build()?;
    let response = client.get(url).send().await;
    let response = response
        .map_err(|error| anyhow!("nothing answers at {address}: {}", root_cause(&error)))?;
    ensure!(response.status() == StatusCode::OK, "{:.200}", response.text().await?.trim());
    Ok(ExitCode::SUCCESS)
}
