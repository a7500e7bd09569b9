//! A reply while the model is still writing it.

use std::sync::{
    Mutex, MutexGuard, OnceLock, PoisonError,
    atomic::{AtomicBool, Ordering},
};

use crate::{
    catalog::Tool,
    scan::{self, Completeness},
};

/// The model's text so far. The generator writes it, and the turn reads it to store it.
#[derive(Default)]
pub(super) struct Draft {
    text: Mutex<String>,
    has_changed: AtomicBool,
    /// The tools that the text may name. They are set before the model writes.
    tools: OnceLock<Vec<Tool>>,
}

impl Draft {
    /// Keeps the turn's tools, and lends them back.
    pub(super) fn set_tools(&self, tools: Vec<Tool>) -> &[Tool] {
        self.tools.get_or_init(|| tools)
    }

    pub(super) fn set_text(&self, text: &str) {
        text.clone_into(&mut self.text());
        self.has_changed.store(true, Ordering::Relaxed);
    }

    /// Checks whether the text has changed since the last check.
    pub(super) fn take_change(&self) -> bool {
        self.has_changed.swap(false, Ordering::Relaxed)
    }

    /// Returns the text to show: all but what is, or may become, a command.
    pub(super) fn prose(&self) -> String {
        let tools = self.tools.get().map_or(&[][..], Vec::as_slice);
        scan::scan(&self.text(), Completeness::Streaming, tools).prose
    }

    fn text(&self) -> MutexGuard<'_, String> {
        self.text.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
