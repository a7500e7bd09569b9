//! The routes behind the page's buttons, other than Run.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Path, State},
};
use serde_json::{Value, json};

use crate::{
    agent::Agent, command::FollowUp, error::Result, requester::Requester, turn::ChatRequest,
};

type Shared = State<Arc<Agent>>;

pub(super) async fn send_message(
    State(agent): Shared,
    requester: Requester,
    Json(request): Json<ChatRequest>,
) -> Result<Json<Value>> {
    let reply = agent.turns.send_message(requester, request).await?;
    Ok(Json(json!({ "id": reply.conversation_id })))
}

pub(super) async fn stop(
    State(agent): Shared,
    requester: Requester,
    Path(id): Path<String>,
) -> Result<()> {
    agent.turns.stop(&requester.owner(), &id).await
}

pub(super) async fn delete(
    State(agent): Shared,
    requester: Requester,
    Path(id): Path<String>,
) -> Result<()> {
    agent.runner.withdraw_in(&requester, &id).await?;
    Ok(agent.conversations.delete(&requester.owner(), &id).await?)
}

pub(super) async fn cancel(
    State(agent): Shared,
    requester: Requester,
    Path(id): Path<String>,
) -> Result<()> {
    agent.runner.cancel(&requester, &id).await.map(drop)
}

pub(super) async fn follow_up(
    State(agent): Shared,
    requester: Requester,
    Path(id): Path<String>,
    Json(follow_up): Json<FollowUp>,
) -> Result<Json<Value>> {
    let id = agent.commands.follow_up(&requester.owner(), &id, follow_up).await?;
    Ok(Json(json!({ "id": id })))
}
