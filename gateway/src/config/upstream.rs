//! `[upstreams.<namespace>]`.

use std::{collections::BTreeMap, net::SocketAddr};

use anyhow::{Context, bail, ensure};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Uri, header::AUTHORIZATION};
use identity::ExchangeTerms;
use serde::Deserialize;

use super::{
    checked_table,
    credential::CredentialTable,
    limits::{Amount, Seconds},
    values::HttpUrl,
};

const MAX_NAMESPACE: usize = 24;

/// The headers that the gateway sets itself for each request.
const RESERVED_HEADERS: [&str; 6] =
    ["accept", "connection", "content-length", "content-type", "transfer-encoding", "upgrade"];

/// An upstream's name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Namespace(pub(crate) String);

impl TryFrom<String> for Namespace {
    type Error = anyhow::Error;

    fn try_from(name: String) -> anyhow::Result<Self> {
        ensure!(name != "gateway", "the namespace `gateway` is reserved; choose another");
        ensure!(
            (1..=MAX_NAMESPACE).contains(&name.len())
                && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit()),
            "`{name}` cannot be a namespace; use up to {MAX_NAMESPACE} lower-case letters and digits"
        );
        Ok(Self(name))
    }
}

/// A checked `[upstreams.<namespace>]` table.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct UpstreamConfig {
    pub(crate) target: Target,
    pub(crate) timeout_seconds: Option<Seconds>,
    pub(crate) calls_in_flight: Option<Amount>,
    pub(crate) refresh_seconds: Seconds,
}

/// How an upstream is reached.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Target {
    Http(HttpTarget),
    Command(CommandTarget),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct HttpTarget {
    pub(crate) url: Uri,
    pub(crate) headers: HeaderMap,
    /// Whether it gets a token that identifies the caller.
    pub(crate) trusted: bool,
    /// Whether it gets a token with which it can call other upstreams as the caller.
    pub(crate) delegate: bool,
    pub(crate) credential: Option<Box<ExchangeTerms>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CommandTarget {
    pub(crate) program: String,
    pub(crate) arguments: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
}

/// An [MCP server behind the gateway](upstreams.md). The table's name is its namespace: up to 24
/// lower-case letters and digits, other than the reserved `gateway`.
///
/// Give either `url` or `command`. `headers`, `trusted`, `delegate` and `credential` work only with
/// `url`, and `env` only with `command`.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct UpstreamTable {
    /// A Streamable HTTP endpoint. The gateway does not follow redirects or use a proxy.
    url: Option<HttpUrl>,
    /// Headers to send with each request. The caller's own token and headers are never forwarded.
    #[serde(default)]
    headers: BTreeMap<String, String>,
    /// Also sends a [token that identifies the caller](identity.md#tokens-for-upstreams), their
    /// `User-Agent`, the request id and the trace context.
    #[serde(default)]
    trusted: bool,
    /// Lets a `trusted` upstream [call other upstreams as the caller](identity.md#delegation).
    #[serde(default)]
    delegate: bool,
    /// Sends each caller's own credential, obtained by token exchange.
    credential: Option<CredentialTable>,
    /// The program and arguments of a stdio server. It runs without a shell, in the configuration
    /// file's directory.
    command: Option<Vec<String>>,
    /// The program's entire environment. Nothing is inherited, so launchers such as `npx` need
    /// `PATH = "${PATH}"` and `HOME = "${HOME}"`.
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// How long a call may go without a message. Progress notifications reset the timer, for up to
    /// an hour in total. It overrides `upstream_timeout_seconds` in `[limits]`.
    timeout_seconds: Option<Seconds>,
    /// The maximum number of concurrent calls, from all callers together. It overrides the key of
    /// the same name in `[limits]`.
    calls_in_flight: Option<Amount>,
    /// How often the gateway refetches the upstream's lists of tools, prompts and resources.
    #[serde(default = "default_refresh")]
    refresh_seconds: Seconds,
}

/// A server that runs in the gateway's process, and so is a trusted upstream without a table in the
/// configuration file.
pub struct BuiltInServer {
    pub namespace: &'static str,
    pub address: SocketAddr,
    /// Whether it gets a token with which it can call other upstreams as the caller.
    pub delegate: bool,
    /// The token exchange that obtains each caller's credential for it, if it needs one.
    pub credential: Option<Box<ExchangeTerms>>,
}

impl BuiltInServer {
    pub(crate) fn upstream(&self) -> anyhow::Result<(Namespace, UpstreamConfig)> {
        self.credential.as_deref().map(ExchangeTerms::check).transpose()?;
        let target = Target::Http(HttpTarget {
            url: format!("http://{}/mcp", self.address).parse()?,
            headers: HeaderMap::new(),
            trusted: true,
            delegate: self.delegate,
            credential: self.credential.clone(),
        });
        let upstream = UpstreamConfig {
            target,
            timeout_seconds: None,
            calls_in_flight: None,
            refresh_seconds: default_refresh(),
        };
        Ok((self.namespace.to_owned().try_into()?, upstream))
    }
}

fn default_refresh() -> Seconds {
    Seconds::of(30)
}

impl UpstreamConfig {
    fn check(table: UpstreamTable) -> anyhow::Result<Self> {
        let UpstreamTable { url, headers, trusted, delegate, credential, command, env, .. } = table;
        let target = match (url, command.as_deref()) {
            (Some(HttpUrl(url)), None) => {
                ensure!(env.is_empty(), "`env` works only with `command`; use `headers`");
                let headers = header_map(&headers)?;
                ensure!(
                    !(trusted && headers.contains_key(AUTHORIZATION)),
                    "a `trusted` upstream gets the gateway's own token; remove `trusted` or the \
                     `Authorization` header"
                );
                ensure!(
                    trusted || !delegate,
                    "`delegate` lets a server act as its callers; it needs `trusted = true`"
                );
                let credential = credential.map(CredentialTable::check).transpose()?.map(Box::new);
                Target::Http(HttpTarget {
                    url: url.as_str().parse()?,
                    headers,
                    trusted,
                    delegate,
                    credential,
                })
            }
            (None, Some([program, arguments @ ..])) => {
                ensure!(
                    headers.is_empty() && !trusted && !delegate && credential.is_none(),
                    "`headers`, `trusted`, `delegate` and `credential` work only with `url`"
                );
                Target::Command(CommandTarget {
                    program: program.clone(),
                    arguments: arguments.into(),
                    env,
                })
            }
            _ => bail!(
                r#"give either `url` or `command`, such as `command = ["program", "argument"]`"#
            ),
        };
        Ok(Self {
            target,
            timeout_seconds: table.timeout_seconds,
            calls_in_flight: table.calls_in_flight,
            refresh_seconds: table.refresh_seconds,
        })
    }
}

impl<'de> Deserialize<'de> for UpstreamConfig {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked_table(deserializer, Self::check)
    }
}

fn header_map(headers: &BTreeMap<String, String>) -> anyhow::Result<HeaderMap> {
    let header = |(name, value): (&String, &String)| {
        let name = HeaderName::try_from(name).with_context(|| format!("the header `{name}`"))?;
        ensure!(
            !RESERVED_HEADERS.contains(&name.as_str()) && !name.as_str().starts_with("mcp-"),
            "the gateway sets the header `{name}` itself; remove it"
        );
        let mut value = HeaderValue::try_from(value)
            .with_context(|| format!("the header `{name}` must be one line of plain text"))?;
        value.set_sensitive(true);
        Ok((name, value))
    };
    headers.iter().map(header).collect()
}
