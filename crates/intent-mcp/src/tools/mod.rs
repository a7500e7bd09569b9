//! The MCP tools, one to a file.

mod archive_intent;
mod discover_matches;
mod extract_intent;
mod get_extraction;
mod list_intents;
mod update_intent;

use std::sync::Arc;

use server_kit::{Call, ToolError, Toolbox};

use crate::backend::{Backend, Error, RequestContext};

type Service = Arc<dyn Backend>;

pub(crate) fn toolbox(backend: Service) -> anyhow::Result<Toolbox<Service>> {
    Toolbox::new(crate::BLUEPRINT.namespace, Arc::new(backend))
        .with::<extract_intent::ExtractIntent>()?
        .with::<get_extraction::GetExtraction>()?
        .with::<discover_matches::DiscoverMatches>()?
        .with::<list_intents::ListIntents>()?
        .with::<update_intent::UpdateIntent>()?
        .with::<archive_intent::ArchiveIntent>()
}

fn context(call: &Call) -> RequestContext<'_> {
    RequestContext { caller: &call.caller, headers: &call.headers }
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
