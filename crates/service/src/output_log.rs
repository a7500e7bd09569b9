//! What a child process prints besides its messages, in our log.

use std::{
    collections::VecDeque,
    pin::pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::{Stream, StreamExt, stream};
use regex::regex;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

const MAX_LINE_BYTES: usize = 4096;
/// How much may be logged at once: enough for a start-up message or a stack trace.
const BURST_BYTES: usize = 64 << 10;
const BYTES_PER_SECOND: usize = 4 << 10;
/// Roughly what the log adds to each line.
const PREFIX_BYTES: usize = 100;
/// How many lines are kept. An error's message often comes before its stack trace.
const LAST_LINES: usize = 30;

/// The output of one process. Past a rate limit its lines are only counted, so a flood fills no
/// disk. The last lines are kept, to explain an exit.
#[derive(Clone)]
pub struct OutputLog {
    namespace: Arc<str>,
    state: Arc<Mutex<State>>,
}

struct State {
    /// How many more bytes may be logged now.
    allowance: usize,
    left_out: u64,
    last_lines: VecDeque<String>,
}

impl OutputLog {
    pub fn new(namespace: Arc<str>) -> Self {
        let state = State { allowance: BURST_BYTES, left_out: 0, last_lines: VecDeque::new() };
        Self { namespace, state: Mutex::new(state).into() }
    }

    /// Logs each line of `stderr` until it ends.
    pub async fn follow(self, stderr: impl AsyncRead + Unpin) {
        let mut lines = pin!(lines(stderr));
        let mut seconds = tokio::time::interval(Duration::from_secs(1));
        loop {
            tokio::select! {
                biased;
                _ = seconds.tick() => self.renew_allowance(),
                line = lines.next() => {
                    let Some(line) = line else { return self.renew_allowance() };
                    if let Some(line) = self.record(&line) {
                        tracing::info!(namespace = %self.namespace, stderr = line);
                    }
                }
            }
        }
    }

    /// Logs text on stdout that is not a message.
    pub fn note_stdout(&self, text: &[u8]) {
        if let Some(line) = self.record(text) {
            tracing::warn!(namespace = %self.namespace, stdout = line, "this is not an MCP message");
        }
    }

    /// Returns the last lines of both streams, oldest first, without their colours.
    pub fn last_lines(&self) -> Vec<String> {
        let plain = |line: &String| regex!(r"\x1b\[[0-9;?]*[A-Za-z]").replace_all(line, "").into();
        self.state().last_lines.iter().map(plain).collect()
    }

    /// Keeps a line, and returns it if it may be logged.
    fn record(&self, line: &[u8]) -> Option<String> {
        let line = line.get(..MAX_LINE_BYTES).unwrap_or(line).trim_ascii_end();
        if line.is_empty() {
            return None;
        }
        let line = String::from_utf8_lossy(line);
        let mut state = self.state();
        if state.last_lines.len() == LAST_LINES {
            state.last_lines.pop_front();
        }
        state.last_lines.push_back(format!("{line:.300}"));
        let cost = line.len() + PREFIX_BYTES;
        if cost > state.allowance {
            state.left_out += 1;
            return None;
        }
        state.allowance -= cost;
        Some(line.into())
    }

    fn renew_allowance(&self) {
        let mut state = self.state();
        state.allowance = (state.allowance + BYTES_PER_SECOND).min(BURST_BYTES);
        if let left_out @ 1.. = std::mem::take(&mut state.left_out) {
            let namespace = &self.namespace;
            tracing::warn!(%namespace, "left out {left_out} lines of output, which came too fast");
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Splits `input` into lines. An overlong line becomes several.
fn lines(input: impl AsyncRead + Unpin) -> impl Stream<Item = Vec<u8>> {
    stream::unfold(BufReader::new(input), async |mut input| {
        let mut line = Vec::new();
        let mut limited = (&mut input).take(MAX_LINE_BYTES as u64);
        let length = limited.read_until(b'\n', &mut line).await.ok()?;
        (length > 0).then_some((line, input))
    })
}
