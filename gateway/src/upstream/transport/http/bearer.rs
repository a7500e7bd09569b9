//! Sending a request with an OAuth access token.

use std::time::Duration;

use axum::{
    body::Body,
    http::{HeaderValue, Request, Response, StatusCode, header::AUTHORIZATION},
};
use bytes::Bytes;

use super::client::Client;
use crate::{
    connections::{Challenge, TokenSource},
    upstream::{AccountProblem, Fault},
};

/// Sends `request` with a token, and after a 401 once more with a new one. A 401 says that the request
/// was not acted on. `token_limit` is how long each token may take. Returns the header that was used.
pub(super) async fn send(
    client: &Client,
    source: &TokenSource,
    mut request: Request<Bytes>,
    token_limit: Duration,
) -> Result<(Response<Body>, HeaderValue), Fault> {
    let mut refused = None;
    loop {
        let token = tokio::time::timeout(token_limit, source.authorization(refused.as_ref())).await;
        let token = token.map_err(|_| Fault::Unavailable("no token came in time".into()))??;
        request.headers_mut().insert(AUTHORIZATION, token.clone());
        let response = client.send_following(request.clone()).await?;
        let status = response.status();
        if !matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return Ok((response, token));
        }

        let challenge = Challenge::of(response.headers());
        let problem = match status {
            _ if challenge.lacks_scope => AccountProblem::LacksScope,
            StatusCode::FORBIDDEN => return Ok((response, token)),
            _ if refused.is_some() => AccountProblem::Refused,
            _ => {
                refused = Some(token);
                continue;
            }
        };
        source.want(challenge.scopes).await;
        return Err(match source {
            TokenSource::Connection(..) => Fault::NotConnected(problem),
            TokenSource::Own(_) => Fault::Rejected(status),
        });
    }
}

/// Takes the token in `header` out of an error's body, which may be logged.
pub(super) fn redact(body: Bytes, header: &HeaderValue) -> Bytes {
    let token = header.to_str().ok().and_then(|header| header.strip_prefix("Bearer "));
    match (token, str::from_utf8(&body)) {
        (Some(token), Ok(text)) if text.contains(token) => text.replace(token, "[redacted]").into(),
        _ => body,
    }
}
