//! The Drupal client: the only code that talks to the site.
//!
//! Every URL is built from the base URL, and none is taken from a reply, so the key is sent nowhere else.

mod client;
mod error;
pub(crate) mod events;
mod fields;
pub(crate) mod formats;
pub(crate) mod items;
mod json;
pub(crate) mod nodes;
mod page;
pub(crate) mod status;
pub(crate) mod terms;
mod user_client;
mod users;
mod write;

pub(crate) use client::Client;
pub(crate) use error::DrupalError;
pub(crate) use user_client::UserClient;
pub(crate) use write::Write;
