//! A legacy server's question to its client, as the modern era asks it.
//!
//! The server's request becomes an `input_required` result. Its open exchange waits here until the
//! client repeats the call with the answer.

use std::{sync::Arc, time::Duration};

use serde_json::{json, value::RawValue};
use tokio::sync::OwnedSemaphorePermit;
use wire::{RawObject, raw};

use super::{Answer, Fault, Request, exchange::Exchange};
use crate::{Person, waiting::Shelf};

/// How long a person has to answer.
pub(crate) const PATIENCE: Duration = Duration::from_mins(10);
const STATE_PREFIX: &str = "countersign-";
const KEY: &str = "question";

#[derive(Default)]
pub(super) struct Parked(Arc<Shelf<Ticket, Waiting>>);

/// The random state, and the person and call that alone may redeem it.
type Ticket = (String, Person, String);

pub(super) struct Waiting {
    pub(super) exchange: Exchange,
    /// A parked call still counts as in flight.
    pub(super) permit: OwnedSemaphorePermit,
    pub(super) question_id: Box<RawValue>,
    pub(super) question: RawObject<'static>,
}

pub(super) enum Resumed {
    /// The server has its answer, and the exchange goes on.
    Running(Exchange, OwnedSemaphorePermit),
    AskAgain(Answer),
}

impl Parked {
    pub(super) fn park(&self, request: &Request, mut waiting: Waiting) -> Answer {
        waiting.question.remove("jsonrpc");
        let state = format!("{STATE_PREFIX}{}", uuid::Uuid::new_v4());
        let mut result = RawObject::default();
        result.set("resultType", raw("input_required"));
        result.set(
            "inputRequests",
            raw(&std::collections::BTreeMap::from([(KEY, &waiting.question)])),
        );
        result.set("requestState", raw(&state));
        self.0.put_for(PATIENCE, ticket(state, request), waiting);
        Answer::of(result)
    }

    /// `None` for a request that continues nothing.
    pub(super) fn resume(&self, request: &Request) -> Option<Result<Resumed, Fault>> {
        let state =
            request.params.text("requestState").filter(|state| state.starts_with(STATE_PREFIX))?;
        // Never start the call afresh: its first half has already run.
        let Some(waiting) = self.0.take(&ticket(state.into_owned(), request)) else {
            return Some(Err(Fault::NotWaiting));
        };
        let responses = request.params.object("inputResponses");
        let Some(response) = responses.as_ref().and_then(|responses| responses.object(KEY)) else {
            return Some(Ok(Resumed::AskAgain(self.park(request, waiting))));
        };
        waiting.exchange.say(wire::result_body(&waiting.question_id, &response));
        Some(Ok(Resumed::Running(waiting.exchange, waiting.permit)))
    }
}

fn ticket(state: String, request: &Request) -> Ticket {
    let Request { params, method, .. } = request;
    let arguments = crate::audit::digest(params.get("arguments"));
    let call = json!([method, params.text("name"), params.text("uri"), arguments]).to_string();
    (state, Person::of(&request.caller), call)
}
