//! The ways to an approval: a call that an `ask` rule holds back, and the gateway's own two tools.

use std::time::Duration;

use approval::State;
use axum::response::Response;
use serde::Deserialize;
use serde_json::json;
use wire::raw;

use super::{
    approval_tools::{AWAIT_SCHEMA, CANCEL_TOOL},
    approval_wait::{ELICITATION_KEY, LONGEST_WAIT, WaitMode, await_decision},
    context::RequestContext,
    incoming::Envelope,
    url_elicitation,
};
use crate::{
    approvals::{Approval, ClientNames, HeldCall, Requested},
    audit::Outcome,
    call::{Preparation, PreparedCall, Refusal, advice_result, not_offered, prepare_held},
    protocol::ToolName,
};

#[derive(Deserialize)]
struct OwnArguments {
    approval_id: String,
    wait_seconds: Option<u64>,
}

/// What becomes of a tool call once its approvals have been looked at.
pub(super) enum Next {
    Send(PreparedCall),
    Follow(Box<Approval>, WaitMode),
}

/// Whether a call that the rules allow may have been held before they did.
pub(super) fn may_have_approval(ctx: &RequestContext, method: &str) -> bool {
    method == "tools/call"
        && ctx.entry.tool().is_some_and(|tool| ctx.gateway.approvals.has_untold(tool))
}

/// Finds or makes the approval of a call that needs one, or that has one already.
pub(super) async fn next_step(
    ctx: &mut RequestContext,
    envelope: &mut Envelope,
    preparation: Preparation,
) -> Result<Next, Refusal> {
    ctx.audit_caller(Some(envelope));
    let tool = ctx.entry.tool().unwrap_or_default().parse::<ToolName>();
    let tool = tool.map_err(|error| Refusal::invalid_params(error.to_string()))?;
    let is_asked = matches!(preparation, Preparation::NeedsApproval(_));
    let client = if is_asked { describe_client(ctx).await? } else { None };
    let call_id = envelope.meta.text(wire::CALL_ID_META);
    let call = HeldCall {
        caller: &ctx.caller,
        headers: &ctx.headers,
        client: client.as_deref().map(|shown| ClientNames { own: ctx.entry.client(), shown }),
        call_id: call_id.as_deref(),
        tool: &tool,
        arguments: envelope.params.get("arguments"),
    };
    let approvals = &ctx.gateway.approvals;
    if let Some((id, shown)) = url_elicitation::repeated(&envelope.params, ELICITATION_KEY) {
        let approval =
            approvals.get(&id).await?.filter(|approval| approval.fingerprint == call.fingerprint());
        let approval = approval.ok_or_else(|| {
            let text = "That approval is not for this caller, tool and arguments, so nothing was run. \
                        Make the call afresh to ask for a new one.";
            Refusal::advice(Outcome::Denied, text.into())
        })?;
        let wait = if shown { LONGEST_WAIT } else { Duration::ZERO };
        return Ok(Next::Follow(approval.into(), WaitMode::Call(wait)));
    }

    let ask = match preparation {
        Preparation::NeedsApproval(ask) => ask,
        Preparation::Ready(prepared) if !approvals.may_have_approval(&call) => {
            return Ok(Next::Send(prepared));
        }
        Preparation::Ready(prepared) => {
            return Ok(match approvals.supersede(&call).await? {
                Some(approval) => Next::Follow(approval.into(), WaitMode::Call(Duration::ZERO)),
                None => Next::Send(prepared),
            });
        }
    };
    match approvals.request(&ctx.snapshot, &call, &ask.rule, &ask.terms).await? {
        Requested::Held(approval) => {
            let elicits =
                approval.status.state == State::Pending && ctx.supports_url_elicitation(envelope);
            Ok(Next::Follow(
                approval,
                if elicits { WaitMode::Elicit } else { WaitMode::Call(Duration::ZERO) },
            ))
        }
        Requested::Granted(grant) => {
            ctx.entry.standing_grant(&grant);
            let RequestContext { snapshot, caller, headers, entry, .. } = ctx;
            let params = &mut envelope.params;
            let prepared =
                prepare_held(snapshot, caller, headers, &ask.tool, &|_| true, params, entry)
                    .await?;
            prepared.map(Next::Send).ok_or_else(|| not_offered(&ask.tool))
        }
    }
}

/// Serves `gateway_await_approval` or `gateway_cancel_approval`.
pub(super) async fn serve_own_tool(
    mut ctx: RequestContext,
    envelope: Envelope,
    tool: &str,
) -> Response {
    ctx.audit_caller(Some(&envelope));
    ctx.entry.target(None, tool);
    let arguments = match read_arguments(&ctx, &envelope) {
        Ok(arguments) => arguments,
        Err(refusal) => return ctx.refuse(Some(&envelope), refusal).await,
    };
    // Models also pass the link.
    let id = arguments.approval_id.trim().rsplit('/').next().unwrap_or_default();
    ctx.entry.approval(id);
    let wait = arguments.wait_seconds.map_or(LONGEST_WAIT, Duration::from_secs).min(LONGEST_WAIT);
    let mode = if tool == CANCEL_TOOL { WaitMode::Cancel } else { WaitMode::Await(wait) };
    let approvals = &ctx.gateway.approvals;
    // A client that never got its call's answer knows only the id that it gave the call.
    let found = match envelope.meta.text(wire::CALL_ID_META).filter(|call_id| call_id == id) {
        Some(call_id) => approvals.with_call_id(&ctx.caller, &call_id).await,
        None => approvals.get(id).await,
    };
    match found {
        Ok(Some(approval)) if approval.belongs_to(&ctx.caller) => {
            await_decision(ctx, &envelope, approval, mode).await
        }
        Ok(_) => {
            let text =
                "You have no approval with that id. Use the id from the result of your own call.";
            ctx.entry.end(Outcome::NotFound, Some(text));
            let mut result = advice_result(Outcome::NotFound, text, ctx.entry.id());
            result.set_meta(wire::APPROVAL_META, raw(&json!({ "state": "not_found" })));
            ctx.answer(result).await
        }
        Err(error) => ctx.refuse(Some(&envelope), error.into()).await,
    }
}

fn read_arguments(ctx: &RequestContext, envelope: &Envelope) -> Result<OwnArguments, Refusal> {
    ctx.snapshot.rate_limits.admit_caller(&ctx.person)?;
    serde_json::from_str(envelope.cleaned_arguments(&AWAIT_SCHEMA).get()).map_err(|_| {
        let text =
            "Give `approval_id` as a string, and `wait_seconds`, if at all, as a whole number.";
        Refusal::advice(Outcome::Invalid, text.into())
    })
}

/// Describes the client for the approver. A client's name is self-reported; a grant's redirect
/// address is verified.
async fn describe_client(ctx: &RequestContext) -> store::Result<Option<String>> {
    let grant = match &ctx.caller.grant {
        Some(id) => ctx.gateway.auth.grants.get(id).await?,
        None => None,
    };
    let described =
        grant.map(|grant| format!("{} ({})", grant.client_name, grant.redirect_uri.destination()));
    Ok(described.or(ctx.entry.client().map(|name| format!("{name} (unverified)"))))
}
