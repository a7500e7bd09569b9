//! The chat page: the list of conversations, the open one, and the box to write in.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    Extension,
    extract::{Path, RawQuery, State},
};
use maud::{Markup, html};
use web::{Frame, Problem, with_code};

use super::{sidebar, thread};
use crate::{
    agent::Agent,
    catalog::Catalog,
    conversation::{Conversation, ConversationSummary},
    error::Error,
    remote::Remote,
    requester::Requester,
};

pub(crate) const TITLE: &str = "Chat";

pub(super) async fn new(
    State(agent): State<Arc<Agent>>,
    requester: Requester,
    Extension(frame): Extension<Frame>,
    RawQuery(query): RawQuery,
) -> Result<Markup, Problem> {
    page(&agent, &requester, &frame, query, None).await
}

pub(super) async fn existing(
    State(agent): State<Arc<Agent>>,
    requester: Requester,
    Extension(frame): Extension<Frame>,
    Path(id): Path<String>,
    RawQuery(query): RawQuery,
) -> Result<Markup, Problem> {
    match agent.conversations.get(&requester.owner(), &id).await {
        Ok(conversation) => page(&agent, &requester, &frame, query, Some(&conversation)).await,
        Err(Error::Database(cause)) => Err(cause.into()),
        Err(_) => Err(Problem::not_found()),
    }
}

/// The part of the page that depends on the model server, for a page that was shown while it was away.
pub(super) async fn models(State(agent): State<Arc<Agent>>, _: Requester) -> Markup {
    composer(None, &agent.models.available().await)
}

async fn page(
    agent: &Agent,
    requester: &Requester,
    frame: &Frame,
    query: Option<String>,
    open: Option<&Conversation>,
) -> Result<Markup, Problem> {
    let catalog = async {
        if open.is_none() { agent.remote.catalog(requester).await } else { Catalog::default() }
    };
    let (owner, query) = (requester.owner(), web::read_form(query.unwrap_or_default().as_bytes())?);
    let summary = open.map(|conversation| &conversation.summary);
    let id = summary.map(|summary| &*summary.id);
    let (sidebar, models, catalog) = tokio::join!(
        sidebar::render(&agent.conversations, &owner, frame, &query, id),
        agent.models.available(),
        catalog
    );
    let content = html! {
        link rel="stylesheet" href=(frame.url("/chat.css"));
        script type="module" src=(frame.url("/chat.js")) {}
        #chat data-prefix=(frame.prefix) data-csrf=[&frame.csrf] data-conversation=[id] data-model=[summary.and_then(|summary| summary.model.as_ref())] {
            (sidebar?)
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
            @if let Err(advice) = models { p #no-models.notice.waiting { (with_code(advice)) } }
            p #offline.notice.waiting role="status" hidden { "Not connected, so this page may be out of date. It keeps trying. If you were signed out, reload it." }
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
