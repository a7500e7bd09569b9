//! What the command line does with an installation, without serving it.

mod catalogs;
mod doctor;
mod explain;
mod installation;
mod personal_data;
mod warnings;

pub use catalogs::BuiltInTools;
pub use doctor::Finding;
pub use explain::{Explanation, Verdict};
pub use installation::{CONFIG_FILE, Installation, InstallationFlags, ServeFlags};
pub use personal_data::Custody;
pub(crate) use warnings::warnings;
