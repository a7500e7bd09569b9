//! Sends a planned write to Drupal, and checks what became of it.

use super::Outcome;
use crate::{
    content::Item,
    drupal::{DrupalError, UserClient, Write, items},
    error::Error,
    input::Draft,
    plan::{Operation, Plan, Request},
    schedule::{Schedule, Timing},
};

/// Saves or deletes the item `uuid`, as `plan` says.
pub(super) async fn send(
    site: &UserClient<'_>,
    request: &Request,
    plan: &Plan,
    uuid: &str,
) -> Result<Outcome, Error> {
    let (model, before) = (site.model(), plan.before.as_ref());
    let state = match (&request.operation, before) {
        (Operation::Delete, Some(item)) => {
            items::delete(site, item, plan.impact.as_ref()).await?;
            return Ok(Outcome::deleted(uuid));
        }
        (Operation::Submit, _) => &model.site.review_state,
        _ => &model.site.draft_state,
    };
    let write =
        Write { uuid, before, changes: &plan.changes, schedule: plan.schedule.as_ref(), state };
    let saved = match items::save(site, request.kind, &write).await {
        // Only this confirmation has the uuid, so an earlier copy of the request was carried out.
        Err(DrupalError::Exists) => match items::read(site, request.kind, uuid).await {
            Ok(Some(item)) => item,
            _ => {
                return Err(DrupalError::Unanswered(
                    "it has the item, but does not show it".into(),
                )
                .into());
            }
        },
        saved => saved?,
    };
    match before {
        Some(_) => Ok(Outcome::saved(model, &saved)),
        None => verify_creation(site, &saved).await,
    }
}

/// Reads the item `uuid`, and returns the write's outcome if it is as the write would have left it.
pub(super) async fn observe(
    site: &UserClient<'_>,
    request: &Request,
    uuid: &str,
) -> Result<Option<Outcome>, Error> {
    if matches!(request.operation, Operation::Delete) {
        return Ok(items::is_gone(site, request.kind, uuid).await?.then(|| Outcome::deleted(uuid)));
    }
    let Some(item) = items::read(site, request.kind, uuid).await? else { return Ok(None) };
    if request.uuid.is_none() {
        return verify_creation(site, &item).await.map(Some);
    }
    let is_done = match &request.operation {
        Operation::Save(draft, timing) => has_edit(site, &item, draft, timing).await?,
        Operation::Submit => item.state.as_ref() == Some(&site.model().site.review_state),
        Operation::Delete => false,
    };
    Ok(is_done.then(|| Outcome::saved(site.model(), &item)))
}

/// Returns true if `item` has the fields and the occurrences that an edit asked for.
async fn has_edit(
    site: &UserClient<'_>,
    item: &Item,
    draft: &Draft,
    timing: &Timing,
) -> Result<bool, Error> {
    let (changes, _) = draft.resolve(site, item.kind, Some(item)).await?;
    let schedule = timing.to_schedule(item.schedule.as_ref()).map_err(Error::Refused)?;
    let current: Vec<_> = item.schedule.iter().flat_map(Schedule::describe_occurrences).collect();
    Ok(changes.iter().all(|(field, value)| item.fields.get(field) == value.as_ref())
        && schedule.is_none_or(|schedule| schedule.describe_occurrences() == current))
}

/// Checks that a new item is the user's and unpublished, and deletes it if not.
///
/// Drupal core ignores the acting user, and a site without a workflow publishes at once.
async fn verify_creation(site: &UserClient<'_>, saved: &Item) -> Result<Outcome, Error> {
    if saved.owner == site.user.uuid && !saved.published {
        return Ok(Outcome::saved(site.model(), saved));
    }
    let fault =
        if saved.published { "published it at once" } else { "did not make you its author" };
    let advice = "The operator must install `access_mcp_author`, and check the content model.";
    match items::delete(site, saved, None).await {
        Ok(()) => Err(Error::Undone(format!("Drupal {fault}, so it was removed again. {advice}"))),
        Err(_) => Err(Error::OutcomeUnknown(format!(
            "Drupal {fault}, and it could not be removed: {} {advice}",
            saved.edit_url
        ))),
    }
}
