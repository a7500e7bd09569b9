//! Rendering our messages as Block Kit.
//!
//! Agents' text is escaped, and its blocks are `verbatim`, or a bare `@here` would still ping.

use slack_api::escape;
use slack_morphism::blocks::{
    SlackActionsBlock, SlackBlock, SlackBlockButtonElement, SlackBlockMarkDownText,
    SlackBlockPlainText, SlackContextBlock, SlackSectionBlock,
};

use crate::{
    model::{Confidence, Confirmation, Content, PostKind, Priority, Question, ResponseType, Stage},
    slack::OutgoingMessage,
};

/// Slack's limits, which it may count in UTF-16 units.
const MAX_SECTION: usize = 3000;
const MAX_BUTTON_LABEL: usize = 75;

/// Renders one post of a question, with its outcome if it has ended.
pub(crate) fn question(
    question: &Question,
    kind: &PostKind,
    with_buttons: bool,
) -> OutgoingMessage {
    let content = &question.content;
    let (again, reason, wording) = match kind {
        PostKind::First => ("", None, None),
        PostKind::Again { reason, wording } => (", asked again", Some(reason), wording.as_ref()),
        PostKind::Escalated { reason, wording, .. } => {
            (", escalated", Some(reason), wording.as_ref())
        }
    };
    let heading = match content.priority {
        Priority::Low => ":small_blue_diamond: *Low-priority question*",
        Priority::Normal => ":speech_balloon: *Question*",
        Priority::High => ":warning: *Important question*",
        Priority::Urgent => ":rotating_light: *Urgent question*",
    };
    let mention = if matches!(kind, PostKind::Escalated { .. }) {
        String::new()
    } else {
        mentions(&content.mention, " ")
    };
    let (asker, wording) = (escape(&content.asker), wording.unwrap_or(&content.question));

    let mut blocks = vec![context_block(
        format!("{heading} from the agent of {asker}{again} {mention}").trim_end(),
    )];
    blocks.extend(sections("", wording));
    blocks.extend(content.context.iter().flat_map(|context| sections("_Context:_ ", context)));
    blocks.extend(reason.iter().flat_map(|reason| sections("_Why:_ ", reason)));
    let options: Vec<_> =
        (1..).zip(&content.options).map(|(number, option)| format!("{number}. {option}")).collect();
    blocks.extend(sections("", &options.join("\n")));
    match &question.progress.stage {
        Stage::Answered(confirmation) => {
            blocks.extend(sections(
                &format!(":white_check_mark: *Decided by <@{}>:* ", confirmation.answer.author),
                &confirmation.interpretation,
            ));
        }
        Stage::Closed { assumption: Some(assumption), .. } => {
            blocks.extend(sections("*No answer. The agent assumed:* ", assumption));
        }
        Stage::Closed { .. } => {
            blocks.push(context_block("*No answer. The agent went on without one.*"));
        }
        _ => {
            let has_buttons = with_buttons && !options.is_empty();
            blocks.extend(has_buttons.then(|| buttons(content)));
            blocks.push(context_block(&how_to_answer(content, kind, has_buttons)));
        }
    }
    if question.progress.later_replies > 0 {
        blocks.push(context_block(
            ":warning: *There is a later reply,* which this does not take into account.",
        ));
    }
    OutgoingMessage {
        text: format!("{mention} {asker} asks: {}", preview(wording)).trim_start().to_owned(),
        blocks,
    }
}

/// Renders the notice that opens a correction window.
pub(crate) fn confirmation(confirmation: &Confirmation) -> OutgoingMessage {
    let mut message = note(
        &format!(":white_check_mark: Taking the answer of <@{}> as: ", confirmation.answer.author),
        &confirmation.interpretation,
    );
    let certainty = match confirmation.confidence {
        Some(Confidence::Low) => "The agent is not sure of this. ",
        Some(Confidence::Medium) => "The agent is fairly sure of this. ",
        Some(Confidence::High) | None => "",
    };
    if !confirmation.window.is_zero() {
        message.blocks.push(context_block(&format!(
            "{certainty}Wrong? Reply here or react with :x: within {} seconds.",
            confirmation.window.as_secs()
        )));
    }
    message
}

/// Renders a reply in a thread. `lead` is our own markup, and `text` is the agent's, which is escaped.
pub(crate) fn note(lead: &str, text: &str) -> OutgoingMessage {
    OutgoingMessage { text: format!("{lead}{}", preview(text)), blocks: sections(lead, text) }
}

