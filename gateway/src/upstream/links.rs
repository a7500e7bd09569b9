//! The resources that an upstream's results have linked to. They need not be in any of its lists.

use std::{
    collections::VecDeque,
    convert::Infallible,
    sync::{Arc, Mutex, PoisonError},
};

use identity::Caller;
use memchr::memmem;
use quick_cache::sync::Cache;
use wire::{JSON_VALUES, RawJson, has_more_values};

use super::Answer;
use crate::limits::PersonKey;

const PEOPLE: usize = 1000;
const LINKS_FOR_EACH_PERSON: usize = 1000;

/// The hashes of the links that each person was recently given, oldest first.
pub(super) struct ResourceLinks(Cache<PersonKey, Arc<Mutex<VecDeque<blake3::Hash>>>>);

impl Default for ResourceLinks {
    fn default() -> Self {
        Self(Cache::new(PEOPLE))
    }
}

impl ResourceLinks {
    pub(super) fn note(&self, caller: &Caller, answer: &Answer) {
        let content = answer.body.as_ref().ok().and_then(|result| result.get("content"));
        let content =
            content.filter(|json| memmem::find(json.get().as_bytes(), b"resource_link").is_some());
        // Splitting a list of many small values would take many times its size in memory.
        let content = content.filter(|json| !has_more_values(json.get().as_bytes(), JSON_VALUES));
        let blocks = content.and_then(RawJson::items).unwrap_or_default();
        for block in blocks.iter().take(LINKS_FOR_EACH_PERSON).filter_map(RawJson::object) {
            if block.text("type").is_some_and(|kind| kind == "resource_link")
                && let Some(uri) = block.text("uri")
            {
                self.insert(caller, &uri);
            }
        }
    }

    pub(super) fn contains(&self, caller: &Caller, uri: &str) -> bool {
        self.0.get(&PersonKey::of(caller)).is_some_and(|links| {
            links
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .contains(&blake3::hash(uri.as_bytes()))
        })
    }

    fn insert(&self, caller: &Caller, uri: &str) {
        let Ok(links) = self
            .0
            .get_or_insert_with(&PersonKey::of(caller), || Ok::<_, Infallible>(Arc::default()));
        let mut links = links.lock().unwrap_or_else(PoisonError::into_inner);
        if links.len() == LINKS_FOR_EACH_PERSON {
            links.pop_front();
        }
        links.push_back(blake3::hash(uri.as_bytes()));
    }
}
