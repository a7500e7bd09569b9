//! Who is calling: verifying tokens from any issuer, and minting the gateway's own.
//!
//! Internal to Countersign: these items may change in any release.

mod caller;
mod challenge;
mod claims;
mod discovery;
mod exchange;
mod issuer;
mod key_set;
mod keys;
mod mint;
mod token;
mod verifier;

pub use caller::{
    ADMIN_ROLE, Actor, Caller, EVERY_NAMESPACE, LOCAL_REALM, Profile, SERVICE_PREFIX, Visibility,
    join_scopes, parse_claim, split_scopes,
};
pub use challenge::ProtectedResource;
pub use claims::{ClaimRules, Provider, names_in};
pub use discovery::{Metadata, RateLimited};
pub use exchange::{Credential, Exchange, ExchangeError, ExchangeTerms};
pub use issuer::Issuer;
pub use key_set::{KEY_READ_FAILURES, KeySource};
pub use keys::verify_record;
pub use mint::{GATEWAY_ISSUER, SigningKey, TokenKind};
pub use token::{Claims, TokenError};
pub use verifier::{MAX_TOKEN_BYTES, Verifier};
