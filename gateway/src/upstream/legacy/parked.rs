//! A legacy server's question to its client, as the modern era asks it.
//!
//! The server's request becomes an `input_required` result. Its open exchange waits here until the
//! client repeats the call with the answer.

use std::{sync::Arc, time::Duration};

use serde_json::json;
use wire::{RawJson, RawObject, raw};

use crate::{
    limits::{Person, Seat, Seats},
    upstream::{Answer, Fault, Request, exchange::Exchange},
    util::Shelf,
};

/// How long a person has to answer.
pub(crate) const PATIENCE: Duration = Duration::from_mins(10);
/// A parked call needs no open connection, so it would be a cheap way to fill an upstream.
const MOST_FOR_EACH_PERSON: usize = 16;
const STATE_PREFIX: &str = "countersign-";
const KEY: &str = "question";

#[derive(Default)]
pub(crate) struct Parked {
    shelf: Arc<Shelf<Ticket, Waiting>>,
    seats: Seats,
}

/// The random state, and the person and call that alone may redeem it.
type Ticket = (String, Person, String);

pub(crate) struct Waiting {
    pub(crate) exchange: Exchange,
    /// Its seat among the calls in flight, and its seat here.
    pub(crate) seats: (Seat, Seat),
    pub(crate) question_id: RawJson,
    pub(crate) question: RawObject,
}

pub(crate) enum Resumed {
    /// The server has its answer, and the exchange goes on.
    Running(Exchange, Seat),
    AskAgain(Answer),
}

/// Whether `params` continue a parked call. Such a request can never start one.
pub(crate) fn is_continuation(params: &RawObject) -> bool {
    params.text("requestState").is_some_and(|state| state.starts_with(STATE_PREFIX))
}

impl Parked {
    pub(crate) fn reserve(&self, request: &Request) -> Option<Seat> {
        self.seats.take(Person::of(&request.caller), usize::MAX, MOST_FOR_EACH_PERSON).ok()
    }

    pub(crate) fn park(&self, request: &Request, mut waiting: Waiting) -> Answer {
        waiting.question.remove("jsonrpc");
        let state = format!("{STATE_PREFIX}{}", uuid::Uuid::new_v4());
        let mut result = RawObject::default();
        result.set("resultType", raw("input_required"));
        result.set(
            "inputRequests",
            raw(&std::collections::BTreeMap::from([(KEY, &waiting.question)])),
        );
        result.set("requestState", raw(&state));
        self.shelf.put_for(PATIENCE, ticket(state, request), waiting);
        Answer::of(result)
    }

    /// `None` for a request that continues nothing.
    pub(crate) fn resume(&self, request: &Request) -> Option<Result<Resumed, Fault>> {
        let state =
            request.params.text("requestState").filter(|_| is_continuation(&request.params))?;
        // Never start the call afresh: its first half has already run.
        let Some(waiting) = self.shelf.take(&ticket(state.into_owned(), request)) else {
            return Some(Err(Fault::NotWaiting));
        };
        let responses = request.params.object("inputResponses");
        let Some(response) = responses.as_ref().and_then(|responses| responses.object(KEY)) else {
            return Some(Ok(Resumed::AskAgain(self.park(request, waiting))));
        };
        waiting.exchange.say(wire::result_body(&waiting.question_id, &response));
        Some(Ok(Resumed::Running(waiting.exchange, waiting.seats.0)))
    }
}

fn ticket(state: String, request: &Request) -> Ticket {
    let Request { params, method, .. } = request;
    let arguments = wire::digest(params.get("arguments"));
    let call = json!([method, params.text("name"), params.text("uri"), arguments]).to_string();
    (state, Person::of(&request.caller), call)
}
