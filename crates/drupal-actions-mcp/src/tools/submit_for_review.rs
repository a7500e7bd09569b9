use schemars::JsonSchema;
use serde::Deserialize;
use server_kit::{Call, Effect, Tool, ToolError};

use crate::{
    content::Kind,
    editor::Editor,
    plan::{Operation, Request},
    write::{Consent, Outcome},
};

pub(super) struct SubmitForReview;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    uuid: String,
    /// From the preview, once the person agrees.
    confirmation: Option<String>,
}

impl Tool for SubmitForReview {
    const NAME: &str = "submit_for_review";
    const TITLE: &str = "Submit for review";
    const DESCRIPTION: &str = "Ask staff to review and publish a draft announcement or event. Use it when the person \
        says that it is ready. Without `confirmation` it only previews.";
    const EFFECT: Effect = Effect::Overwrites { idempotent: true };
    const OPEN_WORLD: bool = true;

    type State = Editor;
    type Input = Input;
    type Output = Outcome;

    async fn run(editor: &Editor, input: Input, call: &Call) -> Result<Outcome, ToolError> {
        let request = Request {
            kind: Kind::Announcement,
            uuid: Some(input.uuid),
            operation: Operation::Submit,
        };
        let consent = Consent { confirmation: input.confirmation, title: None };
        Ok(editor.write(&call.caller, Self::NAME, request, consent).await?)
    }
}
