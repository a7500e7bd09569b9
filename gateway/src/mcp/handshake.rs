//! What the gateway says about itself: `initialize`, `server/discover`, and a legacy client's settings.

use std::time::Duration;

use axum::response::Response;
use serde_json::{Value, json};
use wire::{RawObject, raw};

use super::{context::RequestContext, incoming::supported_versions, view::View};
use crate::{
    call::{Refusal, connect_path},
    connections::Holder,
    protocol::{self, APPS_EXTENSION},
    state::client_sessions::ClientSession,
    upstream::Upstream,
};

/// How long a handshake waits for the instructions of the caller's own accounts. Some hosts go on
/// without a server that takes a second.
const OWN_INSTRUCTIONS_WAIT: Duration = Duration::from_millis(600);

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
    view.read_own_lists(OWN_INSTRUCTIONS_WAIT).await;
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

    let own_words = catalogs
        .iter()
        .filter_map(|catalog| Some((&catalog.namespace, catalog.listing.instructions.clone()?)));
    let advice = view
        .upstreams()
        .filter_map(|upstream| Some((&upstream.namespace, connection_advice(view, upstream)?)));
    let instructions =
        own_words.chain(advice).map(|(namespace, text)| match view.endpoint.namespace() {
            Some(_) => text,
            None => format!("## {namespace} (its tools start with `{namespace}_`)\n{text}"),
        });
    let instructions = instructions.collect::<Vec<_>>().join("\n\n");

    let mut result = RawObject::default();
    result.set("capabilities", raw(&features.into_iter().chain(extensions).collect::<Value>()));
    if !instructions.is_empty() {
        result.set("instructions", raw(&instructions));
    }
    result
}

/// What an agent should know about a server at which its caller has connected no account.
fn connection_advice(view: View, upstream: &Upstream) -> Option<String> {
    if upstream.oauth_server().is_none() || upstream.has_account_of(view.caller) {
        return None;
    }
    let path = connect_path(&upstream.namespace, &Holder::of(view.caller));
    let url = &view.snapshot.public_url;
    let mut advice =
        format!("To use this server, the person must first connect their account at {url}{path}");
    if upstream.catalog().is_none() {
        advice.push_str("\nNobody has connected yet, so its tools are not listed until then.");
    }
    Some(advice)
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
