use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use server_kit::{Call, Effect, Tool, ToolError};

use crate::{
    analysis::{Requeued, requeue},
    inbox::Inbox,
};

pub(super) struct ReanalyseFeedback;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    /// Only this item. Without it, every item that you can see.
    id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Output {
    queued: usize,
    /// True when more items qualify than one call queues.
    more: bool,
    /// The model that will analyse them, or `built-in`.
    analyser: String,
    message: &'static str,
}

impl Tool for ReanalyseFeedback {
    const NAME: &str = "reanalyse_feedback";
    const TITLE: &str = "Analyse feedback again";
    const DESCRIPTION: &str = "Queue feedback for a new analysis. Use it after analyses have \
        failed, or after the operator has set or changed the model. It takes only failed items and \
        those that the current model has not analysed. An old analysis stays until a new one succeeds.";
    const EFFECT: Effect = Effect::Overwrites { idempotent: false };

    type State = Inbox;
    type Input = Input;
    type Output = Output;

    async fn run(inbox: &Inbox, input: Input, call: &Call) -> Result<Output, ToolError> {
        let Requeued { count, more } =
            requeue(&inbox.database, &inbox.worker, &call.caller, input.id.as_deref()).await?;
        let message = match (count, more) {
            (0, _) => "Nothing was queued: no analysis has failed, and no other model is set.",
            (_, true) => "Queued. Call again for the rest.",
            (_, false) => "Queued. Follow `analysis_status` with search_feedback.",
        };
        let analyser = inbox.worker.job().analyser.name().to_owned();
        Ok(Output { queued: count, more, analyser, message })
    }
}
