use schemars::JsonSchema;
use serde::Deserialize;
use server_kit::{Call, Effect, Tool, ToolError};

use super::Selection;
use crate::{content::item::Kind, editor::Editor, view::Listing};

pub(super) struct GetMyEvents;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    #[serde(flatten)]
    selection: Selection,
}

impl Tool for GetMyEvents {
    const NAME: &str = "get_my_events";
    const TITLE: &str = "List your events";
    const DESCRIPTION: &str = "List the person's events, drafts included, newest first. Use it to find a uuid or see \
        where one stands.";
    const EFFECT: Effect = Effect::Reads;
    const OPEN_WORLD: bool = true;

    type State = Editor;
    type Input = Input;
    type Output = Listing;

    async fn run(editor: &Editor, input: Input, call: &Call) -> Result<Listing, ToolError> {
        input.selection.list(editor, call, Self::NAME, Kind::Event).await
    }
}
