//! The names under which the gateway publishes tools and prompts.

use std::{fmt, str::FromStr};

/// The three tools that a toolset with `search` lists.
pub(crate) const FIND_TOOL: &str = "gateway_find_tools";
pub(crate) const CALL_READ_TOOL: &str = "gateway_call_read_tool";
pub(crate) const CALL_WRITE_TOOL: &str = "gateway_call_write_tool";

/// The canonical name of a tool or prompt: `<namespace>_<local name>`.
///
/// A namespace has no underscore, so the first one always separates the two parts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ToolName {
    text: String,
    namespace_length: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("a tool's name starts with its namespace and `_`")]
pub(crate) struct NoNamespace;

impl ToolName {
    pub(crate) fn new(namespace: &str, local: &str) -> Self {
        Self { text: [namespace, "_", local].concat(), namespace_length: namespace.len() }
    }

    /// Splits a name into its namespace and its local name, without copying it.
    pub(crate) fn split(text: &str) -> Result<(&str, &str), NoNamespace> {
        text.split_once('_').ok_or(NoNamespace)
    }

    pub(crate) fn namespace(&self) -> &str {
        self.text.split_at(self.namespace_length).0
    }

    /// The name without its namespace, as `/mcp/<namespace>` lists it.
    pub(crate) fn local(&self) -> &str {
        self.text.split_at(self.namespace_length + 1).1
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }
}

impl FromStr for ToolName {
    type Err = NoNamespace;

    fn from_str(text: &str) -> Result<Self, NoNamespace> {
        Self::split(text).map(|(namespace, local)| Self::new(namespace, local))
    }
}

impl fmt::Display for ToolName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(formatter)
    }
}

store::text_column!(ToolName);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_underscore_ends_the_namespace() {
        let name: ToolName = "wiki_delete_page".parse().unwrap();
        assert_eq!((name.namespace(), name.local()), ("wiki", "delete_page"));
        assert_eq!(name, ToolName::new("wiki", "delete_page"));
        assert!("search".parse::<ToolName>().is_err());
    }
}
