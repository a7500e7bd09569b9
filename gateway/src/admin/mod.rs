//! What the command line does with an installation, without serving it.

pub(crate) mod inspect;
mod installation;
mod personal_data;

pub use inspect::{BuiltInTools, Explanation, Finding, Verdict};
pub use installation::{CONFIG_FILE, Installation, InstallationFlags, ServeFlags};
pub use personal_data::Custody;
