use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use server_kit::{Call, Effect, Tool, ToolError};

use crate::{
    backend::{Backend, parse_id},
    intent::Intent,
};

pub(super) struct ArchiveIntent;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    id: String,
    /// Bring an archived one back instead.
    #[serde(default)]
    restore: bool,
}

impl Tool for ArchiveIntent {
    const NAME: &str = "archive_intent";
    const TITLE: &str = "Archive an intent";
    const DESCRIPTION: &str =
        "Take one of the person's intents out of matching. Use it when they no longer want that.";
    const EFFECT: Effect = Effect::Overwrites { idempotent: true };
    const OPEN_WORLD: bool = true;

    type State = Arc<dyn Backend>;
    type Input = Input;
    type Output = Intent;

    async fn run(backend: &Self::State, input: Input, call: &Call) -> Result<Intent, ToolError> {
        Ok(backend.set_archived(call.into(), &parse_id(&input.id)?, !input.restore).await?)
    }
}
