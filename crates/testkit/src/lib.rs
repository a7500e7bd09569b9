//! What the tests share.
//!
//! Internal to Countersign: these items may change in any release.

#![expect(
    clippy::indexing_slicing,
    clippy::missing_panics_doc,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a panic here is a failed test"
)]
#![expect(
    clippy::needless_pass_by_value,
    reason = "tests pass `json!` values, which are temporaries"
)]

mod browser;
mod client;
pub mod drupal;
pub mod fixture;
pub mod hosted;
pub mod index;
mod issuer;
mod model;
mod outside;
mod process;
mod provider;
mod proxy;
mod server;
pub mod slack;
mod stack;
mod storage;

use std::time::Duration;

pub use browser::{Browser, Page};
pub use client::{Client, Era, Events, Reply};
pub use issuer::{Algorithm, TestIssuer, TestKey};
pub use model::{ATTACHED, FakeModel, ModelReply};
pub use outside::Outside;
pub use process::{Output, Process, Sandbox};
pub use provider::FakeProvider;
pub use proxy::BreakableProxy;
pub use server::LocalServer;
pub use stack::Stack;
pub use storage::{Storage, execute_at};

/// Long, because it only matters to a test that is failing or a machine that is very busy.
const PATIENCE: Duration = Duration::from_mins(1);

/// Polls until `probe` gives something.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = tokio::time::Instant::now() + PATIENCE;
    while tokio::time::Instant::now() < deadline {
        if let Some(found) = probe().await {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(40)).await;
    }
    panic!("gave up waiting until {what}");
}

/// Polls until `holds`.
pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    eventually(what, async || holds().await.then_some(())).await;
}

/// The same cases on every run, unless `PROPTEST_RNG_SEED` chooses others.
pub fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    let mut config = Config { failure_persistence: None, ..Config::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(8700);
    }
    config
}

/// Like `assert!(text.contains(part))`, but a failure shows the text.
#[track_caller]
pub fn assert_contains(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "`{part}` is not in:\n{}", text.as_ref());
}
