//! What the person should know before they confirm a write.

use jiff::Timestamp;

use super::Plan;
use crate::{
    content::{ContentModel, Field, Item, Kind, names},
    html,
};

/// Warns that a new body changes the text format, or lacks markup that the present one has.
pub(super) fn new_body(plan: &Plan, model: &ContentModel) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Some(before) = &plan.before
        && let Some(old) = before.fields.get(&Field::Body)
        && let Some(Some(new)) = plan.changes.get(&Field::Body)
    {
        let own = &model.site.text_format;
        if let Some(format) = before.body.format.as_ref().filter(|format| *format != own) {
            warnings.push(format!("The body's text format changes from `{format}` to `{own}`."));
        }
        let lost = html::losses(&old.to_string(), &new.to_string()).join(", ");
        if !lost.is_empty() {
            warnings.push(format!("The new body drops this from the present one: {lost}."));
        }
    }
    warnings
}

/// Warns that the site will choose where a new announcement is shared.
pub(super) fn default_sharing(plan: &Plan, model: &ContentModel, kind: Kind) -> Option<String> {
    let is_left_out = model.of(kind).fields.contains_key(&Field::WhereToShare)
        && plan.after(Field::WhereToShare).is_none();
    (plan.before.is_none() && kind == Kind::Announcement && is_left_out).then(|| {
        "Without `where_to_share`, the site chooses: usually its announcements page and its digest.".into()
    })
}

/// Warns that an edit becomes a pending revision, or takes the item out of review.
pub(super) fn state_change(plan: &Plan, model: &ContentModel) -> Option<String> {
    let item = plan.before.as_ref()?;
    if item.published {
        Some("The published version stays as it is. This becomes a pending revision for staff to publish.".into())
    } else if item.state.as_ref() == Some(&model.site.review_state) {
        Some("This takes it out of review. Submit it again afterwards.".into())
    } else {
        None
    }
}

/// Warns that a new schedule has an occurrence in the past.
pub(super) fn past_start(plan: &Plan) -> Option<String> {
    let (occurrences, now) = (plan.schedule.as_ref()?.occurrences(), Timestamp::now());
    let is_past = occurrences.iter().any(|(start, _)| start.timestamp() < now);
    is_past.then(|| "It starts in the past.".into())
}

/// Warns that publishing the item will email its groups.
pub(super) fn email(plan: &Plan, model: &ContentModel) -> Option<String> {
    plan.sharing_option(&model.groups.emailing)?;
    let groups = names(plan.after(Field::AffinityGroups)?.references());
    Some(format!("When staff publish this, it sends an email to every member of: {groups}."))
}

/// Warns that a deletion is immediate and permanent.
pub(super) fn deletion(item: &Item) -> Vec<String> {
    let mut warnings = Vec::new();
    if item.published {
        let title = item.public_title();
        warnings.push(format!(
            "It is published as \"{title}\", and will vanish from the site at once."
        ));
    }
    warnings.push("It is deleted for good, with all its revisions.".into());
    warnings
}
