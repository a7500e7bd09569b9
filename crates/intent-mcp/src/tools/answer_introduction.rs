use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use server_kit::{Call, Effect, Tool, ToolError};

use super::introductions;
use crate::{
    backend::Backend,
    introduction::{Introduction, MAX_CONTACT_CHARS},
};

pub(super) struct AnswerIntroduction;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Input {
    id: String,
    accept: bool,
    /// To accept: how to reach the person, exactly as they chose to share it.
    #[schemars(length(max = MAX_CONTACT_CHARS))]
    contact: Option<String>,
}

impl Tool for AnswerIntroduction {
    const NAME: &str = "answer_introduction";
    const TITLE: &str = "Accept or decline an introduction";
    const DESCRIPTION: &str = "Accept or decline someone's request to meet. Use it only on the person's own word. Accepting \
        exchanges contacts for good. The asker is not told of a decline.";
    const EFFECT: Effect = Effect::Overwrites { idempotent: true };
    const OPEN_WORLD: bool = true;

    type State = Arc<dyn Backend>;
    type Input = Input;
    type Output = Introduction;

    async fn run(
        backend: &Self::State,
        input: Input,
        call: &Call,
    ) -> Result<Introduction, ToolError> {
        let contact = input.accept.then(|| input.contact.as_deref().unwrap_or_default());
        Ok(introductions(backend)?.answer(&call.caller, &input.id, contact).await?)
    }
}
