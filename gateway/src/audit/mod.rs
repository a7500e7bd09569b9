//! The audit trail: a row for every call and every refusal.

mod entry;
mod trail;
mod writer;

pub(crate) use entry::Entry;
use jiff::Timestamp;
use serde::Serialize;
pub(crate) use trail::page;
pub use trail::{AuditFilter, AuditTrail};
use wire::RawJson;
pub(crate) use writer::{Audit, insert};

/// How a request ended.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    clap::ValueEnum,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantNames,
)]
#[strum(serialize_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Outcome {
    Ok,
    /// The server ran the tool, which reported a failure.
    ToolError,
    /// The server answered with a protocol error.
    Error,
    /// The server asked the client for input.
    InputRequired,
    /// The client cancelled or hung up, or the gateway could wait no longer to stop.
    Cancelled,
    /// The call was sent, and no answer came.
    OutcomeUnknown,
    /// The call was not sent, or the server turned it away.
    Unavailable,
    Overloaded,
    RateLimited,
    Denied,
    NoScope,
    NotFound,
    Invalid,
    Unauthenticated,
    /// The call waits for a person.
    ApprovalPending,
    /// An approval was not decided or not used in time.
    Expired,
    /// The caller got the kept result of an approved call that had already run.
    Replayed,
}

#[derive(Debug, Default, Serialize)]
pub struct AuditRow {
    pub time: Timestamp,
    pub request_id: String,
    pub realm: Option<String>,
    pub subject: Option<String>,
    pub org: Option<String>,
    pub client: Option<String>,
    pub method: Option<String>,
    /// A tool's or prompt's canonical name, or a resource's URI.
    pub tool: Option<String>,
    pub arguments_digest: Option<String>,
    pub arguments: Option<RawJson>,
    pub rule: Option<String>,
    pub approval: Option<String>,
    pub outcome: String,
    pub detail: Option<String>,
    pub duration_ms: f64,
}
