//! A `tracing` span for each HTTP request, so that every log line says which request caused it.

use axum::{Router, extract::Request};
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

/// Leaves out the query, which can hold a secret such as a login link's.
fn request_span(request: &Request) -> Span {
    let path = request.uri().path();
    tracing::info_span!("request", path = %format_args!("{path:.100}"), request_id = field::Empty)
}
