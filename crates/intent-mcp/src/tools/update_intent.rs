use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use server_kit::{Call, Effect, Tool, ToolError};

use crate::{
    backend::{Backend, Change, parse_id},
    intent::{Intent, Stance},
    submission::{MAX_COUNTERPART_CHARS, MAX_PAYLOAD_CHARS, non_blank},
};

pub(super) struct UpdateIntent;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    id: String,
    /// The new text, saved word for word. It clears the old stance and counterpart.
    #[schemars(length(max = MAX_PAYLOAD_CHARS))]
    payload: Option<String>,
    stance: Option<Stance>,
    /// What a person who fits would say.
    #[schemars(length(max = MAX_COUNTERPART_CHARS))]
    counterpart: Option<String>,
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
        let change = Change {
            payload: non_blank(input.payload),
            stance: input.stance,
            counterpart: non_blank(input.counterpart),
            incognito: input.incognito,
        };
        if change == Change::default() {
            return Err(ToolError::Refused(
                "Give `payload`, `incognito`, `stance` or `counterpart`.".into(),
            ));
        }
        Ok(backend.update(call.into(), &parse_id(&input.id)?, change).await?)
    }
}
