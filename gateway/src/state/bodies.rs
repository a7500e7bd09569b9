//! Reading a signed-in caller's request, within the configured limits.

use axum::body::Body;
use bytes::Bytes;
use service::BodyLimits;
use wire::RpcError;

use super::GatewayState;
use crate::{
    limits::{Person, Seat},
    snapshot::Live,
};

impl GatewayState {
    /// The body counts against `bytes_in_flight` for as long as the seat is kept.
    pub(crate) async fn read_body(
        &self,
        live: &Live,
        person: Person,
        body: Body,
    ) -> Result<(Bytes, Seat), RpcError> {
        let limits = &live.config.limits;
        let limits = BodyLimits {
            largest: limits.body_bytes.get(),
            in_flight: limits.bytes_in_flight.get(),
            timeout: limits.body_timeout_seconds.get(),
        };
        let mut seat = self.bodies.empty(person);
        Ok((limits.read(body, &mut seat).await?, seat))
    }
}
