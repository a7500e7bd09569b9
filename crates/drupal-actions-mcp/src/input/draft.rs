//! The fields of a write, before they are checked.

use serde::Serialize;

use super::{body, lookup, validate};
use crate::{
    content::{Changes, Field, Item, Kind, Value},
    drupal::UserClient,
    error::{Error, refuse},
};

/// The fields that a caller sent, unchecked.
#[derive(Serialize)]
pub(crate) struct Draft {
    pub(super) sent: Vec<(Field, Value)>,
    /// The names of the fields to empty.
    pub(super) clear: Vec<String>,
}

impl Draft {
    /// Checks each field and looks up names. Returns the values to store, and warnings about anything
    /// that was removed from them.
    pub(crate) async fn resolve(
        &self,
        site: &UserClient<'_>,
        kind: Kind,
        before: Option<&Item>,
    ) -> Result<(Changes, Vec<String>), Error> {
        let content = site.model().of(kind);
        let (mut changes, mut warnings) = (Changes::new(), Vec::new());
        for (field, sent) in &self.sent {
            if !content.fields.contains_key(field) {
                return refuse(format!("An {kind} on this site has no `{field}`. Leave it out."));
            }
            let value = match field {
                Field::Tags => Value::References(lookup::tags(site, sent.list()).await?),
                Field::OtherAuthors => Value::References(lookup::users(site, sent.list()).await?),
                Field::AffinityGroups => {
                    let attached = before
                        .and_then(|item| item.fields.get(field))
                        .map_or(&[][..], Value::references);
                    Value::References(lookup::groups(site, sent.list(), attached).await?)
                }
                Field::Body => body::clean(site, &sent.to_string(), before, &mut warnings).await?,
                _ => validate::value(content, *field, sent).map_err(Error::Refused)?,
            };
            changes.insert(*field, Some(value));
        }
        for name in &self.clear {
            let Some(field) =
                name.trim().parse().ok().filter(|field| content.fields.contains_key(field))
            else {
                let known: Vec<_> = content.fields.keys().map(Field::to_string).collect();
                return refuse(format!(
                    "`{name:.60}` in `clear` is no field. The fields are: {}.",
                    known.join(", ")
                ));
            };
            if changes.insert(field, None).is_some_and(|set| set.is_some()) {
                return refuse(format!("`{field}` is both set and in `clear`. Choose one."));
            }
        }
        if content.has_summary_in_body() && changes.get(&Field::Body) == Some(&None) {
            changes.entry(Field::Summary).or_default();
        }
        Ok((changes, warnings))
    }
}
