//! Reading a signed-in caller's request, within the memory that all requests share.

use axum::{body::Body, http::StatusCode};
use bytes::Bytes;
use wire::RpcError;

use crate::{Gateway, Person, Seat, live::Live};

/// This much of each body is not counted, so that large requests cannot shut out usual ones.
const FREE_BYTES: usize = 16 << 10;
/// One caller gets this share.
const SHARES: usize = 4;

impl Gateway {
    /// The body counts against `bytes_in_flight` for as long as the seat is kept.
    pub(crate) async fn read_body(
        &self,
        live: &Live,
        person: Person,
        body: Body,
    ) -> Result<(Bytes, Seat), RpcError> {
        let limits = &live.config.limits;
        let largest = limits.body_bytes.get();
        let total = limits.bytes_in_flight.get().max(largest);
        let (mut seat, mut free) = (self.bodies.empty(person), FREE_BYTES);
        let admit = |piece: usize| {
            let counted = piece.saturating_sub(free);
            free = free.saturating_sub(piece);
            if counted == 0 {
                return Ok(());
            }
            seat.widen(counted, total, largest.max(total / SHARES)).map_err(|limit| {
                let message = format!(
                    "Open requests have reached the limit of {limit} bytes (`bytes_in_flight`). Nothing was run. Try again in a few seconds."
                );
                RpcError::http(StatusCode::SERVICE_UNAVAILABLE, message)
            })
        };
        let bytes =
            wire::read_body(body, largest, limits.body_timeout_seconds.get(), admit).await?;
        Ok((bytes, seat))
    }
}
