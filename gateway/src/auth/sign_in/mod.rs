//! Sign-ins, the console sessions that hold them, and the login links that start them.

mod links;
mod login;
mod login_row;
mod logins;
mod recheck;
mod sessions;

pub use links::LoginLinks;
pub(crate) use login::{Login, LoginError};
pub(crate) use logins::{Freshness, Logins};
pub(crate) use sessions::{ConsoleSessions, SESSION_LIFETIME};
