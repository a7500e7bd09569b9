//! One item, with all its fields.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Occurrences, Summary};
use crate::{
    access,
    audit::Audited,
    content::{Kind, truncate},
    drupal::UserClient,
    error::Error,
    input::parse_uuid,
};

#[derive(Serialize, JsonSchema)]
pub(crate) struct Details {
    #[serde(flatten)]
    summary: Summary,
    /// Of the latest revision, by the names of the tools' arguments.
    fields: Vec<Entry>,
    timezone: Option<String>,
    #[serde(flatten)]
    occurrences: Occurrences,
}

#[derive(Serialize, JsonSchema)]
struct Entry {
    field: String,
    value: String,
}

impl Audited for Details {}

/// Reads an item that the user may manage.
pub(crate) async fn details(
    site: &UserClient<'_>,
    kind: Kind,
    uuid: &str,
) -> Result<Details, Error> {
    let item = access::manageable_item(site, kind, &parse_uuid(uuid)?).await?;
    Ok(Details {
        summary: Summary::of(site.model(), &item),
        fields: item
            .fields
            .iter()
            .map(|(field, value)| Entry { field: field.to_string(), value: truncate(value) })
            .collect(),
        timezone: item.schedule.as_ref().map(|schedule| schedule.timezone().to_owned()),
        occurrences: Occurrences::latest(&item),
    })
}
