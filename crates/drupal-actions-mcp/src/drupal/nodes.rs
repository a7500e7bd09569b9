//! Announcements, over core's JSON:API.

use jiff::Timestamp;
use reqwest::{Method, RequestBuilder};
use serde_json::{Map, Value, json};

use super::{
    DrupalError, UserClient, Write,
    client::send,
    fields,
    json::{list_at, reference, text_at},
    page::{JSON_API_PAGE_SIZE, Page, has_next_page},
};
use crate::content::{ContentType, Field, Item, Kind, Reference};

/// Reads the latest revision of an announcement. Returns `None` for a node of another bundle.
pub(super) async fn read(site: &UserClient<'_>, uuid: &str) -> Result<Option<Item>, DrupalError> {
    // The bundle in the URL is not checked, and another bundle would make `include` an error.
    let document = match site.get(&node_path(site, uuid), &[("include", &included(site))]).await {
        Err(DrupalError::Invalid(_)) => site.get(&node_path(site, uuid), &[]).await?,
        document => document?,
    };
    match primary_item(site, &document) {
        Some(item) => with_pending_revision(site, item).await.map(Some),
        None => Ok(None),
    }
}

/// Replaces a published announcement with its pending revision, if it has one.
///
/// A plain read or list shows the published text, and gives no sign of a later revision.
pub(crate) async fn with_pending_revision(
    site: &UserClient<'_>,
    item: Item,
) -> Result<Item, DrupalError> {
    if item.kind != Kind::Announcement || !item.published || item.state.is_none() {
        return Ok(item);
    }
    let query = [("include", &*included(site)), ("resourceVersion", "rel:working-copy")];
    let document = match site.get(&node_path(site, &item.uuid), &query).await {
        // A pending revision then shows only when Drupal refuses an edit.
        Err(DrupalError::Forbidden) => return Ok(item),
        document => document?,
    };
    let latest = primary_item(site, &document);
    Ok(match latest.filter(|latest| !latest.published) {
        Some(latest) => Item {
            published: true,
            has_pending_revision: true,
            public_title: Some(item.title()),
            owner: item.owner,
            ..latest
        },
        None => item,
    })
}

pub(super) async fn list(site: &UserClient<'_>, offset: usize) -> Result<Page, DrupalError> {
    let (uid, start, included) = (site.user.uid.to_string(), offset.to_string(), included(site));
    let mut query =
        vec![("sort", "-drupal_internal__nid"), ("page[offset]", &*start), ("include", &*included)];
    // Without our module, any filter silently hides every draft.
    query.extend(
        (!site.user.lacks_module).then_some(("filter[uid.meta.drupal_internal__target_id]", &*uid)),
    );
    let page = site.get(&node_path(site, ""), &query).await?;
    // Where Drupal has left some out, an offset is too low. That can repeat an item, but not skip one.
    let items = (offset..)
        .zip(list_at(&page, "/data"))
        .filter_map(|(offset, node)| Some((offset, decode(site, node, &page)?)));
    Ok(Page {
        items: items.filter(|(_, item)| item.owner == site.user.uuid).collect(),
        next_offset: has_next_page(&page).then_some(offset + JSON_API_PAGE_SIZE),
    })
}

pub(super) async fn save(site: &UserClient<'_>, write: &Write<'_>) -> Result<Item, DrupalError> {
    let (model, content) = (site.model(), content_type(site));
    let (mut attributes, mut relationships) =
        (fields::encode(content, &model.site.text_format, write), Map::new());
    for (field, target) in [
        (Field::Tags, format!("taxonomy_term--{}", model.site.tag_vocabulary)),
        (Field::AffinityGroups, format!("node--{}", model.groups.bundle)),
    ] {
        if let Some((name, uuids)) =
            content.fields.get(&field).and_then(|name| attributes.remove_entry(name))
        {
            let data: Vec<_> = list_at(&uuids, "")
                .iter()
                .map(|uuid| json!({ "type": target, "id": uuid }))
                .collect();
            relationships.insert(name, json!({ "data": data }));
        }
    }
    // Always a state: without one, an edit to a published node goes live.
    if write.before.map_or(content.moderated, |before| before.state.is_some()) {
        attributes.insert("moderation_state".into(), write.state.into());
    } else if write.before.is_none() && site.user.lacks_module {
        attributes.insert("status".into(), false.into());
    }
    let mut data = Map::from_iter([
        ("type".to_owned(), node_type(site).into()),
        ("id".into(), write.uuid.into()),
        ("attributes".into(), attributes.into()),
    ]);
    data.extend(
        (!relationships.is_empty()).then(|| ("relationships".to_owned(), relationships.into())),
    );

    let request = write.before.map_or_else(
        || site.request(Method::POST, &node_path(site, ""), &[]),
        |item| node_request(site, Method::PATCH, item),
    );
    let document = send(request.body(json!({ "data": data }).to_string())).await?;
    let saved = primary_item(site, &document);
    let saved = saved.ok_or_else(|| DrupalError::Unanswered("its reply is not the item".into()))?;
    let is_pending = write.before.is_some_and(|before| before.published) && !saved.published;
    Ok(Item { published: saved.published || is_pending, has_pending_revision: is_pending, ..saved })
}

