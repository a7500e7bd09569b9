//! The tools that a model can propose.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The tools that one person can reach.
#[derive(Default)]
pub(crate) struct Catalog {
    pub(crate) tools: Vec<Tool>,
    /// Messages for the person about the servers that could not be listed.
    pub(crate) warnings: Vec<String>,
}

/// A tool as its server listed it. It is stored with each proposal, so no field may be renamed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tool {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) schema: Value,
    /// The server's own `readOnlyHint`, which is not verified.
    pub(crate) is_read_only: bool,
}

/// Finds the tool that a model meant by `name`. Models change the case or the separator, or leave
/// the namespace out. If several tools fit, only an exact match counts.
pub(crate) fn find_tool<'a>(tools: &'a [Tool], name: &str) -> Option<&'a Tool> {
    let plain = |name: &str| format!("_{}", name.to_lowercase().replace(['.', '-'], "_"));
    let is_meant = |tool: &&Tool| {
        let own = plain(&tool.name);
        own == plain(name)
            || tool.name.split_once('_').is_some_and(|(_, local)| plain(local) == plain(name))
    };
    match tools.iter().filter(is_meant).collect::<Vec<_>>().as_slice() {
        [only] => Some(only),
        _ => tools.iter().find(|tool| tool.name == name),
    }
}
