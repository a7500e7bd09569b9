//! What the configuration says about one upstream.

use std::{path::PathBuf, sync::Arc, time::Duration};

use arc_swap::ArcSwap;

use crate::{
    config::{Config, Target, UpstreamConfig},
    limits::ReplyLimits,
};

/// Which server an upstream is. While this stays equal, a reload leaves the upstream running.
#[derive(Clone, PartialEq)]
pub(crate) struct Spec {
    pub(crate) target: Target,
    pub(crate) directory: PathBuf,
    pub(crate) built_in: bool,
}

/// An upstream's time-outs and limits, which a reload can change while it runs.
#[derive(Clone, Copy)]
pub(crate) struct Tuning {
    pub(crate) timeout: Duration,
    pub(crate) refresh: Duration,
    pub(crate) max_calls: usize,
    pub(crate) max_sessions: usize,
    pub(crate) replies: ReplyLimits,
}

pub(crate) type SharedTuning = Arc<ArcSwap<Tuning>>;

impl Spec {
    pub(crate) fn new(upstream: &UpstreamConfig, all: &Config, built_in: bool) -> Self {
        Self {
            target: upstream.target.clone(),
            directory: all.source.directory().to_owned(),
            built_in,
        }
    }

    /// The server's key in the database. A built-in one's leaves out its port, which changes at
    /// every start.
    pub(crate) fn digest(&self) -> String {
        let target = match &self.target {
            _ if self.built_in => wire::raw("built-in"),
            Target::Http(target) => wire::raw(&target.url.to_string()),
            Target::Command(target) => wire::raw(&(&target.program, &target.arguments)),
        };
        wire::digest(Some(&target))
    }
}

impl Tuning {
    pub(crate) fn new(upstream: &UpstreamConfig, Config { limits, .. }: &Config) -> Self {
        Self {
            timeout: upstream.timeout_seconds.unwrap_or(limits.upstream_timeout_seconds).get(),
            refresh: upstream.refresh_seconds.get(),
            max_calls: upstream.calls_in_flight.unwrap_or(limits.calls_in_flight).get(),
            max_sessions: limits.upstream_sessions.get(),
            replies: ReplyLimits::new(limits),
        }
    }

    /// How long the gateway's own requests wait for a server that may be at work on a call.
    pub(crate) fn timeout_when_busy(&self) -> Duration {
        (self.timeout * 5).max(Duration::from_mins(2))
    }
}
