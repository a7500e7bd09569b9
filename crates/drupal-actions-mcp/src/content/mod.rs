//! The site's content.

pub(crate) mod item;
pub(crate) mod model;
