//! People's own accounts at upstreams that take OAuth: connecting one, keeping its tokens fresh, and
//! revoking them. `docs/connections.md` describes the behaviour.

mod challenge;
mod discovery;
mod flow;
mod network;
mod own_token;
mod refresh;
mod registration;
mod revocation;
mod rotation;
mod secret_key;
mod server;
mod table;
mod token_source;
mod tokens;

pub(crate) use challenge::Challenge;
pub(crate) use flow::{AuthorizationResponse, FlowError, NewAttempt};
pub(crate) use registration::{CALLBACK_PATH, CLIENT_DOCUMENT_PATH, client_document};
pub use rotation::{Rotation, SealedRows};
pub(crate) use secret_key::SecretKeys;
pub(crate) use server::OAuthServer;
pub(crate) use table::{Connection, Connections, Holder};
pub(crate) use token_source::{AccessError, TokenSource};
