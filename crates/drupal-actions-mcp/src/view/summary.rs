//! The parts that every view of an item has: its state, and an event's occurrences.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    content::{ContentModel, Item, Kind},
    schedule::Schedule,
};

const MAX_LISTED_OCCURRENCES: usize = 100;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Summary {
    pub(crate) uuid: String,
    pub(crate) title: String,
    /// Of the latest revision.
    pub(crate) moderation_state: String,
    /// Whether the public sees it, in this or an earlier revision.
    pub(crate) published: bool,
    /// Whether an edit is waiting behind the published version.
    pub(crate) pending_revision: bool,
    changed: String,
    /// When an event is.
    schedule: Option<String>,
    pub(crate) edit_url: String,
    pub(crate) next_step: &'static str,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Occurrences {
    /// An event's first 100.
    occurrences: Option<Vec<String>>,
    occurrence_count: Option<usize>,
}

impl Summary {
    pub(crate) fn of(model: &ContentModel, item: &Item) -> Self {
        Self {
            uuid: item.uuid.clone(),
            title: item.title(),
            moderation_state: item.effective_state().to_owned(),
            published: item.published,
            pending_revision: item.has_pending_revision,
            changed: item.changed.clone(),
            schedule: item.schedule.as_ref().map(Schedule::to_string),
            edit_url: item.edit_url.clone(),
            next_step: next_step(model, item),
        }
    }
}

impl Occurrences {
    /// Counts all the occurrences, and lists the first ones.
    pub(crate) fn of(mut all: Vec<String>) -> Self {
        let occurrence_count = Some(all.len()).filter(|&count| count > 0);
        all.truncate(MAX_LISTED_OCCURRENCES);
        Self { occurrences: occurrence_count.map(|_| all), occurrence_count }
    }

    /// Returns the occurrences of an item's latest revision.
    pub(crate) fn latest(item: &Item) -> Self {
        Self::of(item.pending_occurrences.as_ref().unwrap_or(&item.occurrences).clone())
    }
}

/// Says where an item stands, and what the person can do next.
fn next_step(model: &ContentModel, item: &Item) -> &'static str {
    match item.effective_state() {
        state if state == model.site.review_state => "It is waiting for staff to review it.",
        "needs_adjustment" if item.has_pending_revision => {
            "Staff have asked for changes to the pending edit. Make them at `edit_url`."
        }
        _ if item.has_pending_revision && item.kind == Kind::Announcement => {
            "The published version is unchanged. To have the edit published, open `edit_url` and send it for review there."
        }
        _ if item.has_pending_revision => {
            "The published version is unchanged. To have the edit published, use submit_for_review."
        }
        _ if item.published && item.state.is_none() => {
            "It is public, and can be edited only in Drupal."
        }
        _ if item.published => "It is public. An edit would wait for staff.",
        "unpublished" => "It is not public. Ask staff to publish it, at `edit_url`.",
        "needs_adjustment" => {
            "Staff have asked for changes. Make them, then use submit_for_review."
        }
        "archived" => "It is archived. An edit makes it a draft again.",
        _ => {
            "It is a draft, and not public. Check it at `edit_url`, then use submit_for_review to have staff publish it."
        }
    }
}
