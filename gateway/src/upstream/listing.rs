//! Reading an upstream's lists.

use std::{collections::HashSet, time::Duration};

use axum::http::StatusCode;
use identity::Caller;
use serde_json::Value;
use wire::{RawJson, RawObject, RpcError, raw};

use super::{Fault, Request, connection::Connection, fault::within};
use crate::{catalog::Listing, protocol::Era};

/// The most pages of one list, which stops a server whose cursors never end.
const MAX_PAGES: usize = 1000;
/// The most bytes of one list that everyone shares.
pub(super) const MAX_BYTES: usize = 64 << 20;
const MAX_VALUES: usize = 500_000;

/// Reads the tools, and keeps the other lists of `previous`. `server_info` is from the handshake;
/// a modern server is asked again, as it may have restarted.
pub(super) async fn fetch_tools(
    connection: &Connection,
    caller: &Caller,
    server_info: &Value,
    previous: Listing,
) -> Result<Listing, Fault> {
    let fresh = match connection.era() {
        Era::Modern => connection.discover(caller).await?,
        Era::Legacy => None,
    };
    let server_info = fresh.as_ref().unwrap_or(server_info);
    let capabilities = server_info.get("capabilities").cloned().unwrap_or_default();
    let tools = match every_page(connection, caller, "tools/list", "tools", MAX_BYTES).await {
        // Some servers have tools without declaring them, so even one that declares none is asked.
        Err(
            Fault::Unavailable(_)
            | Fault::Rejected(StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND),
        ) if offers_only_other_lists(&capabilities) => Vec::new(),
        tools => tools?,
    };
    Ok(Listing { tools, ..with_greeting(previous, server_info) })
}

/// `listing` with the capabilities and instructions from a handshake.
pub(super) fn with_greeting(listing: Listing, server_info: &Value) -> Listing {
    Listing {
        capabilities: server_info.get("capabilities").cloned().unwrap_or_default(),
        instructions: server_info.get("instructions").and_then(Value::as_str).map(Into::into),
        ..listing
    }
}

fn offers_only_other_lists(capabilities: &Value) -> bool {
    let declares = |list| capabilities.get(list).is_some();
    !declares("tools") && (declares("prompts") || declares("resources"))
}

/// Reads the other lists. One that fails stays as it was, since the server's tools still work.
pub(super) async fn fetch_rest(
    listing: &mut Listing,
    connection: &Connection,
    caller: &Caller,
    limit: Duration,
    max_bytes: usize,
) -> Vec<Fault> {
    let lists = [
        (&mut listing.prompts, "prompts", "prompts/list", "prompts"),
        (&mut listing.resources, "resources", "resources/list", "resources"),
        (&mut listing.templates, "resources", "resources/templates/list", "resourceTemplates"),
    ];
    let fetches = lists.map(async |(list, capability, method, key)| {
        *list = match listing.capabilities.get(capability) {
            Some(_) => {
                within(limit, every_page(connection, caller, method, key, max_bytes)).await?
            }
            None => Vec::new(),
        };
        Ok(())
    });
    let [prompts, resources, templates] = fetches;
    let (prompts, resources, templates) = tokio::join!(prompts, resources, templates);
    listing.has_unread_prompts &= prompts.is_err();
    [prompts, resources, templates].into_iter().filter_map(Result::err).collect()
}

/// Reads a list to its end, or until the server repeats itself. An entry that comes twice counts once.
async fn every_page(
    connection: &Connection,
    caller: &Caller,
    method: &'static str,
    key: &str,
    max_bytes: usize,
) -> Result<Vec<RawJson>, Fault> {
    let (mut entries, mut params) = (Vec::new(), RawObject::default());
    let (mut bytes, mut values) = (0, 0);
    let (mut seen_entries, mut seen_cursors) = (HashSet::new(), HashSet::new());
    for _ in 0..MAX_PAGES {
        let answer = connection.request(&Request::new(caller, method, params)).await?;
        if answer.error_code() == Some(RpcError::METHOD_NOT_FOUND) {
            return Ok(entries);
        }
        if answer.status.is_client_error() {
            return Err(Fault::Rejected(answer.status));
        }
        let page = (answer.body).map_err(|error| {
            Fault::Unavailable(format!("`{method}` failed: {:.200}", error.to_json().get()))
        })?;
        let list = page.get(key).map_or("", RawJson::get);
        values += wire::count_values(list.as_bytes());
        if values > MAX_VALUES {
            let cause = format!("`{method}` has more than the limit of {MAX_VALUES} values");
            return Err(Fault::Unavailable(cause));
        }
        let found: Vec<RawJson> = serde_json::from_str(list)
            .map_err(|_| Fault::Unavailable(format!("`{method}` gave no list")))?;
        let (known, is_empty) = (entries.len(), found.is_empty());
        let is_new = |entry: &RawJson| seen_entries.insert(blake3::hash(entry.get().as_bytes()));
        entries.extend(found.into_iter().filter(is_new));
        let is_repeat = !is_empty && entries.len() == known;
        bytes += list.len();
        if bytes > max_bytes {
            return Err(Fault::TooLarge(max_bytes));
        }
        // An empty cursor is a valid one, but some servers end with it and would start over.
        let cursor = page.text("nextCursor").filter(|cursor| !cursor.is_empty() && !is_repeat);
        match cursor.filter(|cursor| seen_cursors.insert(blake3::hash(cursor.as_bytes()))) {
            Some(cursor) => params = [("cursor", raw(&cursor))].into(),
            None => return Ok(entries),
        }
    }
    Err(Fault::Unavailable(format!("`{method}` has more than {MAX_PAGES} pages")))
}
