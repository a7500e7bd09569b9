//! Fetching an untrusted URL, with protection against server-side request forgery (SSRF).
//!
//! Each hop's name is resolved once, every address is checked, and the connection goes to those
//! addresses. So neither a redirect nor a second DNS answer can lead to a private address.
//!
//! A proxy resolves the name again, unchecked. So only HTTPS goes through one, where no other host
//! than the checked one can answer.
//!
//! Internal to Countersign: these items may change in any release.

mod address;

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use bytes::Bytes;
use reqwest::{ClientBuilder, Response, StatusCode, header};
use service::ReadError;
use url::{Host, Url};

/// The limits for fetching one document.
#[derive(Clone, Copy, Debug)]
pub struct Fetcher {
    /// The `Accept` header.
    pub accept: &'static str,
    pub max_bytes: usize,
    pub max_redirects: usize,
    /// The time allowed in total, for name lookups, redirects and the body.
    pub deadline: Duration,
}

#[derive(Debug)]
pub struct Document {
    pub content_type: Option<String>,
    pub body: Bytes,
}

/// Why a fetch failed. It reveals nothing about our network, so it can be shown to whoever gave the
/// URL.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum FetchError {
    #[error("it is not a plain `http` or `https` URL")]
    NotHttp,
    #[error("its host has no public address")]
    NotPublic,
    #[error("it redirects too often, or from HTTPS to HTTP")]
    Redirects,
    #[error("it answered HTTP {0}")]
    Status(StatusCode),
    #[error("it is larger than the limit of {0} bytes")]
    TooLarge(usize),
    #[error("it took longer than the limit of {0:?}")]
    TimedOut(Duration),
    #[error("the connection failed ({0})")]
    Broken(String),
}

impl Fetcher {
    /// Fetches `url`, from public addresses only.
    pub async fn get(&self, url: &Url) -> Result<Document, FetchError> {
        self.get_from(url, address::is_public).await
    }

    async fn get_from(
        &self,
        url: &Url,
        allowed: fn(IpAddr) -> bool,
    ) -> Result<Document, FetchError> {
        let fetching = tokio::time::timeout(self.deadline, self.follow(url.clone(), allowed));
        fetching.await.unwrap_or(Err(FetchError::TimedOut(self.deadline)))
    }

    async fn follow(
        &self,
        mut url: Url,
        allowed: fn(IpAddr) -> bool,
    ) -> Result<Document, FetchError> {
        for _ in 0..=self.max_redirects {
            let response = self.request(&url, &resolve(&url, allowed).await?).await?;
            let text = |name| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
            match (response.status(), text(header::LOCATION)) {
                (status, Some(location)) if status.is_redirection() => {
                    let next = url.join(&location).map_err(|_| FetchError::NotHttp)?;
                    if url.scheme() == "https" && next.scheme() == "http" {
                        break;
                    }
                    url = next;
                }
                (StatusCode::OK, _) => {
                    let content_type = text(header::CONTENT_TYPE);
                    return match service::read_body(response, self.max_bytes).await {
                        Ok(body) => Ok(Document { content_type, body }),
                        Err(ReadError::TooLong(limit)) => Err(FetchError::TooLarge(limit)),
                        Err(ReadError::Broken(error)) => Err(broken(&error)),
                    };
                }
                (status, _) => return Err(FetchError::Status(status)),
            }
        }
        Err(FetchError::Redirects)
    }

    async fn request(&self, url: &Url, addresses: &[SocketAddr]) -> Result<Response, FetchError> {
        let client = pinned_client(url, addresses).build().map_err(|error| broken(&error))?;
        match client.get(url.clone()).header(header::ACCEPT, self.accept).send().await {
            // The cause would tell what the proxy found at the address that it was given.
            Err(_) if is_proxied(url) => Err(FetchError::Broken("through the proxy".into())),
            sent => sent.map_err(|error| broken(&error)),
        }
    }
}

/// Starts to build a client for requests to `url` that are more than a GET. It connects only to
/// that host's public addresses, and follows no redirect.
pub async fn guarded_client(url: &Url) -> Result<ClientBuilder, FetchError> {
    Ok(pinned_client(url, &resolve(url, address::is_public).await?))
}

