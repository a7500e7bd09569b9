//! What a server of the legacy era needs: a handshake, sessions, and a way to ask its client.

pub(super) mod parked;
mod resumption;
pub(super) mod session;
pub(super) mod sessions;
