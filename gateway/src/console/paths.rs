//! The console paths that more than one page links to.

pub(super) const ROOT: &str = "/console";
