//! Protects the registrations and staff edits of an event's occurrences.

use super::Plan;
use crate::{
    content::{Affected, Fate, Impact, Item},
    drupal::{UserClient, events},
    error::{Error, refuse},
};

const MAX_LISTED_DATES: usize = 20;

/// Adds the impact of a plan's new schedule, with warnings. Refuses a schedule that would lose a
/// registration or a staff edit.
pub(super) async fn add_for_schedule(site: &UserClient<'_>, plan: &mut Plan) -> Result<(), Error> {
    let (Some(item), Some(schedule)) = (&plan.before, &plan.schedule) else { return Ok(()) };
    let Some(impact) = events::impact(site, item, Some(schedule)).await? else {
        if item.published || item.state.as_deref() == Some("archived") {
            return refuse(
                "The site's module `access_events_api` is outdated, and would delete this event's registrations \
                 and staff edits on a change of dates. Nothing was changed. The operator must update it.",
            );
        }
        plan.warnings.push(
            "Every occurrence is made again, without any registrations or staff edits that it has."
                .into(),
        );
        return Ok(());
    };
    if let Some(lost) = list_dates(&impact, |date| date.fate == Fate::Lost && !date.cancelled) {
        return refuse(format!(
            "That schedule would lose registrations or staff edits, so nothing was changed: {lost}. Keep those \
             dates in the schedule, or ask staff to cancel them first: {}",
            item.edit_url
        ));
    }
    if let Some(unclear) = list_dates(&impact, |date| date.fate == Fate::Unclear) {
        return refuse(format!(
            "It is unclear which new time, if any, is meant for these, so nothing was changed: {unclear}. Keep \
             them in `dates` as they are, cancelled ones too, or change one time of that day per edit. Staff \
             can also move them: {}",
            item.edit_url
        ));
    }
    let notes = [
        (Fate::Kept, false, "These stay as they are"),
        (Fate::Moved, false, "These move to the new time, with all that they have"),
        (Fate::Kept, true, "These stay cancelled"),
        (Fate::Lost, true, "These leave the schedule, and no new date is cancelled in their place"),
    ];
    plan.warnings.extend(notes.into_iter().filter_map(|(fate, cancelled, note)| {
        let dates = list_dates(&impact, |date| date.fate == fate && date.cancelled == cancelled)?;
        Some(format!("{note}: {dates}."))
    }));
    plan.impact = Some(impact);
    Ok(())
}

/// Adds the impact of deleting `event`, with warnings about what is lost. The confirmation is valid only
/// while that stays the same.
pub(super) async fn add_for_deletion(
    site: &UserClient<'_>,
    event: &Item,
    plan: &mut Plan,
) -> Result<(), Error> {
    let Some(impact) = events::impact(site, event, None).await? else {
        plan.warnings.push(
                "Any registrations and staff edits of its occurrences are deleted too. The site's module is too old to list them.".into(),
            );
        return Ok(());
    };
    if impact.registrations > 0 {
        let registrations = registrations(impact.registrations);
        plan.warnings.push(format!("This deletes {registrations}, for good."));
    }
    let lost = list_dates(&impact, |_| true);
    plan.warnings.extend(lost.map(|dates| format!("These are lost with it: {dates}.")));
    plan.impact = Some(impact);
    Ok(())
}

/// Lists the affected occurrences that match `wanted`. Returns `None` if there are none.
fn list_dates(impact: &Impact, wanted: impl Fn(&Affected) -> bool) -> Option<String> {
    let dates = impact.affected.iter().filter(|(_, date)| wanted(date));
    let mut names: Vec<_> =
        dates.map(|(when, date)| format!("{when}, {}", describe(date))).collect();
    if let Some(more @ 1..) = names.len().checked_sub(MAX_LISTED_DATES) {
        names.truncate(MAX_LISTED_DATES);
        names.push(format!("and {more} more"));
    }
    (!names.is_empty()).then(|| names.join("; "))
}

/// Says what an occurrence has that could be lost.
fn describe(date: &Affected) -> String {
    let all = [
        (date.registrations > 0)
            .then(|| format!("with {}", registrations(date.registrations.into()))),
        date.edited.then(|| "edited by staff".into()),
        date.cancelled.then(|| "cancelled by staff".into()),
    ];
    all.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn registrations(count: u64) -> String {
    format!("{count} registration{}", if count == 1 { "" } else { "s" })
}
