//! HTTP requests to the provider.

use std::time::Duration;

use anyhow::{Context, anyhow};
use identity::Claims;
use reqwest::{Method, RequestBuilder, StatusCode, header::HeaderMap};
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(8);
const MAX_REPLY_BYTES: usize = 1 << 20;

/// Checks the endpoint `name` from the provider's metadata. It must use HTTPS, unless `issuer`
/// itself does not.
pub(super) fn secure_endpoint<'a>(
    issuer: &str,
    url: Option<&'a Url>,
    name: &str,
) -> anyhow::Result<&'a Url> {
    let is_secure = |url: &&Url| {
        url.scheme() == "https" || (url.scheme() == "http" && issuer.starts_with("http:"))
    };
    url.filter(is_secure).with_context(|| format!("its metadata has no HTTPS `{name}`"))
}

pub(super) fn request(method: Method, url: &Url) -> anyhow::Result<RequestBuilder> {
    let client = service::http_client(url).timeout(TIMEOUT).build()?;
    Ok(client.request(method, url.clone()).header("accept", "application/json"))
}

/// Sends a request and reads its JSON body. A body that is not a JSON object reads as an empty one.
pub(super) async fn send(
    request: RequestBuilder,
) -> anyhow::Result<(StatusCode, HeaderMap, Claims)> {
    let response = request.send().await.map_err(|error| anyhow!(service::root_cause(&error)))?;
    let (status, headers) = (response.status(), response.headers().clone());
    let body = service::read_json(response, MAX_REPLY_BYTES).await?;
    Ok((status, headers, serde_json::from_slice(&body).unwrap_or_default()))
}
