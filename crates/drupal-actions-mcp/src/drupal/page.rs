//! Pages of the site's lists.

use serde_json::Value;

use crate::content::Item;

/// The most resources that JSON:API returns at once.
pub(super) const JSON_API_PAGE_SIZE: usize = 50;

/// One page of a user's items. It may be empty although the list goes on.
pub(crate) struct Page {
    /// Each item with its offset in the site's list.
    pub(crate) items: Vec<(usize, Item)>,
    pub(crate) next_offset: Option<usize>,
}

/// Returns true if a JSON:API document links to a next page.
pub(super) fn has_next_page(document: &Value) -> bool {
    document.pointer("/links/next").is_some()
}
