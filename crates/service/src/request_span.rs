//! A `tracing` span for each HTTP request, so that every log line says which request caused it.

use axum::{body::Body, extract::Request};
use tower_http::{
    classify::{NeverClassifyEos, ServerErrorsFailureClass},
    trace::{HttpMakeClassifier, ResponseBody, Trace},
};
use tracing::{Span, field};

use crate::Routes;

const MAX_PATH_BYTES: usize = 100;

pub(crate) type Traced =
    Trace<Routes, HttpMakeClassifier, fn(&Request) -> Span, (), (), (), (), ()>;
pub(crate) type TracedBody =
    ResponseBody<Body, NeverClassifyEos<ServerErrorsFailureClass>, (), (), ()>;

/// Runs each request, and its response's body, in a span. The middleware itself logs nothing.
pub(crate) fn with_request_spans(routes: Routes) -> Traced {
    let traced = Trace::new_for_http(routes).make_span_with(request_span as fn(&Request) -> Span);
    traced.on_request(()).on_response(()).on_body_chunk(()).on_eos(()).on_failure(())
}

/// Adds the request's id to its span. Call it once, from the request's handler.
pub fn record_request_id(id: &str) {
    Span::current().record("request_id", field::display(id));
}

/// Leaves out the query, which can hold a secret such as a login link's.
fn request_span(request: &Request) -> Span {
    let path = request.uri().path();
    let path = path.get(..path.floor_char_boundary(MAX_PATH_BYTES)).unwrap_or(path);
    tracing::info_span!("request", %path, request_id = field::Empty)
}
