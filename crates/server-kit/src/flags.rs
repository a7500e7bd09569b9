//! The flags of a server that runs alone.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::{Context, bail, ensure};
use clap::{ArgGroup, CommandFactory, FromArgMatches, Parser};
use identity::{
    Caller, ClaimRules, Issuer, KeySource, LOCAL_REALM, MAX_TOKEN_BYTES, Profile, Provider,
    Verifier,
};
use service::{DataDir, LogFormat, parse_http_url};
use url::Url;

use crate::{Access, Blueprint};

#[derive(Debug, Parser)]
#[command(version, group(ArgGroup::new("keys").requires("issuer")))]
#[command(group(ArgGroup::new("recipient").args(["audience", "client_id"]).multiple(true)))]
pub(crate) struct Flags {
    /// The address to listen on
    #[arg(long, value_name = "ADDR", value_parser = service::parse_address)]
    pub(crate) listen: SocketAddr,
    #[command(flatten)]
    pub(crate) data_dir: DataDir,
    /// A host name to answer to, besides loopback
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    pub(crate) allowed_host: Vec<String>,
    /// Serve Prometheus metrics at this address
    #[arg(long, value_name = "ADDR", value_parser = service::parse_address)]
    pub(crate) metrics_listen: Option<SocketAddr>,
    /// How logs are written to stderr
    #[arg(long, env = "COUNTERSIGN_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    pub(crate) log_format: LogFormat,
    /// Ask the server at `--listen` whether it is ready, and exit 0 if it is
    #[arg(long)]
    pub(crate) health_check: bool,

    /// Take only calls that this gateway forwards
    #[arg(long, env = service::GATEWAY_URL, value_name = "URL", value_parser = parse_http_url)]
    #[arg(help_heading = "Behind a gateway")]
    pub(crate) gateway_url: Option<Url>,

    /// Take users' tokens from this issuer
    #[arg(long, requires = "recipient", help_heading = DIRECT)]
    issuer: Option<String>,
    /// The `aud` that tokens must have; behind a gateway, the namespace if it is not the usual one
    #[arg(long, value_delimiter = ',', help_heading = DIRECT)]
    audience: Vec<String>,
    /// The `client_id` that tokens without an `aud` must have, as Cognito's
    #[arg(long, requires = "issuer", value_name = "ID", value_delimiter = ',', help_heading = DIRECT)]
    client_id: Vec<String>,
    /// Count only scopes with this prefix, and without it
    #[arg(long, requires = "issuer", value_name = "TEXT", help_heading = DIRECT)]
    scope_prefix: Option<String>,
    /// The issuer's key set [default: found by discovery]
    #[arg(long, group = "keys", value_name = "URL", value_parser = parse_http_url)]
    #[arg(help_heading = DIRECT)]
    jwks_url: Option<Url>,
    /// The issuer's public keys, as PEM
    #[arg(long, group = "keys", value_name = "FILE", help_heading = DIRECT)]
    public_key_file: Option<PathBuf>,
    /// Read claims as this provider writes them
    #[arg(long, requires = "issuer", help_heading = DIRECT)]
    provider: Option<Provider>,
    /// Print a one-time link into the chat page for this person, and exit
    #[arg(long, requires = "issuer", value_name = "SUBJECT", help_heading = DIRECT)]
    pub(crate) login_link: Option<String>,

    /// Treat every request as this person's, with no token; loopback or stdio only
    #[arg(long, value_name = "ID", help_heading = DEVELOPMENT)]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    dev_user: Option<String>,
    /// A role of that person's
    #[arg(long, requires = "dev_user", value_name = "ROLE", value_delimiter = ',')]
    #[arg(help_heading = DEVELOPMENT)]
    dev_role: Vec<String>,
    /// That person's organization
    #[arg(long, requires = "dev_user", value_name = "ORG", help_heading = DEVELOPMENT)]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    dev_org: Option<String>,
    /// A further claim about that person
    #[arg(long, requires = "dev_user", value_name = "K=V", value_parser = identity::parse_claim)]
    #[arg(help_heading = DEVELOPMENT)]
    dev_claim: Vec<(String, serde_json::Value)>,
    /// Speak on stdin and stdout instead of listening
    #[arg(long, requires = "dev_user", help_heading = DEVELOPMENT)]
    pub(crate) stdio: bool,
}

