use schemars::JsonSchema;
use serde::Deserialize;
use server_kit::{Call, Effect, Tool, ToolError};

use crate::{
    content::Kind,
    editor::Editor,
    input::AnnouncementFields,
    plan::{Operation, Request},
    write::{Consent, Outcome},
};

pub(super) struct CreateAnnouncement;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    #[schemars(length(min = 1, max = 255))]
    title: String,
    #[serde(flatten)]
    fields: AnnouncementFields,
    /// From the preview, once the person agrees.
    confirmation: Option<String>,
}

impl Tool for CreateAnnouncement {
    const NAME: &str = "create_announcement";
    const TITLE: &str = "Draft an announcement";
    const DESCRIPTION: &str = "Create a draft announcement as the person. Use it when they want one on the site. It \
        needs 1 to 6 tags. Without `confirmation` it only previews.";
    const EFFECT: Effect = Effect::Adds { idempotent: true };
    const OPEN_WORLD: bool = true;

    type State = Editor;
    type Input = Input;
    type Output = Outcome;

    async fn run(editor: &Editor, input: Input, call: &Call) -> Result<Outcome, ToolError> {
        let operation =
            Operation::Save(input.fields.into_draft(Some(input.title), Vec::new()), Box::default());
        let request = Request { kind: Kind::Announcement, uuid: None, operation };
        let consent = Consent { confirmation: input.confirmation, title: None };
        Ok(editor.write(&call.caller, Self::NAME, request, consent).await?)
    }
}
