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

pub(super) struct UpdateAnnouncement;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    uuid: String,
    #[schemars(length(max = 255))]
    title: Option<String>,
    #[serde(flatten)]
    fields: AnnouncementFields,
    /// Names of the arguments above whose fields to empty.
    #[serde(default)]
    clear: Vec<String>,
    /// From the preview, once the person agrees.
    confirmation: Option<String>,
}

impl Tool for UpdateAnnouncement {
    const NAME: &str = "update_announcement";
    const TITLE: &str = "Edit an announcement";
    const DESCRIPTION: &str = "Change the given fields of an announcement; a list is replaced whole. Use it for the \
        person's own. Published text stays until staff publish the edit. Without `confirmation` \
        it only previews.";
    const EFFECT: Effect = Effect::Overwrites { idempotent: true };
    const OPEN_WORLD: bool = true;

    type State = Editor;
    type Input = Input;
    type Output = Outcome;

    async fn run(editor: &Editor, input: Input, call: &Call) -> Result<Outcome, ToolError> {
        let operation =
            Operation::Save(input.fields.into_draft(input.title, input.clear), Box::default());
        let request = Request { kind: Kind::Announcement, uuid: Some(input.uuid), operation };
        let consent = Consent { confirmation: input.confirmation, title: None };
        Ok(editor.write(&call.caller, Self::NAME, request, consent).await?)
    }
}
