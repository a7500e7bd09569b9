//! Where one approval stands.

use store::{AnyRow, Row};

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

impl State {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Approved | Self::Running)
    }
}

#[derive(Debug)]
pub struct Standing {
    pub state: State,
    /// When an open state lapses.
    pub deadline: i64,
    pub decided_by: Option<String>,
    pub decided_at: Option<i64>,
    pub reason: Option<String>,
    pub ended_at: Option<i64>,
}

impl Standing {
    pub const COLUMNS: &str = "state, deadline, decided_by, decided_at, reason, ended_at";

    /// Reads a row as it stands at `now`. A deadline that has passed counts, even if no sweep has
    /// stored that yet.
    pub fn from_row(row: &AnyRow, now: i64) -> store::Result<Self> {
        let stored = row.try_get::<String, _>("state")?.parse();
        let stored: State = stored.map_err(|error| store::Error::Decode(Box::new(error)))?;
        let deadline = row.try_get("deadline")?;
        let (state, ended_at) = match stored {
            _ if !stored.is_open() || deadline > now => (stored, row.try_get("ended_at")?),
            State::Running => (State::OutcomeUnknown, Some(deadline)),
            _ => (State::Expired, Some(deadline)),
        };
        Ok(Self {
            state,
            deadline,
            decided_by: row.try_get("decided_by")?,
            decided_at: row.try_get("decided_at")?,
            reason: row.try_get("reason")?,
            ended_at,
        })
    }
}
