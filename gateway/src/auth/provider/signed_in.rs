//! The claims and tokens that the provider gives for a person.

use identity::Claims;
use oauth2::{AccessToken, RefreshToken};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ProviderError;

/// The result of a sign-in at the provider.
pub(crate) struct SignedIn {
    pub(crate) claims: Claims,
    pub(in crate::auth) tokens: Tokens,
}

/// The provider's tokens for one sign-in. They are stored as encrypted JSON.
#[derive(Serialize, Deserialize)]
pub(in crate::auth) struct Tokens {
    pub(super) access_token: AccessToken,
    pub(super) refresh_token: Option<RefreshToken>,
    /// The client that they were issued to. Earlier versions did not record it.
    pub(super) client_id: Option<String>,
    /// Whether this sign-in's claims come from the user info endpoint too. Earlier versions did not
    /// record it.
    pub(super) opens_user_info: Option<bool>,
}

/// Merges two sets of claims, which must both be about `subject`. The `signed` ones win.
pub(super) fn merge_claims(
    subject: Option<&Value>,
    mut details: Claims,
    signed: Claims,
) -> Result<Claims, ProviderError> {
    if [&details, &signed].iter().any(|claims| !claims.is_empty() && claims.get("sub") != subject) {
        return Err(ProviderError::Refused("it answered about another person".into()));
    }
    // `email` and `email_verified` must come from the same place.
    if signed.get("email").is_some_and(|email| details.get("email") != Some(email)) {
        details.remove("email_verified");
    }
    details.extend(signed);
    Ok(details)
}
