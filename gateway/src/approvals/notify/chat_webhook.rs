//! Messages for `webhook_url`, in the format of Slack's incoming webhooks.
//!
//! They have no arguments but those in a summary, because a channel has more readers than an approval.

use serde_json::{Value, json};

use super::{Event, delivery::Notice};
use crate::approvals::{Approval, LIST_PATH};

/// The length beyond which a message gets no further entry. Some chats take only 2000 characters.
const MAX_BYTES: usize = 1900;
/// The most approvals of one caller, tool and event that each get an entry of their own.
const MAX_SEPARATE: usize = 3;

type Item = (Notice, Approval);

/// Returns one message for as many of the notices as fit, and their ids.
pub(super) fn message<'a>(batch: &'a [Item], public_url: &str) -> (Value, Vec<&'a str>) {
    let kind = |(notice, approval): &'a Item| {
        (notice.event, &approval.caller.realm, &approval.caller.subject, &approval.tool)
    };
    let mut groups: Vec<Vec<&Item>> = Vec::new();
    for item in batch {
        match groups
            .iter_mut()
            .find(|group| group.first().is_some_and(|first| kind(first) == kind(item)))
        {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }

    let mut entries = Vec::new();
    for group in &groups {
        match group.first() {
            Some((notice, approval)) if group.len() > MAX_SEPARATE => {
                let words = plain(&digest(notice.event, approval, group.len()));
                entries.push((format!("{words}\n{public_url}{LIST_PATH}"), group.clone()));
            }
            _ => entries.extend(group.iter().map(|&item| {
                let (notice, approval) = item;
                let words = plain(&sentence(notice.event, approval));
                (format!("{words}\n{public_url}{}", approval.path()), vec![item])
            })),
        }
    }

    let (mut text, mut covered) = (String::new(), Vec::new());
    for (entry, items) in entries {
        if !text.is_empty() {
            if text.len() + entry.len() > MAX_BYTES {
                break;
            }
            text.push_str("\n\n");
        }
        text.push_str(&entry);
        covered.extend(items.iter().map(|(notice, _)| notice.id.as_str()));
    }
    (
        json!({ "text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false }),
        covered,
    )
}

/// Says what has happened to one approval.
pub(in crate::approvals) fn sentence(event: Event, approval: &Approval) -> String {
    let (caller, tool) = (format!("{:.100}", approval.caller.display_name()), &approval.tool);
    let summary = approval.brief.summary.as_ref().map(|summary| format!(" ({summary})"));
    let call = format!("{tool}{}", summary.unwrap_or_default());
    let needs = format!("It needs the approval of {:.300}.", approval.approvers());
    match (event, approval.no()) {
        (Event::Pending | Event::Voted, _) => format!("{caller} asks to run {call}. {needs}"),
        (Event::Reminder, _) => {
            format!("Reminder: {caller}'s call of {call} expires soon. {needs}")
        }
        (Event::Approved, _) => {
            let names: Vec<_> =
                approval.yeses().map(|vote| format!("{:.100}", vote.name())).collect();
            format!("{} approved {caller}'s call of {call}.", names.join(" and "))
        }
        (Event::Denied | Event::Cancelled, Some(no)) => {
            format!("{:.100} said no to {caller}'s call of {call}, so it was not run.", no.name())
        }
        _ => {
            let why = approval.cancellation_reason().map(|reason| format!(" {reason:.300}"));
            format!(
                "{caller}'s call of {call} {}.{}",
                outcome(event, approval),
                why.unwrap_or_default()
            )
        }
    }
}

fn digest(event: Event, approval: &Approval, count: usize) -> String {
    let caller = approval.caller.display_name();
    format!(
        "{count} calls of {} by {caller:.100}: each {}.",
        approval.tool,
        outcome(event, approval)
    )
}

fn outcome(event: Event, approval: &Approval) -> &'static str {
    match event {
        Event::Pending | Event::Voted => "needs approval",
        Event::Reminder => "needs approval, and expires soon",
        Event::Approved => "was approved",
        Event::Running => "is running",
        Event::Completed if approval.failed => "ran, and failed",
        Event::Completed => "has run",
        Event::OutcomeUnknown => "was sent, and its outcome is unknown",
        Event::Denied => "was denied",
        Event::Expired => "expired, and was not run",
        Event::Cancelled => "was cancelled, and not run",
    }
}

/// Makes words that can neither ping, link nor hide anything.
fn plain(words: &str) -> String {
    // Some servers that take Slack's format ping on a bare `@channel`, and read Markdown.
    let escaped = slack_api::escape(&web::reveal_text(words)).replace('\n', " ");
    escaped.replace('@', "@\u{200b}").replace("://", ":\u{200b}//").replace("](", "]\u{200b}(")
}
