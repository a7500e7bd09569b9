//! The MCP gateway: verifies callers, applies policy and routes by namespace.
//!
//! `docs/architecture.md` follows a call through these modules.
//!
//! Internal to Countersign: these items may change in any release.

mod approvals;
mod audit;
mod bodies;
mod catalog;
mod config;
mod console;
mod data;
mod gateway;
mod inspect;
mod installation;
mod keys;
mod live;
mod mcp;
mod mirror;
mod oauth;
mod outbox;
mod people;
mod person;
mod policy;
mod protocol;
mod rate_limit;
mod read_monitor;
mod reload;
mod replies;
mod restrictions;
mod routes;
mod secret;
mod spelling;
mod upstream;
mod waiting;

pub use audit::{AuditFilter, AuditRow, AuditTrail, Outcome};
pub use config::TEMPLATE;
pub use data::DATA;
pub use gateway::Gateway;
pub use inspect::{BuiltInTools, Explanation, Finding, Verdict};
pub use installation::{CONFIG_FILE, Installation, InstallationFlags, ServeFlags};
pub use keys::{Key, KeyState, Keys, Revoke};
pub use people::{Block, Credential, CredentialError, Custody, NewCredential, People};
use person::{Person, Seat, Seats};
use spelling::{did_you_mean, nearest, same_but_for_case};
