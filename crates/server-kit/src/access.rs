//! How callers are authenticated, and which hosts and origins a server answers to.

use std::sync::Arc;

use axum::http::{HeaderMap, HeaderValue, StatusCode, header, uri::Authority};
use identity::{Caller, Issuer, KeySource, MAX_TOKEN_BYTES, TokenKind, Verifier};
use url::Url;
use wire::RpcError;

const LOOPBACK_HOSTS: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// How a server learns who is calling.
#[derive(Clone)]
pub enum Access {
    /// Each request carries a bearer token.
    Tokens {
        /// Verifies the tokens of MCP requests.
        verifier: Arc<Verifier>,
        /// Behind a gateway, verifies the tokens for pages, which it mints from a console cookie.
        people: Option<Arc<Verifier>>,
        /// Behind a gateway, verifies the tokens for personal data, which `countersign person`
        /// mints.
        custody: Option<Arc<Verifier>>,
        /// The namespace that a gateway has mounted it under, which names its scope.
        mounted_as: Option<Arc<str>>,
        /// Where clients get tokens.
        authorization_server: String,
        /// The server's public origin, when it is known to differ from the `Host` of requests.
        origin: Option<String>,
    },
    /// No token is needed, and every request is this caller's.
    Development(Caller),
}

impl Access {
    /// Accepts only the tokens that the gateway at `url` mints for `namespace`.
    pub fn behind_gateway(url: &Url, namespace: &str) -> anyhow::Result<Self> {
        let verifier = |kind| {
            let issuer = Issuer::gateway(kind, KeySource::Gateway(url.clone()))?;
            anyhow::Ok(Arc::new(Verifier::start(vec![issuer], MAX_TOKEN_BYTES)))
        };
        Ok(Self::Tokens {
            verifier: verifier(TokenKind::Server(namespace))?,
            people: Some(verifier(TokenKind::Person(namespace))?),
            custody: Some(verifier(TokenKind::PersonalData(namespace))?),
            mounted_as: Some(namespace.into()),
            authorization_server: url.origin().ascii_serialization(),
            origin: None,
        })
    }

    /// Returns the scope that grants a server's tools: the namespace that it is mounted under, or
    /// else its own `namespace`.
    pub(crate) fn scope(&self, namespace: &str) -> Arc<str> {
        match self {
            Self::Tokens { mounted_as: Some(mounted_as), .. } => Arc::clone(mounted_as),
            _ => namespace.into(),
        }
    }

    /// Checks whether the keys that verify tokens have been fetched.
    pub(crate) fn is_ready(&self) -> bool {
        match self {
            Self::Tokens { verifier, .. } => verifier.has_keys(),
            Self::Development(_) => true,
        }
    }
}

/// The checks that the MCP endpoint and the pages share.
#[derive(Clone)]
pub(crate) struct AccessCheck {
    pub(crate) access: Access,
    /// The host names to answer to, besides loopback.
    pub(crate) allowed_hosts: Vec<String>,
}

impl AccessCheck {
    /// Checks the `Host` and `Origin` headers, and returns this server's origin. This refuses a
    /// request that another site has tricked a browser into sending.
    pub(crate) fn own_origin(&self, headers: &HeaderMap) -> Result<String, RpcError> {
        let forbidden = |message: String| RpcError::http(StatusCode::FORBIDDEN, message);
        let host = headers.get(header::HOST).map(HeaderValue::as_bytes);
        let host = host.and_then(|host| Authority::try_from(host).ok());
        let host = host.ok_or_else(|| forbidden("The request needs a `Host` header.".into()))?;

        let mut allowed = self.allowed_hosts.iter().map(String::as_str).chain(LOOPBACK_HOSTS);
        if !allowed.any(|name| name.eq_ignore_ascii_case(host.host()) || host == name) {
            let name = host.host();
            tracing::warn!(
                "refused a request for another host; if it is ours, pass `--allowed-host {name}`"
            );
            return Err(forbidden(format!(
                "This server needs `--allowed-host {name}` to answer here."
            )));
        }
        let own = match &self.access {
            Access::Tokens { origin: Some(origin), .. } => origin.clone(),
            _ => format!("http://{host}"),
        };
        if headers.get(header::ORIGIN).is_some_and(|origin| *origin != own) {
            return Err(forbidden("Pages from other origins may not call this server.".into()));
        }
        Ok(own)
    }
}
