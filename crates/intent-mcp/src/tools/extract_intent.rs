use std::sync::Arc;

use server_kit::{Call, Effect, Tool, ToolError};

use crate::{backend::Backend, intent::Extraction, submission::Arguments};

pub(super) struct ExtractIntent;

impl Tool for ExtractIntent {
    const NAME: &str = "extract_intent";
    const TITLE: &str = "Save what someone is looking for";
    const DESCRIPTION: &str = "Find what the person wants, offers or is exploring with others, and save it as intents \
        that other people can match. Use it when they want to be found or to find someone. Give \
        your own reading in `intents`, each with its stance and counterpart, which match far better. \
        Tell them who can see each.";
    const EFFECT: Effect = Effect::Adds { idempotent: false };
    const OPEN_WORLD: bool = true;

    type State = Arc<dyn Backend>;
    type Input = Arguments;
    type Output = Extraction;

    async fn run(
        backend: &Self::State,
        input: Arguments,
        call: &Call,
    ) -> Result<Extraction, ToolError> {
        Ok(backend
            .extract(call.into(), input.into_submission(backend.max_text_chars()).await?)
            .await?)
    }

    fn describe(output: &Extraction) -> Option<String> {
        Some(output.to_string())
    }
}
