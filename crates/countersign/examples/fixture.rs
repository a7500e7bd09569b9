//! The tests' MCP server as a program: `fixture http|stdio modern|stateless|sessions`. On stdio,
//! `serial` may follow. Or, as `fixture drupal`, their Drupal site.
//!
//! It is an example so that `cargo test` builds it and `cargo install` does not.

use std::io::Write;

use anyhow::bail;
use testkit::{
    drupal::FakeDrupal,
    fixture::{Dialect, Fixture, serve_stdio},
};

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    if std::env::args().nth(1).as_deref() == Some("drupal") {
        let site = FakeDrupal::start().await;
        writeln!(std::io::stdout(), "The site is listening at {}", site.url())?;
        return std::future::pending().await;
    }
    let dialect = match std::env::args().nth(2).as_deref() {
        Some("modern") => Dialect::Modern,
        Some("stateless") => Dialect::Stateless,
        Some("sessions") => Dialect::Sessions,
        _ => bail!("usage: fixture http|stdio modern|stateless|sessions"),
    };
    if std::env::args().nth(1).as_deref() == Some("stdio") {
        serve_stdio(dialect, std::env::args().nth(3).as_deref() == Some("serial")).await;
        return Ok(());
    }
    let fixture = Fixture::start(dialect).await;
    writeln!(std::io::stdout(), "The fixture is listening at {}", fixture.url())?;
    std::future::pending().await
}
