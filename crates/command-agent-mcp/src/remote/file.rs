//! The file that `AGENT_SERVERS` names, in the form that desktop hosts use.

use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use url::Url;

/// How to reach one server.
pub(crate) enum Server {
    Http { url: Url, headers: BTreeMap<String, String> },
    Process(Process),
}

pub(crate) struct Process {
    pub(super) command: String,
    pub(super) arguments: Vec<String>,
    pub(super) env: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct File {
    #[serde(rename = "mcpServers")]
    servers: BTreeMap<String, Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Entry {
    url: Option<String>,
    headers: BTreeMap<String, String>,
    command: Option<String>,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    disabled: bool,
    /// Accepted and ignored, since the other keys show the transport.
    #[serde(rename = "type")]
    _kind: Option<String>,
}

/// Parses the file, and returns its enabled servers by namespace.
pub(super) fn parse(text: &str) -> anyhow::Result<BTreeMap<String, Server>> {
    let mut servers = BTreeMap::new();
    for (name, entry) in
        serde_json::from_str::<File>(text)?.servers.into_iter().filter(|(_, entry)| !entry.disabled)
    {
        let server = match (entry.url, entry.command) {
            (Some(url), None) => Server::Http {
                url: service::parse_http_url(&url).with_context(|| format!("`{name}`"))?,
                headers: entry.headers,
            },
            (None, Some(command)) => {
                Server::Process(Process { command, arguments: entry.args, env: entry.env })
            }
            _ => bail!("`{name}` needs either `url` or `command`"),
        };
        let namespace: String =
            name.to_lowercase().chars().filter(char::is_ascii_alphanumeric).take(24).collect();
        ensure!(
            !matches!(&*namespace, "" | "gateway") && servers.insert(namespace, server).is_none(),
            "rename `{name}`: its letters and digits must be there, be its own, and not be `gateway`"
        );
    }
    Ok(servers)
}
