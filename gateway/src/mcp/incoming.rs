//! Reading a client's message, and telling which era it speaks.

use std::borrow::Cow;

use axum::http::HeaderMap;
use serde_json::{Value, json};
use wire::{RawJson, RawObject, RpcError};

use crate::protocol::{
    Era, LEGACY, METHOD_HEADER, MODERN, NAME_HEADER, VERSION_HEADER, meta, mirror,
};

/// A JSON-RPC message from a client.
pub(super) enum Incoming {
    Request(RawJson, Envelope),
    Notification(Envelope),
    /// A legacy client's answer to a question of ours: its id, and the rest of it.
    Response(RawJson, RawObject),
}

/// A request's or notification's method and parameters.
pub(super) struct Envelope {
    pub(super) method: String,
    /// The parameters, without `_meta`.
    pub(super) params: RawObject,
    pub(super) meta: RawObject,
    /// Top-level members that JSON-RPC does not define.
    pub(super) extra: RawObject,
}

/// Parses one JSON-RPC message. An error comes with the request's id, if that could be read.
pub(super) fn parse(json: RawJson) -> Result<Incoming, (Option<RawJson>, RpcError)> {
    let invalid = |why: &str| RpcError::bad_request(RpcError::INVALID_REQUEST, why);
    let Some(mut message) = json.object() else {
        let advice = "Send one JSON-RPC message as an object. Batches are not supported.";
        return Err((None, invalid(advice)));
    };
    // Release the shared buffer, so that the edits below need no copy.
    drop(json);
    let id = message.remove("id").map(|id| id.detached());
    if id.as_ref().is_some_and(|id| id.text().is_none() && id.get().parse::<i128>().is_err()) {
        return Err((None, invalid("`id` must be a string or an integer.")));
    }
    if message.text("jsonrpc").is_none_or(|version| version != "2.0") {
        return Err((id, invalid(r#"`jsonrpc` must be "2.0"."#)));
    }
    let is_response =
        message.get("method").is_none() && message.get("result").or(message.get("error")).is_some();
    match id {
        Some(id) if is_response => Ok(Incoming::Response(id, message)),
        id => match (envelope(message), id) {
            (Ok(envelope), Some(id)) => Ok(Incoming::Request(id, envelope)),
            (Ok(envelope), None) => Ok(Incoming::Notification(envelope)),
            (Err(why), id) => Err((id, invalid(&why))),
        },
    }
}

fn envelope(mut message: RawObject) -> Result<Envelope, String> {
    let object = |parent: &mut RawObject, key| match parent.get(key).map(RawJson::get) {
        None | Some("null") => Ok(parent.take_object(key).unwrap_or_default()),
        Some(_) => parent.take_object(key).ok_or_else(|| format!("`{key}` must be an object.")),
    };
    let method = message.text("method").ok_or("`method` must be a string.")?.into_owned();
    let mut params = object(&mut message, "params")?;
    let meta = object(&mut params, "_meta")?;
    message.remove("jsonrpc");
    message.remove("method");

    // Some servers read keys in any case, and would act on a `Name` that we did not check.
    let checked = [
        (&message, &["id", "method", "params"][..]),
        (&params, &["name", "arguments", "uri", "ref"]),
        (&params.object("ref").unwrap_or_default(), &["type", "name", "uri"]),
    ];
    for (object, names) in checked {
        let lookalike = |key: &&str| {
            names.iter().any(|name| key != name && crate::util::same_but_for_case(key, name))
        };
        if let Some(key) = object.entries().map(|(key, _)| key).find(lookalike) {
            return Err(format!("Write the key `{key}` in lower case."));
        }
    }
    Ok(Envelope { method, params, meta, extra: message })
}

impl Envelope {
    /// The arguments of a call to one of the gateway's own tools, cleaned against its `schema`.
    pub(super) fn cleaned_arguments(&self, schema: &Value) -> RawJson {
        let sent = self.params.get("arguments").cloned().unwrap_or_default();
        wire::clean_arguments(schema, &sent).unwrap_or(sent)
    }

    /// The request's era. A modern request must be complete, and its headers must match its body.
    pub(super) fn era(&self, headers: &HeaderMap) -> Result<Era, RpcError> {
        let in_body = self.meta.text(meta::VERSION);
        let in_header =
            headers.get(VERSION_HEADER).map(|value| String::from_utf8_lossy(value.as_bytes()));
        let is_legacy =
            |version: &Option<Cow<str>>| version.as_deref().is_none_or(|v| LEGACY.contains(&v));
        // `initialize` negotiates in its body, whatever the header says.
        if is_legacy(&in_body) && (is_legacy(&in_header) || self.method == "initialize") {
            return Ok(Era::Legacy);
        }

        if in_body.is_some() {
            mirror::check(headers, &VERSION_HEADER, in_body.as_deref())?;
        }
        if let Some(requested) = in_header.filter(|version| version != MODERN) {
            let data = json!({ "supported": supported_versions(), "requested": format!("{requested:.40}") });
            let message = "This protocol version is not supported. Use one from `data.supported`.";
            return Err(
                RpcError::bad_request(RpcError::UNSUPPORTED_VERSION, message).with_data(data)
            );
        }
        if in_body.is_none() || self.meta.object(meta::CAPABILITIES).is_none() {
            let message = format!(
                "`params._meta` must hold `{}` and `{}`.",
                meta::VERSION,
                meta::CAPABILITIES
            );
            return Err(RpcError::bad_request(RpcError::INVALID_PARAMS, message));
        }
        mirror::check(headers, &METHOD_HEADER, Some(&self.method))?;
        match &*self.method {
            "tools/call" | "prompts/get" => {
                mirror::check(headers, &NAME_HEADER, self.params.text("name").as_deref())?;
            }
            "resources/read" => {
                mirror::check(headers, &NAME_HEADER, self.params.text("uri").as_deref())?;
            }
            _ => {}
        }
        Ok(Era::Modern)
    }
}

pub(super) fn supported_versions() -> Vec<&'static str> {
    [MODERN].into_iter().chain(LEGACY).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(testkit::seeded())]

        #[test]
        fn a_damaged_request_is_refused_or_is_still_the_json_that_it_is_read_as(
            place in 0..90_usize,
            length in 0..12_usize,
            damage in r#"(\{|\}|\[|\]|"|,|:|\\|null|1e9|"id":|"_meta":|"params":|é|\\ud800){0,3}"#,
        ) {
            let mut json = r#"{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"a","arguments":{},"_meta":{"a":1}}}"#.to_owned();
            json.replace_range(place..(place + length).min(json.len()), &damage);
            let checked = wire::checked_json(json.clone().into(), 64, 100).map_err(|error| (None, error));
            match checked.and_then(parse) {
                Ok(Incoming::Request(_, envelope) | Incoming::Notification(envelope)) => {
                    let method = RawObject::parse(&*json).unwrap().text("method").map(String::from);
                    prop_assert_eq!(method.as_ref(), Some(&envelope.method));
                    prop_assert_eq!(envelope.era(&HeaderMap::new()).ok(), Some(Era::Legacy));
                }
                Ok(Incoming::Response(..)) => prop_assert!(json.contains("result")),
                Err((_, error)) => prop_assert_eq!(error.status, 400),
            }
        }
    }
}
