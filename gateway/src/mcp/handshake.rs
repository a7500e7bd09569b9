//! What the gateway says about itself: `initialize`, `server/discover`, and a legacy client's settings.

use axum::response::Response;
use serde_json::{Value, json};
use wire::{RawObject, raw};

use super::{context::RequestContext, incoming::supported_versions, view::View};
use crate::{
    call::Refusal,
    protocol::{self, APPS_EXTENSION},
    state::client_sessions::ClientSession,
};

pub(super) async fn initialize(ctx: &RequestContext, params: &RawObject) -> Response {
    let wanted = params.text("protocolVersion").unwrap_or_default();
    let version = protocol::LEGACY.into_iter().find(|&known| known == wanted);
    let mut result = server_info(ctx.view()).await;
    result.set("protocolVersion", raw(version.unwrap_or(protocol::NEWEST_LEGACY)));
    result.set("serverInfo", raw(&protocol::implementation()));

    let mut response = ctx.answer(result).await;
    if let Some(id) =
        ctx.gateway.sessions.encode_id(&ctx.person, &ClientSession::from_initialize(params))
    {
        response.headers_mut().insert(wire::SESSION_HEADER, id);
    }
    response
}

pub(super) async fn discover(ctx: &RequestContext) -> Response {
    let mut result = server_info(ctx.view()).await;
    result.set("supportedVersions", raw(&supported_versions()));
    ctx.answer_cacheable(result).await
}

/// The gateway's capabilities and instructions. It declares every feature, since an upstream that
/// has one may come up or be added at any time.
async fn server_info(view: View<'_>) -> RawObject {
    view.await_catalogs().await;
    let catalogs = view.catalogs();
    let apps = catalogs
        .iter()
        .find_map(|catalog| catalog.listing.capabilities.get("extensions")?.get(APPS_EXTENSION));
    let features = [
        ("tools", json!({ "listChanged": true })),
        ("prompts", json!({ "listChanged": true })),
        ("resources", json!({ "listChanged": true, "subscribe": true })),
        ("completions", json!({})),
        ("logging", json!({})),
    ];
    let extensions = apps.map(|apps| ("extensions", json!({ APPS_EXTENSION: apps })));

    let instructions = catalogs.iter().filter_map(|catalog| {
        let (namespace, text) = (&catalog.namespace, catalog.listing.instructions.as_ref()?);
        Some(match view.only_namespace {
            Some(_) => text.clone(),
            None => format!("## {namespace} (its tools start with `{namespace}_`)\n{text}"),
        })
    });
    let instructions = instructions.collect::<Vec<_>>().join("\n\n");

    let mut result = RawObject::default();
    result.set("capabilities", raw(&features.into_iter().chain(extensions).collect::<Value>()));
    if !instructions.is_empty() {
        result.set("instructions", raw(&instructions));
    }
    result
}

pub(super) async fn set_log_level(
    ctx: &RequestContext,
    params: &RawObject,
) -> Result<Response, Refusal> {
    let level = params.text("level").filter(|level| protocol::severity(level).is_some());
    let level = level
        .ok_or_else(|| Refusal::invalid_params("`level` must be a log level, such as `info`."))?;
    if let Some(preferences) = ctx.preferences() {
        preferences.send_modify(|preferences| preferences.log_level = Some(level.into_owned()));
    }
    Ok(ctx.answer(RawObject::default()).await)
}
