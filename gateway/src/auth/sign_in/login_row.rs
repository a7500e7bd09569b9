//! A row of `logins`, and the result of its last check at the provider.

use serde::{Deserialize, Serialize};
use store::{Database, FromRow, Owner, Rows, Sql, Timestamp};

use super::{Login, LoginError};

#[derive(FromRow)]
pub(super) struct LoginRow {
    #[sqlx(flatten)]
    pub(super) owner: Owner,
    /// The provider's latest claims as JSON. In the realm `local`, the profile from the login link.
    pub(super) claims: String,
    /// When the provider last gave all of `claims`.
    pub(super) checked_at: Timestamp,
    /// A [`Check`] as JSON, or empty before the first one.
    pub(super) last_check: String,
    /// When the lease of the request that is asking the provider ends.
    pub(super) busy_until: Timestamp,
}

/// One finished check at the provider.
#[derive(Serialize, Deserialize)]
pub(super) struct Check {
    pub(super) ended_at: Timestamp,
    /// The hash of the refresh token whose request made the check, if it was a refresh.
    pub(super) refresh: Option<String>,
    #[serde(rename = "finding")]
    pub(super) outcome: CheckOutcome,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum CheckOutcome {
    Confirmed,
    /// The provider is busy, and the stored claims are recent enough or a new ID token agrees with
    /// them.
    Postponed,
    Refused,
    Failed,
    FailedAgain,
}

impl LoginRow {
    /// Reads a login's row. A login without one has ended.
    pub(super) async fn load(database: &Database, login: &Login) -> Result<Self, LoginError> {
        let select = Sql::new("SELECT realm, subject, claims, checked_at, last_check, busy_until")
            .push("FROM logins WHERE id = ?")
            .bind(&login.id);
        database.read(select).await?.optional()?.ok_or_else(LoginError::ended)
    }

    /// Returns the last check, if there has been one.
    pub(super) fn check(&self) -> Option<Check> {
        serde_json::from_str(&self.last_check).ok()
    }

    /// Returns true if the provider refused the last check. The row outlives a refusal when the
    /// request that asked hangs up before it can delete it.
    pub(super) fn is_refused(&self) -> bool {
        self.check().is_some_and(|check| check.outcome == CheckOutcome::Refused)
    }
}
