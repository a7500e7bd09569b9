//! What the tools answer.

use futures::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    audit::Audited,
    content::item::{Field, Item, Kind, Value},
    content::model::ContentModel,
    drupal::Acting,
    editor::{Error, read_uuid, refuse},
    plan::{Intent, Plan, Request},
    schedule::Schedule,
    write::confirmation::LIFETIME,
};

/// Hosts refuse a result of more than some 25,000 tokens, and ours carries everything twice.
const MAX_SHOWN: usize = 12_000;
/// How a value that is longer than that ends.
pub(crate) const CUT_MARK: &str = "more characters, which are not shown]";
const MAX_LISTED_OCCURRENCES: usize = 100;
/// How many of Drupal's pages one call looks through for the items that it wants.
const MAX_BATCHES: usize = 10;

/// Stored with its confirmation: optional fields may be added, and none renamed.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Outcome {
    status: Step,
    /// Pass it back, with the same arguments, once the person agrees.
    confirmation: Option<String>,
    /// Tell the person these.
    warnings: Vec<String>,
    /// In a preview: what would be written, or deleted.
    changes: Vec<Change>,
    #[serde(flatten)]
    dates: Dates,
    uuid: Option<String>,
    title: Option<String>,
    /// In a preview, the state before the write.
    moderation_state: Option<String>,
    published: Option<bool>,
    pending_revision: Option<bool>,
    edit_url: Option<String>,
    next_step: String,
    /// True when this confirmation had already been carried out, and nothing was written now.
    repeated: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Step {
    #[default]
    Preview,
    Saved,
    Deleted,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Change {
    field: String,
    from: Option<String>,
    to: Option<String>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
struct Dates {
    /// An event's first 100.
    occurrences: Option<Vec<String>>,
    occurrence_count: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Summary {
    uuid: String,
    title: String,
    /// Of the latest revision.
    moderation_state: String,
    /// Whether the public sees it, in this or an earlier revision.
    published: bool,
    /// Whether an edit is waiting behind the published version.
    pending_revision: bool,
    changed: String,
    /// When an event is.
    schedule: Option<String>,
    edit_url: String,
    next_step: &'static str,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Details {
    #[serde(flatten)]
    summary: Summary,
    /// Of the latest revision, by the names of the tools' arguments.
    fields: Vec<Entry>,
    timezone: Option<String>,
    #[serde(flatten)]
    dates: Dates,
}

#[derive(Serialize, JsonSchema)]
struct Entry {
    field: String,
    value: String,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Listing {
    items: Vec<Summary>,
    /// Present when there may be more, even after an empty page.
    next_cursor: Option<String>,
}

impl Outcome {
    pub(crate) fn preview(
        model: &ContentModel,
        request: &Request,
        plan: Plan,
        confirmation: String,
    ) -> Self {
        let Plan { before, changes, schedule, impact, warnings } = plan;
        let old = |field| before.as_ref()?.fields.get(field).map(shown);
        let change = |field: &dyn ToString, from, to| Change { field: field.to_string(), from, to };
        let old_schedule = before.as_ref().and_then(|item| item.schedule.as_ref());
        let mut listed: Vec<_> = changes
            .iter()
            .map(|(field, value)| change(field, old(field), value.as_ref().map(shown)))
            .collect();
        listed.extend(schedule.iter().map(|new| {
            change(&"schedule", old_schedule.map(Schedule::to_string), Some(new.to_string()))
        }));

        let planned = || schedule.iter().flat_map(Schedule::describe_occurrences).collect();
        let (mut dates, mut also) =
            (Dates::of(impact.map_or_else(planned, |impact| impact.occurrences)), "");
        match (&request.intent, &before) {
            (Intent::Submit, Some(item)) => listed.push(change(
                &"moderation_state",
                item.state.clone(),
                Some(model.site.review_state.clone()),
            )),
            (Intent::Delete, Some(item)) => {
                listed.extend(item.fields.keys().map(|field| change(field, old(field), None)));
                dates = Dates::of(item.occurrences.clone());
                also = if item.published {
                    " It is published, so have them type its title, and pass that as `confirm_title`."
                } else {
                    ""
                };
            }
            _ => {}
        }
        let next_step = format!(
            "Nothing has been changed. Show this to the person. If they agree within {} minutes, repeat the call with the same \
             arguments and this `confirmation`.{also}",
            LIFETIME.as_secs() / 60
        );
        let about = before.map(|item| Self::saved(model, &item)).unwrap_or_default();
        let title = about
            .title
            .or(changes.get(&Field::Title).and_then(Option::as_ref).map(Value::to_string));
        Self {
            status: Step::Preview,
            confirmation: Some(confirmation),
            warnings,
            changes: listed,
            dates,
            title,
            next_step,
            ..about
        }
    }

    pub(crate) fn saved(model: &ContentModel, item: &Item) -> Self {
        let summary = Summary::of(model, item);
        Self {
            status: Step::Saved,
            dates: Dates::latest(item),
            uuid: Some(summary.uuid),
            title: Some(summary.title),
            moderation_state: Some(summary.moderation_state),
            published: Some(summary.published),
            pending_revision: Some(summary.pending_revision),
            edit_url: Some(summary.edit_url),
            next_step: summary.next_step.to_owned(),
            ..Self::default()
        }
    }

    pub(crate) fn deleted(uuid: &str) -> Self {
        Self {
            status: Step::Deleted,
            uuid: Some(uuid.to_owned()),
            next_step: "It is deleted.".into(),
            ..Self::default()
        }
    }

    pub(crate) fn repeated(stored: &str) -> Result<Self, Error> {
        let first: Self =
            serde_json::from_str(stored).map_err(|error| store::Error::Decode(error.into()))?;
        Ok(Self { repeated: true, ..first })
    }
}

impl Dates {
    fn of(mut all: Vec<String>) -> Self {
        let occurrence_count = Some(all.len()).filter(|&count| count > 0);
        all.truncate(MAX_LISTED_OCCURRENCES);
        Self { occurrences: occurrence_count.map(|_| all), occurrence_count }
    }

    fn latest(item: &Item) -> Self {
        Self::of(item.pending_occurrences.as_ref().unwrap_or(&item.occurrences).clone())
    }
}

impl Summary {
    fn of(model: &ContentModel, item: &Item) -> Self {
        let moderation_state = state_of(item).to_owned();
        let next_step = match &*moderation_state {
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
        };
        Self {
            uuid: item.uuid.clone(),
            title: item.title(),
            moderation_state,
            published: item.published,
            pending_revision: item.has_pending_revision,
            changed: item.changed.clone(),
            schedule: item.schedule.as_ref().map(Schedule::to_string),
            edit_url: item.edit_url.clone(),
            next_step,
        }
    }
}

impl Acting<'_> {
    pub(crate) async fn details(&self, kind: Kind, uuid: &str) -> Result<Details, Error> {
        let item = self.own_item(kind, &read_uuid(uuid)?).await?;
        Ok(Details {
            summary: Summary::of(&self.drupal.config.model, &item),
            fields: item
                .fields
                .iter()
                .map(|(field, value)| Entry { field: field.to_string(), value: shown(value) })
                .collect(),
            timezone: item.schedule.as_ref().map(|schedule| schedule.timezone().to_owned()),
            dates: Dates::latest(&item),
        })
    }

    /// Drupal cannot filter by state, so that is done here.
    pub(crate) async fn listing(
        &self,
        kind: Kind,
        state: Option<&str>,
        offset: usize,
        limit: usize,
    ) -> Result<Listing, Error> {
        let site = &self.drupal.config.model.site;
        let states = [
            &*site.draft_state,
            &site.review_state,
            "needs_adjustment",
            "published",
            "unpublished",
            "archived",
        ];
        if state.is_some_and(|state| !states.contains(&state)) {
            return refuse(format!("`status` must be one of: {}.", states.join(", ")));
        }
        let (mut items, mut next) = (Vec::new(), Some(offset));
        for _ in 0..MAX_BATCHES {
            let Some(offset) = next.filter(|_| items.len() < limit) else { break };
            let (batch, after) = self.list(kind, offset).await?;
            next = after;
            let latest = batch.into_iter().map(|(place, item)| async move {
                self.with_pending_revision(item).await.map(|item| (place, item))
            });
            let mut latest = stream::iter(latest.collect::<Vec<_>>()).buffered(4).boxed();
            while let Some((place, item)) = latest.try_next().await? {
                if items.len() == limit {
                    next = Some(place);
                    break;
                }
                if state.is_none_or(|wanted| {
                    wanted == state_of(&item) || (wanted == "published" && item.published)
                }) {
                    items.push(Summary::of(&self.drupal.config.model, &item));
                }
            }
        }
        Ok(Listing { items, next_cursor: next.map(|offset| offset.to_string()) })
    }
}

fn state_of(item: &Item) -> &str {
    item.state.as_deref().unwrap_or(if item.published { "published" } else { "unpublished" })
}

fn shown(value: &Value) -> String {
    let text = value.to_string();
    match text.chars().count().checked_sub(MAX_SHOWN) {
        Some(more @ 1..) => {
            format!("{text:.MAX_SHOWN$} [and {more} {CUT_MARK}")
        }
        _ => text,
    }
}

impl Audited for Outcome {
    fn outcome(&self) -> &'static str {
        match self.status {
            Step::Preview => "previewed",
            _ if self.repeated => "repeated",
            Step::Saved | Step::Deleted => "done",
        }
    }

    fn entity(&self) -> Option<&str> {
        self.uuid.as_deref()
    }
}

impl Audited for Details {}
impl Audited for Listing {}
