use schemars::JsonSchema;
use serde::Deserialize;
use server_kit::{Call, Effect, Tool, ToolError};

use crate::{
    content::Kind,
    editor::Editor,
    plan::{Operation, Request},
    write::{Consent, Outcome},
};

pub(super) struct DeleteAnnouncement;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    uuid: String,
    /// From the preview, once the person agrees.
    confirmation: Option<String>,
    /// If it is published: its title, as the person types it.
    confirm_title: Option<String>,
}

impl Tool for DeleteAnnouncement {
    const NAME: &str = "delete_announcement";
    const TITLE: &str = "Delete an announcement";
    const DESCRIPTION: &str = "Delete an announcement for good. Use it only when the person asks. Without \
        `confirmation` it only previews.";
    const EFFECT: Effect = Effect::Overwrites { idempotent: true };
    const OPEN_WORLD: bool = true;

    type State = Editor;
    type Input = Input;
    type Output = Outcome;

    async fn run(editor: &Editor, input: Input, call: &Call) -> Result<Outcome, ToolError> {
        let request = Request {
            kind: Kind::Announcement,
            uuid: Some(input.uuid),
            operation: Operation::Delete,
        };
        let consent = Consent { confirmation: input.confirmation, title: input.confirm_title };
        Ok(editor.write(&call.caller, Self::NAME, request, consent).await?)
    }
}
