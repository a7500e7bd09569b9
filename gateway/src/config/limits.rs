//! `[limits]`.

use std::{
    collections::BTreeMap,
    num::{NonZeroU8, NonZeroU16, NonZeroU32},
    time::Duration,
};

use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Limits {
    /// For each caller; 0 turns it off.
    pub(crate) calls_per_minute: u32,
    /// Calls a minute for each caller and tool, by the tool's name or a pattern.
    pub(crate) tools: BTreeMap<String, NonZeroU32>,
    /// For each upstream, so that a slow one cannot take the others' share.
    pub(crate) calls_in_flight: Amount,
    pub(crate) listening_streams: Amount,
    pub(crate) upstream_sessions: Amount,
    /// For each caller.
    pub(crate) open_approvals: Amount,
    /// Those that have registered and that nobody has used.
    pub(crate) unused_clients: Amount,
    pub(crate) body_bytes: Amount,
    /// Of all open requests together, and as much again for their replies.
    pub(crate) bytes_in_flight: Amount,
    pub(crate) json_depth: NonZeroU8,
    pub(crate) json_values: Amount,
    pub(crate) token_bytes: Amount,
    pub(crate) upstream_reply_bytes: Amount,
    pub(crate) header_timeout_seconds: Seconds,
    pub(crate) body_timeout_seconds: Seconds,
    pub(crate) upstream_timeout_seconds: Seconds,
}

impl Default for Limits {
    fn default() -> Self {
        let amount = |number| Amount(NonZeroU32::new(number).unwrap_or(NonZeroU32::MIN));
        Self {
            calls_per_minute: 600,
            tools: BTreeMap::new(),
            calls_in_flight: amount(1024),
            listening_streams: amount(4096),
            upstream_sessions: amount(1024),
            open_approvals: amount(100),
            unused_clients: amount(10_000),
            body_bytes: amount(4 << 20),
            bytes_in_flight: amount(128 << 20),
            json_depth: NonZeroU8::new(64).unwrap_or(NonZeroU8::MIN),
            json_values: amount(100_000),
            token_bytes: amount(16 << 10),
            upstream_reply_bytes: amount(16 << 20),
            header_timeout_seconds: Seconds::of(30),
            body_timeout_seconds: Seconds::of(30),
            upstream_timeout_seconds: Seconds::of(60),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub(crate) struct Amount(NonZeroU32);

impl Amount {
    pub(crate) fn get(self) -> usize {
        self.0.get().try_into().unwrap_or(usize::MAX)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub(crate) struct Seconds(NonZeroU16);

impl Seconds {
    pub(super) fn of(seconds: u16) -> Self {
        Self(NonZeroU16::new(seconds).unwrap_or(NonZeroU16::MIN))
    }

    pub(crate) fn get(self) -> Duration {
        Duration::from_secs(self.0.get().into())
    }
}
