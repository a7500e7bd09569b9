//! The provider's user info endpoint.

use anyhow::{anyhow, bail};
use identity::{Claims, Metadata};
use reqwest::{
    StatusCode,
    header::{ACCEPT, HeaderMap, WWW_AUTHENTICATE},
};
use serde_json::Value;

use super::{
    Tokens,
    http::{http_client, secure_endpoint},
};

const MAX_REPLY_BYTES: usize = 1 << 20;
/// The OAuth errors that refuse an access token or its owner.
const REJECTIONS: [&str; 4] =
    ["invalid_token", "insufficient_scope", "invalid_grant", "access_denied"];

/// The endpoint's answer.
#[derive(Debug, PartialEq)]
pub(super) enum UserInfo {
    Given(Claims),
    /// The provider has no such endpoint.
    NotOffered,
    /// The access token has ended, or is for another audience.
    Rejected,
    /// The answer says nothing about the person: a proxy's page, or claims in a signed form.
    Unreadable,
}

impl UserInfo {
    pub(super) async fn fetch(
        issuer: &str,
        metadata: &Metadata,
        tokens: &Tokens,
    ) -> anyhow::Result<Self> {
        let Some(url) = &metadata.userinfo_endpoint else { return Ok(Self::NotOffered) };
        let url = secure_endpoint(issuer, Some(url), "userinfo_endpoint")?;
        let request = http_client(url)?.get(url.clone()).header(ACCEPT, "application/json");
        let response = request.bearer_auth(tokens.access_token.secret()).send().await;
        let response = response.map_err(|error| anyhow!(service::root_cause(&error)))?;
        let (status, headers) = (response.status(), response.headers().clone());
        let body = service::read_json(response, MAX_REPLY_BYTES).await?;
        Self::read(status, &headers, serde_json::from_slice(&body).unwrap_or_default())
    }

    fn read(status: StatusCode, headers: &HeaderMap, body: Claims) -> anyhow::Result<Self> {
        Ok(match status {
            StatusCode::OK if body.contains_key("sub") => Self::Given(body),
            StatusCode::UNAUTHORIZED => Self::Rejected,
            StatusCode::OK | StatusCode::BAD_REQUEST | StatusCode::FORBIDDEN
                if has_rejection(headers, &body) =>
            {
                Self::Rejected
            }
            StatusCode::OK | StatusCode::FORBIDDEN => Self::Unreadable,
            _ => bail!("its `userinfo_endpoint` answered {status}"),
        })
    }
}

fn has_rejection(headers: &HeaderMap, body: &Claims) -> bool {
    let challenges =
        headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
    let mut texts = challenges.chain(body.get("error").and_then(Value::as_str));
    texts.any(|text| REJECTIONS.iter().any(|error| text.contains(error)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_401_or_an_oauth_error_rejects_the_token() {
        for (status, challenge, body, expected) in [
            (401, "", "{}", Some(UserInfo::Rejected)),
            (403, r#"Bearer error="insufficient_scope""#, "{}", Some(UserInfo::Rejected)),
            (400, "", r#"{"error":"invalid_token"}"#, Some(UserInfo::Rejected)),
            (403, "", r#"{"error":"Forbidden"}"#, Some(UserInfo::Unreadable)),
            (200, "", "{}", Some(UserInfo::Unreadable)),
            (429, "", r#"{"error":"access_denied"}"#, None),
        ] {
            let headers = HeaderMap::from_iter([(WWW_AUTHENTICATE, challenge.parse().unwrap())]);
            let status = StatusCode::from_u16(status).unwrap();
            let read = UserInfo::read(status, &headers, serde_json::from_str(body).unwrap());
            assert_eq!(read.ok(), expected, "{status} {challenge} {body}");
        }
    }
}
