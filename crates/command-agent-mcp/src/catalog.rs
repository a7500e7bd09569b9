//! The tools that a model can propose.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Default)]
pub(crate) struct Catalog {
    pub(crate) tools: Vec<Tool>,
    /// What could not be listed, in words for the person.
    pub(crate) warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tool {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) schema: Value,
    /// By its server's own word.
    pub(crate) is_read_only: bool,
}

/// Models change the case or the separator, or leave the namespace out. The card shows the true name.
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
