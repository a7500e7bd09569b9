use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use server_kit::{Call, Effect, Tool, ToolError};

use crate::{
    backend::{Backend, Page},
    intent::Listing,
};

pub(super) struct ListIntents;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    /// List the archived ones instead.
    #[serde(default)]
    archived: bool,
    #[serde(flatten)]
    page: Page,
}

impl Tool for ListIntents {
    const NAME: &str = "list_intents";
    const TITLE: &str = "List your intents";
    const DESCRIPTION: &str = "List the person's own intents, newest first, with who can see each. Use it to review \
        them, or to find an id.";
    const EFFECT: Effect = Effect::Reads;
    const OPEN_WORLD: bool = true;

    type State = Arc<dyn Backend>;
    type Input = Input;
    type Output = Listing;

    async fn run(backend: &Self::State, input: Input, call: &Call) -> Result<Listing, ToolError> {
        Ok(backend.list(call.into(), input.archived, input.page).await?)
    }

    fn describe(output: &Listing) -> Option<String> {
        Some(output.to_string())
    }
}
