//! The use cases behind the tools, one for each step of a question's lifecycle.

pub(crate) mod ask;
pub(crate) mod check;
pub(crate) mod confirm;
pub(crate) mod follow_up;
pub(crate) mod list;
