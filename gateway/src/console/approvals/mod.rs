//! The pages on which people decide calls.

mod arguments;
mod deciding;
mod grants;
mod page;
mod preview;
mod queue;
mod recent;
mod slack;
mod status;

use std::sync::Arc;

use axum::{
    Router,
    routing::{get, post},
};

use crate::{
    approvals::{LIST_PATH, SLACK_PATH},
    state::GatewayState,
};

const EXAMPLE_PATH: &str = "/console/approvals/example";
const GRANTS_PATH: &str = "/console/approvals/grants";

pub(super) fn router() -> Router<Arc<GatewayState>> {
    Router::new()
        .route("/console", get(queue::show))
        .route("/console/", get(queue::show))
        .route(LIST_PATH, get(queue::show).post(deciding::decide_several))
        .route(EXAMPLE_PATH, post(queue::hold_example))
        .route(GRANTS_PATH, post(grants::revoke))
        .route(SLACK_PATH, get(slack::show).post(slack::change))
        .route("/console/approvals/{id}", get(page::show).post(deciding::decide))
        .route("/console/approvals/{id}/receipt", get(page::receipt))
}
