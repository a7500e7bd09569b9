use server_kit::{Call, Effect, Tool, ToolError};

use super::{Service, context};
use crate::{backend::Filter, intent::Matches};

pub(super) struct DiscoverMatches;

impl Tool for DiscoverMatches {
    const NAME: &str = "discover_matches";
    const TITLE: &str = "Find people who match";
    const DESCRIPTION: &str = "Find people whose intents fit the person's own, each with a reason and a score. Use it \
        after they have saved an intent.";
    const EFFECT: Effect = Effect::Reads;
    const OPEN_WORLD: bool = true;

    type State = Service;
    type Input = Filter;
    type Output = Matches;

    async fn run(backend: &Service, input: Filter, call: &Call) -> Result<Matches, ToolError> {
        Ok(backend.matches(context(call), input).await?)
    }
}
