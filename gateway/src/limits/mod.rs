//! Limits on what callers share: rates, concurrent work and memory.

mod person;
mod rate;
mod replies;

pub(crate) use person::{PerUserSemaphore, Permit, PersonKey};
pub(crate) use rate::{RateLimitExceeded, RateLimits};
pub(crate) use replies::{FREE_BYTES, ReplyBudget, ReplyLimits, counted, no_room};
