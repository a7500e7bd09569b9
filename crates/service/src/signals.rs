//! Shutdown signals.

use anyhow::Context;
use tokio_util::sync::CancellationToken;

/// Returns a token that is cancelled on SIGTERM or Ctrl-C. A second signal ends the process at
/// once.
pub fn shutdown_signal() -> anyhow::Result<CancellationToken> {
    let mut next_signal = signals().context("cannot listen for signals")?;
    let shutdown = CancellationToken::new();
    #[cfg(unix)]
    end_with_terminal(shutdown.clone())?;
    let trigger = shutdown.clone();
    tokio::spawn(async move {
        next_signal.wait().await;
        tracing::info!("finishing open calls; signal again to stop now");
        trigger.cancel();
        next_signal.wait().await;
        std::process::exit(130);
    });
    Ok(shutdown)
}

/// Shuts down when the terminal closes. SIGHUP reloads the gateway, so it would otherwise keep
/// running unseen.
#[cfg(unix)]
fn end_with_terminal(shutdown: CancellationToken) -> std::io::Result<()> {
    use std::io::{IsTerminal, stderr};

    use tokio::signal::unix::{SignalKind, signal};

    if stderr().is_terminal() {
        let mut hangups = signal(SignalKind::hangup())?;
        tokio::spawn(async move {
            while hangups.recv().await.is_some() && stderr().is_terminal() {}
            shutdown.cancel();
        });
    }
    Ok(())
}

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(windows)]
struct Signals([tokio::signal::windows::CtrlC; 1]);

fn signals() -> std::io::Result<Signals> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Signals([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }
    #[cfg(windows)]
    Ok(Signals([tokio::signal::windows::ctrl_c()?]))
}

impl Signals {
    async fn wait(&mut self) {
        std::future::poll_fn(|context| {
            let arrived = self.0.iter_mut().any(|signal| signal.poll_recv(context).is_ready());
            if arrived { std::task::Poll::Ready(()) } else { std::task::Poll::Pending }
        })
        .await;
    }
}
