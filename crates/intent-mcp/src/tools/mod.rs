//! The MCP tools, one to a file.

mod answer_introduction;
mod archive_intent;
mod discover_matches;
mod dismiss_match;
mod extract_intent;
mod get_extraction;
mod list_intents;
mod list_introductions;
mod request_introduction;
mod update_intent;

use std::sync::Arc;

use server_kit::{Call, ToolError, Toolbox};

use crate::{
    backend::{Backend, RequestContext},
    embedded::Introductions,
    error::Error,
};

pub(crate) const NAMESPACE: &str = "intent";

pub(crate) fn toolbox(backend: Arc<dyn Backend>) -> anyhow::Result<Toolbox<Arc<dyn Backend>>> {
    let has_introductions = backend.introductions().is_some();
    let toolbox = Toolbox::new(NAMESPACE, Arc::new(backend))
        .with::<extract_intent::ExtractIntent>()?
        .with::<get_extraction::GetExtraction>()?
        .with::<discover_matches::DiscoverMatches>()?
        .with::<list_intents::ListIntents>()?
        .with::<update_intent::UpdateIntent>()?
        .with::<archive_intent::ArchiveIntent>()?;
    if !has_introductions {
        return Ok(toolbox);
    }
    toolbox
        .with::<request_introduction::RequestIntroduction>()?
        .with::<answer_introduction::AnswerIntroduction>()?
        .with::<list_introductions::ListIntroductions>()?
        .with::<dismiss_match::DismissMatch>()
}

fn introductions(backend: &Arc<dyn Backend>) -> Result<&Introductions, ToolError> {
    backend
        .introductions()
        .ok_or_else(|| ToolError::Refused("This server keeps no introductions.".into()))
}

impl<'a> From<&'a Call> for RequestContext<'a> {
    fn from(call: &'a Call) -> Self {
        Self { caller: &call.caller, headers: &call.headers }
    }
}

impl From<Error> for ToolError {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(advice) => Self::Refused(advice),
            Error::SignIn(advice) => Self::SignIn(advice),
            Error::OutcomeUnknown(advice) => Self::OutcomeUnknown(advice),
            Error::Database(cause) => cause.into(),
            Error::Task(cause) => Self::Internal(cause.into()),
        }
    }
}
