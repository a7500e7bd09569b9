//! `[limits]`.

use std::{
    collections::BTreeMap,
    num::{NonZeroU8, NonZeroU16, NonZeroU32},
    time::Duration,
};

use serde::Deserialize;

/// When a request is refused, the error names the limit. [Rules and limits](policy.md#limits)
/// explains how calls are counted, and lists the limits that cannot be configured.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Limits {
    /// The call rate for each person. 0 turns the limit off. A call over the limit gets an error
    /// result that says when to retry.
    pub(crate) calls_per_minute: u32,
    /// Call rates for particular tools, by name or pattern. `{ "wiki_*" = 10 }` allows each person
    /// 10 calls a minute to each matching tool. A call over the limit gets an error result that
    /// says when to retry.
    pub(crate) tools: BTreeMap<String, NonZeroU32>,
    /// Concurrent calls for each upstream. One person can use half of the capacity that others are
    /// not using. A call over the limit gets an error result that says when to retry.
    pub(crate) calls_in_flight: Amount,
    /// Open notification streams. One person can have 64, or half the limit if that is less. A
    /// further stream gets 503.
    pub(crate) listening_streams: Amount,
    /// Sessions with each upstream. Over the limit, the least used session is closed. On the
    /// HTTP+SSE transport, a call that needs one more gets an error result.
    pub(crate) upstream_sessions: Amount,
    /// People's own stdio processes, for all upstreams together. One person can use half of the
    /// capacity that others are not using. A call that needs one more gets an error result.
    pub(crate) processes: Amount,
    /// Open approvals for each caller. A call that needs one more gets an error result.
    pub(crate) open_approvals: Amount,
    /// OAuth client registrations that have never been used. Over the limit, the oldest is removed.
    pub(crate) unused_clients: Amount,
    /// The size of a request. A larger one gets 413.
    pub(crate) body_bytes: Amount,
    /// The total size of all open requests, not counting the first 16 KiB of each. One person can
    /// use a quarter. A request over the limit gets 503.
    ///
    /// Replies have a separate budget of the same size. It counts replies over 64 KiB until their
    /// callers have read them. On stdio, one person may use half. A reply waits for capacity for up
    /// to half the upstream's timeout, or 3 seconds on stdio. Then the caller gets an error result:
    /// outcome unknown. A list or a stored result does not wait, and gets error 503.
    pub(crate) bytes_in_flight: Amount,
    /// Levels of nesting in a request. A deeper one gets 400, as does one with a duplicate key.
    pub(crate) json_depth: NonZeroU8,
    /// Strings, numbers, literals, arrays and objects in a request. One with more gets 400.
    pub(crate) json_values: Amount,
    /// The size of an access token. A larger one gets 401, or 431 if all the headers together
    /// exceed the limit by 48 KiB.
    pub(crate) token_bytes: Amount,
    /// The size of a message from an upstream. For a larger one, the caller gets an error result: outcome
    /// unknown.
    pub(crate) upstream_reply_bytes: Amount,
    /// The time allowed for a request's headers, after which the connection is closed. It is also
    /// the idle timeout for connections.
    pub(crate) header_timeout_seconds: Seconds,
    /// The time allowed for a request's body. A slower request gets 408.
    pub(crate) body_timeout_seconds: Seconds,
    /// How long a call may go without a message from the upstream. Then the caller gets an error
    /// result: outcome unknown.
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
            processes: amount(100),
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

/// A positive count or size.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(serde::Serialize, schemars::JsonSchema))]
#[cfg_attr(test, schemars(inline, description = ""))]
pub(crate) struct Amount(NonZeroU32);

impl Amount {
    pub(crate) fn get(self) -> usize {
        self.0.get().try_into().unwrap_or(usize::MAX)
    }
}

/// A positive duration in whole seconds.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(serde::Serialize, schemars::JsonSchema))]
#[cfg_attr(test, schemars(inline, description = ""))]
pub(crate) struct Seconds(NonZeroU16);

impl Seconds {
    pub(super) fn of(seconds: u16) -> Self {
        Self(NonZeroU16::new(seconds).unwrap_or(NonZeroU16::MIN))
    }

    pub(crate) fn get(self) -> Duration {
        Duration::from_secs(self.0.get().into())
    }
}
