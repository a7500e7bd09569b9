//! What emoji mean as answers.

use std::collections::BTreeSet;

const CROSS_MARKS: [&str; 3] = [":x:", ":negative_squared_cross_mark:", ":heavy_multiplication_x:"];
const THUMBS_DOWN: [&str; 2] = [":-1:", ":thumbsdown:"];
/// The approving emoji: Slack's name for each, and its character.
const APPROVING: [(&str, &str); 22] = [
    (":+1:", "👍"),
    (":thumbsup:", "👍"),
    (":white_check_mark:", "✅"),
    (":heavy_check_mark:", "✔"),
    (":ballot_box_with_check:", "☑"),
    (":ok:", "🆗"),
    (":ok_hand:", "👌"),
    (":100:", "💯"),
    (":tada:", "🎉"),
    (":confetti_ball:", "🎊"),
    (":partying_face:", "🥳"),
    (":clap:", "👏"),
    (":raised_hands:", "🙌"),
    (":pray:", "🙏"),
    (":muscle:", "💪"),
    (":handshake:", "🤝"),
    (":rocket:", "🚀"),
    (":sparkles:", "✨"),
    (":star:", "⭐"),
    (":heart:", "❤"),
    (":green_heart:", "💚"),
    (":large_green_circle:", "🟢"),
];

pub(crate) fn is_cross_mark(emoji: &str) -> bool {
    CROSS_MARKS.contains(&emoji)
}

pub(crate) fn is_thumbs_down(emoji: &str) -> bool {
    THUMBS_DOWN.contains(&emoji)
}

/// Removes approving emoji and skin tones from `text`.
pub(crate) fn without_approval(text: &str) -> String {
    let mut text = text.replace(|c| matches!(c, '\u{fe0f}' | '\u{1f3fb}'..='\u{1f3ff}'), "");
    for tone in 2..=6 {
        text = text.replace(&format!(":skin-tone-{tone}:"), "");
    }
    APPROVING.iter().fold(text, |text, (name, sign)| text.replace(name, "").replace(sign, ""))
}

/// Whether `text` is approving emoji and nothing else.
pub(crate) fn is_approval(text: &str) -> bool {
    !text.trim().is_empty() && without_approval(text).trim().is_empty()
}

/// Returns the characters of the approving emoji in `text`, whether it has their names or the characters.
pub(crate) fn approvals_in(text: &str) -> BTreeSet<&'static str> {
    let found = APPROVING.iter().filter(|(name, sign)| text.contains(name) || text.contains(sign));
    found.map(|(_, sign)| *sign).collect()
}
