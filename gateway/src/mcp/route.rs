//! Finding what a request asks for, and deciding whether it may go there.
//!
//! Arguments are cleaned first, so the rules and the audit see exactly what the upstream gets.

use std::sync::Arc;

use wire::{RawJson, RawObject};

use super::{endpoint::Visit, incoming::Envelope, view::resource};
use crate::{
    call::refusal::Refusal,
    policy::{Arguments, Decision, Kind, Offer, Terms},
    protocol::{Era, Headers, NAME_HEADER, mirror},
    upstream::{Fault, Upstream, is_continuation},
};

/// A request that has passed every check, and whose `params` now use the upstream's own names.
pub(super) struct Route {
    pub(super) upstream: Arc<Upstream>,
    pub(super) method: &'static str,
    pub(super) mirrored: Headers,
    pub(super) ask: Option<Box<Ask>>,
}

/// The call must wait for a person.
pub(super) struct Ask {
    pub(super) tool: String,
    pub(super) rule: String,
    pub(super) terms: Terms,
}

pub(super) async fn route(visit: &mut Visit, envelope: &mut Envelope) -> Result<Route, Refusal> {
    let params = &mut envelope.params;
    if let Some(name) = params.text("name").or(params.text("uri")) {
        visit.entry.target(None, &name);
    }
    visit.live.rate_limits.admit_caller(&visit.person)?;
    match &*envelope.method {
        "tools/call" => by_name(visit, "tools/call", Kind::Tool, params).await,
        "prompts/get" => by_name(visit, "prompts/get", Kind::Prompt, params).await,
        "resources/read" => by_uri(visit, "resources/read", params).await,
        _ => completion(visit, params).await,
    }
}

async fn by_name(
    visit: &mut Visit,
    method: &'static str,
    kind: Kind,
    params: &mut RawObject,
) -> Result<Route, Refusal> {
    let name = text(params, "name")?;
    let (upstream, local) =
        visit.view().split(kind, &name).ok_or_else(|| visit.view().unknown(kind, &name))?;
    let upstream = Arc::clone(upstream);
    let namespace = &upstream.namespace;
    visit.entry.target(Some(namespace), &[namespace, "_", local].concat());
    // Before the catalog, which a caller without the scope may learn nothing about.
    if !visit.caller.may_use(namespace, true) {
        return Err(Refusal::Scope(Arc::clone(namespace)));
    }

    upstream.await_connection().await;
    let Some(catalog) = upstream.catalog() else {
        let fault = upstream.trouble().unwrap_or(Fault::Unavailable(String::new()));
        return Err(Refusal::advice(fault.outcome(), fault.advice(namespace, visit.entry.id())));
    };
    let entry = catalog.named(kind).get(local).ok_or_else(|| visit.view().unknown(kind, &name))?;
    visit.entry.target(Some(namespace), &entry.canonical);

    let is_modern = visit.era == Era::Modern;
    match params.get("arguments").map(RawJson::get) {
        Some("null") => drop(params.remove("arguments")),
        Some(sent) if !sent.starts_with('{') => {
            return Err(Refusal::invalid_params("`arguments` must be an object."));
        }
        _ => {}
    }
    if is_modern {
        mirror::check_parameters(&visit.headers, &entry.mirrored, params.get("arguments"))?;
    }
    let cleanable = params.get("arguments").filter(|_| kind == Kind::Tool);
    if let Some(cleaned) =
        cleanable.and_then(|sent| wire::clean_arguments(&entry.input_schema, sent))
    {
        // Values that came inside a string have not been counted yet.
        wire::check_values(cleaned.get().as_bytes(), visit.live.config.limits.json_values.get())?;
        params.set("arguments", cleaned);
    }

    let arguments = params.get("arguments");
    let known = if method == "completion/complete" {
        Arguments::NotYetKnown
    } else {
        Arguments::Given(arguments)
    };
    visit.entry.arguments(arguments, visit.live.config.audit.store_arguments);
    let ask = authorize(visit, &upstream, catalog.offer(entry), known)?;
    if kind == Kind::Tool && !is_continuation(params) {
        visit.live.rate_limits.admit_tool(&visit.person, &entry.canonical)?;
    }

    let mut mirrored =
        mirror::parameters(&entry.mirrored, arguments, is_modern.then_some(&visit.headers));
    mirrored.push((NAME_HEADER, entry.own_header.clone()));
    params.set("name", entry.own_json.clone());
    Ok(Route { upstream, method, mirrored, ask })
}

pub(super) async fn by_uri(
    visit: &mut Visit,
    method: &'static str,
    params: &RawObject,
) -> Result<Route, Refusal> {
    let uri = text(params, "uri")?;
    visit.entry.target(None, &uri);
    visit.view().settle().await;
    let upstream = Arc::clone(visit.view().owner_of(&uri, visit.era)?);
    visit.entry.target(Some(&upstream.namespace), &uri);
    let ask =
        authorize(visit, &upstream, resource(&upstream.namespace, &uri), Arguments::Given(None))?;
    Ok(Route { upstream, method, mirrored: vec![(NAME_HEADER, mirror::encode(&uri))], ask })
}

/// Completion is allowed where its prompt or template is listed.
async fn completion(visit: &mut Visit, params: &mut RawObject) -> Result<Route, Refusal> {
    const METHOD: &str = "completion/complete";
    let mut reference = params.object("ref").unwrap_or_default();
    let mut route = match reference.text("type").as_deref() {
        Some("ref/prompt") => by_name(visit, METHOD, Kind::Prompt, &mut reference).await?,
        Some("ref/resource") => by_uri(visit, METHOD, &reference).await?,
        _ => {
            return Err(Refusal::invalid_params(
                "`ref.type` must be `ref/prompt` or `ref/resource`.",
            ));
        }
    };
    params.set("ref", reference.to_json());
    route.mirrored.clear();
    Ok(route)
}

fn authorize(
    visit: &mut Visit,
    upstream: &Upstream,
    offer: Offer,
    arguments: Arguments,
) -> Result<Option<Box<Ask>>, Refusal> {
    match visit.live.policy.decide(&visit.caller, offer, arguments) {
        Decision::Allow(rule) => {
            visit.entry.rule(rule);
            Ok(None)
        }
        Decision::Ask { rule, terms } => {
            visit.entry.rule(Some(rule));
            Ok(Some(Ask { tool: offer.name.to_owned(), rule: rule.to_owned(), terms }.into()))
        }
        Decision::NoScope => Err(Refusal::Scope(Arc::clone(&upstream.namespace))),
        Decision::Deny { rule, why } => {
            visit.entry.rule(Some(rule));
            Err(Refusal::denied(rule, offer.name, &why))
        }
    }
}

fn text(params: &RawObject, key: &str) -> Result<String, Refusal> {
    params
        .text(key)
        .map(String::from)
        .ok_or_else(|| Refusal::invalid_params(format!("`{key}` must be a string.")))
}
