//! Small types that know nothing of the gateway.

mod commands;
mod secret;
mod spelling;
pub(crate) mod tls;
mod waiting;

pub use commands::{Commands, quote};
pub(crate) use secret::Secret;
pub(crate) use spelling::{did_you_mean, nearest, same_but_for_case};
pub(crate) use waiting::{TtlMap, Waiters};
