//! Carrying a client's request to one endpoint of an authorization server.

use anyhow::anyhow;
use futures::{FutureExt, future::BoxFuture};
use oauth2::{AsyncHttpClient, HttpRequest, HttpResponse};
use url::{Url, form_urlencoded};

use super::{ErrorReply, TokenError};

const MAX_REPLY_BYTES: usize = 1 << 20;
/// The fields of a request that some servers repeat in their errors.
const SECRET_FIELDS: [&str; 5] =
    ["client_secret", "code", "code_verifier", "refresh_token", "token"];

/// A token or revocation endpoint whose address has been checked, and the way to it.
pub(crate) struct Endpoint {
    url: Url,
    http: reqwest::Client,
}

impl Endpoint {
    pub(crate) fn new(url: Url, http: reqwest::Client) -> Self {
        Self { url, http }
    }

    pub(super) fn url(&self) -> &Url {
        &self.url
    }

    /// Errors are read here, because the crate drops their status and misses one that comes with 200.
    async fn post(&self, request: HttpRequest) -> Result<HttpResponse, TokenError> {
        let (parts, form) = request.into_parts();
        let sending = self.http.post(self.url.clone()).headers(parts.headers).body(form.clone());
        let response =
            sending.send().await.map_err(|error| anyhow!(service::root_cause(&error)))?;
        let (status, retry_after) = (response.status(), service::retry_after(response.headers()));
        let body =
            service::read_json(response, MAX_REPLY_BYTES).await.map_err(anyhow::Error::from)?;

        let Some(mut reply) = ErrorReply::find(status, &body) else {
            return Ok(HttpResponse::new(body.into()));
        };
        reply.retry_after = retry_after;
        for (name, value) in form_urlencoded::parse(&form) {
            if SECRET_FIELDS.contains(&&*name) {
                reply.redact(&value);
            }
        }
        Err(TokenError::Answered(reply))
    }
}

impl<'c> AsyncHttpClient<'c> for Endpoint {
    type Error = TokenError;
    type Future = BoxFuture<'c, Result<HttpResponse, TokenError>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        self.post(request).boxed()
    }
}
