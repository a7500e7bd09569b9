//! The person that a request acts for.

use axum::http::HeaderMap;
use identity::{Caller, Credential};
use store::Owner;

/// A caller, with the token that lets this server call tools on their behalf.
#[derive(Clone)]
pub(crate) struct Requester {
    pub(crate) caller: Caller,
    /// The delegation token that the gateway sent with this request. It is kept only as long as the
    /// work that the request starts.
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
