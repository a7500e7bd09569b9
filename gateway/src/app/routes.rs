//! The gateway's HTTP routes.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{Path, Request, State},
    http::{Method, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{any, get},
};
use identity::ProtectedResource;
use service::Routes;
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};
use wire::RpcError;

use crate::{console, mcp, oauth, protocol, state::GatewayState};

/// The router, behind a fast path for the usual call. `docs/performance.md` has what that saves.
pub(crate) fn all(gateway: &Arc<GatewayState>) -> Routes {
    // Without an `Origin`, the CORS layer has nothing to do. It is the only layer on this route.
    let is_usual_call = |request: &Request| {
        request.method() == Method::POST
            && request.uri().path() == "/mcp"
            && !request.headers().contains_key(header::ORIGIN)
    };
    let (routes, gateway) = (Routes::from(router(gateway)), Arc::clone(gateway));
    routes.with_fast_path(is_usual_call, move |request| {
        mcp::serve(Arc::clone(&gateway), None, request)
    })
}

fn router(gateway: &Arc<GatewayState>) -> Router {
    let merged =
        any(async |State(gateway), request: Request| mcp::serve(gateway, None, request).await);
    let single = any(async |State(gateway), Path(name), request: Request| {
        mcp::serve(gateway, Some(name), request).await
    });
    let mcp = Router::new()
        .route("/mcp", merged.clone())
        .route("/mcp/", merged)
        .route("/mcp/{name}", single.clone())
        .route("/mcp/{name}/", single)
        .route_layer(cors(Arc::clone(gateway)));

    let metadata = ProtectedResource::METADATA_PATH;
    let public = Router::new()
        .route("/.well-known/jwks.json", get(jwks))
        .route("/.well-known/receipt-keys.json", get(receipt_keys))
        .route(metadata, get(resource_metadata))
        .route(&format!("{metadata}/mcp"), get(resource_metadata))
        .route(&format!("{metadata}/mcp/{{name}}"), get(resource_metadata))
        .merge(oauth::endpoints())
        .route_layer(CorsLayer::permissive().allow_headers(AllowHeaders::mirror_request()));

    let checked = Arc::clone(gateway);
    let health = service::health_routes(move || std::future::ready(checked.readiness()));
    let not_found = async || {
        RpcError::http(StatusCode::NOT_FOUND, "Nothing is here. The MCP endpoint is `/mcp`.")
    };
    mcp.merge(public)
        .merge(console::router(oauth::pages()))
        .with_state(Arc::clone(gateway))
        .merge(health)
        .fallback(not_found)
}

/// The CORS layer, which only lets allowed pages read replies. The endpoint itself refuses other
/// origins.
fn cors(gateway: Arc<GatewayState>) -> CorsLayer {
    let own_headers = [protocol::SESSION_HEADER, protocol::REQUEST_ID_HEADER];
    let exposed = [header::WWW_AUTHENTICATE, header::RETRY_AFTER].into_iter().chain(own_headers);
    CorsLayer::new()
        .allow_origin(AllowOrigin::predicate(move |origin, _| {
            gateway.snapshot().allows_origin(origin)
        }))
        .allow_methods([Method::GET, Method::POST, Method::DELETE])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers(exposed.collect::<Vec<_>>())
        .max_age(Duration::from_mins(10))
}

async fn jwks(State(gateway): State<Arc<GatewayState>>) -> impl IntoResponse {
    let headers = [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-cache")];
    (headers, gateway.backends.keys.jwks())
}

async fn receipt_keys(State(gateway): State<Arc<GatewayState>>) -> impl IntoResponse {
    let keys = gateway.auth.keys.receipt_jwks().await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE);
    keys.map(|keys| ([(header::CONTENT_TYPE, "application/json")], keys))
}

async fn resource_metadata(
    State(gateway): State<Arc<GatewayState>>,
    name: Option<Path<String>>,
) -> Response {
    let (snapshot, name) = (gateway.snapshot(), name.as_deref().map(String::as_str));
    if name.is_some_and(|name| !snapshot.has_endpoint(name)) {
        return StatusCode::NOT_FOUND.into_response();
    }
    snapshot
        .with_resource(name, |resource| Json(resource.metadata(snapshot.authorization_server())))
        .into_response()
}
