//! The chat page: the list of conversations, the open one, and the box to write in.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    Extension,
    extract::{Path, State},
};
use maud::{Markup, html};
use web::{Frame, Problem, with_code};

use super::thread;
use crate::{
    agent::Agent,
    catalog::Catalog,
    conversation::{Conversation, ConversationSummary},
    error::Error,
    remote::Remote,
    requester::Requester,
};

pub(crate) const TITLE: &str = "Chat";
/// The most conversations that the sidebar lists.
const LISTED: u32 = 100;

pub(super) async fn new(
    State(agent): State<Arc<Agent>>,
    requester: Requester,
    Extension(frame): Extension<Frame>,
) -> Result<Markup, Problem> {
    page(&agent, &requester, &frame, None).await
}

pub(super) async fn existing(
    State(agent): State<Arc<Agent>>,
    requester: Requester,
    Extension(frame): Extension<Frame>,
    Path(id): Path<String>,
) -> Result<Markup, Problem> {
    match agent.conversations.get(&requester.owner(), &id).await {
        Ok(conversation) => page(&agent, &requester, &frame, Some(&conversation)).await,
        Err(Error::Database(cause)) => Err(cause.into()),
        Err(_) => Err(Problem::not_found()),
    }
}

async fn page(
    agent: &Agent,
    requester: &Requester,
    frame: &Frame,
    open: Option<&Conversation>,
) -> Result<Markup, Problem> {
    let catalog = async {
        if open.is_none() { agent.remote.catalog(requester).await } else { Catalog::default() }
    };
    let owner = requester.owner();
    let (summaries, models, catalog) = tokio::join!(
        agent.conversations.list(&owner, 0, LISTED),
        agent.models.available(),
        catalog
    );
    let summary = open.map(|conversation| &conversation.summary);
    let content = html! {
        link rel="stylesheet" href=(frame.url("/chat.css"));
        script type="module" src=(frame.url("/chat.js")) {}
        #chat data-prefix=(frame.prefix) data-csrf=[&frame.csrf] data-conversation=[summary.map(|summary| &summary.id)] {
            (sidebar(frame, &summaries?, summary))
            .talk {
                @if let Some(conversation) = open {
                    .spread.title { h1.clipped { bdi { (conversation.summary.title) } } button.quiet.danger type="button" data-action="delete" { "Delete" } }
                    #thread role="log" { @for message in thread::render(conversation) { (message) } }
                } @else {
                    (welcome(&agent.remote, &catalog))
                }
                (composer(summary, &models))
            }
        }
    };
    Ok(frame.page(summary.map_or(TITLE, |summary| &summary.title), &content))
}

fn sidebar(
    frame: &Frame,
    summaries: &[ConversationSummary],
    open: Option<&ConversationSummary>,
) -> Markup {
    html! {
        nav.conversations aria-label="Conversations" {
            a.button href=(frame.url("/")) { "New chat" }
            @for ConversationSummary { id, title, .. } in summaries {
                a.clipped href=(frame.url(&format!("/c/{id}"))) aria-current=[open.filter(|open| open.id == *id).map(|_| "page")] { bdi { (title) } }
            }
            @if summaries.len() == LISTED as usize { p.muted { "Only the newest " (LISTED) " are listed." } }
        }
    }
}

/// Renders the start of a new chat, with the tools that the model can reach.
fn welcome(remote: &Remote, catalog: &Catalog) -> Markup {
    let mut servers = BTreeMap::<_, Vec<_>>::new();
    for tool in &catalog.tools {
        let (namespace, name) = tool.name.split_once('_').unwrap_or(("", &tool.name));
        servers.entry(namespace).or_default().push((name, &tool.description));
    }
    html! {
        .welcome.stack {
            hgroup { h1 { "What shall we do?" } p { "The model proposes commands. Nothing runs until you press Run." } }
            @for warning in &catalog.warnings { p.notice.waiting { (with_code(warning)) } }
            @if servers.is_empty() && catalog.warnings.is_empty() {
                p.notice { (with_code(match remote {
                    Remote::Gateway(_) => "It can reach no tools: your scopes cover no other server.",
                    Remote::Servers(_) => "It can reach no tools yet. Name MCP servers in a file, and set `AGENT_SERVERS` to it.",
                })) }
            }
            @if !servers.is_empty() {
                section.card {
                    h2 { "It can reach" }
                    @for (namespace, tools) in &servers {
                        details {
                            summary { strong { (namespace) } " " small { (tools.len()) (if tools.len() == 1 { " tool" } else { " tools" }) } }
                            .tags { @for (name, description) in tools { code.tag title=(format!("{description:.300}")) { (name) } } }
                        }
                    }
                }
            }
        }
    }
}

fn composer(open: Option<&ConversationSummary>, models: &Result<Vec<String>, String>) -> Markup {
    html! {
        form #composer {
            @if let Err(advice) = models { p.notice.waiting { (with_code(advice)) } }
            p #error.notice.bad role="alert" hidden {}
            .box {
                textarea name="message" rows="2" placeholder="Ask for something" aria-label="Message" autofocus required {}
                .options {
                    @if let Ok(models) = models {
                        select name="model" aria-label="Model" {
                            @for model in models { option selected[open.is_some_and(|open| open.model.as_ref() == Some(model))] { (model) } }
                        }
                    }
                    label.switch { input type="checkbox" role="switch" name="tools" checked[open.is_none_or(|open| open.uses_tools)]; "Tools" }
                    button #send.primary { "Send" }
                    button #stop type="button" data-action="stop" { "Stop writing" }
                }
            }
        }
    }
}
