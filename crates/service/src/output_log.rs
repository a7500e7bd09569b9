//! A child process's stderr, in our log.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::{Stream, StreamExt, stream};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

const MAX_LINE_BYTES: u64 = 4096;
/// How much may be logged at once: enough for a start-up message or a stack trace.
const BURST_BYTES: usize = 64 << 10;
const BYTES_PER_SECOND: usize = 4 << 10;
/// Roughly what the log adds to each line.
const PREFIX_BYTES: usize = 100;

/// Logs each line of `stderr` until it ends. Past a rate limit it only counts them, so a flood
/// fills no disk.
pub async fn log_stderr(namespace: Arc<str>, stderr: impl AsyncRead + Unpin) {
    let mut lines = pin!(lines(stderr));
    let mut seconds = tokio::time::interval(Duration::from_secs(1));
    let (mut allowance, mut left_out) = (BURST_BYTES, 0_u64);
    let report = |left_out: u64| {
        if left_out > 0 {
            tracing::warn!(%namespace, "left out {left_out} lines of stderr, which came too fast");
        }
    };
    loop {
        tokio::select! {
            biased;
            _ = seconds.tick() => {
                allowance = (allowance + BYTES_PER_SECOND).min(BURST_BYTES);
                report(std::mem::take(&mut left_out));
            }
            line = lines.next() => {
                let Some(line) = line else { return report(left_out) };
                if let Some(rest) = allowance.checked_sub(line.len() + PREFIX_BYTES) {
                    allowance = rest;
                    tracing::info!(%namespace, stderr = String::from_utf8_lossy(&line).trim_end());
                } else {
                    left_out += 1;
                }
            }
        }
    }
}

/// Splits `input` into lines. An overlong line becomes several.
fn lines(input: impl AsyncRead + Unpin) -> impl Stream<Item = Vec<u8>> {
    stream::unfold(BufReader::new(input), async |mut input| {
        let mut line = Vec::new();
        let length = (&mut input).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await.ok()?;
        (length > 0).then_some((line, input))
    })
}
