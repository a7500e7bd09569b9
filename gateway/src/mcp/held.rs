//! The two ways to an approval: a call that an `ask` rule holds back, and `gateway_await_approval`.

use std::time::Duration;

use approval::State;
use axum::response::Response;
use serde::Deserialize;

use super::{
    approval_wait::{self, ELICITATION_KEY, LONGEST_WAIT, WaitMode},
    await_tool::{AWAIT_SCHEMA, AWAIT_TOOL},
    context::RequestContext,
    incoming::Envelope,
    url_elicitation,
};
use crate::{
    approvals::{Approval, HeldCall},
    audit::Outcome,
    call::{Ask, Refusal},
};

#[derive(Deserialize)]
struct AwaitArguments {
    approval_id: String,
    wait_seconds: Option<u64>,
}

/// Stores a call for approval, or finds its existing approval, and tells the caller how it stands.
pub(super) async fn hold(mut ctx: RequestContext, envelope: Envelope, ask: Ask) -> Response {
    ctx.audit_caller(Some(&envelope));
    let outcome = find_or_create(&ctx, &envelope, &ask).await;
    proceed(ctx, envelope, outcome).await
}

/// Serves `gateway_await_approval`.
pub(super) async fn await_approval(mut ctx: RequestContext, envelope: Envelope) -> Response {
    ctx.audit_caller(Some(&envelope));
    ctx.entry.target(None, AWAIT_TOOL);
    let outcome = find_awaited(&mut ctx, &envelope).await;
    proceed(ctx, envelope, outcome).await
}

async fn proceed(
    ctx: RequestContext,
    envelope: Envelope,
    outcome: Result<(Approval, WaitMode), Refusal>,
) -> Response {
    match outcome {
        Ok((approval, wait_mode)) => {
            approval_wait::await_decision(ctx, &envelope, approval, wait_mode).await
        }
        Err(refusal) => ctx.refuse(Some(&envelope), refusal).await,
    }
}

async fn find_or_create(
    ctx: &RequestContext,
    envelope: &Envelope,
    ask: &Ask,
) -> Result<(Approval, WaitMode), Refusal> {
    let (approvals, params) = (&ctx.gateway.approvals, &envelope.params);
    let client = describe_client(ctx).await?;
    let call = HeldCall {
        caller: &ctx.caller,
        client: client.as_deref(),
        tool: &ask.tool,
        arguments: params.get("arguments"),
        rule: &ask.rule,
        terms: &ask.terms,
    };

    if let Some((id, shown)) = url_elicitation::repeated(params, ELICITATION_KEY) {
        let approval =
            approvals.get(&id).await?.filter(|approval| approval.fingerprint == call.fingerprint());
        let approval = approval.ok_or_else(|| {
            let text = "That approval is not for this caller, tool and arguments, so nothing was run. \
                        Make the call afresh to ask for a new one.";
            Refusal::advice(Outcome::Denied, text.into())
        })?;
        return Ok((approval, WaitMode::Wait(if shown { LONGEST_WAIT } else { Duration::ZERO })));
    }

    let id = approvals.hold(&call, &ctx.snapshot.config).await?.ok_or_else(|| {
        let limit = ctx.snapshot.config.limits.open_approvals.get();
        let text = format!(
            "You have reached the limit of {limit} open approvals (`open_approvals`), so nothing was \
             run or stored. Wait until a person has decided some of them."
        );
        Refusal::advice(Outcome::Overloaded, text)
    })?;
    let approval = approvals.get(&id).await?.ok_or(store::Error::RowNotFound)?;
    let elicits = approval.status.state == State::Pending && ctx.supports_url_elicitation(envelope);
    Ok((approval, if elicits { WaitMode::Elicit } else { WaitMode::Wait(Duration::ZERO) }))
}

async fn find_awaited(
    ctx: &mut RequestContext,
    envelope: &Envelope,
) -> Result<(Approval, WaitMode), Refusal> {
    ctx.snapshot.rate_limits.admit_caller(&ctx.person)?;
    let sent = envelope.params.get("arguments").cloned().unwrap_or_default();
    let cleaned = wire::clean_arguments(&AWAIT_SCHEMA, &sent);
    let AwaitArguments { approval_id, wait_seconds } =
        serde_json::from_str(cleaned.unwrap_or(sent).get()).map_err(|_| {
            let text =
                "Give `approval_id` as a string, and `wait_seconds`, if at all, as a whole number.";
            Refusal::advice(Outcome::Invalid, text.into())
        })?;
    // Models also pass the link.
    let id = approval_id.trim().rsplit('/').next().unwrap_or_default();
    ctx.entry.approval(id);
    let approval =
        ctx.gateway.approvals.get(id).await?.filter(|approval| approval.belongs_to(&ctx.caller));
    let approval = approval.ok_or_else(|| {
        let text =
            "You have no approval with that id. Use the id from the result of your own call.";
        Refusal::advice(Outcome::NotFound, text.into())
    })?;
    let wait = wait_seconds.map_or(LONGEST_WAIT, Duration::from_secs).min(LONGEST_WAIT);
    Ok((approval, WaitMode::Wait(wait)))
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
