//! What goes to an upstream and what comes back, always in the modern era's terms.

use axum::http::{HeaderMap, StatusCode};
use bytes::Bytes;
use identity::{Caller, Profile};
use serde_json::{Value, json};
use wire::{ObjectWriter, RawJson, RawObject, raw};

use super::Fault;
use crate::{
    auth::gateway_profile,
    protocol::{self, Era, Headers, meta},
};

/// The most members in each of the protocol's own objects that an upstream sends.
const MAX_MEMBERS: usize = 10_000;

/// A request to an upstream.
pub(crate) struct Request {
    pub(crate) caller: Caller,
    pub(crate) id: RawJson,
    pub(crate) method: &'static str,
    /// The parameters, without `_meta`.
    pub(crate) params: RawObject,
    pub(crate) meta: RawObject,
    /// Fields of the envelope that the protocol does not know.
    pub(crate) extra: RawObject,
    /// `Mcp-Name` and `Mcp-Param-*`, for a modern upstream.
    pub(crate) mirrored: Headers,
    /// The client, request id and trace, for a trusted upstream.
    pub(crate) context: Headers,
    /// What the upstream may use to act for the caller.
    pub(crate) credentials: HeaderMap,
}

impl Request {
    /// A request that the gateway makes itself, for `caller`.
    pub(crate) fn new(caller: &Caller, method: &'static str, params: RawObject) -> Self {
        let mut meta = RawObject::default();
        meta.set(meta::VERSION, raw(protocol::MODERN));
        meta.set(meta::CLIENT, raw(&protocol::implementation()));
        // Some servers list a tool only for clients that could answer its questions.
        let apps =
            json!({ protocol::APPS_EXTENSION: { "mimeTypes": ["text/html;profile=mcp-app"] } });
        let capabilities =
            json!({ "elicitation": { "form": {}, "url": {} }, "sampling": {}, "extensions": apps });
        meta.set(meta::CAPABILITIES, raw(&capabilities));
        Self {
            caller: caller.clone(),
            id: raw(&0),
            method,
            params,
            meta,
            extra: RawObject::default(),
            mirrored: Headers::new(),
            context: Headers::new(),
            credentials: HeaderMap::new(),
        }
    }

    pub(crate) fn declares(&self, capability: &str) -> bool {
        self.meta.object(meta::CAPABILITIES).is_some_and(|all| all.object(capability).is_some())
    }

    pub(crate) fn may_need_input(&self) -> bool {
        matches!(self.method, "tools/call" | "prompts/get" | "resources/read")
    }

    /// The message for an upstream of `era`. With `own_token`, progress is asked for under `id`.
    pub(crate) fn encode(&self, era: Era, id: &RawJson, own_token: bool) -> Bytes {
        let mut meta = self.meta.clone();
        if era == Era::Legacy {
            for key in [meta::VERSION, meta::CAPABILITIES, meta::CLIENT, meta::LOG_LEVEL] {
                meta.remove(key);
            }
        }
        if own_token && meta.get(meta::PROGRESS).is_some() {
            meta.set(meta::PROGRESS, id.to_owned());
        }
        let message = ObjectWriter::for_parts(&[&self.params, &meta, &self.extra])
            .text("jsonrpc", "2.0")
            .value("id", id)
            .text("method", self.method)
            .object("params", |params| match params.members(&self.params) {
                params if meta.is_empty() => params,
                params => params.object("_meta", |own| own.members(&meta)),
            });
        message.members(&self.extra).finish().into_bytes()
    }
}

/// Who the gateway is when it reads a catalog. No person can have this realm.
pub(crate) fn gateway_caller(namespace: &str) -> Caller {
    Caller::assumed(Profile { scopes: [namespace.to_owned()].into(), ..gateway_profile() })
}

/// An upstream's response to a request.
pub(crate) struct Answer {
    pub(crate) status: StatusCode,
    /// The `result` or the `error`.
    pub(crate) body: Result<RawObject, RawObject>,
    /// The rest of the message.
    pub(crate) envelope: RawObject,
}

impl Answer {
    pub(crate) fn of(result: RawObject) -> Self {
        Self { status: StatusCode::OK, body: Ok(result), envelope: RawObject::default() }
    }

    pub(crate) fn needs_input(&self) -> bool {
        let kind = self.body.as_ref().ok().and_then(|result| result.text("resultType"));
        kind.is_some_and(|kind| kind == "input_required")
    }

    pub(crate) fn error_code(&self) -> Option<i32> {
        self.body.as_ref().err()?.get("code")?.get().parse().ok()
    }
}

/// One message from an upstream.
pub(crate) enum Reply {
    Notification {
        method: String,
        message: RawObject,
    },
    /// A legacy server's request to its client.
    ServerRequest {
        id: RawJson,
        method: String,
        message: RawObject,
    },
    Answer {
        id: RawJson,
        answer: Answer,
    },
}

impl Reply {
    /// Parses a JSON-RPC message. `None` for anything else.
    pub(crate) fn parse(json: impl Into<Bytes>) -> Option<Self> {
        let parsed = parse_leniently(&json.into())?;
        Self::from_json(parsed)
    }

