use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use server_kit::{Call, Effect, Tool, ToolError};
use store::Sql;

use super::in_session;
use crate::{desk::Desk, workflow::list::Summary};

/// A list of open questions also tells of later replies to those asked so recently, in milliseconds.
const RECENT: i64 = 86_400_000;

pub(super) struct ListQuestions;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum StatusArgument {
    Open,
    Answered,
    Assumed,
    Unanswered,
    All,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Input {
    /// `open` by default, which includes those that are being confirmed.
    status: Option<StatusArgument>,
    session_id: Option<String>,
    /// 20 by default.
    #[schemars(range(min = 1, max = 50))]
    limit: Option<u8>,
    /// The `next_cursor` of the previous page.
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Output {
    questions: Vec<Summary>,
    next_cursor: Option<String>,
    /// Which of your newest ended questions have later replies.
    message: Option<String>,
}

impl Tool for ListQuestions {
    const NAME: &str = "list_questions";
    const TITLE: &str = "List your questions";
    const DESCRIPTION: &str = "List your questions, newest first. Use it to recover the ids of open ones after an \
        interruption.";
    const EFFECT: Effect = Effect::Reads;
    const OPEN_WORLD: bool = true;

    type State = Desk;
    type Input = Input;
    type Output = Output;

    async fn run(desk: &Desk, input: Input, call: &Call) -> Result<Output, ToolError> {
        let which = input.status.unwrap_or(StatusArgument::Open);
        let mut filter = in_session(input.session_id.as_deref()).push(match which {
            StatusArgument::Open => "AND status IN ('open', 'confirming')",
            StatusArgument::Answered => "AND status = 'answered'",
            StatusArgument::Assumed => "AND status = 'assumed'",
            StatusArgument::Unanswered => "AND status = 'unanswered'",
            StatusArgument::All => "",
        });
        if let Some(cursor) = &input.cursor {
            let refusal = |_| {
                ToolError::Refused(
                    "`cursor` is not a `next_cursor` of this tool. Start without one.".into(),
                )
            };
            filter = filter.append(
                Sql::new("AND id < ?")
                    .bind(&uuid::Uuid::try_parse(cursor.trim()).map_err(refusal)?.to_string()),
            );
        }
        let surveyed = match which {
            StatusArgument::Open => in_session(input.session_id.as_deref())
                .push("AND created_at > ?")
                .bind(desk.clock.now() - RECENT),
            _ => filter.clone(),
        };
        let message = desk.survey_later_replies(&call.caller, surveyed).await?;
        let limit = input.limit.unwrap_or(20);
        let mut questions = desk.list(&call.caller, filter, i64::from(limit) + 1).await?;
        let has_more = questions.len() > limit.into();
        questions.truncate(limit.into());
        let next_cursor =
            questions.last().filter(|_| has_more).map(|last| last.question_id.clone());
        Ok(Output { questions, next_cursor, message })
    }
}
