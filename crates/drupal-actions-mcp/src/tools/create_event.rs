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

pub(super) struct CreateEvent;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    #[schemars(length(min = 1, max = 255))]
    title: String,
    #[serde(flatten)]
    fields: EventFields,
    #[serde(flatten)]
    timing: Timing,
    /// From the preview, once the person agrees.
    confirmation: Option<String>,
}

impl Tool for CreateEvent {
    const NAME: &str = "create_event";
    const TITLE: &str = "Draft an event";
    const DESCRIPTION: &str = "Create a draft event as the person. Use it when they want one on the site. Say when with \
        `start`, `dates` or `recurrence`. Without `confirmation` it only previews.";
    const EFFECT: Effect = Effect::Adds { idempotent: true };
    const OPEN_WORLD: bool = true;

    type State = Editor;
    type Input = Input;
    type Output = Outcome;

    async fn run(editor: &Editor, input: Input, call: &Call) -> Result<Outcome, ToolError> {
        let operation = Operation::Save(
            input.fields.into_draft(Some(input.title), Vec::new()),
            input.timing.into(),
        );
        let request = Request { kind: Kind::Event, uuid: None, operation };
        let consent = Consent { confirmation: input.confirmation, title: None };
        Ok(editor.write(&call.caller, Self::NAME, request, consent).await?)
    }
}
