//! The route by which the operator's `countersign person` reaches a server's database.

use std::sync::Arc;

use axum::{
    Json, Router,
    body::Body,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
};
use identity::Verifier;
use store::{Database, Part, PersonalData, PrivacyRequest};

/// Builds the route that exports or erases a person's data. `custody` accepts only tokens that the
/// command line mints, each of which names the person concerned.
pub(crate) fn router(custody: Arc<Verifier>, part: &'static Part, database: Database) -> Router {
    let serve = async move |headers: HeaderMap, body: Body| {
        let person = match custody.authenticate(&headers).await {
            Ok(person) => person,
            Err(error) => return refuse(StatusCode::UNAUTHORIZED, &error),
        };
        let body = axum::body::to_bytes(body, 1024).await.unwrap_or_default();
        let privacy_request: PrivacyRequest = match serde_json::from_slice(&body) {
            Ok(privacy_request) => privacy_request,
            Err(error) => return refuse(StatusCode::BAD_REQUEST, &error),
        };
        let data = PersonalData {
            part,
            database: &database,
            realm: &person.realm,
            subject: &person.subject,
        };
        match data.run(&privacy_request).await {
            Ok(report) => Json(report).into_response(),
            Err(error) => refuse(StatusCode::INTERNAL_SERVER_ERROR, &error),
        }
    };
    Router::new().route(wire::PERSONAL_DATA_PATH, post(serve))
}

fn refuse(status: StatusCode, why: &dyn std::fmt::Display) -> Response {
    (status, format!("{why:#}")).into_response()
}
