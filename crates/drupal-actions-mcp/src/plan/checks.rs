//! The rules that can refuse a write.

use super::Plan;
use crate::{
    content::{ContentModel, Field, Item, Kind},
    drupal::DrupalError,
    error::{Error, refuse},
};

/// Checks the rules about fields: all of them for a new item, and otherwise those that the write touches.
/// So an old item that breaks a rule can still have its other fields edited.
pub(super) fn fields(plan: &Plan, model: &ContentModel, kind: Kind) -> Result<(), Error> {
    let (content, is_new) = (model.of(kind), plan.before.is_none());
    let touches = |field| {
        content.fields.contains_key(&field) && (is_new || plan.changes.contains_key(&field))
    };
    let required = [Field::Title].into_iter().chain(content.required.iter().copied());
    let missing: Vec<_> = required
        .filter(|&field| touches(field) && plan.after(field).is_none())
        .map(|field| format!("`{field}`"))
        .collect();
    let tags = plan.after(Field::Tags).map_or(0, |tags| tags.references().len());
    let needs_group = plan
        .sharing_option(&model.groups.sharing)
        .filter(|_| plan.after(Field::AffinityGroups).is_none());

    if !missing.is_empty() {
        refuse(format!(
            "An {kind} needs {}. Ask the person, and call again.",
            missing.join(" and ")
        ))
    } else if is_new && kind == Kind::Event && plan.schedule.is_none() {
        refuse("Say when it is: give `timezone`, and `start`, `dates` or `recurrence`.")
    } else if touches(Field::Tags) && !(content.min_tags..=content.max_tags).contains(&tags) {
        refuse(format!(
            "Give {} to {} `tags`, not {tags}. list_tags shows them.",
            content.min_tags, content.max_tags
        ))
    } else if let Some(option) =
        needs_group.filter(|_| touches(Field::WhereToShare) || touches(Field::AffinityGroups))
    {
        refuse(format!(
            "`{option}` needs a group. Add `affinity_groups`, or take it out of `where_to_share`."
        ))
    } else if content.has_summary_in_body()
        && touches(Field::Summary)
        && plan.after(Field::Summary).is_some()
        && plan.after(Field::Body).is_none()
    {
        refuse("A `summary` needs a `body`. Give both.")
    } else if plan.changes.get(&Field::PublishedDate) == Some(&None) {
        refuse("`published_date` cannot be cleared. Give another date.")
    } else if plan.changes.is_empty() && plan.schedule.is_none() {
        refuse("That would change nothing. Give a field with a new value, or name one in `clear`.")
    } else {
        Ok(())
    }
}

/// Refuses a new summary if it would rewrite a body that staff have put in another text format.
pub(super) fn body_format(plan: &Plan, model: &ContentModel, kind: Kind) -> Result<(), Error> {
    let rewrites_body = model.of(kind).has_summary_in_body()
        && plan.changes.contains_key(&Field::Summary)
        && !plan.changes.contains_key(&Field::Body);
    if rewrites_body
        && let Some(before) = &plan.before
        && before.fields.contains_key(&Field::Body)
        && let Some(format) = &before.body.format
        && *format != model.site.text_format
    {
        return refuse(format!(
            "Drupal saves the summary together with the body, whose text format `{format}` this server may \
             not write. Nothing was changed. Leave `summary` out, or edit it on the site: {}",
            before.edit_url
        ));
    }
    Ok(())
}

/// Checks that an edit can be saved as a draft, without going live or replacing a pending revision.
pub(super) fn editable(item: &Item) -> Result<(), Error> {
    if item.has_pending_revision && item.state.as_deref() == Some("needs_adjustment") {
        refuse(format!(
            "Staff have asked for changes to its pending revision, which can be made only on the site: {}",
            item.edit_url
        ))
    } else if item.has_pending_revision {
        refuse(format!("{} {}", DrupalError::PendingRevision, item.edit_url))
    } else if item.published && item.state.is_none() {
        refuse(format!(
            "It is published, and this site has no review, so an edit would go live at once. Edit it in Drupal: {}",
            item.edit_url
        ))
    } else {
        Ok(())
    }
}

/// Checks that an item has a revision that this server can submit for review.
pub(super) fn submittable(model: &ContentModel, item: &Item) -> Result<(), Error> {
    match item.state.as_deref() {
        None => refuse(format!(
            "This site has no review step. Ask staff to publish it: {}",
            item.edit_url
        )),
        Some(state) if state == model.site.review_state => {
            refuse("It is already waiting for review.")
        }
        Some(_) if item.has_pending_revision && item.kind == Kind::Announcement => refuse(format!(
            "Its edit is a pending revision, which Drupal lets you submit only on the site: {}",
            item.edit_url
        )),
        Some(state) if state == "archived" || (item.published && !item.has_pending_revision) => {
            refuse(format!("It is {state}, so there is nothing to review. Edit it first."))
        }
        Some(_) => Ok(()),
    }
}
