//! Calls that wait for a person, and then run at most once.
//!
//! ```text
//! pending ──▶ approved ◀──▶ running ──▶ completed
//!    │           │             └──────▶ outcome_unknown
//!    ├───────────┴──▶ expired, cancelled
//!    └──▶ denied
//! ```
//!
//! Each step is one conditional `UPDATE`, so of any number of replicas one wins. Only a run that
//! knows that nothing was sent leads back to `approved`.
//!
//! A user of this crate owns the table, and stores its call beside these columns:
//!
//! ```sql
//! id TEXT PRIMARY KEY, state TEXT NOT NULL, deadline BIGINT NOT NULL,
//! decided_by TEXT, decided_at BIGINT, reason TEXT, ended_at BIGINT, result TEXT
//! ```
//!
//! Internal to Countersign: these items may change in any release.

mod ledger;
mod run;
mod status;

pub use ledger::{Clock, Ledger};
pub use run::Run;
pub use status::{ApprovalStatus, State};

/// The statement for `table` after a restore. What was open may have run since the backup was made.
#[macro_export]
macro_rules! after_restore {
    ($table:literal) => {
        concat!(
            "UPDATE ",
            $table,
            " SET state = 'outcome_unknown', ended_at = :now",
            " WHERE state IN ('pending', 'approved') AND deadline > :now"
        )
    };
}
