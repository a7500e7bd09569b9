//! Converts field values to and from Drupal's JSON.

use serde_json::{Map, Value as Json, json};

use super::{
    Write,
    json::{list_at, text_at},
};
use crate::content::{BodyMetadata, ContentType, Field, Fields, Link, Reference, Value};

pub(super) fn holds_references(field: Field) -> bool {
    matches!(field, Field::Tags | Field::AffinityGroups | Field::OtherAuthors)
}

/// Decodes an item's fields. `references` returns the entries of a reference field, by its machine name.
pub(super) fn decode(
    content: &ContentType,
    values: &Json,
    references: impl Fn(&str) -> Vec<Reference>,
) -> Fields {
    let read = |field: Field, name: &str| {
        let (json, text) =
            (values.get(name).unwrap_or(&Json::Null), |text: &str| Value::Text(text.to_owned()));
        let value = match (field, json) {
            _ if holds_references(field) => Value::References(references(name)),
            (Field::Summary, _) if content.has_summary_in_body() => {
                text(text_at(json, "/summary")?)
            }
            (_, Json::Array(_)) => Value::List(
                list_at(json, "")
                    .iter()
                    .filter_map(|entry| Some(entry.as_str()?.to_owned()))
                    .collect(),
            ),
            (Field::ExternalLink, _) => {
                let title =
                    text_at(json, "/title").filter(|title| !title.is_empty()).map(str::to_owned);
                Value::Link(Link { uri: text_at(json, "/uri")?.into(), title })
            }
            (_, Json::Bool(flag)) => Value::Flag(*flag),
            (_, Json::Number(number)) => Value::Number(number.as_u64()?),
            _ => text(json.as_str().or(text_at(json, "/value")).or(text_at(json, "/uri"))?),
        };
        Some(value).filter(|value| !value.to_string().is_empty())
    };
    content.fields.iter().filter_map(|(&field, name)| Some((field, read(field, name)?))).collect()
}

pub(super) fn body_metadata(content: &ContentType, values: &Json) -> BodyMetadata {
    let part = |path| {
        let text = text_at(values.get(content.fields.get(&Field::Body)?)?, path)?;
        (!text.is_empty()).then(|| text.to_owned())
    };
    BodyMetadata { format: part("/format"), summary: part("/summary") }
}

/// Encodes the changed fields under their machine names. References become lists of uuids.
pub(super) fn encode(content: &ContentType, text_format: &str, write: &Write) -> Map<String, Json> {
    let after = |field| {
        write.changes.get(&field).map_or_else(|| write.before?.fields.get(&field), Option::as_ref)
    };
    let stored = write.before.map(|item| &item.body);
    let format = if write.changes.contains_key(&Field::Body) {
        Some(text_format)
    } else {
        stored.and_then(|body| body.format.as_deref())
    };
    let encoded = write.changes.iter().filter_map(|(&field, value)| {
        let json = match (field, value) {
            // Drupal replaces the whole field, so each half must bring the other along.
            (Field::Body | Field::Summary, _) if content.has_summary_in_body() => {
                let summary = after(Field::Summary);
                let whole = |body| json!({ "value": body, "format": format, "summary": summary });
                after(Field::Body).map_or(Json::Null, whole)
            }
            _ if holds_references(field) => {
                value.iter().flat_map(Value::references).map(|reference| &*reference.uuid).collect()
            }
            (_, None) => Json::Null,
            (Field::Body, Some(html)) => match stored.and_then(|body| body.summary.as_ref()) {
                Some(summary) => json!({ "value": html, "format": format, "summary": summary }),
                None => json!({ "value": html, "format": format }),
            },
            (Field::Location, Some(text)) => json!({ "value": text }),
            (Field::RegistrationUrl | Field::VirtualMeetingUrl, Some(url)) => json!({ "uri": url }),
            (_, Some(value)) => json!(value),
        };
        Some((content.fields.get(&field)?.clone(), json))
    });
    encoded.collect()
}
