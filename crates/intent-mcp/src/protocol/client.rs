//! Requests to Index Network's protocol server, and the many shapes of its errors.

use std::time::{Duration, Instant};

use identity::Credential;
use reqwest::{Method, RequestBuilder, StatusCode, multipart::Form};
use serde_json::Value;
use url::Url;

use crate::{
    error::{Error, Result},
    privacy::without_emails,
};

const MAX_REPLY_BYTES: usize = 16 << 20;
/// The time-out of every request but an extraction, which goes on in the background.
const SHORT_TIMEOUT: Duration = Duration::from_secs(15);

/// An HTTP client for one protocol server.
#[derive(Clone)]
pub(super) struct Client {
    /// The API's URL, without a final slash.
    pub(super) base: String,
    pub(super) timeout: Duration,
    http: reqwest::Client,
}

/// A client that sends one person's credential.
#[derive(Clone)]
pub(super) struct UserClient {
    client: Client,
    credential: Credential,
}

/// Whether a request can change anything, which decides how its failure is reported.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    Reads,
    Writes,
}

impl Effect {
    /// Returns the error for a request that was sent, and that got no usable answer.
    pub(super) fn failure(self, what: &str) -> Error {
        match self {
            Self::Reads => Error::Refused(format!("{what} Try again later.")),
            Self::Writes => Error::OutcomeUnknown(format!(
                "{what} It may still have been saved (outcome unknown), so do not repeat it at once. A new intent can take minutes to show in list_intents."
            )),
        }
    }
}

impl Client {
    pub(super) fn new(url: &Url, timeout: Duration) -> anyhow::Result<Self> {
        // Node closes an idle connection after five seconds, and a write sent just then is lost.
        let http = service::http_client(url).pool_idle_timeout(Duration::from_secs(4)).build()?;
        let api = if url.path() == "/" { "/api" } else { "" };
        Ok(Self { base: format!("{}{api}", url.as_str().trim_end_matches('/')), timeout, http })
    }

    pub(super) fn for_user(&self, credential: Credential) -> UserClient {
        UserClient { client: self.clone(), credential }
    }

    /// Sends a request without a token. Its status shows whether the routes are there.
    pub(super) async fn probe(&self) -> reqwest::Result<StatusCode> {
        let request = self.http.post(format!("{}/intents/list", self.base)).timeout(SHORT_TIMEOUT);
        Ok(request.json(&serde_json::json!({})).send().await?.status())
    }
}

impl UserClient {
    pub(super) async fn json(
        &self,
        effect: Effect,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> Result<Value> {
        let mut request =
            self.request(method, path).timeout(self.client.timeout.min(SHORT_TIMEOUT));
        let body = body.map(|json| json.to_string()).unwrap_or_default();
        let length = body.len();
        if length > 0 {
            request = request.header("content-type", "application/json").body(body);
        }
        self.send(request, effect, path, length).await
    }

    pub(super) async fn form(&self, path: &str, form: Form, length: usize) -> Result<Value> {
        let request = self.request(Method::POST, path).timeout(self.client.timeout).multipart(form);
        self.send(request, Effect::Writes, path, length).await
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client
            .http
            .request(method, format!("{}{path}", self.client.base))
            .bearer_auth(self.credential.expose())
    }

    /// Sends a request once. No route takes an idempotency key, so a retry could write twice.
    async fn send(
        &self,
        request: RequestBuilder,
        effect: Effect,
        endpoint: &str,
        payload_bytes: usize,
    ) -> Result<Value> {
        let started = Instant::now();
        let round_trip = async {
            let response = request.send().await?;
            Ok((response.status(), service::read_json(response, MAX_REPLY_BYTES).await?))
        };
        let outcome: Result<_, service::BodyError> = round_trip.await;
        let status = outcome.as_ref().ok().map(|(status, _)| status.as_u16());
        tracing::info!(endpoint, payload_bytes, status, elapsed = ?started.elapsed(), token = %self.credential, "Index Network was called");

        let (status, body) = outcome.map_err(|error| match &error {
            service::BodyError::Broken(error) if error.is_connect() => Error::Refused(
                "Index Network cannot be reached, so nothing was sent. Try again later.".into(),
            ),
            service::BodyError::Broken(error) if error.is_timeout() => {
                effect.failure("Index Network did not answer in time.")
            }
            _ => effect.failure("Index Network's answer broke off."),
        })?;
        let reply = serde_json::from_slice(&body).unwrap_or(Value::Null);
        if status.is_success() && reply.is_object() {
            return Ok(reply);
        }
        let message = message_of(&reply, &body).replace(self.credential.expose(), "[the token]");
        let said = format!(
            "Index Network answered HTTP {}: {:.500}.",
            status.as_u16(),
            without_emails(message.trim_end_matches('.'))
        );
        Err(match status.as_u16() {
            // A 403 is also what someone else's intent gets.
            401 | 403 if message.contains("token") => {
                Error::SignIn(format!("{said} Sign in again."))
            }
            300..=399 => Error::Refused(format!(
                "{said} The operator must set `PROTOCOL_API_URL` to its final address."
            )),
            404 if message == "Route not found" => Error::Refused(format!(
                "{said} The operator should check that `PROTOCOL_API_URL` ends in `/api`."
            )),
            400..=499 => Error::Refused(format!("{said} Nothing was changed.")),
            _ => effect.failure(&said),
        })
    }
}

/// Extracts the message from any of the server's error formats.
fn message_of(reply: &Value, body: &[u8]) -> String {
    let text = |json: &Value, name| json.get(name).and_then(Value::as_str).map(str::to_owned);
    let faults = reply.get("errors").and_then(Value::as_array).into_iter().flatten();
    let faults = faults.filter_map(|fault| {
        Some(format!("`{}`: {}", text(fault, "path").unwrap_or_default(), text(fault, "msg")?))
    });
    let parts: Vec<_> = ["error", "message"]
        .into_iter()
        .filter_map(|name| text(reply, name))
        .chain(faults)
        .collect();
    match str::from_utf8(body).map(str::trim) {
        _ if !parts.is_empty() => parts.join("; "),
        Ok(plain) if !plain.is_empty() && !plain.starts_with(['<', '{']) => plain.to_owned(),
        _ => "no message".into(),
    }
}
