//! The person that a request acts for.

use axum::http::HeaderMap;
use identity::{Caller, Credential};
use store::Owner;

#[derive(Clone)]
pub(crate) struct Requester {
    pub(crate) caller: Caller,
    /// From the gateway, with this request. It lives only as long as the work that the request starts.
    pub(crate) delegation: Option<Credential>,
}

impl Requester {
    pub(crate) fn new(caller: &Caller, headers: &HeaderMap) -> Self {
        let delegation = headers
            .get(wire::DELEGATION_HEADER)
            .and_then(|value| Credential::new(value.to_str().ok()?));
        Self { caller: caller.clone(), delegation }
    }

    pub(crate) fn owner(&self) -> Owner {
        Owner::of(&self.caller)
    }
}
