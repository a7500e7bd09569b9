//! The MCP tools, one to a file.

mod add_reaction;
mod check_responses;
mod configure_session;
mod confirm_response;
mod get_response_stats;
mod list_questions;
mod mark_no_response;
mod request_clarification;
mod send_question;

use std::sync::Arc;

use server_kit::{ToolError, Toolbox};
use store::Sql;

use crate::{
    desk::{Desk, Error},
    slack::{SlackError, Ts},
};

pub(crate) fn toolbox(desk: Arc<Desk>) -> anyhow::Result<Toolbox<Desk>> {
    Toolbox::new(crate::BLUEPRINT.namespace, desk)
        .with::<send_question::SendQuestion>()?
        .with::<check_responses::CheckResponses>()?
        .with::<confirm_response::ConfirmResponse>()?
        .with::<request_clarification::RequestClarification>()?
        .with::<mark_no_response::MarkNoResponse>()?
        .with::<add_reaction::AddReaction>()?
        .with::<configure_session::ConfigureSession>()?
        .with::<list_questions::ListQuestions>()?
        .with::<get_response_stats::GetResponseStats>()
}

fn timestamp(argument: &str, text: &str) -> Result<Ts, ToolError> {
    text.parse().map_err(|expected| ToolError::Refused(format!("`{argument}` must be {expected}.")))
}

fn in_session(id: Option<&str>) -> Sql {
    id.map(|id| Sql::new("AND session = ?").bind(id.trim())).unwrap_or_default()
}

impl From<Error> for ToolError {
    fn from(error: Error) -> Self {
        match error {
            Error::Slack(SlackError::Database(cause)) => cause.into(),
            Error::Slack(unknown @ SlackError::OutcomeUnknown(_)) => {
                Self::OutcomeUnknown(unknown.to_string())
            }
            other => Self::Refused(other.to_string()),
        }
    }
}
