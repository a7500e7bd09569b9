//! Changes to what upstreams offer: noticing them, holding them back, and accepting them.
//!
//! A first list is accepted. After that, each tool, each prompt and a server's instructions have an
//! accepted version and a latest one. Both are kept by namespace, so a new URL or command does not
//! start them afresh.

mod change;
mod definition;
mod item;
mod open;
mod record;
mod tracked;

pub use change::Change;
use store::Database;
pub(crate) use tracked::TrackedCatalog;

/// The console's page of changes.
pub(crate) const CHANGES_PATH: &str = "/console/servers/changes";

/// The lock that a transaction takes before it reads items that it may write.
const LOCK: &str = "catalog review";

/// The accepted and the latest version of everything that upstreams offer.
#[derive(Clone)]
pub(crate) struct Reviews(pub(crate) Database);
