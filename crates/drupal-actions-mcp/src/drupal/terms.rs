//! Tags and affinity groups.

use std::{
    sync::{Arc, PoisonError},
    time::{Duration, Instant},
};

use serde_json::Value;

use super::{Acting, DrupalError, PAGE, Query, has_next_page, list_at, text_at};
use crate::content::item::Reference;

const TAGS_KEPT: Duration = Duration::from_mins(1);
const MAX_PAGES: usize = 200;

pub(crate) struct Group {
    pub(crate) reference: Reference,
    /// Whether the acting user may attach it.
    pub(crate) is_theirs: bool,
}

impl Acting<'_> {
    /// The tags that have one of `names`, by the database's idea of equal.
    pub(crate) async fn tags_named(&self, names: &[&str]) -> Result<Vec<Reference>, DrupalError> {
        let condition = [
            ("filter[named][condition][path]", "name"),
            ("filter[named][condition][operator]", "IN"),
        ];
        let values = names.iter().map(|&name| ("filter[named][condition][value][]", name));
        self.tags(&condition.into_iter().chain(values).collect::<Vec<_>>()).await
    }

    /// The same for everyone, so one copy is kept for a minute.
    pub(crate) async fn all_tags(&self) -> Result<Arc<[Reference]>, DrupalError> {
        let kept = || self.drupal.tags.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, tags)) = kept().clone().filter(|(read_at, _)| read_at.elapsed() < TAGS_KEPT)
        {
            return Ok(tags);
        }
        let mut tags = self.tags(&[]).await?;
        tags.sort_by_cached_key(|tag| tag.name.to_lowercase());
        let tags: Arc<[_]> = tags.into();
        *kept() = Some((Instant::now(), Arc::clone(&tags)));
        Ok(tags)
    }

    pub(crate) async fn groups(&self) -> Result<Vec<Group>, DrupalError> {
        let model = &self.drupal.config.model;
        if !model.has_groups() {
            return Ok(Vec::new());
        }
        let (bundle, field) = (&model.groups.bundle, &model.groups.coordinator_field);
        let query = [
            (&*format!("fields[node--{bundle}]"), &*format!("title,{field}")),
            ("sort", "drupal_internal__nid"),
        ];
        let group = |json: &Value| {
            let coordinates = list_at(json, &format!("/relationships/{field}/data"))
                .iter()
                .any(|user| text_at(user, "/id") == Some(&self.user.uuid));
            Some(Group { reference: reference(json)?, is_theirs: coordinates || self.user.admin })
        };
        Ok(self
            .every(&format!("/jsonapi/node/{bundle}"), &query)
            .await?
            .iter()
            .filter_map(group)
            .collect())
    }

    async fn tags(&self, filter: &Query<'_>) -> Result<Vec<Reference>, DrupalError> {
        let vocabulary = &self.drupal.config.model.site.tag_vocabulary;
        let own = [
            (&*format!("fields[taxonomy_term--{vocabulary}]"), "name"),
            ("sort", "drupal_internal__tid"),
        ];
        let terms = self
            .every(&format!("/jsonapi/taxonomy_term/{vocabulary}"), &[&own, filter].concat())
            .await?;
        Ok(terms.iter().filter_map(reference).collect())
    }

    /// A short or empty page is not the end.
    async fn every(&self, path: &str, query: &Query<'_>) -> Result<Vec<Value>, DrupalError> {
        let mut all = Vec::new();
        for number in 0..MAX_PAGES {
            let page = self
                .get(path, &[query, &[("page[offset]", &(number * PAGE).to_string())]].concat())
                .await?;
            all.extend_from_slice(list_at(&page, "/data"));
            if !has_next_page(&page) {
                return Ok(all);
            }
        }
        Err(DrupalError::Unanswered(format!("a list has more than {} entries", MAX_PAGES * PAGE)))
    }
}

pub(super) fn reference(resource: &Value) -> Option<Reference> {
    let name = text_at(resource, "/attributes/name").or(text_at(resource, "/attributes/title"))?;
    Some(Reference { uuid: text_at(resource, "/id")?.into(), name: name.into() })
}
