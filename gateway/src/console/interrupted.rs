//! Bringing a person back to a form that they posted after their session had ended.

use std::{convert::Infallible, sync::Arc};

use axum::{
    body::Body,
    extract::FromRequestParts,
    http::{HeaderName, StatusCode, request::Parts},
    response::{AppendHeaders, IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use maud::html;
use web::{Frame, reveal};

use super::{cookies::Cookie, csrf, paths::ROOT, sign_in, sign_out};
use crate::{approvals::LIST_PATH, snapshot::Snapshot, state::GatewayState};

const MAX_FORM_BYTES: usize = 64 << 10;
/// As much of a reason as fits in a cookie.
const MAX_KEPT_BYTES: usize = 2800;

/// Answers a post without a session. A decision's or a consent's page, and a typed reason, are kept
/// for after the sign-in.
pub(super) async fn keep(snapshot: &Snapshot, parts: &Parts, body: Body) -> Response {
    let path = parts.uri.path();
    let id = path.strip_prefix(LIST_PATH).map(|rest| rest.trim_start_matches('/'));
    let has_page = path == "/oauth/authorize"
        || id.is_some_and(|id| id.is_empty() || uuid::Uuid::try_parse(id).is_ok());
    if !(has_page
        && sign_in::is_navigation(&parts.headers)
        && csrf::check_origin(snapshot, &parts.headers).is_ok())
    {
        return sign_out::signed_out().into_response();
    }
    let timeout = snapshot.config.limits.body_timeout_seconds.get();
    let form = wire::read_body(body, MAX_FORM_BYTES, timeout, |_| Ok(())).await.unwrap_or_default();
    let reason = url::form_urlencoded::parse(&form).find(|(name, _)| name == "reason");
    let reason = reason.map(|(_, reason)| reason).unwrap_or_default();
    let (kept, rest) = reason.split_at(reason.floor_char_boundary(MAX_KEPT_BYTES));

    let cookies = [
        Cookie::Return
            .set(snapshot, parts.uri.path_and_query().map_or(path, |whole| whole.as_str())),
        Cookie::Reason.set(snapshot, &BASE64_URL_SAFE_NO_PAD.encode(format!("{path} {kept}"))),
    ];
    let content = html! {
        h1 { "You are signed out" }
        p { "Nothing was changed. Sign in, and you will be back where you were." }
        @if !rest.is_empty() { p { "The end of your reason cannot be kept, so copy it:" } pre { (reveal(rest)) } }
        .actions { a.button.primary href=(sign_in::PATH) { "Sign in" } }
    };
    let page = Frame::bare(ROOT).dialog("You are signed out", &content);
    (StatusCode::UNAUTHORIZED, AppendHeaders(cookies), page).into_response()
}

/// The reason that the person had typed on this page when their session ended, or else empty text.
pub(super) struct KeptReason {
    pub(super) text: String,
    /// Clears it, so that it is filled in only once.
    pub(super) clearing: AppendHeaders<Option<(HeaderName, String)>>,
}

impl FromRequestParts<Arc<GatewayState>> for KeptReason {
    type Rejection = Infallible;

    async fn from_request_parts(
        parts: &mut Parts,
        gateway: &Arc<GatewayState>,
    ) -> Result<Self, Infallible> {
        let snapshot = gateway.snapshot();
        let cookie = Cookie::Reason.read(&snapshot, &parts.headers);
        let kept = cookie
            .and_then(|cookie| String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(cookie).ok()?).ok());
        let text = kept.and_then(|kept| {
            Some(kept.strip_prefix(parts.uri.path())?.strip_prefix(' ')?.to_owned())
        });
        let clearing = AppendHeaders(text.is_some().then(|| Cookie::Reason.clear(&snapshot)));
        Ok(Self { text: text.unwrap_or_default(), clearing })
    }
}
