//! A server's `input_required`, as a legacy client expects to be asked.
//!
//! Each input request goes to the client as a request on the call's stream. The client answers in a
//! POST of its own, and the gateway repeats the call with the answers.

use std::time::Duration;

use serde_json::json;
use wire::{Message, RawJson, RawObject, raw};

use super::answer::CallError;
use crate::{
    audit::Outcome,
    limits::PersonKey,
    protocol::{Outbox, capability_for},
    state::client_sessions::ClientSessions,
    upstream::{Answer, INPUT_TIMEOUT, Request, Upstream},
};

const MAX_ROUNDS: usize = 50;
/// The pause between rounds in which the server asks nothing and only wants to be called again.
const POLL: Duration = Duration::from_millis(500);

/// Calls the upstream, and relays its requests for input until it gives a final answer.
pub(super) async fn call(
    upstream: &Upstream,
    request: &mut Request,
    sessions: &ClientSessions,
    outbox: &mut Outbox,
) -> Result<Answer, CallError> {
    for _ in 0..MAX_ROUNDS {
        let answer = upstream.call(request, outbox).await.map_err(CallError::Upstream)?;
        let (true, Ok(result)) = (answer.needs_input(), &answer.body) else { return Ok(answer) };

        let questions = result.object("inputRequests").unwrap_or_default();
        let mut responses = questions.clone();
        for (key, question) in questions.entries().collect::<Vec<_>>() {
            responses
                .replace(key, Box::pin(request_input(request, question, sessions, outbox)).await?);
        }
        request.params.remove("inputResponses");
        request.params.remove("requestState");
        if responses.is_empty() {
            tokio::time::sleep(POLL).await;
        } else {
            request.params.set("inputResponses", responses.to_json());
        }
        if let Some(state) = result.get("requestState") {
            request.params.set("requestState", state.to_owned());
        }
    }
    Err(CallError::Client(
        Outcome::Error,
        "The server kept asking for input, so the call was given up.",
    ))
}

async fn request_input(
    request: &Request,
    question: &RawJson,
    sessions: &ClientSessions,
    outbox: &mut Outbox,
) -> Result<RawJson, CallError> {
    let unanswered = |why| CallError::Client(Outcome::InputRequired, why);
    let mut message = question.object().unwrap_or_default();
    let capability = message.text("method").and_then(|method| capability_for(&method));
    if !capability.is_some_and(|capability| request.declares(capability)) {
        return Err(unanswered(
            "The server needs input that this client did not say it can give, so the call did not \
             finish. Use a client that supports elicitation, sampling or roots.",
        ));
    }

    let id = uuid::Uuid::new_v4().to_string();
    name_url_elicitation(&mut message, &id);
    message.set("jsonrpc", raw("2.0"));
    message.set("id", raw(&id));
    let response = sessions.answers.wait_for((PersonKey::of(&request.caller), id));
    let asking = async {
        outbox.send(Message::Notification(message.to_json().into_bytes())).await;
        response.await
    };
    let response = tokio::time::timeout(INPUT_TIMEOUT, asking).await;
    let response = response.map_err(|_| {
        unanswered("Nobody answered the server's question in time, so the call did not finish.")
    })?;

    match response.get("result") {
        Some(result) => Ok(result.to_owned()),
        None if capability == Some("elicitation") => Ok(raw(&json!({ "action": "cancel" }))),
        None => Err(unanswered(
            "The client refused the server's request for input, so the call did not finish.",
        )),
    }
}

/// Gives a URL elicitation the id that the legacy era requires.
fn name_url_elicitation(message: &mut RawObject, id: &str) {
    let params = message.object("params");
    if let Some(mut params) =
        params.filter(|p| p.get("url").is_some() && p.get("elicitationId").is_none())
    {
        params.set("elicitationId", raw(id));
        message.set("params", params.to_json());
    }
}
