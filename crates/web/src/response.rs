//! The last step of every page's response.

use axum::{
    http::{HeaderValue, header},
    response::{IntoResponse, Response},
};

use crate::{Frame, Problem};

macro_rules! policy {
    ($($more:literal)?) => {
        concat!(
            "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; ",
            "connect-src 'self'; base-uri 'none'; frame-ancestors 'none'",
            $($more)?
        )
    };
}

/// A response extension for a page whose form is answered with a redirect to another site.
/// Browsers apply `form-action` to that redirect and to each that follows it.
#[derive(Clone, Copy)]
pub struct ExternalRedirect;

/// Renders a [`Problem`], and sets the headers that keep a page from being framed or injected into.
pub fn finish(frame: &Frame, mut response: Response) -> Response {
    if let Some(problem) = response.extensions_mut().remove::<Problem>() {
        let (mut parts, _) = response.into_parts();
        parts.headers.remove(header::CONTENT_LENGTH);
        response = (parts, problem.render(frame)).into_response();
    }
    let policy = match response.extensions().get() {
        Some(ExternalRedirect) => policy!(),
        None => policy!("; form-action 'self'"),
    };
    let headers = response.headers_mut();
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // With `no-referrer`, our own forms would arrive with `Origin: null`.
        (header::REFERRER_POLICY, "same-origin"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}
