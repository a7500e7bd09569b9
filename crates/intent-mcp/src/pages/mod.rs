//! The pages for a person's own intents, matches and introductions.

mod intents;
mod introductions;
mod matches;
mod visit;

use std::sync::Arc;

use axum::{
    Router,
    routing::{get, post},
};
use web::Problem;

use crate::{embedded::Embedded, error::Error};

pub(crate) const TITLE: &str = "Intents";

pub(crate) fn router(backend: Arc<Embedded>) -> Router {
    Router::new()
        .route("/", get(intents::show).post(intents::add))
        .route("/intents/{id}", post(intents::edit))
        .route("/intents/{id}/archive", post(intents::archive))
        .route("/matches", get(matches::show))
        .route("/matches/ask", post(matches::ask))
        .route("/matches/dismiss", post(matches::dismiss))
        .route("/introductions", get(introductions::show))
        .route("/introductions/{id}", post(introductions::answer))
        .with_state(backend)
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(advice) => Self::bad_input(advice),
            other => Self::internal(other),
        }
    }
}
