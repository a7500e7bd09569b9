//! Finding the upstream that a request is for, and having the request prepared for it.

use std::sync::Arc;

use wire::RawObject;

use super::{context::RequestContext, incoming::Envelope, search::CallTool};
use crate::{
    call::{self, Call, Origin, Preparation, PrepareError, PreparedCall, Reach, Refusal},
    policy::Kind,
    protocol::{Era, NAME_HEADER, ToolName, mirror},
    upstream::{Fault, OWN_LISTS_WAIT, Upstream},
};

/// Finds a request's upstream and prepares the call. Returns the method with it. Afterwards the
/// envelope's `params` use the upstream's own names.
pub(super) async fn route(
    ctx: &mut RequestContext,
    envelope: &mut Envelope,
) -> Result<(&'static str, Preparation), Refusal> {
    let params = &mut envelope.params;
    if let Some(name) = params.text("name").or(params.text("uri")) {
        ctx.entry.target(None, &name);
    }
    ctx.snapshot.rate_limits.admit_caller(&ctx.person)?;
    let origin =
        Origin::Client { is_mirrored: ctx.era == Era::Modern && ctx.called_through.is_none() };
    Ok(match &*envelope.method {
        "tools/call" => ("tools/call", by_name(ctx, Kind::Tool, origin, params).await?),
        "prompts/get" => ("prompts/get", by_name(ctx, Kind::Prompt, origin, params).await?),
        "resources/read" => ("resources/read", by_uri(ctx, params).await?),
        _ => ("completion/complete", completion(ctx, params).await?),
    })
}

async fn by_name(
    ctx: &mut RequestContext,
    kind: Kind,
    origin: Origin<'_>,
    params: &mut RawObject,
) -> Result<Preparation, Refusal> {
    let name = text(params, "name")?;
    let (upstream, local) =
        ctx.view().split(kind, &name).ok_or_else(|| ctx.view().unknown(kind, &name))?;
    let upstream = Arc::clone(upstream);
    let namespace = &upstream.namespace;
    ctx.entry.target(Some(namespace), ToolName::new(namespace, local).as_str());

    let RequestContext { snapshot, caller, headers, entry, endpoint_name, called_through, .. } =
        ctx;
    let reach = Reach {
        toolset: snapshot.endpoint(endpoint_name.as_deref()).toolset(),
        only_reads: *called_through == Some(CallTool::Read),
    };
    let call = Call { caller, headers, upstream: &upstream, kind, name: local, origin, reach };
    call::prepare(snapshot, call, params, entry).await.map_err(|error| match error {
        PrepareError::Refused(refusal) => refusal,
        PrepareError::NoCatalog => {
            let fault = upstream.current_fault().unwrap_or_else(Fault::starting);
            Refusal::advice(fault.outcome(), fault.advice(namespace, ctx.entry.id()))
        }
        PrepareError::NotOffered => ctx.view().unknown(kind, &name),
    })
}

/// The upstream of the resource at `uri`, if the caller may read it.
pub(super) async fn resource_owner(
    ctx: &mut RequestContext,
    uri: &str,
) -> Result<Arc<Upstream>, Refusal> {
    ctx.entry.target(None, uri);
    ctx.view().await_catalogs().await;
    ctx.view().read_own_lists(OWN_LISTS_WAIT).await;
    let upstream = Arc::clone(ctx.view().owner_of(uri, ctx.era)?);
    ctx.entry.target(Some(&upstream.namespace), uri);
    let offer = ctx.snapshot.policy.resource(&upstream.namespace, uri);
    if !offer.is_within(ctx.view().endpoint.toolset()) {
        return Err(Refusal::outside_toolset(uri));
    }
    call::authorize_resource(&ctx.snapshot, &ctx.caller, &offer, &mut ctx.entry)?;
    call::check_account(&ctx.snapshot, &upstream, &ctx.caller, None, &ctx.entry).await?;
    Ok(upstream)
}

async fn by_uri(ctx: &mut RequestContext, params: &RawObject) -> Result<Preparation, Refusal> {
    let uri = text(params, "uri")?;
    let upstream = resource_owner(ctx, &uri).await?;
    let mirrored = vec![(NAME_HEADER, mirror::encode(&uri))];
    let credentials =
        upstream.credentials(ctx.snapshot.gateway_info(), &ctx.caller, &ctx.headers).await?;
    Ok(Preparation::Ready(PreparedCall { upstream, mirrored, credentials }))
}

/// Prepares a completion, which is allowed wherever its prompt or template is listed.
async fn completion(
    ctx: &mut RequestContext,
    params: &mut RawObject,
) -> Result<Preparation, Refusal> {
    let mut reference = params.object("ref").unwrap_or_default();
    let mut preparation = match reference.text("type").as_deref() {
        Some("ref/prompt") => {
            by_name(ctx, Kind::Prompt, Origin::Completion, &mut reference).await?
        }
        Some("ref/resource") => by_uri(ctx, &reference).await?,
        _ => {
            return Err(Refusal::invalid_params(
                "`ref.type` must be `ref/prompt` or `ref/resource`.",
            ));
        }
    };
    params.set("ref", reference.to_json());
    if let Preparation::Ready(prepared) = &mut preparation {
        prepared.mirrored.clear();
    }
    Ok(preparation)
}

/// A parameter that must be a string.
pub(super) fn text(params: &RawObject, key: &str) -> Result<String, Refusal> {
    params
        .text(key)
        .map(String::from)
        .ok_or_else(|| Refusal::invalid_params(format!("`{key}` must be a string.")))
}
