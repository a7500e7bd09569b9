use schemars::JsonSchema;
use serde::Deserialize;
use server_kit::{Call, Effect, Tool, ToolError};

use super::in_session;
use crate::{desk::Desk, workflow::list::Stats};

pub(super) struct GetResponseStats;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    session_id: Option<String>,
    /// From this time on: `2026-03-01`, `today`, or an age such as `7d`. UTC.
    since: Option<String>,
}

impl Tool for GetResponseStats {
    const NAME: &str = "get_response_stats";
    const TITLE: &str = "Get response statistics";
    const DESCRIPTION: &str = "Count how your questions ended, how long answers took, and who gave them. Use it to \
        choose whom to ask and how long to wait.";
    const EFFECT: Effect = Effect::Reads;
    const OPEN_WORLD: bool = true;

    type State = Desk;
    type Input = Input;
    type Output = Stats;

    async fn run(desk: &Desk, input: Input, call: &Call) -> Result<Stats, ToolError> {
        let since = input
            .since
            .as_deref()
            .map(dates::parse_period)
            .transpose()
            .map_err(ToolError::Refused)?;
        let filter = in_session(input.session_id.as_deref())
            .push("AND created_at >= ?")
            .bind(since.map_or(0, |period| period.start.as_millisecond()));
        Ok(desk.stats(&call.caller, filter).await?)
    }
}
