//! Sign-ins, the console sessions that hold them, and the login links that start them.

mod links;
pub(super) mod logins;
mod recheck;
pub(super) mod sessions;

use super::{Login, LoginError, People, Provider, ProviderError, SignedIn, provider, revoke};
