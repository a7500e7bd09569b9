//! Checking and trying a configuration before it is written.

use anyhow::{Context, anyhow};
use service::Settings;

use super::{Installation, catalogs::outside_upstream, installation::last_address};
use crate::config::{Config, Namespace, Source};

/// A valid configuration that is not in the file yet.
pub struct Candidate<'a> {
    installation: &'a Installation,
    config: Config,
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

    /// Starts or contacts one upstream, lists its tools, and stops it again.
    pub async fn list_tools(&self, namespace: &str) -> anyhow::Result<ListedTools> {
        let table = self.config.upstreams.get(&Namespace(namespace.to_owned()));
        let table = table.with_context(|| format!("`{namespace}` is not enabled"))?;
        let backends = self.installation.backends().await?;
        let probe = async {
            let upstream = outside_upstream(namespace, table, &self.config, &backends.upstreams);
            upstream.await?.probe().await
        };
        let catalog = Box::pin(probe).await;
        backends.close().await;

        let catalog = catalog?;
        let tools = catalog.tools.entries.iter();
        let tools = tools.map(|tool| (tool.canonical.as_str().to_owned(), tool.summary()));
        Ok(ListedTools { tools: tools.collect(), withheld: catalog.withheld })
    }
}
