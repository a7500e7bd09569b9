use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use server_kit::{Call, Effect, Tool, ToolError};
use store::Owner;

use crate::{
    db::{QuestionFilter, StatusFilter},
    model::{Question, Stage, Status},
    services::Services,
};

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

#[derive(Serialize, JsonSchema)]
struct Summary {
    question_id: String,
    /// Its first 300 characters.
    question: String,
    status: Status,
    #[schemars(with = "String")]
    asked_at: jiff::Timestamp,
    session_id: Option<String>,
    permalink: Option<String>,
    /// The response that is being confirmed, or was.
    message_ts: Option<String>,
    /// Your interpretation of it, or your assumption.
    outcome: Option<String>,
    /// How many came after it ended, if any. `check_responses` has them, and the current number.
    later_replies: Option<usize>,
}

impl Tool for ListQuestions {
    const NAME: &str = "list_questions";
    const TITLE: &str = "List your questions";
    const DESCRIPTION: &str = "List your questions, newest first. Use it to recover the ids of open ones after an \
        interruption.";
    const EFFECT: Effect = Effect::Reads;
    const OPEN_WORLD: bool = true;

    type State = Services;
    type Input = Input;
    type Output = Output;

    async fn run(services: &Services, input: Input, call: &Call) -> Result<Output, ToolError> {
        let filter = QuestionFilter {
            status: match input.status {
                Some(StatusArgument::Open) | None => StatusFilter::Open,
                Some(StatusArgument::Answered) => StatusFilter::Only(Status::Answered),
                Some(StatusArgument::Assumed) => StatusFilter::Only(Status::Assumed),
                Some(StatusArgument::Unanswered) => StatusFilter::Only(Status::Unanswered),
                Some(StatusArgument::All) => StatusFilter::Any,
            },
            session: input.session_id,
            created_since: None,
            before_id: input.cursor.as_deref().map(parse_cursor).transpose()?,
        };
        let owner = Owner::of(&call.caller);
        let page = services.lister.list(&owner, &filter, input.limit.unwrap_or(20)).await?;
        let last = page.questions.last().filter(|_| page.has_more);
        Ok(Output {
            next_cursor: last.map(|question| question.id.clone()),
            message: (!page.warnings.is_empty()).then(|| page.warnings.join(" ")),
            questions: page.questions.into_iter().map(summarize).collect(),
        })
    }
}

/// Returns the question id that a cursor is.
fn parse_cursor(cursor: &str) -> Result<String, ToolError> {
    let refusal = "`cursor` is not a `next_cursor` of this tool. Start without one.";
    let id =
        uuid::Uuid::try_parse(cursor.trim()).map_err(|_| ToolError::Refused(refusal.into()))?;
    Ok(id.to_string())
}

fn summarize(question: Question) -> Summary {
    let (message_ts, outcome) = match &question.progress.stage {
        Stage::Confirming(confirmation) | Stage::Answered(confirmation) => {
            (Some(confirmation.answer.ts.to_string()), Some(confirmation.interpretation.clone()))
        }
        Stage::Closed { assumption, .. } => (None, assumption.clone()),
        Stage::Open | Stage::Corrected(..) => (None, None),
    };
    Summary {
        question: format!("{:.300}", question.content.question),
        status: question.status(),
        asked_at: question.created_at.to_jiff(),
        permalink: question.progress.posts.first().map(|post| post.permalink.clone()),
        message_ts,
        outcome,
        later_replies: Some(question.progress.later_replies).filter(|&count| count > 0),
        question_id: question.id,
        session_id: question.session,
    }
}
