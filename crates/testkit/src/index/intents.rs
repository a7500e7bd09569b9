//! The `/intents` routes.

use axum::{
    Extension, Json,
    extract::{Path, State},
    response::Response,
};
use serde_json::{Value, json};

use super::{Network, Shared, User, error, invalid, reply};

impl Network {
    pub(super) fn add(&mut self, user: &User, payload: &str, incognito: bool) -> Value {
        let intent = json!({ "id": uuid::Uuid::new_v4().to_string(), "payload": payload, "summary": payload, "isIncognito": incognito,
            "createdAt": "2025-11-07T10:00:00.000Z", "updatedAt": "2025-11-07T10:00:00.000Z", "userId": user.0 });
        self.intents.push(intent.clone());
        intent
    }

    fn with_own(
        &mut self,
        user: &User,
        id: &str,
        then: impl FnOnce(&mut Value) -> Value,
    ) -> Response {
        match self.intents.iter_mut().find(|intent| intent["id"] == id) {
            None => error(404, "Intent not found"),
            Some(intent) if intent["userId"] != user.0 => error(403, "Access denied"),
            Some(intent) => reply(200, then(intent)),
        }
    }
}

pub(super) async fn create(
    State(network): State<Shared>,
    Extension(user): Extension<User>,
    Json(body): Json<Value>,
) -> Response {
    let Some(payload) = body["payload"].as_str() else { return invalid("payload") };
    let intent = network.lock().unwrap().add(&user, payload, body["isIncognito"] == true);
    reply(201, json!({ "message": "Intent created", "intent": intent }))
}

pub(super) async fn list(
    State(network): State<Shared>,
    Extension(user): Extension<User>,
    Json(body): Json<Value>,
) -> Response {
    let number = |name, usual| usize::try_from(body[name].as_u64().unwrap_or(usual)).unwrap();
    let (network, page, limit) = (network.lock().unwrap(), number("page", 1), number("limit", 10));
    let is_listed = |intent: &&Value| {
        intent["userId"] == user.0
            && intent["indexed"] == true
            && intent["archivedAt"].is_string() == (body["archived"] == true)
    };
    let all: Vec<_> = network.intents.iter().rev().filter(is_listed).collect();
    let intents: Vec<_> = all.iter().skip((page - 1) * limit).take(limit).collect();
    let pagination = json!({ "current": page, "total": all.len().div_ceil(limit), "count": intents.len(), "totalCount": all.len() });
    reply(200, json!({ "intents": intents, "pagination": pagination }))
}

pub(super) async fn read(
    State(network): State<Shared>,
    Extension(user): Extension<User>,
    Path(id): Path<String>,
) -> Response {
    network.lock().unwrap().with_own(&user, &id, |intent| json!({ "intent": intent }))
}

pub(super) async fn update(
    State(network): State<Shared>,
    Extension(user): Extension<User>,
    Path(id): Path<String>,
    Json(body): Json<Value>,
) -> Response {
    let changes = body.as_object().unwrap();
    if let Some((name, _)) = changes.iter().find(|(_, value)| value.is_null()) {
        return invalid(name);
    }
    network.lock().unwrap().with_own(&user, &id, |intent| {
        intent.as_object_mut().unwrap().extend(changes.clone());
        intent["summary"] = intent["payload"].clone();
        json!({ "message": "Intent updated" })
    })
}

pub(super) async fn archive(
    State(network): State<Shared>,
    Extension(user): Extension<User>,
    Path((id, action)): Path<(String, String)>,
) -> Response {
    network.lock().unwrap().with_own(&user, &id, |intent| {
        intent["archivedAt"] = (action == "archive").then_some("2025-11-08T10:00:00.000Z").into();
        json!({ "message": "Done" })
    })
}
