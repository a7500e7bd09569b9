//! The legacy handshake over HTTP, and the session that it may open.

use std::sync::Arc;

use axum::http::{HeaderMap, HeaderValue, Method};
use bytes::Bytes;
use identity::Caller;
use serde_json::{Value, json, value::RawValue};
use wire::raw;

use super::{
    Answer, Fault, Request,
    exchange::{Exchange, WayBack},
    http::HttpLink,
};
use crate::protocol::{self, Era, VERSION_HEADER, notification};

/// Ends the session upstream when the last user drops it.
pub(super) struct Session {
    link: Arc<HttpLink>,
    caller: Caller,
    /// The agreed version and, if the server keeps sessions, this one's id.
    pub(super) headers: HeaderMap,
}

impl Session {
    /// Also gives what the server said about itself.
    pub(super) async fn open(
        link: &Arc<HttpLink>,
        caller: &Caller,
        capabilities: Option<&RawValue>,
    ) -> Result<(Self, Value), Fault> {
        let hello = initialize(caller, capabilities);
        let body = hello.encode(Era::Legacy, &hello.id, false);
        let response = link.send(Method::POST, caller, HeaderMap::new(), body).await?;
        let mut session =
            Self { link: Arc::clone(link), caller: caller.clone(), headers: HeaderMap::new() };
        if let Some(id) = response.session {
            session.headers.insert(wire::SESSION_HEADER, id);
        }

        let exchange = Exchange::new(hello.id, WayBack::Closed).sent(Ok(response.replies))?;
        let (version, greeting) = read_greeting(exchange.answer().await?)?;
        session.headers.insert(VERSION_HEADER, HeaderValue::from_static(version));
        link.send(Method::POST, caller, session.headers.clone(), initialized()).await?;
        Ok((session, greeting))
    }

    pub(super) fn has_id(&self) -> bool {
        self.headers.contains_key(wire::SESSION_HEADER)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.has_id() {
            self.link.send_later(Method::DELETE, &self.caller, self.headers.clone(), Bytes::new());
        }
    }
}

/// Without `capabilities`, it declares the gateway's own.
pub(super) fn initialize(caller: &Caller, capabilities: Option<&RawValue>) -> Request {
    let params = json!({ "protocolVersion": protocol::NEWEST_LEGACY, "clientInfo": protocol::implementation() });
    let mut request = Request::new(caller, "initialize", &params);
    let capabilities = capabilities.or(request.meta.get(protocol::meta::CAPABILITIES));
    request.params.set("capabilities", raw(&capabilities));
    request
}

pub(super) fn initialized() -> Bytes {
    notification("notifications/initialized", &json!({}))
}

/// The agreed version, and the whole result.
pub(super) fn read_greeting(answer: Answer) -> Result<(&'static str, Value), Fault> {
    let result = answer.body.map_err(|error| {
        Fault::Unavailable(format!("it refused `initialize`: {:.200}", raw(&error).get()))
    })?;
    let offered = result.text("protocolVersion").unwrap_or_default();
    let version =
        protocol::LEGACY.into_iter().find(|&known| known == offered).ok_or_else(|| {
            Fault::Unavailable(format!("it speaks the unknown protocol version `{offered:.40}`"))
        })?;
    Ok((version, serde_json::to_value(&result).unwrap_or_default()))
}
