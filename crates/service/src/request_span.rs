//! A `tracing` span for each HTTP request, so that every log line says which request caused it.

use axum::{
    Router,
    extract::{MatchedPath, Request},
};
use tower_http::trace::TraceLayer;
use tracing::{Span, field};

/// Runs each request, and its response's body, in a span. The layer itself logs nothing.
pub(crate) fn with_request_spans(router: Router) -> Router {
    let layer = TraceLayer::new_for_http().make_span_with(request_span);
    router.layer(layer.on_request(()).on_response(()).on_body_chunk(()).on_eos(()).on_failure(()))
}

/// Adds the request's id to its span. Call it once, from the request's handler.
pub fn record_request_id(id: &str) {
    Span::current().record("request_id", field::display(id));
}

/// The span has the route's pattern and not the path, which can hold a secret.
fn request_span(request: &Request) -> Span {
    let route =
        request.extensions().get::<MatchedPath>().map(|route| field::display(route.as_str()));
    tracing::info_span!("request", route, request_id = field::Empty)
}