fn pinned_client(url: &Url, addresses: &[SocketAddr]) -> ClientBuilder {
    let client = service::http_client(url);
    let client = if is_proxied(url) { client } else { client.no_proxy() };
    client.resolve_to_addrs(url.host_str().unwrap_or_default(), addresses)
}

fn is_proxied(url: &Url) -> bool {
    url.scheme() == "https" && service::is_proxied(url)
}

/// Resolves the URL's host, and checks that every address is allowed. It makes no connection.
async fn resolve(url: &Url, allowed: fn(IpAddr) -> bool) -> Result<Vec<SocketAddr>, FetchError> {
    let url = service::parse_http_url(url.as_str()).map_err(|_| FetchError::NotHttp)?;
    let port = url.port_or_known_default().ok_or(FetchError::NotHttp)?;
    let addresses: Vec<SocketAddr> = match url.host().ok_or(FetchError::NotHttp)? {
        Host::Ipv4(address) => vec![(address, port).into()],
        Host::Ipv6(address) => vec![(address, port).into()],
        // An unknown name looks like a private one, so that nobody can map our names.
        Host::Domain(name) => {
            tokio::net::lookup_host((name, port)).await.into_iter().flatten().collect()
        }
    };
    let acceptable = !addresses.is_empty() && addresses.iter().all(|address| allowed(address.ip()));
    acceptable.then_some(addresses).ok_or(FetchError::NotPublic)
}

fn broken(error: &reqwest::Error) -> FetchError {
    FetchError::Broken(service::root_cause(error))
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use axum::{Router, response::Redirect, routing::get};
    use testkit::LocalServer;

    use super::*;

    const FETCHER: Fetcher = Fetcher {
        accept: "*/*",
        max_bytes: 10,
        max_redirects: 2,
        deadline: Duration::from_secs(30),
    };

    #[tokio::test]
    async fn no_spelling_of_a_private_address_resolves() {
        for host in
            ["localhost", "2130706433", "0x7f.1", "0177.0.0.1", "[::ffff:7f00:1]", "①⓪.0.0.1"]
        {
            let url = format!("http://{host}/").parse().unwrap();
            assert_eq!(
                resolve(&url, address::is_public).await,
                Err(FetchError::NotPublic),
                "{host}"
            );
        }
        for url in ["file:///etc/passwd", "ftp://1.1.1.1/", "https://user:password@1.1.1.1/"] {
            let refusal = resolve(&url.parse().unwrap(), address::is_public).await;
            assert_eq!(refusal, Err(FetchError::NotHttp), "{url}");
        }
    }

    #[tokio::test]
    async fn every_hop_is_checked_and_capped() {
        let router = Router::new()
            .route("/small", get("0123456789"))
            .route("/large", get("0123456789a"))
            .route("/near", get(Redirect::to("/small")))
            .route("/inside", get(Redirect::to("http://127.0.0.2:1/")))
            .route("/loop", get(Redirect::to("/loop")))
            .route("/slow", get(std::future::pending::<()>));
        let server = LocalServer::start(router).await;
        let fetch = async |fetcher: Fetcher, path| {
            let url = server.url(path).parse().unwrap();
            let document = fetcher.get_from(&url, |address| address == Ipv4Addr::LOCALHOST).await;
            document.map(|document| document.body)
        };

        assert_eq!(fetch(FETCHER, "/near").await.unwrap(), "0123456789");
        assert_eq!(fetch(FETCHER, "/large").await, Err(FetchError::TooLarge(10)));
        assert_eq!(fetch(FETCHER, "/inside").await, Err(FetchError::NotPublic));
        assert_eq!(fetch(FETCHER, "/loop").await, Err(FetchError::Redirects));
        assert_eq!(fetch(FETCHER, "/absent").await, Err(FetchError::Status(StatusCode::NOT_FOUND)));
        let deadline = Duration::from_millis(50);
        let hurried = Fetcher { deadline, ..FETCHER };
        assert_eq!(fetch(hurried, "/slow").await, Err(FetchError::TimedOut(deadline)));

        let guarded = FETCHER.get(&server.url("/small").parse().unwrap()).await;
        assert_eq!(guarded.unwrap_err(), FetchError::NotPublic);
    }
}
