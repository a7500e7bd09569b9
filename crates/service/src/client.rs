//! Talking to a configured HTTP service.

use std::{error::Error, time::Duration};

use bytes::{Bytes, BytesMut};
use hyper::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use url::{Host, Url};

/// The limit on the JSON values in a service's reply.
const MAX_REPLY_VALUES: usize = 250_000;

pub const USER_AGENT: &str = concat!("countersign/", env!("CARGO_PKG_VERSION"));

/// Starts to build a client for the service at `url`. It follows no redirect, so credentials stay
/// with that service.
pub fn http_client(url: &Url) -> reqwest::ClientBuilder {
    let mut client = reqwest::Client::builder()
        .user_agent(USER_AGENT)
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(10));
    if is_loopback(url) {
        client = client.no_proxy();
    }
    let has_secure_proxy = proxy_for(url).is_some_and(|uri| uri.scheme_str() == Some("https"));
    if url.scheme() == "http" && !has_secure_proxy {
        // Plain HTTP must work on a machine that has no CA certificates.
        client = client.tls_certs_only([]);
    }
    client
}

/// Checks whether [`http_client`] reaches `url` through a proxy.
pub fn is_proxied(url: &Url) -> bool {
    proxy_for(url).is_some()
}

/// Finds the proxy that `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY` choose for `url`.
fn proxy_for(url: &Url) -> Option<Uri> {
    let uri = url.as_str().parse().ok().filter(|_| !is_loopback(url))?;
    Some(Matcher::from_env().intercept(&uri)?.uri().clone())
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Why a reply's body could not be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("the reply is longer than {0} bytes")]
    TooLong(usize),
    #[error(transparent)]
    Broken(#[from] reqwest::Error),
}

/// Why a reply's body could not be read as JSON: a [`ReadError`], or too many values.
#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error("the reply is longer than {0} bytes")]
    TooLong(usize),
    #[error("the reply has more than {0} JSON values")]
    TooManyValues(usize),
    #[error(transparent)]
    Broken(#[from] reqwest::Error),
}

impl From<ReadError> for BodyError {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::TooLong(limit) => Self::TooLong(limit),
            ReadError::Broken(error) => Self::Broken(error),
        }
    }
}

/// Reads a reply of at most `limit` bytes.
pub async fn read_body(mut response: reqwest::Response, limit: usize) -> Result<Bytes, ReadError> {
    let mut body = BytesMut::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit {
            return Err(ReadError::TooLong(limit));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body.freeze())
}

/// Reads a reply that will be parsed as JSON, and also limits its number of values.
pub async fn read_json(response: reqwest::Response, limit: usize) -> Result<Bytes, BodyError> {
    let body = read_body(response, limit).await?;
    if wire::has_more_values(&body, MAX_REPLY_VALUES) {
        return Err(BodyError::TooManyValues(MAX_REPLY_VALUES));
    }
    Ok(body)
}

/// Reads the wait that a `Retry-After` header asks for, in seconds or as a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = text.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let then = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
    Some(then.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default())
}

/// Returns the innermost cause, such as "Connection refused". The layers above it add only the URL.
pub fn root_cause(mut error: &dyn Error) -> String {
    while let Some(cause) = error.source() {
        error = cause;
    }
    error.to_string()
}
