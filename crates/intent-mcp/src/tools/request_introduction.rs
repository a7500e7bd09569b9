use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use server_kit::{Call, Effect, Tool, ToolError};

use super::introductions;
use crate::{
    backend::Backend,
    embedded::Request,
    introduction::{Introduction, MAX_CONTACT_CHARS, MAX_NOTE_CHARS},
};

pub(super) struct RequestIntroduction;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Input {
    /// From the match.
    subject: String,
    /// From the match, if `discover_matches` was given any.
    #[serde(default)]
    #[schemars(length(max = 20))]
    intent_ids: Vec<String>,
    /// Why they would like to meet. No contact details.
    #[schemars(length(max = MAX_NOTE_CHARS))]
    note: String,
    /// How to reach the person, exactly as they chose to share it. Ask them; never guess.
    #[schemars(length(max = MAX_CONTACT_CHARS))]
    contact: String,
}

impl Tool for RequestIntroduction {
    const NAME: &str = "request_introduction";
    const TITLE: &str = "Ask a match to meet";
    const DESCRIPTION: &str = "Ask one of the person's matches to meet, with a note. Use it when they have chosen whom to ask \
        and what contact to share. Each sees the other's contact only after a yes.";
    const EFFECT: Effect = Effect::Adds { idempotent: true };
    const OPEN_WORLD: bool = true;

    type State = Arc<dyn Backend>;
    type Input = Input;
    type Output = Introduction;

    async fn run(
        backend: &Self::State,
        input: Input,
        call: &Call,
    ) -> Result<Introduction, ToolError> {
        let Input { subject, intent_ids, note, contact } = &input;
        let request = Request { subject, intent_ids, note, contact };
        Ok(introductions(backend)?.request(&call.caller, request).await?)
    }
}
