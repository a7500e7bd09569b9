//! HTTP requests to the provider.

use std::time::Duration;

use anyhow::Context;
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(8);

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

pub(super) fn http_client(url: &Url) -> reqwest::Result<reqwest::Client> {
    service::http_client(url).timeout(TIMEOUT).build()
}
