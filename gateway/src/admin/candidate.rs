//! Checking and trying a configuration before it is written.

use anyhow::{Context, anyhow, bail};
use axum::http::{StatusCode, header::AUTHORIZATION};
use service::Settings;

use super::{
    Installation,
    catalogs::outside_upstream,
    installation::{last_address, public_url},
};
use crate::{
    config::{
        Config, Namespace, Source, Target, UpstreamConfig, UpstreamOAuth,
        rule::{RuleConfig, RuleDecision},
    },
    connections::OAuthServer,
    state::Backends,
    upstream::Fault,
};

/// A valid configuration that is not in the file yet.
pub struct Candidate<'a> {
    installation: &'a Installation,
    config: Config,
}

/// What trying an upstream has shown.
pub enum Trial {
    Listed(ListedTools),
    /// It lists nothing without a person's account. This says how they will sign in, or why they
    /// cannot yet.
    NeedsOAuth(anyhow::Result<String>),
}

/// What a configuration already does about the writes of a server.
pub enum Writes {
    /// The rule with this label asks about them all, or denies them.
    Covered(String),
    /// They are denied by default, so a rule that asks would give access.
    DeniedByDefault,
    Uncovered,
}

/// The tools that an upstream listed.
pub struct ListedTools {
    /// Each tool's published name, and the first sentence of its description.
    pub tools: Vec<(String, Option<String>)>,
    /// What was left out, and why.
    pub withheld: Vec<String>,
}

impl Installation {
    /// Parses `text` as the whole configuration file. An error gives its line.
    pub fn candidate(&self, text: &str, settings: &Settings) -> anyhow::Result<Candidate<'_>> {
        let source = Source::new(self.config_path().to_owned(), text.to_owned());
        Ok(Candidate { installation: self, config: Config::parse(source, settings)? })
    }

    /// Parses one generated table. An error gives no line, since the file does not have it.
    pub fn candidate_table(
        &self,
        text: &str,
        settings: &Settings,
    ) -> anyhow::Result<Candidate<'_>> {
        self.candidate(text, settings).map_err(|error| {
            let place = format!("`{}`, line ", self.config_path().display());
            let message = error.to_string();
            let cause = message.strip_prefix(&place).and_then(|rest| rest.split_once(": "));
            cause.map_or(error, |(_, cause)| anyhow!("{cause}"))
        })
    }
}

impl Candidate<'_> {
    /// Returns the addresses at which hosts may know this gateway.
    pub async fn own_addresses(&self) -> anyhow::Result<Vec<String>> {
        let last = last_address(&self.installation.database().await?).await?;
        let configured = self.config.public_url.iter().map(|origin| origin.0.clone());
        Ok(configured.chain([last]).collect())
    }

    pub fn writes_of(&self, namespace: &str) -> Writes {
        let covers = |rule: &RuleConfig| {
            rule.restricts()
                && rule.always_applies()
                && rule.selection().covers_all_writes_of(namespace)
        };
        match self.config.rules.iter().find(|rule| covers(&rule.get_ref().0)) {
            Some(rule) => Writes::Covered(self.config.label(rule)),
            None if self.config.policy.default == RuleDecision::Deny => Writes::DeniedByDefault,
            None => Writes::Uncovered,
        }
    }

    /// Starts or contacts one upstream, lists its tools, and stops it again.
    pub async fn try_upstream(&self, namespace: &str) -> anyhow::Result<Trial> {
        let table = self.config.upstreams.get(&Namespace(namespace.to_owned()));
        let table = table.with_context(|| format!("`{namespace}` is not enabled"))?;
        let backends = self.installation.backends().await?;
        let trial = Box::pin(self.probe(namespace, table, &backends)).await;
        backends.close().await;
        trial
    }

    async fn probe(
        &self,
        namespace: &str,
        table: &UpstreamConfig,
        backends: &Backends,
    ) -> anyhow::Result<Trial> {
        let upstream =
            outside_upstream(namespace, table, &self.config, &backends.upstreams).await?;
        let fault = match upstream.probe().await {
            Ok(catalog) => {
                let tools = catalog.tools.entries.iter();
                let tools = tools.map(|tool| (tool.canonical.as_str().to_owned(), tool.summary()));
                return Ok(Trial::Listed(ListedTools {
                    tools: tools.collect(),
                    withheld: catalog.withheld,
                }));
            }
            Err(fault) => fault,
        };
        if let (Fault::Rejected(StatusCode::UNAUTHORIZED), Target::Http(target)) =
            (&fault, &table.target)
            && !target.headers.contains_key(AUTHORIZATION)
        {
            let (oauth, directory) = (UpstreamOAuth::default(), self.config.source.directory());
            let store = &backends.upstreams.connections;
            let server = OAuthServer::new(&upstream.namespace, target, &oauth, directory, store);
            if server.offers_oauth().await.context("it asks for OAuth")? {
                server.check_key()?;
                // The candidate has only the new table, and the file may not exist yet.
                let config = self.installation.config().unwrap_or_default();
                let url = public_url(&config, &backends.database).await?;
                return Ok(Trial::NeedsOAuth(server.check(&url).await));
            }
        }
        bail!(fault.report())
    }
}
