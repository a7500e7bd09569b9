//! rmcp's transports, with a limit on the JSON values that rmcp is given to parse.

use std::{collections::HashMap, process::Stdio, sync::Arc};

use anyhow::Context;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use http_body_util::{BodyDataStream, Limited};
use reqwest::{
    StatusCode,
    header::{ACCEPT, HeaderName, HeaderValue},
};
use rmcp::{
    model::{ClientJsonRpcMessage, ClientRequest, ServerJsonRpcMessage},
    transport::streamable_http_client::{
        SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
        StreamableHttpResponseLimits,
    },
};
use serde_json::json;
use sse_stream::{Sse, SseStream};
use tokio::{
    io::AsyncRead,
    process::{Child, ChildStdin, Command},
};
use wire::{RawJson, RpcError};

const MAX_REPLY_BYTES: usize = 16 << 20;
/// The limit on a handshake's response, whose JSON rmcp parses before it can be counted.
const MAX_HANDSHAKE_BYTES: usize = 256 << 10;

type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, SseError>>;
type HttpResult<T> = Result<T, StreamableHttpError<reqwest::Error>>;

/// Passes a server's message through, unless it has too many values. Such a response is replaced by
/// an error, and any other such message is dropped.
fn limited(json: Bytes) -> Bytes {
    if !wire::has_more_values(&json, wire::JSON_VALUES) {
        return json;
    }
    let message = wire::message_text(json).and_then(|text| RawJson::parse(text).ok());
    let answer = message.and_then(|message| message.object_within(wire::JSON_VALUES));
    let answer = answer.filter(|message| message.get("method").is_none()).unwrap_or_default();
    let Some(id) = answer.get("id").filter(|id| id.get().parse::<u64>().is_ok()) else {
        return Bytes::new();
    };
    let text = format!(
        "The server answered with more than the limit of {} JSON values (outcome unknown).",
        wire::JSON_VALUES
    );
    let facts = json!({ wire::OUTCOME_META: wire::OUTCOME_UNKNOWN });
    RpcError::http(StatusCode::BAD_GATEWAY, text).with_data(facts).body(id)
}

fn limited_events(events: Events) -> Events {
    let limit = |data: String| String::from_utf8_lossy(&limited(data.into())).into_owned();
    events.map_ok(move |event| Sse { data: event.data.map(limit), ..event }).boxed()
}

/// Starts a server. It ends when the [`Child`] is dropped.
pub(super) fn spawn(
    name: &str,
    command: &mut Command,
) -> anyhow::Result<(Child, (impl AsyncRead + Send + Unpin + use<>, ChildStdin))> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.kill_on_drop(true).spawn()?;
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((stdin, stdout), stderr) = pipes.context("the process has no pipes")?;
    tokio::spawn(service::OutputLog::new(name.into()).follow(stderr));
    Ok((child, (service::map_lines(stdout, limited), stdin)))
}

/// An HTTP client for rmcp that applies the limits.
#[derive(Clone)]
pub(super) struct Http(pub(super) reqwest::Client);

impl Http {
    /// Posts a request and reads its response within the limits. rmcp's own client would parse a
    /// plain JSON response before its values could be counted.
    async fn post_for_large_reply(
        &self,
        uri: &str,
        message: &ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        headers: Headers,
    ) -> HttpResult<StreamableHttpPostResponse> {
        let mut request = self.0.post(uri).headers(headers.into_iter().collect());
        if let Some(session) = &session {
            request = request.header(wire::SESSION_HEADER, &**session);
        }
        let response = request.header(ACCEPT, wire::ACCEPT_BOTH).json(message).send().await?;
        let status = response.status();
        if status == StatusCode::NOT_FOUND && session.is_some() {
            return Err(StreamableHttpError::SessionExpired);
        }
        if status.is_success() && wire::is_event_stream(response.headers()) {
            let body = Limited::new(reqwest::Body::from(response), MAX_REPLY_BYTES);
            let pieces = BodyDataStream::new(body).map_err(std::io::Error::other);
            let events = SseStream::from_bytes_stream(pieces).boxed();
            return Ok(StreamableHttpPostResponse::Sse(limited_events(events), None));
        }
        let unusable = |why: String| StreamableHttpError::UnexpectedServerResponse(why.into());
        let body = service::read_body(response, MAX_REPLY_BYTES).await;
        let body = limited(body.map_err(|error| unusable(error.to_string()))?);
        // An error without the request's id would leave the call waiting.
        let has_id = |answer: &ServerJsonRpcMessage| !matches!(answer, ServerJsonRpcMessage::Error(error) if error.id.is_none());
        match serde_json::from_slice(&body).ok().filter(has_id) {
            Some(answer) => Ok(StreamableHttpPostResponse::Json(answer, None)),
            None => Err(unusable(format!("HTTP {status} with no answer to the request"))),
        }
    }
}

impl StreamableHttpClient for Http {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        authorization: Option<String>,
        headers: Headers,
    ) -> HttpResult<StreamableHttpPostResponse> {
        if let ClientJsonRpcMessage::Request(sent) = &message
            && let ClientRequest::CallToolRequest(_) | ClientRequest::ListToolsRequest(_) =
                sent.request
        {
            return self.post_for_large_reply(&uri, &message, session, headers).await;
        }
        let mut limits = StreamableHttpResponseLimits::default();
        limits.max_json_response_size = MAX_HANDSHAKE_BYTES;
        limits.max_sse_event_size = MAX_HANDSHAKE_BYTES;
        self.0
            .post_message_with_response_limits(
                uri,
                message,
                session,
                authorization,
                headers,
                limits,
            )
            .await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        authorization: Option<String>,
        headers: Headers,
    ) -> HttpResult<()> {
        self.0.delete_session(uri, session, authorization, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        authorization: Option<String>,
        headers: Headers,
    ) -> HttpResult<Events> {
        self.0
            .get_stream(uri, session, last_event, authorization, headers)
            .await
            .map(limited_events)
    }
}
