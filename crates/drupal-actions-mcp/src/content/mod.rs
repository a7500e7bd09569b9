//! Announcements and events, independent of how Drupal sends them.

mod impact;
mod item;
mod model;
mod truncate;

pub(crate) use impact::{Affected, Fate, Impact};
pub(crate) use item::{
    BodyMetadata, Changes, Field, Fields, Item, Kind, Link, Reference, Value, names,
};
pub(crate) use model::{ContentModel, ContentType};
pub(crate) use truncate::{is_truncated, truncate};
