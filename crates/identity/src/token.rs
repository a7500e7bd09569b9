//! Reading a bearer token before it is verified, and the reasons to refuse one.

use std::time::{Duration, UNIX_EPOCH};

use axum::http::{HeaderMap, header::AUTHORIZATION};
use jsonwebtoken::{Algorithm, TokenData};
use serde_json::{Map, Value};

/// A token's claims.
pub type Claims = Map<String, Value>;

/// Why a request's token was refused. The messages go into a header, so they hold nothing from the
/// token.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum TokenError {
    #[error("Send a token in the header `Authorization: Bearer <token>`.")]
    Missing,
    #[error("The token is longer than the limit of {0} bytes.")]
    TooLong(usize),
    #[error("The token is not a well-formed JWT. Send one access token, in JWT format.")]
    Malformed,
    #[error("The token must be signed with RS256, ES256 or EdDSA.")]
    UnsupportedAlgorithm,
    #[error("The token's issuer is missing or not trusted here.")]
    UnknownIssuer,
    #[error("The token is not signed by a current key of its issuer. Get a new one.")]
    BadSignature,
    #[error("The token has expired. Get a new one.")]
    Expired,
    #[error("The token is not valid yet. Check the clocks.")]
    NotYetValid,
    #[error("The token was not issued for this endpoint. Check its audience.")]
    WrongAudience,
    #[error("This kind of token gives no access here. Send an access token.")]
    WrongKind,
    #[error("The token has no usable `{0}` claim.")]
    BadClaim(&'static str),
    #[error("The token names several organizations. Get one for a single organization.")]
    SeveralOrganizations,
    #[error("The token has been revoked. Get a new one.")]
    Revoked,
    /// The token could not be checked, and may be valid.
    #[error("The issuer's keys have not been loaded yet. Try again in a few seconds.")]
    KeysUnavailable,
}

/// A token's hash, by which it is cached.
pub(crate) type Fingerprint = [u8; 32];

pub(crate) fn fingerprint(token: &str) -> Fingerprint {
    blake3::hash(token.as_bytes()).into()
}

/// Returns the token in the `Authorization` header.
pub(crate) fn bearer(headers: &HeaderMap) -> Result<&str, TokenError> {
    let mut values = headers.get_all(AUTHORIZATION).into_iter();
    let value = values.next().ok_or(TokenError::Missing)?;
    match (str::from_utf8(value.as_bytes()).map(|value| value.split_once(' ')), values.next()) {
        (Ok(Some((scheme, token))), None) if scheme.eq_ignore_ascii_case("bearer") => {
            Ok(token.trim_ascii())
        }
        (Ok(_), None) => Err(TokenError::Missing),
        _ => Err(TokenError::Malformed),
    }
}

/// Decodes a token without checking its signature. Use the result only to choose a key, until that
/// key has verified it.
pub(crate) fn read_unverified(token: &str) -> Result<TokenData<Claims>, TokenError> {
    let data =
        jsonwebtoken::dangerous::insecure_decode(token).map_err(|_| TokenError::Malformed)?;
    let supported =
        matches!(data.header.alg, Algorithm::RS256 | Algorithm::ES256 | Algorithm::EdDSA);
    supported.then_some(data).ok_or(TokenError::UnsupportedAlgorithm)
}

/// Returns the time since the Unix epoch, which is how tokens count it.
pub(crate) fn now() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}
