//! What a new schedule or a deletion does to the occurrences that an event has.

use serde::{Deserialize, Serialize};

use crate::{
    content::item::Item,
    drupal::Acting,
    editor::{Error, refuse},
    plan::Plan,
};

const MAX_NAMED: usize = 20;

/// The site's own account of it.
#[derive(Serialize)]
pub(crate) struct Impact {
    /// As they would be afterwards.
    pub(crate) occurrences: Vec<String>,
    /// The present ones that have registrations, or that staff changed. Those of a deletion are in `token`.
    #[serde(skip)]
    pub(crate) affected: Vec<(String, Affected)>,
    /// Of a deletion: how many registrations go, and what tells the site that the losses were confirmed.
    pub(crate) registrations: u64,
    pub(crate) token: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Affected {
    fate: Fate,
    registrations: u32,
    edited: bool,
    cancelled: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Fate {
    Kept,
    Moved,
    Lost,
    /// Several of its day's new times could be its own, or one could be another's.
    Unclear,
}

impl Plan {
    /// Refuses a new schedule that would lose a registration or a staff edit.
    pub(crate) async fn check_schedule(&mut self, site: &Acting<'_>) -> Result<(), Error> {
        let (Some(item), Some(schedule)) = (&self.before, &self.schedule) else { return Ok(()) };
        let Some(impact) = site.impact(item, Some(schedule)).await? else {
            if item.published || item.state.as_deref() == Some("archived") {
                return refuse(
                    "The site's module `access_events_api` is outdated, and would delete this event's registrations \
                     and staff edits on a change of dates. Nothing was changed. The operator must update it.",
                );
            }
            self.warnings.push(
                "Every occurrence is made again, without any registrations or staff edits that it has.".into(),
            );
            return Ok(());
        };
        if let Some(lost) = impact.name(|date| date.fate == Fate::Lost && !date.cancelled) {
            return refuse(format!(
                "That schedule would lose registrations or staff edits, so nothing was changed: {lost}. Keep those \
                 dates in the schedule, or ask staff to cancel them first: {}",
                item.edit_url
            ));
        }
        if let Some(unclear) = impact.name(|date| date.fate == Fate::Unclear) {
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
            (
                Fate::Lost,
                true,
                "These leave the schedule, and no new date is cancelled in their place",
            ),
        ];
        self.warnings.extend(notes.into_iter().filter_map(|(fate, cancelled, note)| {
            let dates = impact.name(|date| date.fate == fate && date.cancelled == cancelled)?;
            Some(format!("{note}: {dates}."))
        }));
        self.impact = Some(impact);
        Ok(())
    }

    /// Names what goes with a deleted event. The confirmation holds only while that stays the same.
    pub(crate) async fn warn_of_losses(
        &mut self,
        site: &Acting<'_>,
        event: &Item,
    ) -> Result<(), Error> {
        let Some(impact) = site.impact(event, None).await? else {
            self.warnings.push(
                "Any registrations and staff edits of its occurrences are deleted too. The site's module is too old to list them.".into(),
            );
            return Ok(());
        };
        if impact.registrations > 0 {
            let registrations = registrations(impact.registrations);
            self.warnings.push(format!("This deletes {registrations}, for good."));
        }
        let lost = impact.name(|_| true);
        self.warnings.extend(lost.map(|dates| format!("These are lost with it: {dates}.")));
        self.impact = Some(impact);
        Ok(())
    }
}

impl Impact {
    /// The wanted dates, each with what it has.
    fn name(&self, wanted: impl Fn(&Affected) -> bool) -> Option<String> {
        let dates = self.affected.iter().filter(|(_, date)| wanted(date));
        let mut names: Vec<_> =
            dates.map(|(when, date)| format!("{when}, {}", date.holdings())).collect();
        if let Some(more @ 1..) = names.len().checked_sub(MAX_NAMED) {
            names.truncate(MAX_NAMED);
            names.push(format!("and {more} more"));
        }
        (!names.is_empty()).then(|| names.join("; "))
    }
}

impl Affected {
    fn holdings(&self) -> String {
        let all = [
            (self.registrations > 0)
                .then(|| format!("with {}", registrations(self.registrations.into()))),
            self.edited.then(|| "edited by staff".into()),
            self.cancelled.then(|| "cancelled by staff".into()),
        ];
        all.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

fn registrations(count: u64) -> String {
    format!("{count} registration{}", if count == 1 { "" } else { "s" })
}
