//! What the authorization server stores: clients, grants, and each grant's code and refresh tokens.

mod client_document;
mod clients;
mod grant;
mod grant_tokens;
mod grants;

pub(crate) use clients::{Client, ClientKind, Clients};
pub(crate) use grant::Grant;
pub(crate) use grant_tokens::{GrantToken, GrantTokenError, GrantTokenKind, GrantTokens};
pub(crate) use grants::{Consent, Grants};
