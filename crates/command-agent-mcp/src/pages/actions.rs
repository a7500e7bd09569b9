//! What the page's buttons do, besides Run.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Path, State},
};
use serde_json::{Value, json};

use crate::{
    agent::Agent, answering::ChatRequest, command::FollowUp, error::Result, requester::Requester,
};

type Shared = State<Arc<Agent>>;

pub(super) async fn send_message(
    State(agent): Shared,
    requester: Requester,
    Json(request): Json<ChatRequest>,
) -> Result<Json<Value>> {
    Ok(Json(json!({ "id": agent.send_message(requester, request).await?.0 })))
}

pub(super) async fn stop(
    State(agent): Shared,
    requester: Requester,
    Path(id): Path<String>,
) -> Result<()> {
    agent.stop_reply(&requester, &id).await
}

pub(super) async fn delete(
    State(agent): Shared,
    requester: Requester,
    Path(id): Path<String>,
) -> Result<()> {
    Ok(agent.delete(&requester.caller, &id).await?)
}

pub(super) async fn cancel(
    State(agent): Shared,
    requester: Requester,
    Path(id): Path<String>,
) -> Result<()> {
    agent.cancel(&requester.caller, &id).await.map(drop)
}

pub(super) async fn follow_up(
    State(agent): Shared,
    requester: Requester,
    Path(id): Path<String>,
    Json(follow_up): Json<FollowUp>,
) -> Result<Json<Value>> {
    Ok(Json(json!({ "id": agent.follow_up(&requester.caller, &id, follow_up).await? })))
}
