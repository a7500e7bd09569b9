//! Reads, lists, saves and deletes items of either kind.

use super::{DrupalError, UserClient, Write, events, nodes, page::Page};
use crate::content::{Impact, Item, Kind};

/// Reads an item. Returns `None` if there is none of this kind that the user can see.
pub(crate) async fn read(
    site: &UserClient<'_>,
    kind: Kind,
    uuid: &str,
) -> Result<Option<Item>, DrupalError> {
    match fetch(site, kind, uuid).await {
        Err(DrupalError::NotFound | DrupalError::Forbidden) => Ok(None),
        found => found,
    }
}

/// Returns true if the site says that an item does not exist. A refusal to show it is an error.
pub(crate) async fn is_gone(
    site: &UserClient<'_>,
    kind: Kind,
    uuid: &str,
) -> Result<bool, DrupalError> {
    match fetch(site, kind, uuid).await {
        Err(DrupalError::NotFound) => Ok(true),
        found => found.map(|_| false),
    }
}

async fn fetch(site: &UserClient<'_>, kind: Kind, uuid: &str) -> Result<Option<Item>, DrupalError> {
    match kind {
        Kind::Announcement => nodes::read(site, uuid).await,
        Kind::Event => events::read(site, uuid).await.map(Some),
    }
}

/// Returns one page of the user's items, newest first.
pub(crate) async fn list(
    site: &UserClient<'_>,
    kind: Kind,
    offset: usize,
) -> Result<Page, DrupalError> {
    match kind {
        Kind::Announcement => nodes::list(site, offset).await,
        Kind::Event => events::list(site, offset).await,
    }
}

/// Creates or updates an item, and returns it as it was saved.
pub(crate) async fn save(
    site: &UserClient<'_>,
    kind: Kind,
    write: &Write<'_>,
) -> Result<Item, DrupalError> {
    match kind {
        Kind::Announcement => nodes::save(site, write).await,
        Kind::Event => events::save(site, write).await,
    }
}

/// Deletes an item. `confirmed` is what the person agreed to lose with an event.
pub(crate) async fn delete(
    site: &UserClient<'_>,
    item: &Item,
    confirmed: Option<&Impact>,
) -> Result<(), DrupalError> {
    match item.kind {
        Kind::Announcement => nodes::delete(site, item).await,
        Kind::Event => events::delete(site, item, confirmed).await,
    }
}
