//! Checks what a caller sends, and turns its fields into values that can be stored.
//!
//! `arguments` has the tools' argument types, which become a [`Draft`]. Resolving a draft uses `lookup`
//! for tags, groups and users, `body` for the body, and `validate` for everything else.

mod arguments;
mod body;
mod draft;
mod lookup;
mod paging;
mod validate;

pub(crate) use arguments::{AnnouncementFields, EventFields};
pub(crate) use draft::Draft;
pub(crate) use paging::{Selection, parse_cursor};
pub(crate) use validate::parse_uuid;
