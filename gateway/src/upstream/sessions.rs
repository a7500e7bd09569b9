//! The sessions of a server that keeps them: one for each person and kind of client.

use std::sync::Arc;

use axum::http::header::AUTHORIZATION;
use quick_cache::sync::Cache;
use serde_json::json;

use super::{Fault, Request, exchange::Exchange, http::HttpLink, session::Session};
use crate::{Person, protocol::meta};

/// Which of these a client declares decides its session. Were it all that a client declares, one
/// person could make any number of sessions, and push out everyone else's.
const ASKABLE: [&str; 3] = ["elicitation", "sampling", "roots"];

pub(super) struct Sessions(Cache<(Person, [bool; 3]), Arc<Session>>);

impl Sessions {
    pub(super) fn new(link: &HttpLink) -> Self {
        Self(Cache::new(link.tuning().max_sessions))
    }

    pub(super) async fn send(
        &self,
        link: &Arc<HttpLink>,
        request: &Request,
    ) -> Result<Exchange, Fault> {
        let capacity = link.tuning().max_sessions as u64;
        if self.0.capacity() != capacity {
            self.0.set_capacity(capacity);
        }
        let askable = ASKABLE.map(|capability| request.declares(capability));
        let key = (Person::of(&request.caller), askable);

        for _ in 0..2 {
            let opening = async {
                let opened = Session::open(
                    link,
                    &request.caller,
                    request.meta.get(meta::CAPABILITIES),
                    request.credentials.get(AUTHORIZATION),
                )
                .await;
                // However the handshake failed, the call itself was not sent.
                let (session, _) = opened.map_err(|fault| Fault::Unavailable(fault.to_string()))?;
                let asks = askable.contains(&true) && !request.method.ends_with("/list");
                Ok(Arc::new(if asks { session.take_questions().await } else { session }))
            };
            let session = self.0.get_or_insert_async(&key, opening).await?;
            let (exchange, in_doubt) = session.send(request).await?;
            if !(in_doubt && is_lost(&session, request).await) {
                return Ok(exchange);
            }
            // The server turned the request away unread, so sending it again cannot run it twice.
            self.0.remove_if(&key, |current| Arc::ptr_eq(current, &session));
        }
        Err(Fault::Unavailable("it loses each session at once".into()))
    }
}

/// A tool's own error can look like a lost session, but a ping's cannot.
async fn is_lost(session: &Arc<Session>, request: &Request) -> bool {
    let ping = Request {
        credentials: request.credentials.clone(),
        ..Request::new(&request.caller, "ping", &json!({}))
    };
    let Ok((ping, in_doubt)) = session.send(&ping).await else { return false };
    let answer = ping.answer().await;
    in_doubt
        && !answer.is_ok_and(|answer| answer.error_code() == Some(wire::RpcError::METHOD_NOT_FOUND))
}
