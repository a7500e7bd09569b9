//! Reading a signed-in caller's request, within the configured limits.

use axum::body::Body;
use bytes::Bytes;
use service::BodyLimits;
use wire::RpcError;

use super::GatewayState;
use crate::{
    limits::{Permit, PersonKey},
    snapshot::Snapshot,
};

impl GatewayState {
    /// Reads a request's body. It counts against `bytes_in_flight` for as long as the permit is
    /// kept.
    pub(crate) async fn read_body(
        &self,
        snapshot: &Snapshot,
        person: PersonKey,
        body: Body,
    ) -> Result<(Bytes, Permit), RpcError> {
        let limits = &snapshot.config.limits;
        let limits = BodyLimits {
            largest: limits.body_bytes.get(),
            in_flight: limits.bytes_in_flight.get(),
            timeout: limits.body_timeout_seconds.get(),
        };
        let mut permit = self.bodies.empty(person);
        Ok((limits.read(body, &mut permit).await?, permit))
    }
}
