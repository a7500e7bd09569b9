//! The app's messages, as Block Kit. Whatever a person or an agent wrote goes in as plain text.

use approval::State;
use identity::Profile;
use slack_api::escape;
use slack_morphism::blocks::{
    SlackActionsBlock, SlackBlock, SlackBlockButtonElement, SlackBlockMarkDownText,
    SlackBlockPlainText, SlackContextBlock, SlackSectionBlock,
};
use wire::RawJson;

use crate::approvals::{
    Approval, Preview, PreviewKind, Vote,
    notify::{Event, sentence},
};

/// Slack's limit on a section's text is 3000 UTF-16 units.
const MAX_SECTION: usize = 2900;

pub(super) struct Message {
    /// The text for notifications and screen readers.
    pub(super) text: String,
    pub(super) blocks: Vec<SlackBlock>,
}

/// What an approval's page shows beyond its summary.
pub(super) struct Details {
    pub(super) arguments: Option<RawJson>,
    pub(super) preview: Option<Preview>,
    pub(super) earlier: Vec<Approval>,
}

impl Details {
    /// Returns the sections that show all of it, or `None` if a message cannot.
    pub(super) fn sections(&self, approval: &Approval) -> Option<Vec<String>> {
        let Profile { realm, subject, .. } = &approval.caller;
        let client = approval.client.as_deref().unwrap_or("a client that gave no name");
        let mut facts = vec![format!("Asked by {subject} ({realm}), through {client}")];
        facts.extend((approval.owner != *subject).then(|| format!("Owner: {}", approval.owner)));
        facts.extend(approval.rules().iter().map(|rule| format!("Rule: {rule}")));
        facts.extend(approval.terms.reason.clone());
        let mut sections = vec![facts.join("\n")];

        let arguments = self.arguments.as_ref().and_then(RawJson::object).unwrap_or_default();
        // As JSON, so that no value can pass for another line.
        let field = |(name, value)| format!("{}: {}", wire::raw(name), wire::canonical(value));
        let fields: Vec<_> = arguments.entries().map(field).collect();
        sections.push(if fields.is_empty() {
            "No arguments.".to_owned()
        } else {
            fields.join("\n")
        });

        if let Some(Preview { kind, text, is_cut, .. }) = &self.preview {
            if *is_cut {
                return None;
            }
            sections.push(match kind {
                PreviewKind::Diff if text.is_empty() => "It would change nothing.".to_owned(),
                PreviewKind::Diff => format!("It would change:\n{text}"),
                PreviewKind::Text => format!("Preview:\n{text}"),
                PreviewKind::Failed => format!("The preview failed: {text}"),
            });
        }
        let earlier_votes = self.earlier.iter().flat_map(|earlier| &earlier.votes);
        let earlier: Vec<_> = earlier_votes
            .map(|vote| format!("Earlier, for the same call: {}", vote_line(vote)))
            .collect();
        sections.extend((!earlier.is_empty()).then(|| earlier.join("\n")));

        let fits = |text: &String| {
            escape(&web::reveal_text(text)).encode_utf16().count() <= MAX_SECTION
                && !web::has_invisible_characters(text)
        };
        sections.iter().all(fits).then_some(sections)
    }
}

/// The message that follows an approval's state. With `details` it has the buttons, if they all fit.
pub(super) fn of_approval(
    approval: &Approval,
    details: Option<&Details>,
    public_url: &str,
) -> Message {
    let headline = sentence(Event::Pending, approval);
    let mut blocks = vec![plain(&headline)];
    let sections = details.map(|details| details.sections(approval));
    blocks.extend(sections.iter().flatten().flatten().map(|section| plain(section)));

    // Reasons are for those who may see the arguments.
    let line = |vote: &Vote| if details.is_some() { vote_line(vote) } else { verdict(vote) };
    let mut status: Vec<_> =
        approval.votes.iter().filter(|vote| !vote.has_lapsed).map(line).collect();
    status.push(state_line(approval));
    blocks.push(plain(&status.join("\n")));

    let is_pending = approval.status.state == State::Pending;
    let mut link = format!("<{public_url}{}|Open it in the console>", approval.path());
    match sections {
        Some(Some(_)) if is_pending => blocks.push(buttons(&approval.id)),
        Some(None) if is_pending => {
            link.push_str(" to decide, since a message cannot show all of it.");
        }
        _ => {}
    }
    blocks.push(footer(link));
    Message { text: fit(&headline), blocks }
}

/// A sentence, and a link with a label of ours.
pub(super) fn note(words: &str, url: &str, label: &str) -> Message {
    Message {
        text: fit(words),
        blocks: vec![plain(words), footer(format!("<{}|{label}>", escape(url)))],
    }
}

pub(super) fn invitation(person: &Profile, url: &str) -> Message {
    let words = format!(
        "{:.100} wants to decide approvals from this Slack account. If that is you, open the link in the \
         browser where you asked for it. Otherwise ignore this, and do not pass the link on.",
        person.display_name()
    );
    note(&words, url, "Link this account")
}

fn verdict(vote: &Vote) -> String {
    format!("{:.100} said {}.", vote.name(), if vote.approves { "yes" } else { "no" })
}

fn vote_line(vote: &Vote) -> String {
    verdict(vote) + &vote.reason.as_ref().map(|reason| format!(" {reason}")).unwrap_or_default()
}

fn state_line(approval: &Approval) -> String {
    let line = match approval.status.state {
        State::Pending => {
            let (given, needed) = (approval.yeses().count(), approval.terms.people);
            let until = approval.status.deadline.to_jiff().strftime("%Y-%m-%d %H:%M UTC");
            return format!("Waiting, with {given} of {needed} approval(s), until {until}.");
        }
        State::Approved if approval.waits_for_agent() => {
            "Approved. It runs when the agent repeats the call."
        }
        State::Approved | State::Running => "Approved. It is about to run, or is running.",
        State::Completed if approval.failed => "Failed. It ran, and the server reported a failure.",
        State::Completed => "Completed. It ran once.",
        State::OutcomeUnknown => "Outcome unknown. It was sent, and no answer was kept.",
        State::Denied => "Denied. Nothing was run.",
        State::Expired => "Expired. Nothing was run.",
        State::Cancelled => "Cancelled. Nothing was run.",
    };
    format!("{line} {}", approval.cancellation_reason().unwrap_or_default()).trim_end().to_owned()
}

fn buttons(id: &str) -> SlackBlock {
    let button = |label: &str, choice: &str| {
        SlackBlockButtonElement::new(SlackBlockPlainText::new(label.into()).into())
            .with_action_id(choice.into())
            .with_value(format!("{choice} {id}"))
            .into()
    };
    SlackActionsBlock::new(vec![button("Approve", "approve"), button("Deny", "deny")]).into()
}

fn plain(text: &str) -> SlackBlock {
    let text = SlackBlockPlainText::new(fit(text)).with_emoji(false);
    // Otherwise Slack may fold a long section away, above the buttons.
    SlackSectionBlock::new().with_text(text.into()).with_expand(true).into()
}

fn footer(markup: String) -> SlackBlock {
    SlackContextBlock::new(vec![SlackBlockMarkDownText::new(markup).with_verbatim(true).into()])
        .into()
}

/// Escapes `text`, shows its invisible characters, and cuts it to what a section holds.
fn fit(text: &str) -> String {
    let (mut fitted, mut length) = (String::new(), 0);
    for character in escape(&web::reveal_text(text)).chars() {
        length += character.len_utf16();
        if length > MAX_SECTION {
            fitted.push('…');
            break;
        }
        fitted.push(character);
    }
    fitted
}
