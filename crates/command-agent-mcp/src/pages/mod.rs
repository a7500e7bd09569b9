//! The chat page, and the routes that its script calls.

mod actions;
mod card;
mod chat;
mod execute;
mod markdown;
mod sidebar;
mod thread;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::FromRequestParts,
    http::{StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
    routing::{get, post},
};
pub(crate) use chat::TITLE;
use serde_json::json;
use web::Problem;

use crate::{agent::Agent, error::Error, requester::Requester};

pub(crate) fn router(agent: Arc<Agent>) -> Router {
    let asset = |media_type, text| get(([(header::CONTENT_TYPE, media_type)], text));
    Router::new()
        .route("/", get(chat::new))
        .route("/c/{id}", get(chat::existing))
        .route("/c/{id}/events", get(thread::events))
        .route("/c/{id}/stop", post(actions::stop))
        .route("/c/{id}/delete", post(actions::delete))
        .route("/models", get(chat::models))
        .route("/say", post(actions::send_message))
        .route("/commands/{id}/cancel", post(actions::cancel))
        .route("/commands/{id}/follow", post(actions::follow_up))
        .route("/api/mcp/agent/execute-command", post(execute::execute))
        .route("/chat.css", asset("text/css; charset=utf-8", include_str!("../../assets/chat.css")))
        .route(
            "/chat.js",
            asset("text/javascript; charset=utf-8", include_str!("../../assets/chat.js")),
        )
        .with_state(agent)
}

impl<S: Sync> FromRequestParts<S> for Requester {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        parts
            .extensions
            .get()
            .map(|caller| Self::new(caller, &parts.headers))
            .ok_or_else(Problem::not_found)
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Database(cause) => return Problem::from(cause).into_response(),
            Self::Task(cause) => return Problem::internal(cause).into_response(),
            Self::NotFound(_) => StatusCode::NOT_FOUND,
            Self::Refused(_) => StatusCode::CONFLICT,
        };
        (status, Json(json!({ "error": self.to_string() }))).into_response()
    }
}
