//! `[upstreams.<namespace>]`.

use std::{collections::BTreeMap, net::SocketAddr, path::PathBuf};

use anyhow::{Context, bail, ensure};
use axum::http::{HeaderMap, HeaderName, HeaderValue, header::AUTHORIZATION};
use identity::ExchangeTerms;
use serde::Deserialize;
use url::Url;

use super::{
    Pattern, checked_table,
    credential::CredentialTable,
    limits::{Amount, Seconds},
    source::PERSON_DIR,
    upstream_oauth::{GrantType, OAuthTable, UpstreamOAuth},
    values::{HttpUrl, List},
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
    pub(crate) reads: List<Pattern>,
    pub(super) changes: Option<Changes>,
    pub(crate) timeout_seconds: Option<Seconds>,
    pub(crate) calls_in_flight: Option<Amount>,
    pub(crate) refresh_seconds: Seconds,
    pub(crate) start_timeout_seconds: Seconds,
    pub(crate) idle_timeout_seconds: Seconds,
}

/// What happens when an upstream adds or changes a tool.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "lowercase")]
pub(crate) enum Changes {
    Hold,
    Report,
}

/// How an upstream is reached.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Target {
    Http(HttpTarget),
    Command(CommandTarget),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct HttpTarget {
    pub(crate) url: Url,
    pub(crate) headers: HeaderMap,
    /// Whether it gets a token that identifies the caller.
    pub(crate) trusted: bool,
    /// Whether it gets a token with which it can call other upstreams as the caller.
    pub(crate) delegate: bool,
    pub(crate) credential: Option<Box<ExchangeTerms>>,
    pub(crate) oauth: Option<Box<UpstreamOAuth>>,
    pub(crate) ca_file: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CommandTarget {
    pub(crate) program: String,
    pub(crate) arguments: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) cwd: Option<String>,
    /// Whether one process serves everyone.
    pub(crate) shared: bool,
}

impl Target {
    /// Whether each person connects their own account.
    pub(crate) fn needs_connections(&self) -> bool {
        matches!(self, Self::Http(HttpTarget { oauth: Some(oauth), .. })
            if oauth.grant == GrantType::AuthorizationCode)
    }
}

impl CommandTarget {
    pub(crate) fn uses_person_dir(&self) -> bool {
        let mut values = self.arguments.iter().chain(self.env.values()).chain(&self.cwd);
        values.any(|value| value.contains(PERSON_DIR))
    }

    /// Returns a copy with `directory` in place of each `${person.dir}`.
    pub(crate) fn with_person_dir(&self, directory: &str) -> Self {
        let mut target = self.clone();
        let values = target.arguments.iter_mut().chain(target.env.values_mut());
        for value in values.chain(&mut target.cwd) {
            *value = value.replace(PERSON_DIR, directory);
        }
        target
    }
}

/// An [MCP server behind the gateway](upstreams.md). The table's name is its namespace: up to 24
/// lower-case letters and digits, other than the reserved `gateway`.
///
/// Give either `url` or `command`. `headers`, `ca_file`, `trusted`, `delegate`, `oauth` and
/// `credential` work only with `url`. `args`, `env`, `cwd` and `shared` work only with `command`.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[expect(clippy::struct_excessive_bools, reason = "each is a key of the table")]
pub(super) struct UpstreamTable {
    /// `false` [turns the server off](upstreams.md#turning-a-server-off), and the rest of its table
    /// is not read. For a built-in server, write only this key.
    #[serde(default = "default_enabled")]
    #[expect(dead_code, reason = "disabled tables are set aside before this is read")]
    enabled: bool,
    /// An endpoint of the Streamable HTTP transport, or of the older HTTP+SSE transport.
    url: Option<HttpUrl>,
    /// A PEM file of certificates to trust for this server, besides the system's: a private
    /// certificate authority's, or the server's own if it is self-signed.
    ca_file: Option<PathBuf>,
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
    /// Sends each caller's own OAuth token, from an account that they connect in the console.
    oauth: Option<OAuthTable>,
    /// Sends each caller's own credential, obtained by token exchange.
    credential: Option<CredentialTable>,
    /// The program of a stdio server, or a list of the program and its arguments. It runs without a
    /// shell.
    command: Option<List<String>>,
    /// The program's arguments.
    #[serde(default)]
    args: Vec<String>,
    /// Variables for the program. Of the gateway's own, it inherits only `HOME`, `LOGNAME`, `PATH`,
    /// `SHELL`, `TERM` and `USER`.
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// The program's working directory. The default is the configuration file's directory.
    cwd: Option<String>,
    /// Runs one process for everyone. By default [each person has their
    /// own](upstreams.md#stdio-servers), and can be given a private directory by `${person.dir}` in
    /// `args`, `env` and `cwd`.
    #[serde(default)]
    shared: bool,
    /// Tools that [count as reads](policy.md#reads-and-writes), whatever the server says of them.
    /// Write their names without the namespace.
    #[serde(default)]
    reads: List<Pattern>,
    /// Whether [new and changed tools](tool-changes.md) wait until the operator accepts them. If it
    /// is not set, they do wherever an `ask` or `deny` rule, such a default, or a toolset with an
    /// `effect` covers the namespace.
    changes: Option<Changes>,
    /// How long the server may take to answer its handshake, and then to give its first list.
    #[serde(default = "default_start_timeout")]
    start_timeout_seconds: Seconds,
    /// How long a person's process or HTTP+SSE session is kept after their last call.
    #[serde(default = "default_idle_timeout")]
    idle_timeout_seconds: Seconds,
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
            oauth: None,
            ca_file: None,
        });
        let upstream = UpstreamConfig {
            target,
            reads: List::default(),
            changes: None,
            timeout_seconds: None,
            calls_in_flight: None,
            refresh_seconds: default_refresh(),
            start_timeout_seconds: default_start_timeout(),
            idle_timeout_seconds: default_idle_timeout(),
        };
        Ok((self.namespace.to_owned().try_into()?, upstream))
    }
}

