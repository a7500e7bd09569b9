//! A chosen set of tools, which narrows what an endpoint or a token reaches.

use super::{Kind, uri};
use crate::config::{Effect, Pattern, ToolsetConfig, reaches};

#[derive(Debug)]
pub(crate) struct Toolset {
    pub(crate) name: String,
    pub(crate) config: ToolsetConfig,
}

impl Toolset {
    /// Checks whether it could have a tool or a prompt of `namespace`.
    pub(crate) fn reaches(&self, namespace: &str) -> bool {
        reaches(self.config.selection(), &self.config.prompts, namespace)
    }

    pub(super) fn has(&self, kind: Kind, namespace: &str, name: &str, effect: Effect) -> bool {
        match kind {
            Kind::Tool => self.config.selection().covers(name, effect),
            Kind::Prompt => Pattern::any_matches(&self.config.prompts, name),
            Kind::Resource => {
                let views = [Pattern::from("ui://*".to_owned())];
                self.reaches(namespace)
                    && (uri::is_within(&self.config.resources, name)
                        || uri::is_within(&views, name))
            }
        }
    }
}
