use schemars::JsonSchema;
use serde::Deserialize;
use server_kit::{Call, Effect, Tool, ToolError};

use crate::{
    content::Kind,
    editor::Editor,
    input::EventFields,
    plan::{Operation, Request},
    schedule::Timing,
    write::{Consent, Outcome},
};

pub(super) struct UpdateEvent;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    uuid: String,
    #[schemars(length(max = 255))]
    title: Option<String>,
    #[serde(flatten)]
    fields: EventFields,
    #[serde(flatten)]
    timing: Timing,
    /// Names of the arguments above whose fields to empty.
    #[serde(default)]
    clear: Vec<String>,
    /// From the preview, once the person agrees.
    confirmation: Option<String>,
}

impl Tool for UpdateEvent {
    const NAME: &str = "update_event";
    const TITLE: &str = "Edit an event";
    const DESCRIPTION: &str = "Change the given fields of an event; a list is replaced whole. Use it for the person's \
        own. Published text stays until staff publish the edit. Without `confirmation` it only \
        previews.";
    const EFFECT: Effect = Effect::Overwrites { idempotent: true };
    const OPEN_WORLD: bool = true;

    type State = Editor;
    type Input = Input;
    type Output = Outcome;

    async fn run(editor: &Editor, input: Input, call: &Call) -> Result<Outcome, ToolError> {
        let operation =
            Operation::Save(input.fields.into_draft(input.title, input.clear), input.timing.into());
        let request = Request { kind: Kind::Event, uuid: Some(input.uuid), operation };
        let consent = Consent { confirmation: input.confirmation, title: None };
        Ok(editor.write(&call.caller, Self::NAME, request, consent).await?)
    }
}
