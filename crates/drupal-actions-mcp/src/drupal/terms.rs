//! Tags and affinity groups.

use std::{
    sync::{Arc, PoisonError},
    time::{Duration, Instant},
};

use serde_json::Value;

use super::{
    DrupalError, UserClient,
    client::Query,
    json::{list_at, reference, text_at},
    page::{JSON_API_PAGE_SIZE, has_next_page},
};
use crate::content::Reference;

const TAG_CACHE_TTL: Duration = Duration::from_mins(1);
const MAX_PAGES: usize = 200;

/// An affinity group.
pub(crate) struct Group {
    pub(crate) reference: Reference,
    /// Whether the acting user may attach it to an item.
    pub(crate) can_post: bool,
}

/// Returns the tags that have one of `names`, as the site's database compares text.
pub(crate) async fn tags_named(
    site: &UserClient<'_>,
    names: &[&str],
) -> Result<Vec<Reference>, DrupalError> {
    let condition =
        [("filter[named][condition][path]", "name"), ("filter[named][condition][operator]", "IN")];
    let values = names.iter().map(|&name| ("filter[named][condition][value][]", name));
    tags(site, &condition.into_iter().chain(values).collect::<Vec<_>>()).await
}

/// Returns every tag, sorted by name. The list is the same for everyone, so it is cached.
pub(crate) async fn all_tags(site: &UserClient<'_>) -> Result<Arc<[Reference]>, DrupalError> {
    let cache = || site.client.tag_cache.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, tags)) =
        cache().clone().filter(|(read_at, _)| read_at.elapsed() < TAG_CACHE_TTL)
    {
        return Ok(tags);
    }
    let mut tags = tags(site, &[]).await?;
    tags.sort_by_cached_key(|tag| tag.name.to_lowercase());
    let tags: Arc<[_]> = tags.into();
    *cache() = Some((Instant::now(), Arc::clone(&tags)));
    Ok(tags)
}

/// Returns every affinity group.
pub(crate) async fn groups(site: &UserClient<'_>) -> Result<Vec<Group>, DrupalError> {
    let model = site.model();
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
            .any(|user| text_at(user, "/id") == Some(&site.user.uuid));
        Some(Group { reference: reference(json)?, can_post: coordinates || site.user.admin })
    };
    let groups = all_pages(site, &format!("/jsonapi/node/{bundle}"), &query).await?;
    Ok(groups.iter().filter_map(group).collect())
}

async fn tags(site: &UserClient<'_>, filter: &Query<'_>) -> Result<Vec<Reference>, DrupalError> {
    let vocabulary = &site.model().site.tag_vocabulary;
    let own = [
        (&*format!("fields[taxonomy_term--{vocabulary}]"), "name"),
        ("sort", "drupal_internal__tid"),
    ];
    let terms =
        all_pages(site, &format!("/jsonapi/taxonomy_term/{vocabulary}"), &[&own, filter].concat())
            .await?;
    Ok(terms.iter().filter_map(reference).collect())
}

/// Returns the resources on every page of a collection. A short or empty page is not the end.
async fn all_pages(
    site: &UserClient<'_>,
    path: &str,
    query: &Query<'_>,
) -> Result<Vec<Value>, DrupalError> {
    let mut all = Vec::new();
    for number in 0..MAX_PAGES {
        let offset = (number * JSON_API_PAGE_SIZE).to_string();
        let page = site.get(path, &[query, &[("page[offset]", &offset)]].concat()).await?;
        all.extend_from_slice(list_at(&page, "/data"));
        if !has_next_page(&page) {
            return Ok(all);
        }
    }
    Err(DrupalError::Unanswered(format!(
        "a list has more than {} entries",
        MAX_PAGES * JSON_API_PAGE_SIZE
    )))
}
