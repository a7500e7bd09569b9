//! `POST /api/mcp/agent/execute-command`: runs a command, and streams the run as events.

use std::{
    convert::Infallible,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Json,
    body::Bytes,
    extract::State,
    http::StatusCode,
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use store::Owner;

use crate::{
    agent::Agent,
    command::{Command, GatewayApproval, Status},
    error::Result,
    requester::Requester,
    runner::Runner,
    storage::Commands,
};

/// How long a stream waits for a held command that nothing in this process follows.
const UNFOLLOWED_LIMIT: Duration = Duration::from_secs(10);

/// The request's body. A tool or arguments in it are refused rather than ignored, since the sender
/// would believe that those had run.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    #[serde(rename = "commandId")]
    id: String,
}

/// Polls a command, and turns its changes into events.
struct RunEvents {
    commands: Commands,
    owner: Owner,
    id: String,
    /// How many bytes of the command's progress have been sent.
    progress_sent: usize,
    /// The last approval that was sent.
    approval: Option<GatewayApproval>,
    runner: Arc<Runner>,
    /// Since when nothing has followed its approval, as when this request's token has expired.
    unfollowed_since: Option<Instant>,
}

/// Starts a command and streams its events. A second request for the same command streams the first
/// one's run.
pub(super) async fn execute(
    State(agent): State<Arc<Agent>>,
    requester: Requester,
    body: Bytes,
) -> Result<Response> {
    let Ok(Request { id }) = serde_json::from_slice(&body) else {
        let advice =
            r#"Send only a stored command's id, as {"commandId": "..."}. Nothing was run."#;
        return Ok((StatusCode::BAD_REQUEST, Json(json!({ "error": advice }))).into_response());
    };
    let owner = requester.owner();
    agent.runner.start(requester, &id).await?;
    let run = RunEvents {
        commands: agent.commands.clone(),
        owner,
        id,
        progress_sent: 0,
        approval: None,
        runner: Arc::clone(&agent.runner),
        unfollowed_since: None,
    };
    let events =
        stream::unfold(Some(run), async |run| Some(run?.next().await)).flat_map(stream::iter);
    let events = events.map(|event| Ok::<_, Infallible>(Event::default().data(event.to_string())));
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::new()))
        .into_response())
}

impl RunEvents {
    /// Waits for the next events. Returns them with the state to continue from, or with `None`
    /// after the last.
    async fn next(mut self) -> (Vec<Value>, Option<Self>) {
        loop {
            let Ok(command) = self.commands.get(&self.owner, &self.id).await else {
                let text = "The command can no longer be followed. Look at its conversation.";
                return (vec![json!({ "type": "error", "content": text })], None);
            };
            let events = self.new_events(&command);
            if !command.status.is_open() {
                return (events, None);
            }
            if command.approval.is_some() && !self.runner.follows(&command.id) {
                self.unfollowed_since.get_or_insert_with(Instant::now);
            } else {
                self.unfollowed_since = None;
            }
            if self.unfollowed_since.is_some_and(|since| since.elapsed() > UNFOLLOWED_LIMIT) {
                let text = "The command still waits for its approval. Send this request again to go on following it.";
                return (vec![json!({ "type": "error", "content": text })], None);
            }
            if !events.is_empty() {
                return (events, Some(self));
            }
            self.commands.wait_for_change().await;
        }
    }

    /// Returns the events for what has changed since the last call.
    fn new_events(&mut self, command: &Command) -> Vec<Value> {
        let mut events = Vec::new();
        if let Some(unsent) = command.progress.get(self.progress_sent..)
            && !unsent.is_empty()
        {
            events.push(json!({ "type": "output", "content": unsent }));
        }
        self.progress_sent = command.progress.len();

        if let Some(approval) = &command.approval
            && self.approval.as_ref().is_none_or(|sent| sent.id != approval.id)
        {
            events.push(json!({
                "type": "approval",
                "id": approval.id,
                "call": command.call_digest(),
                "yours": approval.is_on_card(),
            }));
            self.approval = Some(approval.clone());
        }

        if !command.status.is_open() {
            let (kind, exit_code) =
                if command.status == Status::Completed { ("output", 0) } else { ("error", 1) };
            if let Some(outcome) = &command.outcome {
                events.push(json!({ "type": kind, "content": outcome.text }));
            }
            events.push(
                json!({ "type": "complete", "exitCode": exit_code, "status": command.status }),
            );
        }
        events
    }
}
