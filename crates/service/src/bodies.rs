//! Reading a signed-in caller's request, within the memory that all requests share.

use std::{hash::Hash, time::Duration};

use axum::{body::Body, http::StatusCode};
use bytes::Bytes;
use wire::RpcError;

use crate::Permit;

/// How much of each body is not counted, so that large requests cannot shut out small ones.
const FREE_BYTES: usize = 16 << 10;
/// One person may use the total divided by this.
const PER_USER_DIVISOR: usize = 4;

#[derive(Clone, Copy)]
pub struct BodyLimits {
    /// The limit on one body, in bytes.
    pub largest: usize,
    /// The limit on all open requests together, in bytes.
    pub in_flight: usize,
    pub timeout: Duration,
}

impl BodyLimits {
    /// Reads a body, and counts it against the shared budget for as long as `permit` is kept.
    pub async fn read<P: Clone + Eq + Hash>(
        self,
        body: Body,
        permit: &mut Permit<P>,
    ) -> Result<Bytes, RpcError> {
        let (total, mut free) = (self.in_flight.max(self.largest), FREE_BYTES);
        let admit = |piece: usize| {
            let counted = piece.saturating_sub(free);
            free = free.saturating_sub(piece);
            if counted == 0 {
                return Ok(());
            }
            permit.try_grow(counted, total, self.largest.max(total / PER_USER_DIVISOR)).map_err(|limit| {
                let message = format!(
                    "Open requests have reached the limit of {limit} bytes (`bytes_in_flight`). Nothing was run. Try again in a few seconds."
                );
                RpcError::http(StatusCode::SERVICE_UNAVAILABLE, message)
            })
        };
        wire::read_body(body, self.largest, self.timeout, admit).await
    }
}
