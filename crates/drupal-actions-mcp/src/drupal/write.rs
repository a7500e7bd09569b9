//! The content of a request that saves an item.

use crate::{
    content::{Changes, Item},
    schedule::Schedule,
};

/// What to save. Whatever it leaves out stays as it is.
pub(crate) struct Write<'a> {
    pub(crate) uuid: &'a str,
    /// The item as it is now, or `None` for a new one.
    pub(crate) before: Option<&'a Item>,
    pub(crate) changes: &'a Changes,
    pub(crate) schedule: Option<&'a Schedule>,
    /// The moderation state to save it in.
    pub(crate) state: &'a str,
}
