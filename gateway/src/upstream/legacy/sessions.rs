//! The sessions of a server that keeps them: one for each person and kind of client.

use std::sync::Arc;

use axum::http::header::AUTHORIZATION;
use quick_cache::sync::Cache;
use wire::RawObject;

use super::session::Session;
use crate::{
    limits::PersonKey,
    protocol::meta,
    upstream::{Fault, Request, pending::PendingRequest, transport::http::HttpTransport},
};

/// The capabilities that decide a client's session. If all that it declares did, one person could
/// make any number of sessions, and push out everyone else's.
const INPUT_CAPABILITIES: [&str; 3] = ["elicitation", "sampling", "roots"];

/// Which of [`INPUT_CAPABILITIES`] a client declares.
pub(crate) type ClientKind = [bool; INPUT_CAPABILITIES.len()];

pub(crate) fn client_kind(request: &Request) -> ClientKind {
    INPUT_CAPABILITIES.map(|capability| request.declares(capability))
}

pub(crate) struct UpstreamSessions(Cache<(PersonKey, ClientKind), Arc<Session>>);

impl UpstreamSessions {
    pub(crate) fn new(transport: &HttpTransport) -> Self {
        Self(Cache::new(transport.tuning().max_sessions))
    }

    pub(crate) async fn get_or_open(
        &self,
        transport: &Arc<HttpTransport>,
        request: &Request,
    ) -> Result<Arc<Session>, Fault> {
        let capacity = transport.tuning().max_sessions as u64;
        if self.0.capacity() != capacity {
            self.0.set_capacity(capacity);
        }
        let kind = client_kind(request);
        let opening = async {
            let opened = Session::open(
                transport,
                &request.caller,
                request.meta.get(meta::CAPABILITIES),
                request.credentials.get(AUTHORIZATION),
            );
            let (mut session, _) = opened.await.map_err(Fault::in_handshake)?;
            session.keep_stream_open().await;
            Ok(Arc::new(session))
        };
        self.0.get_or_insert_async(&(PersonKey::of(&request.caller), kind), opening).await
    }

    pub(crate) async fn send(
        &self,
        transport: &Arc<HttpTransport>,
        request: &Request,
    ) -> Result<PendingRequest, Fault> {
        for _ in 0..2 {
            let session = self.get_or_open(transport, request).await?;
            let (pending, may_be_lost) = session.send(request).await?;
            if !(may_be_lost && is_lost(&session, request).await) {
                return Ok(pending);
            }
            // The server turned the request away unread, so sending it again cannot run it twice.
            let key = (PersonKey::of(&request.caller), client_kind(request));
            self.0.remove_if(&key, |current| Arc::ptr_eq(current, &session));
        }
        Err(Fault::Unavailable("it loses each session at once".into()))
    }
}

/// Checks with a ping whether the server has lost a session, since a tool's own error can look the
/// same.
async fn is_lost(session: &Arc<Session>, request: &Request) -> bool {
    let ping = Request {
        credentials: request.credentials.clone(),
        ..Request::new(&request.caller, "ping", RawObject::default())
    };
    let Ok((ping, may_be_lost)) = session.send(&ping).await else { return false };
    let answer = ping.answer().await;
    may_be_lost
        && !answer.is_ok_and(|answer| answer.error_code() == Some(wire::RpcError::METHOD_NOT_FOUND))
}
