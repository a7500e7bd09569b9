//! `[toolsets.<name>]`.

use anyhow::ensure;
use serde::Deserialize;

use super::{Effect, List, Pattern, ToolSelection};

const MAX_NAME: usize = 64;

/// A toolset's name, which is the last part of its URL.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct ToolsetName(pub(crate) String);

/// A [toolset](toolsets.md), which is served at `/mcp/<name>`. Its name has lower-case letters,
/// digits, `-` and `_`, and is not that of a server.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct ToolsetConfig {
    /// Its tools, by their canonical names.
    pub(crate) tools: List<Pattern>,
    /// Tools that it does not have, although `tools` matches them.
    #[serde(default)]
    except_tools: List<Pattern>,
    /// It has only the tools that have [this effect](policy.md#reads-and-writes).
    #[serde(default)]
    effect: List<Effect>,
    /// Its prompts, by their canonical names. If it is not set, it has none.
    #[serde(default)]
    pub(crate) prompts: List<Pattern>,
    /// Its resources, by their URIs, from the servers of its tools and prompts. If it is not set, it
    /// has only the views of MCP Apps.
    #[serde(default)]
    pub(crate) resources: List<Pattern>,
    /// Lists [three tools that find and call](toolsets.md#search) the others, in place of them all.
    #[serde(default)]
    pub(crate) search: bool,
}

impl TryFrom<String> for ToolsetName {
    type Error = anyhow::Error;

    fn try_from(name: String) -> anyhow::Result<Self> {
        let is_allowed = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_');
        ensure!(
            (1..=MAX_NAME).contains(&name.len()) && name.chars().all(is_allowed),
            "`{name}` cannot name a toolset; use up to {MAX_NAME} lower-case letters, digits, `-` and `_`"
        );
        Ok(Self(name))
    }
}

impl ToolsetConfig {
    pub(crate) fn selection(&self) -> ToolSelection<'_> {
        ToolSelection {
            tools: &self.tools,
            except_tools: &self.except_tools,
            effects: &self.effect,
        }
    }
}
