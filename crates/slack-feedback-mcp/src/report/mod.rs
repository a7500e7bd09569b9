//! What the agent is told about a question's responses, within the size of a tool result.

pub(crate) mod advice;
mod check_report;
pub(crate) mod corrections;
mod selection;
mod text;

pub(crate) use check_report::CheckReport;
pub(crate) use selection::Selection;
