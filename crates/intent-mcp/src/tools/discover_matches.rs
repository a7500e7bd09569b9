use std::sync::Arc;

use server_kit::{Call, Effect, Tool, ToolError};

use crate::{
    backend::{Backend, Filter},
    intent::Matches,
};

pub(super) struct DiscoverMatches;

impl Tool for DiscoverMatches {
    const NAME: &str = "discover_matches";
    const TITLE: &str = "Find people who match";
    const DESCRIPTION: &str = "Find people whose intents fit the person's own, each with a reason and a score. Use it \
        after they have saved an intent.";
    const EFFECT: Effect = Effect::Reads;
    const OPEN_WORLD: bool = true;

    type State = Arc<dyn Backend>;
    type Input = Filter;
    type Output = Matches;

    async fn run(backend: &Self::State, input: Filter, call: &Call) -> Result<Matches, ToolError> {
        Ok(backend.matches(call.into(), input).await?)
    }
}
