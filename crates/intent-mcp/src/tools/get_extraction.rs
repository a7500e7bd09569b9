use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use server_kit::{Call, Effect, Tool, ToolError};

use crate::{backend::Backend, intent::Extraction};

pub(super) struct GetExtraction;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Input {
    job_id: String,
}

impl Tool for GetExtraction {
    const NAME: &str = "get_extraction";
    const TITLE: &str = "Wait for an extraction";
    const DESCRIPTION: &str = "Wait for the result of extract_intent. Use it when that gave a `jobId`, and again while \
        it is `running`.";
    const EFFECT: Effect = Effect::Reads;
    const OPEN_WORLD: bool = true;

    type State = Arc<dyn Backend>;
    type Input = Input;
    type Output = Extraction;

    async fn run(
        backend: &Self::State,
        input: Input,
        call: &Call,
    ) -> Result<Extraction, ToolError> {
        Ok(backend.extraction(call.into(), input.job_id.trim()).await?)
    }

    fn describe(output: &Extraction) -> Option<String> {
        Some(output.to_string())
    }
}
