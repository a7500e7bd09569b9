//! One person's yes or no.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use store::{Flag, FromRow, Json, Timestamp};

#[derive(FromRow)]
pub(crate) struct Vote {
    pub(super) approval: String,
    pub(crate) subject: String,
    #[sqlx(try_from = "Flag")]
    pub(crate) approves: bool,
    /// `None` once they have been erased.
    voter: Option<Json<Voter>>,
    pub(crate) reason: Option<String>,
    pub(crate) via: Via,
    /// Whether a yes stopped counting, because its person lost their access before the run.
    #[sqlx(try_from = "Flag")]
    pub(crate) has_lapsed: bool,
    pub(crate) created_at: Timestamp,
}

/// The person who voted, as they were then. This is a stored format.
#[derive(Serialize, Deserialize)]
pub(super) struct Voter {
    pub(super) name: String,
    pub(super) roles: BTreeSet<String>,
}

/// Where a vote was cast.
#[derive(Clone, Copy, PartialEq, Serialize, strum::EnumString, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Via {
    Console,
    Slack,
}

store::text_column!(Via);

impl Vote {
    pub(crate) fn name(&self) -> &str {
        self.voter.as_ref().map_or("someone", |voter| &voter.name)
    }

    pub(super) fn roles(&self) -> BTreeSet<String> {
        self.voter.as_ref().map(|voter| voter.roles.clone()).unwrap_or_default()
    }

    pub(crate) fn is_standing_yes(&self) -> bool {
        self.approves && !self.has_lapsed
    }
}
