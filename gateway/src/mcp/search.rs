//! Finding tools by words, and calling them through the gateway's own two.

use std::sync::Arc;

use axum::response::Response;
use serde::Deserialize;
use serde_json::json;
use wire::{RawJson, RawObject, raw};

use super::{
    context::RequestContext,
    incoming::Envelope,
    search_tools::{CALL_SCHEMA, DEFAULT_LIMIT, FIND_SCHEMA},
    view::View,
};
use crate::{
    audit::Outcome,
    call::Refusal,
    catalog::{Catalog, Entry},
    protocol::{CALL_READ_TOOL, CALL_WRITE_TOOL, FIND_TOOL, ToolName},
};

/// The most characters of a query that are searched for.
const MAX_QUERY: usize = 300;

/// A tool that calls the one that its arguments name.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CallTool {
    Read,
    Write,
}

#[derive(Deserialize)]
struct FindArguments {
    query: String,
    limit: Option<usize>,
}

impl CallTool {
    pub(super) fn named(name: &str) -> Option<Self> {
        [Self::Read, Self::Write].into_iter().find(|tool| tool.name() == name)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Read => CALL_READ_TOOL,
            Self::Write => CALL_WRITE_TOOL,
        }
    }
}

/// Puts the inner tool's name and arguments in the place of the outer one's, so that all that
/// follows sees only the inner tool.
pub(super) fn unwrap_call(
    ctx: &mut RequestContext,
    envelope: &mut Envelope,
    through: CallTool,
) -> Result<(), Refusal> {
    ctx.entry.target(None, through.name());
    let cleaned = envelope.cleaned_arguments(&CALL_SCHEMA);
    // What came inside a string has not been counted yet.
    wire::check_values(cleaned.get().as_bytes(), ctx.snapshot.config.limits.json_values.get())?;
    let mut outer = cleaned.object().unwrap_or_default();
    let name = outer.remove("name").filter(|name| name.text().is_some());
    let arguments = outer.remove("arguments");
    // A key beside the two is an argument in the wrong place, and the tool must not run without it.
    let Some(name) = name.filter(|_| outer.is_empty()) else {
        ctx.snapshot.rate_limits.admit_caller(&ctx.person)?;
        let text = "Give the tool's `name`, and all of its arguments in the object `arguments`. Nothing was run.";
        return Err(Refusal::advice(Outcome::Invalid, text.into()));
    };
    envelope.params.set("name", name);
    envelope.params.set("arguments", arguments.unwrap_or_else(|| raw(&json!({}))));
    ctx.called_through = Some(through);
    Ok(())
}

/// Serves `gateway_find_tools`.
pub(super) async fn find(mut ctx: RequestContext, envelope: Envelope) -> Response {
    ctx.audit_caller(Some(&envelope));
    ctx.entry.target(None, FIND_TOOL);
    ctx.entry
        .arguments(envelope.params.get("arguments"), ctx.snapshot.config.audit.store_arguments);
    let FindArguments { query, limit } = match read_arguments(&ctx, &envelope) {
        Ok(arguments) => arguments,
        Err(refusal) => return ctx.refuse(Some(&envelope), refusal).await,
    };
    let view = ctx.view();
    view.await_catalogs().await;
    let catalogs: Vec<_> = view.upstreams().filter_map(|upstream| upstream.catalog()).collect();
    let mut tools = best_tools(view, &catalogs, &format!("{:.MAX_QUERY$}", query.trim()));
    tools.truncate(limit.unwrap_or(DEFAULT_LIMIT).max(1));

    let tools: Vec<_> = tools.into_iter().map(|tool| describe(view, tool)).collect();
    let mut found = RawObject::from([("tools", RawJson::array(&tools))]);
    if tools.is_empty() {
        found.set("message", raw(&no_match(view, &catalogs)));
    }
    let found = found.to_json();
    let content = raw(&json!([{ "type": "text", "text": found.get() }]));
    ctx.entry.end(Outcome::Ok, None);
    ctx.answer([("content", content), ("structuredContent", found)].into()).await
}

fn read_arguments(ctx: &RequestContext, envelope: &Envelope) -> Result<FindArguments, Refusal> {
    ctx.snapshot.rate_limits.admit_caller(&ctx.person)?;
    serde_json::from_str(envelope.cleaned_arguments(&FIND_SCHEMA).get()).map_err(|_| {
        let text = "Give `query` as a string, and `limit`, if at all, as a whole number.";
        Refusal::advice(Outcome::Invalid, text.into())
    })
}

/// Ranks the tools that the caller may use. One whose name is the query comes first.
fn best_tools<'a>(view: View, catalogs: &'a [Arc<Catalog>], query: &str) -> Vec<&'a Entry> {
    let named = ToolName::split(query).ok().and_then(|(namespace, local)| {
        catalogs.iter().find(|catalog| *catalog.namespace == *namespace)?.tools.get(local)
    });
    let named = named.filter(|tool| view.lists_entry(tool));

    let indexes: Vec<_> = catalogs.iter().map(|catalog| catalog.index()).collect();
    let tool_of = |hit: &ranking::Hit| catalogs.get(hit.index)?.tools.entries.get(hit.tool);
    let hits = ranking::rank(query, &indexes, |hit| {
        tool_of(hit).is_some_and(|tool| view.lists_entry(tool))
    });
    let others = hits.iter().filter_map(tool_of);
    let others = others.filter(|tool| named.is_none_or(|named| named.canonical != tool.canonical));
    named.into_iter().chain(others).collect()
}

/// As much of a tool's definition as a model needs to call it.
fn describe(view: View, tool: &Entry) -> RawJson {
    let definition = tool.canonical_json.object().unwrap_or_default();
    let mut described = RawObject::default();
    for key in ["name", "description", "inputSchema"] {
        described.set(key, definition.get(key).cloned().unwrap_or_else(|| raw("")));
    }
    let is_read_only = tool.offer(&view.snapshot.policy).is_read_only();
    described.set("call_with", raw(if is_read_only { CALL_READ_TOOL } else { CALL_WRITE_TOOL }));
    described.to_json()
}

fn no_match(view: View, catalogs: &[Arc<Catalog>]) -> String {
    let usable = catalogs
        .iter()
        .filter(|catalog| catalog.tools.entries.iter().any(|tool| view.lists_entry(tool)));
    match usable.map(|catalog| &*catalog.namespace).collect::<Vec<_>>().as_slice() {
        [] => "There are no tools that you can use here.".to_owned(),
        servers => {
            format!("Nothing fits. Try other words, or a server's name: {}.", servers.join(", "))
        }
    }
}
