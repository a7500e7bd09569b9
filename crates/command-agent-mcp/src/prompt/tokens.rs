//! Estimates of how many tokens a prompt takes.

use llm::Message;

/// Estimates the tokens in `text`, without a tokenizer. Most text has fewer, and a prompt that the
/// server finds too long is retried shorter.
pub(super) fn in_text(text: &str) -> usize {
    text.len().div_ceil(3)
}

/// Estimates the tokens in a message, with its framing.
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
