//! Finding a question's responses in Slack, and which of them are corrections or later replies.

pub(crate) mod corrections;
pub(crate) mod fetch;
pub(crate) mod later_replies;
pub(crate) mod observation;
pub(crate) mod reactions;
