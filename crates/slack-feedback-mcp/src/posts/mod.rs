//! The messages that show a question and its outcome in Slack.

pub(crate) mod render;
