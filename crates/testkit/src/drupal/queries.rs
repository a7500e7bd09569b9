//! Collections over JSON:API: filters, order and pages.

use serde_json::{Value, json};

use super::{
    Answer, Refusal, Request, Site,
    content::{USERS, tags, user_uuid},
    nodes::{has_field, resource},
    refuse,
};

const PAGE: usize = 50;

impl Site {
    pub(super) fn collection(&self, request: &Request, kind: &str, bundle: &str) -> Answer {
        let is_known = |name: &str| {
            ["filter", "fields", "page", "sort", "include"]
                .contains(&name.split('[').next().unwrap())
        };
        if let Some((name, _)) = request.query.iter().find(|(name, _)| !is_known(name)) {
            return refuse(
                400,
                format!("The query parameter '{name}' violates the JSON:API spec."),
            );
        }
        let conditions = conditions(request, bundle)?;
        let named = |id: String, name: &str| json!({ "type": format!("{kind}--{bundle}"), "id": id, "attributes": { "name": name, "display_name": name } });
        // Without the module, core lets a filter see nothing that is unpublished.
        let hides_drafts = !conditions.is_empty() && !self.has_author_module;
        let mut all: Vec<_> = match kind {
            "taxonomy_term" => tags().map(|(uuid, name)| named(uuid, &name)).collect(),
            // A visitor may not see users, not even through a filter.
            _ if !request.has_key()
                && (kind == "user" || request.parameter("filter[uid.id]").is_some()) =>
            {
                Vec::new()
            }
            "user" => USERS.iter().map(|(uid, name)| named(user_uuid(*uid), name)).collect(),
            _ => (self.entities.iter())
                .filter(|entity| {
                    entity.bundle == bundle && self.may_view(request, entity, &entity.live)
                })
                .filter(|entity| entity.live.published || !hides_drafts)
                .map(|entity| resource(entity, &entity.live))
                .collect(),
        };
        all.retain(|resource| {
            conditions.iter().all(|(pointer, values)| {
                let found = resource.pointer(pointer).unwrap_or(&Value::Null).to_string();
                values.iter().any(|value| value.eq_ignore_ascii_case(found.trim_matches('"')))
            })
        });
        if request.parameter("sort").is_some_and(|key| key.starts_with('-')) {
            all.reverse();
        }
        let offset = request.parameter("page[offset]").map_or(0, |offset| offset.parse().unwrap());
        let mut page =
            self.document(request, all.iter().skip(offset).take(PAGE).cloned().collect())?;
        if all.len() > offset + PAGE {
            // Nothing listens there, so a client that follows links fails.
            page["links"]["next"]["href"] = "http://127.0.0.1:1/next".into();
        }
        Ok((200, page))
    }
}

/// Where each condition looks in a resource, and the values that it takes.
fn conditions<'a>(
    request: &'a Request,
    bundle: &str,
) -> Result<Vec<(&'static str, Vec<&'a str>)>, Refusal> {
    let mut conditions = Vec::new();
    for (name, value) in &request.query {
        let Some(name) = name.strip_prefix("filter[") else { continue };
        let (path, values) = match name.split_once("][") {
            None => (name.trim_end_matches(']'), vec![&**value]),
            Some((label, "condition][path]")) => {
                let key = format!("filter[{label}][condition][value][]");
                let values = request.query.iter().filter(|(name, _)| *name == key);
                (&**value, values.map(|(_, value)| &**value).collect())
            }
            Some(_) => continue,
        };
        let pointer = match path {
            "name" => "/attributes/name",
            "uid.id" => "/relationships/uid/data/id",
            "uid.meta.drupal_internal__target_id" => {
                "/relationships/uid/data/meta/drupal_internal__target_id"
            }
            "title" => "/attributes/title",
            field if has_field(bundle, field) => {
                return refuse(400, "The field is incomplete: it must end with a specifier.");
            }
            "moderation_state" => return refuse(500, "'moderation_state' not found"),
            _ => {
                return refuse(
                    400,
                    format!("Invalid nested filtering. The field `{path}` does not exist."),
                );
            }
        };
        conditions.push((pointer, values));
    }
    Ok(conditions)
}
