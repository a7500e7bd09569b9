//! What the authorization server stores: clients, grants, and each grant's code and refresh tokens.

pub(crate) mod client_document;
pub(crate) mod clients;
pub(crate) mod grant_tokens;
pub(crate) mod grants;

use super::{Login, revoke};
