//! The result of a write tool: a preview, or what was done. The doc comments on the serialized types
//! become the tools' schemas.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::confirmation::LIFETIME;
use crate::{
    audit::Audited,
    content::{ContentModel, Field, Item, Value, truncate},
    plan::{Operation, Plan, Request},
    schedule::Schedule,
    view::{Occurrences, Summary},
};

/// Stored with its confirmation: optional fields may be added, and none renamed.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Outcome {
    status: Status,
    /// Pass it back, with the same arguments, once the person agrees.
    confirmation: Option<String>,
    /// Tell the person these.
    warnings: Vec<String>,
    /// In a preview: what would be written, or deleted.
    changes: Vec<Change>,
    #[serde(flatten)]
    occurrences: Occurrences,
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
enum Status {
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

impl Outcome {
    pub(super) fn preview(
        model: &ContentModel,
        request: &Request,
        plan: Plan,
        confirmation: String,
    ) -> Self {
        let changes = list_changes(model, &request.operation, &plan);
        let to_delete =
            plan.before.as_ref().filter(|_| matches!(request.operation, Operation::Delete));
        let occurrences = match (to_delete, plan.impact) {
            (Some(item), _) => item.occurrences.clone(),
            (None, Some(impact)) => impact.occurrences,
            (None, None) => plan.schedule.iter().flat_map(Schedule::describe_occurrences).collect(),
        };
        let mut next_step = format!(
            "Nothing has been changed. Show this to the person. If they agree within {} minutes, repeat the call with the same \
             arguments and this `confirmation`.",
            LIFETIME.as_secs() / 60
        );
        if to_delete.is_some_and(|item| item.published) {
            next_step +=
                " It is published, so have them type its title, and pass that as `confirm_title`.";
        }
        let current = plan.before.map(|item| Self::saved(model, &item)).unwrap_or_default();
        let new_title = plan.changes.get(&Field::Title).and_then(Option::as_ref);
        Self {
            status: Status::Preview,
            confirmation: Some(confirmation),
            warnings: plan.warnings,
            changes,
            occurrences: Occurrences::of(occurrences),
            title: current.title.or(new_title.map(Value::to_string)),
            next_step,
            ..current
        }
    }

    pub(super) fn saved(model: &ContentModel, item: &Item) -> Self {
        let summary = Summary::of(model, item);
        Self {
            status: Status::Saved,
            occurrences: Occurrences::latest(item),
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

    pub(super) fn deleted(uuid: &str) -> Self {
        Self {
            status: Status::Deleted,
            uuid: Some(uuid.to_owned()),
            next_step: "It is deleted.".into(),
            ..Self::default()
        }
    }

    /// Returns the stored outcome of a confirmation that was already used.
    pub(super) fn repeated(stored: &str) -> store::Result<Self> {
        let first: Self =
            serde_json::from_str(stored).map_err(|error| store::Error::Decode(error.into()))?;
        Ok(Self { repeated: true, ..first })
    }
}

impl Audited for Outcome {
    fn outcome(&self) -> &'static str {
        match self.status {
            Status::Preview => "previewed",
            _ if self.repeated => "repeated",
            Status::Saved | Status::Deleted => "done",
        }
    }

    fn entity(&self) -> Option<&str> {
        self.uuid.as_deref()
    }
}

/// Lists what a plan changes, with the old and the new value of each field.
fn list_changes(model: &ContentModel, operation: &Operation, plan: &Plan) -> Vec<Change> {
    let before = plan.before.as_ref();
    let change = |field: &Field, new: Option<&Value>| Change {
        field: field.to_string(),
        from: before.and_then(|item| item.fields.get(field)).map(truncate),
        to: new.map(truncate),
    };
    match operation {
        Operation::Save(..) => {
            let fields = plan.changes.iter().map(|(field, new)| change(field, new.as_ref()));
            let schedule = plan.schedule.as_ref().map(|new| Change {
                field: "schedule".into(),
                from: before.and_then(|item| item.schedule.as_ref()).map(Schedule::to_string),
                to: Some(new.to_string()),
            });
            fields.chain(schedule).collect()
        }
        Operation::Submit => vec![Change {
            field: "moderation_state".into(),
            from: before.and_then(|item| item.state.clone()),
            to: Some(model.site.review_state.clone()),
        }],
        Operation::Delete => {
            let fields = before.into_iter().flat_map(|item| item.fields.keys());
            fields.map(|field| change(field, None)).collect()
        }
    }
}
