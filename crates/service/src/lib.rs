//! What every Countersign process needs, whether it is the gateway or a server.
//!
//! Internal to Countersign: these items may change in any release.

mod bodies;
mod client;
mod drain;
mod env_file;
mod health;
mod lines;
mod listen;
mod metrics;
mod output_log;
mod process;
mod request_span;
mod routes;
mod semaphore;
mod settings;
mod signals;

mod text_file;
mod trace;

pub use bodies::BodyLimits;
pub use client::{
    BodyError, ReadError, USER_AGENT, http_client, is_loopback, is_proxied, read_body, read_json,
    retry_after, root_cause,
};
pub use env_file::{ENV_FILE, env_file_line, read_env_file, reread_settings};
pub use health::{check_health, health_routes};
pub use lines::map_lines;
pub use listen::{HeaderLimits, listen, local_url, parse_address, serve};
pub use metrics::export_metrics;
pub use output_log::OutputLog;
pub use process::{DataDir, LogFormat, run_main};
pub use request_span::record_request_id;
pub use routes::Routes;
pub use semaphore::{PerUserSemaphore, Permit};
pub use settings::{GATEWAY_URL, Settings, parse_http_url};
pub use signals::shutdown_signal;
pub use text_file::{decode_text, read_text};
pub use trace::{Span, export_traces};
