//! Preparing a call that an `ask` rule has held, or that previews one.

use axum::http::HeaderMap;
use identity::Caller;
use wire::RawObject;

use super::{Call, Origin, Preparation, PrepareError, PreparedCall, Reach, Refusal, prepare};
use crate::{
    audit::{Entry, Outcome},
    policy::{Kind, Terms},
    protocol::ToolName,
    snapshot::Snapshot,
};

/// Prepares a call of `tool`, by its canonical name. Returns `None` if a rule asks for an approval
/// whose terms `satisfies` does not accept.
pub(crate) async fn prepare_held(
    snapshot: &Snapshot,
    caller: &Caller,
    headers: &HeaderMap,
    tool: &ToolName,
    satisfies: &(dyn Fn(&Terms) -> bool + Sync),
    params: &mut RawObject,
    audit: &mut Entry,
) -> Result<Option<PreparedCall>, Refusal> {
    let upstream = snapshot.upstream(tool.namespace()).ok_or_else(|| not_offered(tool))?;
    let origin = Origin::Approval { tool, satisfies };
    let call = Call {
        caller,
        headers,
        upstream,
        kind: Kind::Tool,
        name: tool.local(),
        origin,
        reach: Reach::default(),
    };
    match prepare(snapshot, call, params, audit).await {
        Ok(Preparation::Ready(prepared)) => Ok(Some(prepared)),
        Ok(Preparation::NeedsApproval(_)) => Ok(None),
        Err(PrepareError::NoCatalog | PrepareError::NotOffered) => Err(not_offered(tool)),
        Err(PrepareError::Refused(refusal)) => Err(refusal),
    }
}

pub(crate) fn not_offered(tool: &ToolName) -> Refusal {
    Refusal::advice(
        Outcome::NotFound,
        format!("No server offers `{tool}` now, so nothing was run."),
    )
}
