//! The search that the inbox page shows.

use serde::{Deserialize, Serialize};

/// The fields of the inbox's search form, as they were typed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct SearchForm {
    pub(super) query: Option<String>,
    pub(super) status: Option<String>,
    pub(super) sentiment: Option<String>,
    pub(super) tool_name: Option<String>,
    pub(super) since: Option<String>,
    pub(super) cursor: Option<String>,
}
