//! Signing out, which never waits for the provider.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use maud::html;
use web::{Frame, Problem};

use super::{cookies::Cookie, csrf, paths::ROOT};
use crate::{state::GatewayState, util::Secret};

pub(super) const PATH: &str = "/console/sign-out";
const MAX_FORM_BYTES: usize = 4 << 10;

pub(super) async fn sign_out(
    State(gateway): State<Arc<GatewayState>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Problem> {
    let snapshot = gateway.snapshot();
    let cookie = Secret::from(&*Cookie::Session.read(&snapshot, &headers).ok_or_else(signed_out)?);
    let timeout = snapshot.config.limits.body_timeout_seconds.get();
    let form = wire::read_body(body, MAX_FORM_BYTES, timeout, |_| Ok(())).await;
    let form =
        form.map_err(|error| Problem::new(error.status, "That did not arrive", error.message()))?;
    csrf::check(&snapshot, &cookie, &headers, &form)?;

    gateway.auth.console_sessions.close(&cookie).await?;
    let content = html! {
        h1 { "You are signed out" }
        p { "The clients that you connected stay connected." }
        .actions { a.button.primary href=(ROOT) { "Sign in again" } }
    };
    Ok(([Cookie::Session.clear(&snapshot)], Frame::bare(ROOT).dialog("Signed out", &content))
        .into_response())
}

/// Returns the error for a post from someone who is not signed in.
pub(super) fn signed_out() -> Problem {
    let advice = "Nothing was changed. Sign in, and try again.";
    Problem::new(StatusCode::UNAUTHORIZED, "You are signed out", advice).with_link("Sign in", ROOT)
}

/// Renders the page for a session that cannot be checked just now. Its person can still sign out.
pub(super) fn unverifiable_session(cookie: &Secret, cause: &anyhow::Error) -> Response {
    const TITLE: &str = "Your sign-in cannot be checked";
    tracing::error!("a page failed: {cause:#}");
    let frame = Frame { csrf: Some(csrf::token(cookie).expose().to_owned()), ..Frame::bare(ROOT) };
    let content = html! {
        h1 { (TITLE) }
        p { "Nothing was changed. Try again in a moment. If this goes on, the operator can find the cause in the log." }
        form.actions method="post" action=(PATH) {
            (frame.csrf_field())
            a.button href=(ROOT) { "Go to the start" }
            button { "Sign out" }
        }
    };
    (StatusCode::SERVICE_UNAVAILABLE, frame.dialog(TITLE, &content)).into_response()
}
