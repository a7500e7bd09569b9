//! What the page's buttons do, besides Run.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Path, State},
};
use serde_json::{Value, json};

use crate::{
    agent::{Agent, Person, Result},
    answering::Said,
    command::Sequel,
};

type Shared = State<Arc<Agent>>;

pub(super) async fn say(
    State(agent): Shared,
    person: Person,
    Json(said): Json<Said>,
) -> Result<Json<Value>> {
    Ok(Json(json!({ "id": agent.say(person, said).await?.0 })))
}

pub(super) async fn stop(
    State(agent): Shared,
    person: Person,
    Path(id): Path<String>,
) -> Result<()> {
    agent.stop_writing(&person, &id).await
}

pub(super) async fn delete(
    State(agent): Shared,
    person: Person,
    Path(id): Path<String>,
) -> Result<()> {
    Ok(agent.delete(&person.caller, &id).await?)
}

pub(super) async fn cancel(
    State(agent): Shared,
    person: Person,
    Path(id): Path<String>,
) -> Result<()> {
    agent.cancel(&person.caller, &id).await.map(drop)
}

pub(super) async fn follow(
    State(agent): Shared,
    person: Person,
    Path(id): Path<String>,
    Json(sequel): Json<Sequel>,
) -> Result<Json<Value>> {
    Ok(Json(json!({ "id": agent.follow(&person.caller, &id, sequel).await? })))
}
