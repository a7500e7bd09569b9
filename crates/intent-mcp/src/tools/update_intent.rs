use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use server_kit::{Call, Effect, Tool, ToolError};

use crate::{
    backend::{Backend, Change, parse_id},
    intent::Intent,
    submission::MAX_PAYLOAD_CHARS,
};

pub(super) struct UpdateIntent;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    id: String,
    /// The new text, saved word for word.
    #[schemars(length(max = MAX_PAYLOAD_CHARS))]
    payload: Option<String>,
    /// True keeps it from everyone else.
    incognito: Option<bool>,
}

impl Tool for UpdateIntent {
    const NAME: &str = "update_intent";
    const TITLE: &str = "Change an intent";
    const DESCRIPTION: &str =
        "Reword one of the person's intents, or hide or show it. Use it when they correct one.";
    const EFFECT: Effect = Effect::Overwrites { idempotent: true };
    const OPEN_WORLD: bool = true;

    type State = Arc<dyn Backend>;
    type Input = Input;
    type Output = Intent;

    async fn run(backend: &Self::State, input: Input, call: &Call) -> Result<Intent, ToolError> {
        if input.payload.is_none() && input.incognito.is_none() {
            return Err(ToolError::Refused("Give `payload`, `incognito` or both.".into()));
        }
        let change = Change {
            payload: input.payload.map(|text| text.trim().to_owned()),
            incognito: input.incognito,
        };
        Ok(backend.update(call.into(), &parse_id(&input.id)?, change).await?)
    }
}
