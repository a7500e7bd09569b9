//! The MCP endpoints, and what each one serves.

use identity::ProtectedResource;

use super::Snapshot;
use crate::policy::Toolset;

#[derive(Clone, Copy)]
pub(crate) enum Endpoint<'a> {
    /// `/mcp`.
    All,
    /// `/mcp/<namespace>`, where names have no prefix.
    Server(&'a str),
    Toolset(&'a Toolset),
}

impl<'a> Endpoint<'a> {
    pub(crate) fn reaches(self, namespace: &str) -> bool {
        match self {
            Self::All => true,
            Self::Server(only) => only == namespace,
            Self::Toolset(toolset) => toolset.reaches(namespace),
        }
    }

    pub(crate) fn namespace(self) -> Option<&'a str> {
        if let Self::Server(namespace) = self { Some(namespace) } else { None }
    }

    pub(crate) fn toolset(self) -> Option<&'a str> {
        if let Self::Toolset(toolset) = self { Some(&toolset.name) } else { None }
    }

    /// Whether it lists the tools that find and call the others.
    pub(crate) fn has_search(self) -> bool {
        matches!(self, Self::Toolset(toolset) if toolset.config.search)
    }
}

impl Snapshot {
    /// Returns the endpoint `/mcp/<name>`, or `/mcp` without a name. One that does not exist
    /// reaches nothing.
    pub(crate) fn endpoint<'a>(&'a self, name: Option<&'a str>) -> Endpoint<'a> {
        name.map_or(Endpoint::All, |name| {
            self.policy.toolset(name).map_or(Endpoint::Server(name), Endpoint::Toolset)
        })
    }

    pub(crate) fn has_endpoint(&self, name: &str) -> bool {
        self.upstream(name).is_some() || self.policy.toolset(name).is_some()
    }

    /// Calls `then` with the OAuth protected resource for `/mcp/<name>`, or for `/mcp` if there is
    /// no such endpoint.
    pub(crate) fn with_resource<T>(
        &self,
        name: Option<&str>,
        then: impl FnOnce(ProtectedResource) -> T,
    ) -> T {
        let name = name.filter(|name| self.has_endpoint(name));
        let endpoint = self.endpoint(name);
        let reached = || self.upstreams().filter(|upstream| endpoint.reaches(&upstream.namespace));
        let namespaces: Vec<_> = reached().map(|upstream| upstream.namespace.to_string()).collect();
        let mut exchange_scopes: Vec<_> =
            reached().filter_map(|upstream| upstream.exchange_scope()).collect();
        exchange_scopes.dedup();
        then(ProtectedResource {
            origin: &self.public_url,
            path: &name.map_or_else(|| "/mcp".to_owned(), |name| format!("/mcp/{name}")),
            namespaces: &namespaces,
            exchange_scopes: &exchange_scopes,
        })
    }
}
