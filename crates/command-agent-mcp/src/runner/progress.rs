//! Gathering a run's progress reports.

use tokio::sync::mpsc;

const MAX_PROGRESS_BYTES: usize = 20_000;
const MAX_REPORT_CHARS: usize = 1000;
/// More reports than fit in `MAX_PROGRESS_BYTES`, so that none is dropped silently.
const REPORT_QUEUE: usize = 4096;

/// A run's progress reports, gathered into one text of limited size.
pub(super) struct Progress {
    reports: mpsc::Receiver<String>,
    pub(super) text: String,
}

impl Progress {
    /// Starts from `text`, and returns the sender for further reports.
    pub(super) fn after(text: String) -> (mpsc::Sender<String>, Self) {
        let (sender, reports) = mpsc::channel(REPORT_QUEUE);
        (sender, Self { reports, text })
    }

    /// Appends the queued reports, one to a line. Returns true if the text grew.
    pub(super) fn receive(&mut self) -> bool {
        let before = self.text.len();
        while let Ok(report) = self.reports.try_recv() {
            if self.text.len() >= MAX_PROGRESS_BYTES {
                continue;
            }
            let mut characters = report.trim_end().chars();
            self.text.extend(characters.by_ref().take(MAX_REPORT_CHARS));
            self.text.push_str(if characters.next().is_some() { "…\n" } else { "\n" });
            if self.text.len() >= MAX_PROGRESS_BYTES {
                self.text.push_str("[Later progress is not kept.]\n");
            }
        }
        self.text.len() > before
    }
}
