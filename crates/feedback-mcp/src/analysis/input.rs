//! What an analyser is given.

use crate::item::Kind;

/// What an analyser is given.
#[derive(Debug, Default)]
pub(super) struct AnalysisInput {
    pub(super) feedback: String,
    pub(super) context: Option<String>,
    pub(super) tool_name: Option<String>,
    pub(super) kind: Option<Kind>,
    pub(super) task_completed: Option<bool>,
    pub(super) organization: Option<String>,
    pub(super) user_email: Option<String>,
    pub(super) user_agent: Option<String>,
}