const DIRECT: &str = "Taking users' tokens directly";
const DEVELOPMENT: &str = "Development";

impl Flags {
    /// Parses the command line. A flag without a shared variable gets one with the server's prefix,
    /// such as `FEEDBACK_LISTEN`, so that one `.env` can serve every part.
    pub(crate) fn parse_for(blueprint: &Blueprint) -> Self {
        let command = Self::command()
            .name(blueprint.name)
            .about(blueprint.about)
            .mut_arg("listen", |listen| {
                listen.required(false).default_value(format!("127.0.0.1:{}", blueprint.port))
            })
            .mut_args(|flag| {
                let variable = format!("{}_{}", blueprint.namespace, flag.get_id()).to_uppercase();
                if flag.get_env().is_some() { flag } else { flag.env(variable) }
            });
        Self::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit())
    }

    /// Chooses how callers are authenticated. `claim` names a claim to keep from users' own tokens.
    pub(crate) fn access(&self, namespace: &str, claim: Option<&str>) -> anyhow::Result<Access> {
        match (&self.gateway_url, &self.issuer, &self.dev_user) {
            (Some(gateway), None, None) => {
                let namespace = self.audience.first().map_or(namespace, String::as_str);
                Access::behind_gateway(gateway, namespace)
            }
            (None, Some(issuer), None) => self.direct(issuer, claim).context("`--issuer`"),
            (None, None, Some(user)) => self.development(user, namespace),
            (None, None, None) => bail!(
                "the server must know who calls it; pass one of:\n  \
                 --gateway-url URL             behind a Countersign gateway\n  \
                 --issuer URL --audience AUD   with users' own tokens\n  \
                 --dev-user ID                 on this machine, without tokens"
            ),
            _ => bail!("pass only one of `--gateway-url`, `--issuer` and `--dev-user`"),
        }
    }

    fn direct(&self, name: &str, claim: Option<&str>) -> anyhow::Result<Access> {
        let keys = (self.jwks_url.clone().map(KeySource::JwksUrl))
            .or(self.public_key_file.clone().map(KeySource::PemFile));
        let rules = ClaimRules {
            scope_prefix: self.scope_prefix.clone(),
            forward: claim.into_iter().map(str::to_owned).collect(),
            ..ClaimRules::new(self.provider)
        };
        let issuer =
            Issuer::outside(name, self.audience.clone(), self.client_id.clone(), keys, rules)?;
        // An audience that is an MCP endpoint's URL is this server's public address.
        let mut endpoints = self.audience.iter().filter(|audience| audience.ends_with("/mcp"));
        let public = endpoints.find_map(|audience| parse_http_url(audience).ok());
        Ok(Access::Tokens {
            verifier: Verifier::start(vec![issuer], MAX_TOKEN_BYTES).into(),
            people: None,
            custody: None,
            mounted_as: None,
            authorization_server: name.to_owned(),
            origin: public.map(|url| url.origin().ascii_serialization()),
        })
    }

    fn development(&self, user: &str, namespace: &str) -> anyhow::Result<Access> {
        ensure!(
            self.stdio || (self.listen.ip().is_loopback() && self.allowed_host.is_empty()),
            "`--dev-user` asks for no token, so it only works on loopback and without \
             `--allowed-host`; listen on 127.0.0.1, or use `--gateway-url` or `--issuer`"
        );
        let profile = Profile {
            realm: LOCAL_REALM.to_owned(),
            subject: user.to_owned(),
            org: self.dev_org.clone(),
            roles: self.dev_role.iter().cloned().collect(),
            scopes: [namespace.to_owned()].into(),
            ..Profile::default()
        };
        Ok(Access::Development(Caller::assumed(profile.with_claims(&self.dev_claim))))
    }
}
