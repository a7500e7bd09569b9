//! What a decision is about.

use std::sync::Arc;

use wire::RawJson;

use super::{Rule, Toolset};
use crate::config::Effect;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Tool,
    Prompt,
    Resource,
}

/// A tool, prompt or resource, with all that one policy says of it whoever calls.
#[derive(Debug)]
pub(crate) struct Offer {
    pub(crate) kind: Kind,
    pub(crate) namespace: Arc<str>,
    /// The canonical name, or a resource's URI.
    pub(crate) name: String,
    pub(crate) effect: Effect,
    /// The rules that cover it, in the file's order.
    pub(crate) rules: Vec<Arc<Rule>>,
    pub(super) toolsets: Vec<Arc<Toolset>>,
    /// The same tool as its server describes it now, if that is held and worse. A call must pass as both.
    pub(super) announced: Option<Box<Self>>,
    /// The id of the policy that it was made by.
    pub(super) policy: u64,
}

/// The arguments that conditions are tested on.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Arguments<'a> {
    /// The decision is for a list. A rule with conditions then hides nothing, since some call may
    /// pass it.
    NotYetKnown,
    Given(Option<&'a RawJson>),
}

impl Offer {
    pub(crate) fn and(self, announced: Option<Self>) -> Self {
        Self { announced: announced.map(Box::new), ..self }
    }

    /// Checks whether the toolset with this name has it. Without a name there is no such limit.
    pub(crate) fn is_within(&self, toolset: Option<&str>) -> bool {
        toolset.is_none_or(|name| self.toolsets.iter().any(|toolset| toolset.name == name))
            && self.announced.as_ref().is_none_or(|other| other.is_within(toolset))
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.announced.as_deref().unwrap_or(self).effect == Effect::Reads
    }
}
