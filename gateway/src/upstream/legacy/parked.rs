//! A legacy server's question to its client, as the modern era asks it.
//!
//! The server's request becomes an `input_required` result. Its open call waits here until the
//! client repeats the call with the answer.

use std::{sync::Arc, time::Duration};

use serde_json::json;
use wire::{RawJson, RawObject, raw};

use crate::{
    limits::{PerUserSemaphore, Permit, PersonKey},
    upstream::{Answer, Fault, Request, pending::PendingRequest},
    util::TtlMap,
};

/// How long a person has to answer.
pub(crate) const INPUT_TIMEOUT: Duration = Duration::from_mins(10);
/// How many calls one person may have parked. They need no open connection, so they would be a
/// cheap way to fill an upstream.
const MOST_FOR_EACH_PERSON: usize = 16;
const STATE_PREFIX: &str = "countersign-";
const KEY: &str = "question";

/// The calls of one upstream that wait for their client's input.
#[derive(Default)]
pub(crate) struct ParkedCalls {
    waiting: Arc<TtlMap<ResumeKey, ParkedCall>>,
    semaphore: PerUserSemaphore,
}

/// The random state, and the person and call that alone may redeem it.
type ResumeKey = (String, PersonKey, String);

pub(crate) struct ParkedCall {
    pub(crate) pending: PendingRequest,
    /// Its permit among the calls in flight, and its permit here.
    pub(crate) permits: (Permit, Permit),
    pub(crate) request_id: RawJson,
    pub(crate) request: RawObject,
}

pub(crate) enum Resumed {
    /// The server has its input, and the call goes on.
    Running(PendingRequest, Permit),
    AskAgain(Answer),
}

/// Whether `params` continue a parked call. Such a request can never start one.
pub(crate) fn is_continuation(params: &RawObject) -> bool {
    params.text("requestState").is_some_and(|state| state.starts_with(STATE_PREFIX))
}

impl ParkedCalls {
    pub(crate) fn reserve(&self, request: &Request) -> Option<Permit> {
        self.semaphore
            .try_acquire(PersonKey::of(&request.caller), usize::MAX, MOST_FOR_EACH_PERSON)
            .ok()
    }

    pub(crate) fn park(&self, request: &Request, mut waiting: ParkedCall) -> Answer {
        waiting.request.remove("jsonrpc");
        let state = format!("{STATE_PREFIX}{}", uuid::Uuid::new_v4());
        let mut result = RawObject::default();
        result.set("resultType", raw("input_required"));
        result.set(
            "inputRequests",
            raw(&std::collections::BTreeMap::from([(KEY, &waiting.request)])),
        );
        result.set("requestState", raw(&state));
        self.waiting.insert_for(INPUT_TIMEOUT, resume_key(state, request), waiting);
        Answer::of(result)
    }

    /// Continues the parked call that `request` names. `None` if it names none.
    pub(crate) fn resume(&self, request: &Request) -> Option<Result<Resumed, Fault>> {
        let state =
            request.params.text("requestState").filter(|_| is_continuation(&request.params))?;
        // Never start the call afresh: its first half has already run.
        let Some(waiting) = self.waiting.take(&resume_key(state.into_owned(), request)) else {
            return Some(Err(Fault::NotWaiting));
        };
        let responses = request.params.object("inputResponses");
        let Some(response) = responses.as_ref().and_then(|responses| responses.object(KEY)) else {
            return Some(Ok(Resumed::AskAgain(self.park(request, waiting))));
        };
        waiting.pending.send_back(wire::result_body(&waiting.request_id, &response));
        Some(Ok(Resumed::Running(waiting.pending, waiting.permits.0)))
    }
}

fn resume_key(state: String, request: &Request) -> ResumeKey {
    let Request { params, method, .. } = request;
    let arguments = wire::digest(params.get("arguments"));
    let call = json!([method, params.text("name"), params.text("uri"), arguments]).to_string();
    (state, PersonKey::of(&request.caller), call)
}
