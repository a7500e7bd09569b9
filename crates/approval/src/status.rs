//! The state of one approval.

use store::{FromRow, Timestamp};

/// A step in an approval's life. The crate's documentation has the diagram.
#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum State {
    Pending,
    Approved,
    Running,
    /// It ran and was answered, if only with a failure.
    Completed,
    OutcomeUnknown,
    Denied,
    Expired,
    Cancelled,
}

store::text_column!(State);

impl State {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Approved | Self::Running)
    }
}

/// The ledger's columns of one approval. After reading it, apply [`Self::as_of`].
#[derive(Debug, FromRow)]
pub struct ApprovalStatus {
    pub state: State,
    /// When an open state expires.
    pub deadline: Timestamp,
    pub decided_by: Option<String>,
    pub decided_at: Option<Timestamp>,
    pub reason: Option<String>,
    pub ended_at: Option<Timestamp>,
}

impl ApprovalStatus {
    pub const COLUMNS: &str = "state, deadline, decided_by, decided_at, reason, ended_at";

    /// Ends an open state whose deadline has passed at `now`, even if no sweep has stored that yet.
    #[must_use]
    pub fn as_of(self, now: Timestamp) -> Self {
        if !self.state.is_open() || self.deadline > now {
            return self;
        }
        let state =
            if self.state == State::Running { State::OutcomeUnknown } else { State::Expired };
        Self { state, ended_at: Some(self.deadline), ..self }
    }
}
