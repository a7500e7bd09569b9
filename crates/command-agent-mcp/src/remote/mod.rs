//! The MCP servers whose tools can be proposed: the gateway, or those that a file names.

mod client;
mod file;
mod transport;

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use anyhow::Context;
use client::Client;
pub(crate) use client::{NoResponse, ToolResult};
use file::Server;
use futures::future::join_all;
use serde_json::{Map, Value};
use service::Settings;
use tokio::sync::{Mutex, mpsc};
use url::Url;

use crate::{
    catalog::{Catalog, Tool},
    requester::Requester,
};

/// The time allowed for connecting to a server and listing its tools.
const LIST_TIMEOUT: Duration = Duration::from_secs(20);

/// Where the tools come from.
pub(crate) enum Remote {
    Gateway(Url),
    /// The servers of `AGENT_SERVERS`, by namespace.
    Servers(BTreeMap<String, (Server, SharedClient)>),
}

/// The connection to a stdio server, which everyone shares. Over HTTP each use connects anew.
type SharedClient = Mutex<Option<Arc<Client>>>;

/// One tool of one server, ready to be called.
pub(crate) struct RemoteTool {
    client: Arc<Client>,
    /// The tool's name at that server.
    name: String,
    pub(crate) is_gateway: bool,
}

impl Remote {
    pub(crate) fn from_settings(settings: &Settings) -> anyhow::Result<Self> {
        if let Some(url) = settings.url(service::GATEWAY_URL)? {
            return Ok(Self::Gateway(url.join("/mcp")?));
        }
        let Some(path) = settings.text("AGENT_SERVERS") else {
            return Ok(Self::Servers(BTreeMap::new()));
        };
        let servers = file::parse(&service::read_text(Path::new(path))?)
            .with_context(|| format!("`{path}`"))?;
        Ok(Self::Servers(
            servers.into_iter().map(|(name, server)| (name, (server, Mutex::default()))).collect(),
        ))
    }

    /// Lists the tools of every server. A server that fails adds a warning instead.
    pub(crate) async fn catalog(&self, requester: &Requester) -> Catalog {
        let namespaces = match self {
            Self::Gateway(_) => vec![""],
            Self::Servers(servers) => servers.keys().map(String::as_str).collect(),
        };
        let mut catalog = Catalog::default();
        for listing in
            join_all(namespaces.into_iter().map(|namespace| self.list(requester, namespace))).await
        {
            match listing {
                Ok((_, tools)) => catalog.tools.extend(tools.into_iter().map(|(_, tool)| tool)),
                Err(warning) => catalog.warnings.push(warning),
            }
        }
        catalog
    }

    /// Connects to a tool's server and checks that it still lists the tool. No call is sent. The
    /// error is a message for the person.
    pub(crate) async fn resolve(
        &self,
        requester: &Requester,
        tool: &str,
    ) -> Result<RemoteTool, String> {
        let is_gateway = matches!(self, Self::Gateway(_));
        let namespace =
            if is_gateway { "" } else { tool.split_once('_').map_or(tool, |(prefix, _)| prefix) };
        let (client, tools) = self.list(requester, namespace).await?;
        let found = tools.into_iter().find(|(_, listed)| listed.name == tool);
        found
            .map(|(name, _)| RemoteTool { client, name, is_gateway })
            .ok_or_else(|| format!("`{tool}` is no longer on offer to you."))
    }

    /// Returns one of the gateway's own tools, or `None` if the gateway cannot be reached.
    pub(crate) async fn gateway_tool(
        &self,
        requester: &Requester,
        name: &str,
    ) -> Option<RemoteTool> {
        let client =
            tokio::time::timeout(LIST_TIMEOUT, self.connect(requester, "")).await.ok()?.ok()?;
        Some(RemoteTool { client, name: name.to_owned(), is_gateway: true })
    }

    /// Connects to one server and lists its tools, each paired with its name at that server. The
    /// gateway's namespace is empty.
    async fn list(
        &self,
        requester: &Requester,
        namespace: &str,
    ) -> Result<(Arc<Client>, Vec<(String, Tool)>), String> {
        let listing = async {
            let client = self.connect(requester, namespace).await?;
            anyhow::Ok((Arc::clone(&client), client.tools().await?))
        };
        let listed = tokio::time::timeout(LIST_TIMEOUT, listing)
            .await
            .unwrap_or_else(|late| Err(late.into()));
        let (client, tools) = listed.map_err(|error| {
            tracing::warn!(namespace, "cannot list tools: {}", error.root_cause());
            match namespace {
                "" if requester.delegation.is_none() => "The gateway lends this server no tools. The operator must set `delegate = true` in its table.".into(),
                "" => "The gateway's tools cannot be listed now. Try again in a moment.".into(),
                _ => format!("The `{namespace}` server cannot be reached. The operator's log says why."),
            }
        })?;
        let rename = |tool: Tool| {
            let safe = tool.name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
            let name = if namespace.is_empty() {
                safe
            } else {
                format!("{:.64}", format!("{namespace}_{safe}"))
            };
            (tool.name.clone(), Tool { name, ..tool })
        };
        // The gateway's own tools are for this server to call, not for the model.
        Ok((
            client,
            tools
                .into_iter()
                .map(rename)
                .filter(|(_, tool)| !tool.name.starts_with("gateway_"))
                .collect(),
        ))
    }

    async fn connect(&self, requester: &Requester, namespace: &str) -> anyhow::Result<Arc<Client>> {
        let (server, kept) = match self {
            Self::Gateway(url) => {
                let token = requester
                    .delegation
                    .as_ref()
                    .context("no delegation token came with the request")?;
                let headers =
                    [("authorization".into(), format!("Bearer {}", token.expose()))].into();
                return Ok(Client::over_http(url, &headers).await?.into());
            }
            Self::Servers(servers) => servers.get(namespace).context("there is no such server")?,
        };
        match server {
            Server::Http { url, headers } => Ok(Client::over_http(url, headers).await?.into()),
            Server::Process(process) => {
                let mut kept = kept.lock().await;
                let client = match kept.take().filter(|client| client.is_open()) {
                    Some(client) => client,
                    None => Client::over_stdio(process).await?.into(),
                };
                Ok(Arc::clone(kept.insert(client)))
            }
        }
    }
}

impl RemoteTool {
    /// Sends the call once. Dropping the future asks the server to stop. The gateway is told
    /// `command_id`, so that two identical commands each need their own approval.
    pub(crate) async fn call(
        &self,
        command_id: &str,
        arguments: Map<String, Value>,
        progress: &mpsc::Sender<String>,
    ) -> Result<ToolResult, NoResponse> {
        self.client
            .call(&self.name, arguments, self.is_gateway.then_some(command_id), progress)
            .await
    }
}
