//! What the configuration says about one upstream.

use std::{path::PathBuf, sync::Arc, time::Duration};

use arc_swap::ArcSwap;

use crate::{
    config::{Changes, Config, HttpTarget, Target, UpstreamConfig},
    limits::ReplyLimits,
};

/// Which server an upstream is. While this stays equal, a reload leaves the upstream running.
#[derive(Clone, PartialEq)]
pub(crate) struct Spec {
    pub(crate) target: Target,
    pub(crate) directory: PathBuf,
    pub(crate) built_in: bool,
    /// The content of its `ca_file`, so that a reload takes up a new certificate.
    certificates: Option<Vec<u8>>,
}

/// An upstream's time-outs and limits, which a reload can change while it runs.
#[derive(Clone, Copy)]
pub(crate) struct Tuning {
    pub(crate) timeout: Duration,
    pub(crate) start_timeout: Duration,
    pub(crate) idle_timeout: Duration,
    pub(crate) refresh: Duration,
    pub(crate) max_calls: usize,
    pub(crate) max_sessions: usize,
    pub(crate) max_processes: usize,
    pub(crate) replies: ReplyLimits,
    /// It is `None` for a built-in server, whose changes are not tracked.
    pub(crate) changes: Option<Changes>,
}

pub(crate) type SharedTuning = Arc<ArcSwap<Tuning>>;

impl Spec {
    pub(crate) fn new(upstream: &UpstreamConfig, all: &Config, built_in: bool) -> Self {
        let directory = all.source.directory().to_owned();
        let certificates = match &upstream.target {
            Target::Http(HttpTarget { ca_file: Some(file), .. }) => {
                std::fs::read(directory.join(file)).ok()
            }
            _ => None,
        };
        Self { target: upstream.target.clone(), directory, built_in, certificates }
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
    pub(crate) fn new(namespace: &str, upstream: &UpstreamConfig, config: &Config) -> Self {
        let limits = &config.limits;
        Self {
            timeout: upstream.timeout_seconds.unwrap_or(limits.upstream_timeout_seconds).get(),
            start_timeout: upstream.start_timeout_seconds.get(),
            idle_timeout: upstream.idle_timeout_seconds.get(),
            refresh: upstream.refresh_seconds.get(),
            max_calls: upstream.calls_in_flight.unwrap_or(limits.calls_in_flight).get(),
            max_sessions: limits.upstream_sessions.get(),
            max_processes: limits.processes.get(),
            replies: ReplyLimits::new(limits),
            changes: config.changes_of(namespace),
        }
    }

    /// How long connecting may take. It is less than a call's time-out, so that a caller can be
    /// told that nothing was sent.
    pub(crate) fn connect_timeout(&self) -> Duration {
        self.timeout / 2
    }

    /// How long the gateway's own requests wait for a server that may be at work on a call.
    pub(crate) fn timeout_when_busy(&self) -> Duration {
        (self.timeout * 5).max(Duration::from_mins(2))
    }
}

#[cfg(test)]
impl Tuning {
    pub(crate) fn usual() -> Self {
        let config = Config::from_text("[upstreams.a]\nurl = 'http://localhost'").unwrap();
        Self::new("a", config.upstreams.values().next().unwrap(), &config)
    }
}