fn how_to_answer(content: &Content, kind: &PostKind, has_buttons: bool) -> String {
    let ways = match content.response_type {
        ResponseType::Quick => ":zap: Quick answer: reply here or in the thread",
        ResponseType::Detailed => ":thread: Detailed answer: reply in the thread",
        ResponseType::Any => "Reply in the thread or here",
    };
    let only = match content.responders.as_slice() {
        // The one person who can read a direct message may answer it.
        responders if responders.is_empty() || kind.person().is_some() => String::new(),
        responders => format!(" Only an answer from {} counts.", mentions(responders, " or ")),
    };
    format!("{ways}{}.{only}", if has_buttons { ", or press a button" } else { "" })
}

/// Renders a button for each option. A label may be cut, since the list above has each option whole.
fn buttons(content: &Content) -> SlackBlock {
    let buttons = content.options.iter().enumerate().map(|(index, option)| {
        let label = match split_to_fit(option, MAX_BUTTON_LABEL, char::len_utf16) {
            (whole, "") => whole.to_owned(),
            _ => format!("{}…", split_to_fit(option, MAX_BUTTON_LABEL - 1, char::len_utf16).0),
        };
        let button = SlackBlockButtonElement::new(SlackBlockPlainText::new(label).into());
        button.with_action_id(format!("option_{index}").into()).with_value(index.to_string()).into()
    });
    SlackActionsBlock::new(buttons.collect()).into()
}

fn mentions(users: &[String], separator: &str) -> String {
    users.iter().map(|user| format!("<@{user}>")).collect::<Vec<_>>().join(separator)
}

fn mrkdwn(text: &str) -> SlackBlockMarkDownText {
    SlackBlockMarkDownText::new(text.to_owned()).with_verbatim(true)
}

fn context_block(markup_text: &str) -> SlackBlock {
    SlackContextBlock::new(vec![mrkdwn(markup_text).into()]).into()
}

/// Escapes `text` and splits it into as many sections as it needs, at a line or a word where possible.
/// The first starts with `lead`.
fn sections(mut lead: &str, mut text: &str) -> Vec<SlackBlock> {
    let escaped_length = |c| match c {
        '&' => 5,
        '<' | '>' => 4,
        _ => char::len_utf16(c),
    };
    let mut blocks = Vec::new();
    while !text.trim().is_empty() {
        let (most, rest) = split_to_fit(text, MAX_SECTION - lead.len(), escaped_length);
        let late = |at: &usize| *at > most.len() / 2;
        let break_at = most
            .rfind('\n')
            .filter(late)
            .or(most.rfind(' ').filter(late))
            .filter(|_| !rest.is_empty());
        let (piece, rest) =
            break_at.and_then(|at| text.split_at_checked(at + 1)).unwrap_or((most, rest));
        if !piece.trim().is_empty() {
            blocks.push(
                SlackSectionBlock::new()
                    .with_text(mrkdwn(&format!("{lead}{}", escape(piece))).into())
                    .into(),
            );
            lead = "";
        }
        text = rest;
    }
    blocks
}

/// Splits `text` after its longest prefix whose `length` is within `limit`.
fn split_to_fit(text: &str, limit: usize, length: fn(char) -> usize) -> (&str, &str) {
    let mut used = 0;
    let mut overflowing = text.char_indices().skip_while(|&(_, c)| {
        used += length(c);
        used <= limit
    });
    overflowing.next().map_or((text, ""), |(at, _)| text.split_at(at))
}

fn preview(text: &str) -> String {
    match split_to_fit(text, 500, char::len_utf16) {
        (whole, "") => escape(whole),
        (start, _) => escape(start) + "…",
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(testkit::seeded())]

        #[test]
        fn any_text_is_split_within_the_limit_and_loses_nothing(piece in "[a&<>😀 \n]{1,12}", times in 1..900_usize) {
            let text = piece.repeat(times);
            let mut joined = String::new();
            for block in serde_json::to_value(super::sections("", &text)).unwrap().as_array().unwrap() {
                let part = block["text"]["text"].as_str().unwrap();
                prop_assert!(part.encode_utf16().count() <= 3000 && !part.trim().is_empty() && !part.contains('<'));
                joined += &part.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&");
            }
            prop_assert_eq!(joined.trim_end(), text.trim_end());
        }
    }
}
