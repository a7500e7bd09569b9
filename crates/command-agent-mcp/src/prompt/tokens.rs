//! Estimates of how many tokens a prompt takes.

use llm::Message;

/// We have no tokenizer. Most text needs fewer than this, and if the server objects we try with less.
pub(super) fn in_text(text: &str) -> usize {
    text.len().div_ceil(3)
}

pub(super) fn in_message(message: &Message) -> usize {
    8 + match message {
        Message::System(text) | Message::User(text) | Message::Result { text, .. } => in_text(text),
        Message::Assistant { text, calls } => {
            in_text(text)
                + calls
                    .iter()
                    .map(|call| 16 + in_text(&call.name) + in_text(&call.arguments))
                    .sum::<usize>()
        }
    }
}
