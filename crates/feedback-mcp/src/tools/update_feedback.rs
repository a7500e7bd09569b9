use schemars::JsonSchema;
use serde::Deserialize;
use server_kit::{Call, Effect, Tool, ToolError};

use crate::{
    inbox::Inbox,
    item::{Item, Status},
    triage::{self, Edit, MAX_NOTE, NoteChange},
};

pub(super) struct UpdateFeedback;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    /// From `send_feedback` or `search_feedback`.
    id: String,
    status: Option<Status>,
    /// Replaces the item's note, if that is yours or you are an admin. The sender can read it.
    #[schemars(length(max = MAX_NOTE))]
    note: Option<String>,
    /// Removes the item's note.
    #[serde(default)]
    clear_note: bool,
}

impl Tool for UpdateFeedback {
    const NAME: &str = "update_feedback";
    const TITLE: &str = "Triage feedback";
    const DESCRIPTION: &str = "Set the triage status or the note of one piece of feedback. Use it \
        when an item has been looked at, fixed or dismissed. The feedback's text never changes.";
    const EFFECT: Effect = Effect::Overwrites { idempotent: true };

    type State = Inbox;
    type Input = Input;
    type Output = Item;

    async fn run(inbox: &Inbox, input: Input, call: &Call) -> Result<Item, ToolError> {
        let refuse = |advice: &str| Err(ToolError::Refused(advice.to_owned()));
        let note = match (&input.note, input.clear_note) {
            (Some(_), true) => return refuse("Give `note` or `clear_note`, not both."),
            (None, false) if input.status.is_none() => {
                return refuse(
                    "There is nothing to change. Give `status`, `note` or `clear_note`.",
                );
            }
            (Some(note), false) => NoteChange::Set(note),
            (None, true) => NoteChange::Clear,
            (None, false) => NoteChange::Keep,
        };
        let edit = Edit { status: input.status, note };
        triage::update(&inbox.database, &call.caller, &input.id, |_| Ok(edit)).await
    }
}
