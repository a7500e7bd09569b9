//! The reverse proxy for a trusted server's own pages, under `/console/<namespace>/`.

use axum::{
    body::Body,
    http::{HeaderMap, HeaderName, Method, Request, StatusCode, Uri, header},
    response::{IntoResponse, Redirect, Response},
};
use percent_encoding::percent_decode_str;
use web::{Frame, Problem};

use super::{SignedInUser, paths::ROOT, sign_in};
use crate::{audit::Outcome, limits::PersonKey, upstream::Fault};

/// The only headers that are forwarded. No cookie passes in either direction.
const TO_SERVER: [&str; 5] =
    ["accept", "accept-language", "content-type", "last-event-id", "user-agent"];
const TO_BROWSER: [&str; 6] = [
    "cache-control",
    "content-disposition",
    "content-type",
    "location",
    "retry-after",
    "x-accel-buffering",
];

pub(super) async fn forward(
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    user: SignedInUser,
    body: Body,
) -> Result<Response, Problem> {
    let namespace = uri.path().split('/').nth(2).unwrap_or_default();
    let upstream = user.snapshot.upstream(namespace).ok_or_else(|| missing(&user, namespace))?;
    let prefix = format!("{ROOT}/{namespace}");
    let path = uri
        .path_and_query()
        .and_then(|whole| whole.as_str().strip_prefix(&prefix))
        .unwrap_or_default();
    if !path.starts_with('/') {
        return Ok(Redirect::to(&format!("{prefix}/{path}")).into_response());
    }
    if percent_decode_str(uri.path())
        .decode_utf8_lossy()
        .split(['/', '\\'])
        .any(|segment| segment.starts_with("..") || segment == ".")
    {
        return Err(Problem::not_found());
    }

    let (reads, mut entry) =
        (method == Method::GET || method == Method::HEAD, user.audit("console/write"));
    entry.target(Some(&upstream.namespace), &format!("{method} {}", uri.path()));
    let body = if reads { bytes::Bytes::new() } else { user.read_post(&headers, body).await? };
    if !user.person.may_use(namespace, reads) {
        entry.method(if reads { "console/read" } else { "console/write" });
        entry.end(Outcome::NoScope, None);
        return Err(Problem::forbidden(format!(
            "This needs the scope `{namespace}`. The operator can grant it."
        )));
    }
    if !reads {
        let admitted = user.snapshot.rate_limits.admit_caller(&PersonKey::named(&user.person));
        admitted.map_err(|exceeded| {
            Problem::new(StatusCode::TOO_MANY_REQUESTS, "Too fast", exceeded.message)
        })?;
        entry.end(Outcome::Cancelled, None);
    }

    let mut request = Request::new(body);
    *request.method_mut() = method;
    *request.headers_mut() = copy_headers(&TO_SERVER, &headers);
    let frame = Frame { prefix, ..user.frame.clone() };
    let own = [
        (web::PREFIX_HEADER, frame.prefix.parse().ok()),
        (web::CSRF_HEADER, frame.csrf.as_ref().and_then(|token| token.parse().ok())),
        (web::FRAME_HEADER, frame.to_header()),
        (wire::REQUEST_ID_HEADER, Some(entry.request_id.clone())),
    ];
    request.headers_mut().extend(
        own.into_iter().filter_map(|(name, value)| Some((HeaderName::from_static(name), value?))),
    );

    request.headers_mut().extend(upstream.delegation(user.snapshot.gateway_info(), &user.person));

    let outcome = upstream.page(&user.person, path, request).await;
    match &outcome {
        _ if reads => {}
        Ok(response) if response.status().as_u16() < 400 => entry.end(Outcome::Ok, None),
        Ok(response) => entry.end(Outcome::Error, Some(response.status().as_str())),
        Err(fault) => entry.end(fault.outcome(), Some(&fault.to_string())),
    }
    let (parts, body) = outcome
        .map_err(|fault| match fault {
            Fault::Rejected(_) => Problem::not_found(),
            _ => Problem::new(
                StatusCode::BAD_GATEWAY,
                "The server is not answering",
                fault.advice(namespace, entry.id()),
            ),
        })?
        .into_parts();
    if parts.status == StatusCode::NOT_FOUND && reads && sign_in::is_navigation(&headers) {
        return Err(user.not_found("Nothing is here for you.", uri.path()));
    }
    let mut headers = copy_headers(&TO_BROWSER, &parts.headers);
    // What one person is shown must not be kept where another could get it.
    if let Some(caching) = headers.remove(header::CACHE_CONTROL) {
        let private = format!(
            "private, {}",
            caching.to_str().unwrap_or("no-store").replace("public", "private")
        );
        headers.extend(private.parse().ok().map(|value| (header::CACHE_CONTROL, value)));
    }
    Ok((parts.status, headers, body).into_response())
}

/// The page for a namespace that no server has. If that is a built-in one's, it says how to turn it on.
fn missing(user: &SignedInUser, namespace: &str) -> Problem {
    let is_disabled = user.snapshot.config.disabled.iter().any(|name| name.0 == namespace);
    let advice = user.gateway.process.turning_on.get(namespace).map(String::as_str);
    match if is_disabled { Some("remove its `enabled = false`") } else { advice } {
        Some(advice) => {
            let advice = format!(
                "To turn `{namespace}` on, the operator must {advice}, and restart Countersign."
            );
            Problem::new(StatusCode::NOT_FOUND, "This server is off", advice)
        }
        None => Problem::not_found(),
    }
}

fn copy_headers(names: &[&'static str], headers: &HeaderMap) -> HeaderMap {
    names
        .iter()
        .filter_map(|&name| Some((HeaderName::from_static(name), headers.get(name)?.clone())))
        .collect()
}
