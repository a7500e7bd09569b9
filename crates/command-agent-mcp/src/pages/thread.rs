//! A conversation's messages, and the stream that keeps them current on the page.

use std::{collections::HashSet, convert::Infallible, sync::Arc, time::Duration};

use axum::{
    extract::{Path, State},
    http::HeaderMap,
    response::{IntoResponse, Sse, sse::Event},
};
use futures::{StreamExt, stream};
use maud::{Markup, html};
use serde_json::json;
use web::with_code;

use super::{card, markdown};
use crate::{
    agent::Agent,
    conversation::{Conversation, Message, MessageState, Role},
    error::Result,
    requester::Requester,
};

/// How long one event stream lasts before the browser must reconnect. It is short, so that a
/// sign-out soon takes effect and no shutdown waits long.
const STREAM_LIFETIME: Duration = Duration::from_secs(5);

/// Renders each visible message.
pub(super) fn render(conversation: &Conversation) -> impl Iterator<Item = Markup> {
    let last = conversation.visible_messages().next_back().map(|message| message.number);
    conversation
        .visible_messages()
        .map(move |message| render_message(conversation, message, Some(message.number) == last))
}

fn render_message(conversation: &Conversation, message: &Message, is_last: bool) -> Markup {
    let is_followed =
        |id: &String| conversation.commands.iter().any(|other| other.follows.as_ref() == Some(id));
    html! {
        article.message.(<&str>::from(message.role)) #(format!("message-{}", message.number)) aria-busy=[(message.state == MessageState::Writing).then_some("true")] {
            @if message.role == Role::User {
                p.prose dir="auto" { (message.text) }
            } @else {
                @if !message.text.is_empty() { .markdown dir="auto" { (markdown::render(&message.text)) } }
                @if message.state == MessageState::Writing { p.writing { span.spinner {} span.unseen { "The model is writing" } } }
                @for command in conversation.commands_of(message) { (card::render(command, !is_followed(&command.id))) }
                @for notice in &message.notices {
                    p.(if message.state == MessageState::Failed { "notice bad" } else { "aside" }) { (with_code(notice)) }
                }
                @if message.state == MessageState::Failed && is_last { .actions { button type="button" data-action="again" { "Try again" } } }
            }
        }
    }
}

/// Streams a conversation's changes. Each event holds the HTML of the messages that have changed.
/// The first holds them all, unless `Last-Event-ID` shows that the browser has them.
pub(super) async fn events(
    State(agent): State<Arc<Agent>>,
    requester: Requester,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<impl IntoResponse> {
    let owner = requester.owner();
    agent.conversations.summary(&owner, &id).await?;
    agent.runner.follow_in(&requester, &id).await?;
    let seen = headers
        .get("last-event-id")
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
        .to_owned();
    let changes = stream::unfold((seen, HashSet::new()), move |(seen, sent)| {
        let (agent, owner, id) = (Arc::clone(&agent), owner.clone(), id.clone());
        async move {
            agent.conversations.await_change(&id, |version| version.detail != seen).await.ok()?;
            let conversation = agent.conversations.get(&owner, &id).await.ok()?;
            let all: Vec<_> = render(&conversation).map(Markup::into_string).collect();
            let changed: Vec<_> = all.iter().filter(|message| !sent.contains(*message)).collect();
            let event =
                Event::default().id(&conversation.version.detail).data(json!(changed).to_string());
            Some((event, (conversation.version.detail, all.into_iter().collect())))
        }
    });
    let opening = stream::iter([Event::default().retry(Duration::from_millis(100))]);
    let events = opening
        .chain(changes)
        .take_until(tokio::time::sleep(STREAM_LIFETIME))
        .map(Ok::<_, Infallible>);
    Ok(([("x-accel-buffering", "no")], Sse::new(events)))
}