    /// Parses a message, or a batch of them.
    pub(crate) fn parse_batch(json: impl Into<Bytes>) -> Vec<Self> {
        let parsed = parse_leniently(&json.into());
        match parsed {
            Some(json) if json.get().starts_with('[') => {
                let is_small = !wire::has_more_values(json.get().as_bytes(), wire::JSON_VALUES);
                let messages = is_small.then(|| json.items()).flatten().unwrap_or_default();
                messages.into_iter().filter_map(Self::from_json).collect()
            }
            json => json.and_then(Self::from_json).into_iter().collect(),
        }
    }

    fn from_json(json: RawJson) -> Option<Self> {
        let mut message = json.object_within(MAX_MEMBERS)?;
        // Release the shared buffer, so that the edits below need no copy.
        drop(json);
        let id = message.remove("id");
        if is_too_wide(&message, 2) {
            let is_answer = message.get("method").is_none();
            return id.filter(|_| is_answer).map(|id| Self::Answer { id, answer: too_wide() });
        }
        if let Some(method) = message.text("method").map(String::from) {
            return Some(match id {
                Some(id) => Self::ServerRequest { id, method, message },
                None => Self::Notification { method, message },
            });
        }
        let body = match (message.take_object("result"), message.take_object("error")) {
            (Some(result), None) => Ok(result),
            (None, Some(error)) => Err(error),
            _ => return None,
        };
        let answer = Answer { status: StatusCode::OK, body, envelope: message };
        Some(Self::Answer { id: id.unwrap_or_default(), answer })
    }
}

/// Parses JSON. As in the SDKs' clients, a byte that is not UTF-8 becomes U+FFFD.
fn parse_leniently(json: &Bytes) -> Option<RawJson> {
    let text = wire::message_text(json.clone());
    RawJson::parse(text.unwrap_or_else(|| String::from_utf8_lossy(json).into_owned().into())).ok()
}

/// Whether a part that the gateway reads is past [`MAX_MEMBERS`], down to `levels` below `object`.
/// A result's content is passed on unread, so it may have any shape.
fn is_too_wide(object: &RawObject, levels: u8) -> bool {
    let mut large = object.entries().filter(|(_, value)| value.get().len() > MAX_MEMBERS);
    large.any(|(key, value)| match key {
        "inputRequests" => wire::has_more_values(value.get().as_bytes(), MAX_MEMBERS),
        "result" | "error" | "params" | "_meta" if levels > 0 && value.get().starts_with('{') => {
            value.object_within(MAX_MEMBERS).is_none_or(|inner| is_too_wide(&inner, levels - 1))
        }
        _ => false,
    })
}

fn too_wide() -> Answer {
    let message = format!(
        "The server's answer has more than the limit of {MAX_MEMBERS} members outside its content \
         (outcome unknown)."
    );
    let data = json!({ wire::OUTCOME_META: wire::OUTCOME_UNKNOWN });
    let error =
        RawObject::from([("code", raw(&502)), ("message", raw(&message)), ("data", raw(&data))]);
    Answer { status: StatusCode::OK, body: Err(error), envelope: RawObject::default() }
}

/// What a server says about itself, if that is within [`MAX_MEMBERS`] values.
pub(crate) fn server_info(result: &RawObject) -> Result<Value, Fault> {
    let json = protocol::without_lone_surrogates(&result.to_json());
    if wire::has_more_values(json.get().as_bytes(), MAX_MEMBERS) {
        let cause = format!("its greeting has more than the limit of {MAX_MEMBERS} values");
        return Err(Fault::Unavailable(cause));
    }
    // JSON that serde refuses, such as `1e999`, is no reason to refuse the server.
    Ok(serde_json::from_str(json.get()).unwrap_or_default())
}

/// Whether two ids are equal, however their strings are escaped and their numbers are written.
pub(crate) fn same_id(a: &RawJson, b: &RawJson) -> bool {
    a.get() == b.get()
        || a.text().is_some_and(|a| Some(a) == b.text())
        || numeric_id(a).is_some_and(|a| Some(a) == numeric_id(b))
}

/// Reads an id that was sent as a number. Some servers return `7` as `"7"` or `7.0`.
pub(crate) fn numeric_id(id: &RawJson) -> Option<u64> {
    let digits = id.get().trim_matches('"');
    digits.strip_suffix(".0").unwrap_or(digits).parse().ok()
}

#[cfg(test)]
mod tests {
    use axum::body::Body;
    use futures::{FutureExt, StreamExt, stream};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(testkit::seeded())]

        #[test]
        fn an_answer_is_found_after_any_noise_however_the_stream_is_cut(
            noise in r#"(data:|event: ?x|id:|retry: ?[0-9x]|:|\{|\}|"id":|"result":|é|\u{feff}| |\n|\r){0,30}"#,
            chunk in 1..40_usize,
        ) {
            let text = format!("{noise}\n\ndata: {{\"id\":1,\r\ndata:\"result\":{{\"é\":1}}}}\r\n\r\n");
            let chunks: Vec<_> = text.as_bytes().chunks(chunk).map(|c| Ok::<_, std::io::Error>(c.to_vec())).collect();
            let events = wire::events(Body::from_stream(stream::iter(chunks)));
            let events: Vec<_> = events.collect().now_or_never().unwrap();
            let last = events.into_iter().filter_map(|event| Reply::parse(event.ok()?)).next_back();
            let Some(Reply::Answer { answer, .. }) = last else { panic!("no answer in {text:?}") };
            let result = raw(&answer.body.unwrap());
            prop_assert_eq!(result.get(), r#"{"é":1}"#);
        }
    }
}
