//! What the command line does with an installation, without serving it.

mod approvals;
mod candidate;
mod catalogs;
mod connections;
mod doctor;
mod explain;
mod installation;
mod person_files;
pub mod personal_data;
mod review;
mod stores;
mod warnings;

pub use candidate::{Candidate, ListedTools, Trial, Writes};
pub use catalogs::BuiltInTools;
pub use doctor::{Finding, diagnose};
pub use explain::{Access, Explanation};
pub use installation::{CONFIG_FILE, Installation, InstallationFlags, ServeFlags};
pub use review::Review;
pub use stores::{CommandAudit, Stores};
pub(crate) use warnings::warnings;
