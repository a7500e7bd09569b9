use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use server_kit::{Call, Effect, Tool, ToolError};

use super::introductions;
use crate::{backend::Backend, introduction::Dismissal};

pub(super) struct DismissMatch;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Input {
    /// From the match.
    subject: String,
    /// From the match, if `discover_matches` was given any.
    #[serde(default)]
    #[schemars(length(max = 20))]
    intent_ids: Vec<String>,
    /// Bring them back instead.
    #[serde(default)]
    restore: bool,
}

impl Tool for DismissMatch {
    const NAME: &str = "dismiss_match";
    const TITLE: &str = "Dismiss a match";
    const DESCRIPTION: &str = "Keep someone out of the person's matches and introductions, without telling them. Use it when \
        the person is not interested. It also withdraws an unanswered request to them.";
    const EFFECT: Effect = Effect::Overwrites { idempotent: true };
    const OPEN_WORLD: bool = true;

    type State = Arc<dyn Backend>;
    type Input = Input;
    type Output = Dismissal;

    async fn run(backend: &Self::State, input: Input, call: &Call) -> Result<Dismissal, ToolError> {
        let (introductions, caller) = (introductions(backend)?, &call.caller);
        Ok(if input.restore {
            introductions.restore(caller, &input.subject).await?
        } else {
            introductions.dismiss(caller, &input.subject, &input.intent_ids).await?
        })
    }
}
