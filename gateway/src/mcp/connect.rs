//! Having a client show the page that connects an account, and going on with its call afterwards.

use std::time::Duration;

use axum::{body::Body, response::Response};
use futures::{FutureExt, StreamExt, future::BoxFuture, stream};
use tokio::{
    sync::oneshot,
    time::{sleep, timeout},
};
use wire::Accept;

use super::{
    answer::translate,
    approval_wait::{LONGEST_WAIT, MOST_WAITS},
    context::RequestContext,
    forward::forward,
    incoming::Envelope,
    url_elicitation::{self, UrlElicitation},
};
use crate::{
    audit::Outcome,
    call::{ConnectionNeeded, Refusal},
    protocol::{Era, Outbox},
    upstream::{AccountProblem, Fault},
};

const ELICITATION_KEY: &str = "countersign/connect";
const POLL: Duration = Duration::from_millis(500);

/// Whether to have the client show the page. Otherwise the link goes in the result.
pub(super) fn may_elicit(
    ctx: &RequestContext,
    envelope: &Envelope,
    needed: &ConnectionNeeded,
) -> bool {
    envelope.method == "tools/call"
        && needed.problem == AccountProblem::Missing
        && !needed.is_service
        && !ctx.was_asked_to_connect
        // Ours would take the place of another's.
        && envelope.params.get("requestState").is_none()
        && ctx.supports_url_elicitation(envelope)
}

pub(super) fn elicit(
    mut ctx: RequestContext,
    envelope: Envelope,
    needed: Box<ConnectionNeeded>,
) -> BoxFuture<'static, Response> {
    let elicitation = UrlElicitation {
        key: ELICITATION_KEY,
        id: format!("{}:{}", needed.namespace, ctx.entry.id()),
        url: needed.url.clone(),
        message: format!("Connect your account at `{}` to go on.", needed.namespace),
    };
    ctx.audit_caller(Some(&envelope));
    ctx.entry.end(Outcome::NotConnected, Some(&needed.problem.to_string()));
    if ctx.era == Era::Modern {
        let message = translate(elicitation.input_required(), &ctx.id, false, Era::Modern);
        return wire::deliver(ctx.accept, stream::iter([message])).boxed();
    }

    // A legacy client gets the question and then the call's answer on one stream.
    let (sender, answer) = oneshot::channel();
    let question = wire::stream_events(Outbox::stream(move |mut outbox| async move {
        let connecting = await_account(&ctx, &needed.namespace);
        let outcome = elicitation
            .ask_while(&ctx.gateway.sessions, &ctx.person, &mut outbox, connecting)
            .await;
        let is_connected = outcome == Some(true);
        if is_connected {
            elicitation.complete(&mut outbox).await;
        }
        (ctx.accept, ctx.was_asked_to_connect) = (Accept::Events, true);
        let answering = async move {
            let outcome =
                if is_connected { renew(&mut ctx).await } else { Err(Refusal::Connect(needed)) };
            match outcome {
                Ok(()) => forward(ctx, envelope).await,
                Err(refusal) => ctx.refuse(Some(&envelope), refusal).await,
            }
        };
        let _ = sender.send(answering.boxed());
    }));
    let answer = stream::once(answer).filter_map(async |answering| Some(answering.ok()?.await));
    let answer = answer.flat_map(|response| response.into_body().into_data_stream());
    let both = question.map(|body| Body::from_stream(body.into_data_stream().chain(answer)));
    std::future::ready(both).boxed()
}

/// Takes our state out of a modern client's repeated call. If its person is being shown the page,
/// this waits for them.
pub(super) async fn resume(
    ctx: &mut RequestContext,
    envelope: &mut Envelope,
) -> Result<(), Refusal> {
    let Some((id, is_shown)) = url_elicitation::repeated(&envelope.params, ELICITATION_KEY) else {
        return Ok(());
    };
    envelope.params.remove("requestState");
    envelope.params.remove("inputResponses");
    ctx.was_asked_to_connect = true;
    let namespace = id.split(':').next().unwrap_or_default();
    if is_shown {
        await_account(ctx, namespace).await;
        renew(ctx).await?;
    }
    Ok(())
}

/// Waits until the caller has connected an account. Returns false if they have not in time.
async fn await_account(ctx: &RequestContext, namespace: &str) -> bool {
    let permit = ctx.gateway.approval_waits.try_acquire_share(ctx.person.clone(), MOST_WAITS);
    let Some((upstream, _permit)) = ctx.snapshot.upstream(namespace).zip(permit) else {
        return false;
    };
    let connecting = async {
        while matches!(upstream.check_account(&ctx.caller, None).await, Err(Fault::NotConnected(_)))
        {
            sleep(POLL).await;
        }
    };
    matches!(
        ctx.gateway.closing.run_until_cancelled(timeout(LONGEST_WAIT, connecting)).await,
        Some(Ok(()))
    )
}

/// Checks the caller's token again after a wait, and takes up the rules as they are now.
async fn renew(ctx: &mut RequestContext) -> Result<(), Refusal> {
    ctx.snapshot = ctx.gateway.snapshot();
    ctx.caller = ctx.gateway.authenticate(&ctx.snapshot, &ctx.headers).await.map_err(|error| {
        Refusal::advice(Outcome::Unauthenticated, format!("Nothing was run. {error}"))
    })?;
    Ok(())
}
