//! The caller of a held call, kept so that the call can run while they are away.

use identity::{Caller, Profile};
use serde::{Deserialize, Serialize};

use crate::auth::{Standing, TokenOrigin};

/// This is a stored format.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredCaller {
    pub(super) profile: Profile,
    pub(super) origin: TokenOrigin,
    pub(super) user_agent: Option<String>,
    /// The name that the client gave itself.
    pub(super) client_name: Option<String>,
    /// A digest of the client that asked first.
    pub(super) client_key: String,
}

impl StoredCaller {
    /// Returns the caller as they are now, or `None` if their access has ended.
    pub(super) async fn resume(&self, standing: &Standing<'_>) -> store::Result<Option<Caller>> {
        Ok(standing.of_caller(&self.profile, self.origin).await?.map(Caller::assumed))
    }
}
