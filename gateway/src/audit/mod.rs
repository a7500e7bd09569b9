//! The audit trail: a row for every call and every refusal.

mod entry;
mod outcome;
mod row;
mod rule_hits;
mod trail;
mod writer;

pub(crate) use entry::Entry;
pub use outcome::Outcome;
pub use row::AuditRow;
pub(crate) use row::insert;
pub(crate) use rule_hits::{Hits, RECENT_ROWS, recent_hits};
pub(crate) use trail::page;
pub use trail::{AuditFilter, AuditTrail};
pub(crate) use writer::Audit;
