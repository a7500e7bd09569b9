//! The client of the OpenID Connect provider at which people sign in.

mod advice;
mod check;
mod client;
mod error;
mod http;
pub(super) mod renewal;
mod signed_in;
mod token_endpoint;
mod user_info;

pub(crate) use advice::explain;
pub(crate) use client::{Account, Provider};
pub(crate) use error::ProviderError;
pub(crate) use signed_in::SignedIn;
pub(super) use signed_in::Tokens;
