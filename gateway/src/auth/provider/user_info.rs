//! The provider's user info endpoint.

use anyhow::bail;
use identity::{Claims, Metadata};
use reqwest::{
    Method, StatusCode,
    header::{HeaderMap, WWW_AUTHENTICATE},
};
use serde_json::Value;

use super::{
    Tokens,
    http::{request, secure_endpoint, send},
};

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
        let request =
            request(Method::GET, secure_endpoint(issuer, Some(url), "userinfo_endpoint")?)?;
        let (status, headers, body) = send(request.bearer_auth(&tokens.access_token)).await?;
        Self::read(status, &headers, body)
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
