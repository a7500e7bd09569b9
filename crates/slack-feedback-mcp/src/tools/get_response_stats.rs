use std::cmp::Reverse;

use futures::future::join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use server_kit::{Call, Effect, Tool, ToolError};
use store::Owner;

use crate::{
    db::{AnswerCount, QuestionFilter},
    model::Status,
    services::Services,
};

const MAX_RESPONDERS: usize = 20;

pub(super) struct GetResponseStats;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    session_id: Option<String>,
    /// From this time on: `2026-03-01`, `today`, or an age such as `7d`. UTC.
    since: Option<String>,
}

#[derive(Default, Serialize, JsonSchema)]
pub(super) struct Output {
    asked: i64,
    /// With those that are being confirmed.
    open: i64,
    answered: i64,
    assumed: i64,
    unanswered: i64,
    /// From the question to its confirmed answer.
    median_seconds: Option<i64>,
    /// Who gave the confirmed answers; the 20 who gave most.
    responders: Vec<Responder>,
}

#[derive(Serialize, JsonSchema)]
struct Responder {
    user: String,
    user_name: Option<String>,
    answered: i64,
    average_seconds: i64,
}

impl Tool for GetResponseStats {
    const NAME: &str = "get_response_stats";
    const TITLE: &str = "Get response statistics";
    const DESCRIPTION: &str = "Count how your questions ended, how long answers took, and who gave them. Use it to \
        choose whom to ask and how long to wait.";
    const EFFECT: Effect = Effect::Reads;
    const OPEN_WORLD: bool = true;

    type State = Services;
    type Input = Input;
    type Output = Output;

    async fn run(services: &Services, input: Input, call: &Call) -> Result<Output, ToolError> {
        let since = input
            .since
            .as_deref()
            .map(dates::parse_period)
            .transpose()
            .map_err(ToolError::Refused)?;
        let filter = QuestionFilter {
            session: input.session_id,
            created_since: since.map(|period| period.start.into()),
            ..QuestionFilter::default()
        };
        let (stats, owner) = (&services.stats, Owner::of(&call.caller));

        let mut output = Output::default();
        for (status, count) in stats.count_by_status(&owner, &filter).await? {
            output.asked += count;
            match status {
                Status::Open | Status::Confirming => output.open += count,
                Status::Answered => output.answered += count,
                Status::Assumed => output.assumed += count,
                Status::Unanswered => output.unanswered += count,
            }
        }
        output.median_seconds =
            stats.median_answer_seconds(&owner, &filter, output.answered).await?;

        let mut answers = stats.answers_by_user(&owner, &filter).await?;
        answers.sort_by_key(|answers| Reverse(answers.count));
        answers.truncate(MAX_RESPONDERS);
        let with_name = async |AnswerCount { user, count, average_seconds }| Responder {
            user_name: services.directory.user_name(&user).await,
            user,
            answered: count,
            average_seconds,
        };
        output.responders = join_all(answers.into_iter().map(with_name)).await;
        Ok(output)
    }
}