pub(super) async fn delete(site: &UserClient<'_>, item: &Item) -> Result<(), DrupalError> {
    send(node_request(site, Method::DELETE, item)).await.map(drop)
}

/// Builds a request that our module refuses if the node has changed since `item` was read.
fn node_request(site: &UserClient<'_>, method: Method, item: &Item) -> RequestBuilder {
    site.request(method, &node_path(site, &item.uuid), &[])
        .header("x-expected-revision", &item.revision)
}

fn content_type<'a>(site: &UserClient<'a>) -> &'a ContentType {
    site.model().of(Kind::Announcement)
}

fn node_type(site: &UserClient<'_>) -> String {
    format!("node--{}", content_type(site).bundle)
}

fn node_path(site: &UserClient<'_>, uuid: &str) -> String {
    format!("/jsonapi/node/{}/{uuid}", content_type(site).bundle).trim_end_matches('/').to_owned()
}

/// Returns the value of `include` that brings the names of referenced tags and groups.
fn included(site: &UserClient<'_>) -> String {
    let names = content_type(site)
        .fields
        .iter()
        .filter(|(field, _)| fields::holds_references(**field))
        .map(|(_, name)| &**name);
    names.collect::<Vec<_>>().join(",")
}

/// Decodes the one node that a document is about.
fn primary_item(site: &UserClient<'_>, document: &Value) -> Option<Item> {
    decode(site, list_at(document, "/data").first()?, document)
}

/// Decodes a node of `document`. Returns `None` for another bundle.
fn decode(site: &UserClient<'_>, node: &Value, document: &Value) -> Option<Item> {
    let attributes =
        node.get("attributes").filter(|_| text_at(node, "/type") == Some(&node_type(site)))?;
    let named = |entry: &Value| {
        let uuid = text_at(entry, "/id")?;
        let included = list_at(document, "/included")
            .iter()
            .find(|resource| text_at(resource, "/id") == Some(uuid));
        Some(
            included
                .and_then(reference)
                .unwrap_or_else(|| Reference { uuid: uuid.into(), name: uuid.into() }),
        )
    };
    let references = |name: &str| {
        list_at(node, &format!("/relationships/{name}/data")).iter().filter_map(named).collect()
    };
    let changed = text_at(attributes, "/changed")?;
    Some(Item {
        kind: Kind::Announcement,
        uuid: text_at(node, "/id")?.into(),
        owner: text_at(node, "/relationships/uid/data/id").unwrap_or_default().into(),
        state: text_at(attributes, "/moderation_state").map(str::to_owned),
        published: attributes.get("status")?.as_bool()?,
        has_pending_revision: false,
        public_title: None,
        revision: format!(
            "{}:{}",
            attributes.get("drupal_internal__vid")?,
            changed.parse::<Timestamp>().ok()?.as_second()
        ),
        changed: changed.into(),
        edit_url: format!(
            "{}/node/{}/edit",
            site.config().base_url,
            attributes.get("drupal_internal__nid")?.as_u64()?
        ),
        fields: fields::decode(content_type(site), attributes, references),
        body: fields::body_metadata(content_type(site), attributes),
        schedule: None,
        occurrences: Vec::new(),
        pending_occurrences: None,
    })
}