fn default_enabled() -> bool {
    true
}

fn default_refresh() -> Seconds {
    Seconds::of(30)
}

fn default_start_timeout() -> Seconds {
    Seconds::of(120)
}

fn default_idle_timeout() -> Seconds {
    Seconds::of(900)
}

impl UpstreamConfig {
    fn check(mut table: UpstreamTable) -> anyhow::Result<Self> {
        let target = match (table.url.take(), table.command.take().as_deref()) {
            (Some(url), None) => Target::Http(table.http_target(&url)?),
            (None, Some([program, arguments @ ..])) => {
                Target::Command(table.command_target(program, arguments)?)
            }
            _ => bail!(
                r#"give either `url` or `command`, such as `command = "program"` with `args = ["argument"]`"#
            ),
        };
        Ok(Self {
            target,
            reads: table.reads,
            changes: table.changes,
            timeout_seconds: table.timeout_seconds,
            calls_in_flight: table.calls_in_flight,
            refresh_seconds: table.refresh_seconds,
            start_timeout_seconds: table.start_timeout_seconds,
            idle_timeout_seconds: table.idle_timeout_seconds,
        })
    }
}

impl UpstreamTable {
    fn http_target(&mut self, HttpUrl(url): &HttpUrl) -> anyhow::Result<HttpTarget> {
        ensure!(self.env.is_empty(), "`env` works only with `command`; use `headers`");
        ensure!(
            self.args.is_empty() && self.cwd.is_none() && !self.shared,
            "`args`, `cwd` and `shared` work only with `command`"
        );
        ensure!(
            self.ca_file.is_none() || url.scheme() == "https",
            "`ca_file` works only with a `url` that starts with `https://`"
        );
        let headers = header_map(&self.headers)?;
        ensure!(
            !(self.trusted && headers.contains_key(AUTHORIZATION)),
            "a `trusted` upstream gets the gateway's own token; remove `trusted` or the \
             `Authorization` header"
        );
        ensure!(
            self.trusted || !self.delegate,
            "`delegate` lets a server act as its callers; it needs `trusted = true`"
        );
        ensure!(
            self.oauth.is_none()
                || !(self.trusted
                    || self.credential.is_some()
                    || headers.contains_key(AUTHORIZATION)),
            "`oauth` decides which token is sent; remove it, or else `trusted`, `credential` and the \
             `Authorization` header"
        );
        let oauth = self.oauth.take().map(OAuthTable::check).transpose()?;
        let credential = self.credential.take().map(CredentialTable::check).transpose()?;
        Ok(HttpTarget {
            url: url.clone(),
            headers,
            trusted: self.trusted,
            delegate: self.delegate,
            credential: credential.map(Box::new),
            oauth: oauth.map(Box::new),
            ca_file: self.ca_file.take(),
        })
    }

    fn command_target(&self, program: &str, arguments: &[String]) -> anyhow::Result<CommandTarget> {
        ensure!(
            self.headers.is_empty()
                && self.ca_file.is_none()
                && !self.trusted
                && !self.delegate
                && self.oauth.is_none()
                && self.credential.is_none(),
            "`headers`, `ca_file`, `trusted`, `delegate`, `oauth` and `credential` work only with `url`"
        );
        ensure!(!program.trim().is_empty(), "`command` is empty; name the program to run");
        ensure!(!program.contains(PERSON_DIR), "`${{person.dir}}` cannot name the program");
        let target = CommandTarget {
            program: program.to_owned(),
            arguments: [arguments, &self.args].concat(),
            env: self.env.clone(),
            cwd: self.cwd.clone(),
            shared: self.shared,
        };
        ensure!(
            !(target.shared && target.uses_person_dir()),
            "a shared process is nobody's own; remove `shared` or `${{person.dir}}`"
        );
        Ok(target)
    }
}

impl<'de> Deserialize<'de> for UpstreamConfig {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked_table(deserializer, Self::check)
    }
}

/// Checks whether an upstream may have this name.
pub fn is_namespace(name: &str) -> bool {
    Namespace::try_from(name.to_owned()).is_ok()
}

/// Checks whether the gateway sets this header itself, so that `headers` may not have it.
pub fn is_reserved_header(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    RESERVED_HEADERS.contains(&name.as_str()) || name.starts_with("mcp-")
}

fn header_map(headers: &BTreeMap<String, String>) -> anyhow::Result<HeaderMap> {
    let header = |(name, value): (&String, &String)| {
        let name = HeaderName::try_from(name).with_context(|| format!("the header `{name}`"))?;
        ensure!(
            !is_reserved_header(name.as_str()),
            "the gateway sets the header `{name}` itself; remove it"
        );
        let mut value = HeaderValue::try_from(value)
            .with_context(|| format!("the header `{name}` must be one line of plain text"))?;
        value.set_sensitive(true);
        Ok((name, value))
    };
    headers.iter().map(header).collect()
}
