//! Selecting some of a caller's questions.

use store::{Owner, Sql, Timestamp};

use crate::model::Status;

/// The condition for questions that reached Slack.
pub(super) const WAS_POSTED: &str = "revision > 0";
/// The condition for questions that have not ended.
pub(super) const IS_OPEN: &str = "status IN ('open', 'confirming')";

/// Which of an owner's questions to select. The default is all that reached Slack.
#[derive(Clone, Default)]
pub(crate) struct QuestionFilter {
    pub(crate) status: StatusFilter,
    pub(crate) session: Option<String>,
    pub(crate) created_since: Option<Timestamp>,
    /// The id of a question, to select only older ones.
    pub(crate) before_id: Option<String>,
}

/// Which statuses to select.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum StatusFilter {
    #[default]
    Any,
    /// Open, or being confirmed.
    Open,
    Ended,
    Only(Status),
}

impl QuestionFilter {
    /// Returns the condition that selects these questions of `owner`.
    pub(super) fn condition(&self, owner: &Owner) -> Sql {
        let status = match self.status {
            StatusFilter::Any => None,
            StatusFilter::Open => Some(Sql::new(IS_OPEN)),
            StatusFilter::Ended => Some(Sql::new("NOT").push(IS_OPEN)),
            StatusFilter::Only(status) => Some(Sql::new("status = ?").bind(<&str>::from(status))),
        };
        let conditions = [
            Some(owner.filter()),
            Some(Sql::new(WAS_POSTED)),
            status,
            self.session.as_ref().map(|id| Sql::new("session = ?").bind(id.trim())),
            self.created_since.map(|time| Sql::new("created_at >= ?").bind(time)),
            self.before_id.as_ref().map(|id| Sql::new("id < ?").bind(id)),
        ];
        Sql::join("AND", conditions.into_iter().flatten())
    }
}
