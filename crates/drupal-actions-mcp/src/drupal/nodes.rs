//! Announcements, over core's JSON:API.

use jiff::Timestamp;
use reqwest::{Method, RequestBuilder};
use serde_json::{Map, Value, json};

use super::{
    Acting, Batch, DrupalError, PAGE, Write, fields, has_next_page, list_at, send,
    terms::reference, text_at,
};
use crate::{
    content::item::{Field, Item, Kind, Reference},
    content::model::ContentType,
};

impl Acting<'_> {
    pub(super) async fn read_node(&self, uuid: &str) -> Result<Option<Item>, DrupalError> {
        // The bundle in the URL is not checked, and another bundle would make `include` an error.
        let document = match self.get(&self.node_path(uuid), &[("include", &self.included())]).await
        {
            Err(DrupalError::Invalid(_)) => self.get(&self.node_path(uuid), &[]).await?,
            document => document?,
        };
        match list_at(&document, "/data").first().and_then(|node| self.item(node, &document)) {
            Some(item) => self.with_pending_revision(item).await.map(Some),
            None => Ok(None),
        }
    }

    /// A plain read or list shows the published text, and gives no sign of a later revision.
    pub(crate) async fn with_pending_revision(&self, item: Item) -> Result<Item, DrupalError> {
        if item.kind != Kind::Announcement || !item.published || item.state.is_none() {
            return Ok(item);
        }
        let document = match self
            .get(
                &self.node_path(&item.uuid),
                &[("include", &self.included()), ("resourceVersion", "rel:working-copy")],
            )
            .await
        {
            // Then only a refused edit can tell.
            Err(DrupalError::Forbidden) => return Ok(item),
            document => document?,
        };
        let latest =
            list_at(&document, "/data").first().and_then(|node| self.item(node, &document));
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

    pub(super) async fn list_nodes(&self, offset: usize) -> Result<Batch, DrupalError> {
        let (uid, start, included) =
            (self.user.uid.to_string(), offset.to_string(), self.included());
        let mut query = vec![
            ("sort", "-drupal_internal__nid"),
            ("page[offset]", &*start),
            ("include", &*included),
        ];
        // Without our module, any filter silently hides every draft.
        query.extend(
            (!self.user.lacks_module)
                .then_some(("filter[uid.meta.drupal_internal__target_id]", &*uid)),
        );
        let page = self.get(&self.node_path(""), &query).await?;
        // Where Drupal has left some out, a place is too low, and so can repeat an item but not skip one.
        let items = (offset..)
            .zip(list_at(&page, "/data"))
            .filter_map(|(place, node)| Some((place, self.item(node, &page)?)));
        Ok((
            items.filter(|(_, item)| item.owner == self.user.uuid).collect(),
            has_next_page(&page).then_some(offset + PAGE),
        ))
    }

    pub(super) async fn save_node(&self, write: &Write<'_>) -> Result<Item, DrupalError> {
        let (model, content) = (&self.drupal.config.model, self.content());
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
        } else if write.before.is_none() && self.user.lacks_module {
            attributes.insert("status".into(), false.into());
        }
        let mut data = Map::from_iter([
            ("type".to_owned(), self.node_type().into()),
            ("id".into(), write.uuid.into()),
            ("attributes".into(), attributes.into()),
        ]);
        data.extend(
            (!relationships.is_empty()).then(|| ("relationships".to_owned(), relationships.into())),
        );

        let request = write.before.map_or_else(
            || self.request(Method::POST, &self.node_path(""), &[]),
            |item| self.node_request(Method::PATCH, item),
        );
        let document = send(request.body(json!({ "data": data }).to_string())).await?;
        let saved = list_at(&document, "/data").first().and_then(|node| self.item(node, &document));
        let saved =
            saved.ok_or_else(|| DrupalError::Unanswered("its reply is not the item".into()))?;
        let is_pending = write.before.is_some_and(|before| before.published) && !saved.published;
        Ok(Item {
            published: saved.published || is_pending,
            has_pending_revision: is_pending,
            ..saved
        })
    }

    pub(super) fn node_request(&self, method: Method, item: &Item) -> RequestBuilder {
        self.request(method, &self.node_path(&item.uuid), &[])
            .header("x-expected-revision", &item.revision)
    }

    fn content(&self) -> &ContentType {
        self.drupal.config.model.of(Kind::Announcement)
    }

    fn node_type(&self) -> String {
        format!("node--{}", self.content().bundle)
    }

    fn node_path(&self, uuid: &str) -> String {
        format!("/jsonapi/node/{}/{uuid}", self.content().bundle).trim_end_matches('/').to_owned()
    }

    fn included(&self) -> String {
        let names = self
            .content()
            .fields
            .iter()
            .filter(|(field, _)| fields::holds_references(**field))
            .map(|(_, name)| &**name);
        names.collect::<Vec<_>>().join(",")
    }

    /// `None` for another bundle.
    fn item(&self, node: &Value, document: &Value) -> Option<Item> {
        let attributes =
            node.get("attributes").filter(|_| text_at(node, "/type") == Some(&self.node_type()))?;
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
                self.drupal.config.base_url,
                attributes.get("drupal_internal__nid")?.as_u64()?
            ),
            fields: fields::decode(self.content(), attributes, references),
            body: fields::body_extras(self.content(), attributes),
            schedule: None,
            occurrences: Vec::new(),
            pending_occurrences: None,
        })
    }
}
