//! Searching feedback, and triaging it.

use std::sync::Arc;

use axum::{
    Extension,
    body::Bytes,
    extract::{Path, RawQuery, State},
    response::Redirect,
};
use identity::Caller;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use strum::VariantNames;
use web::{
    Frame, Problem, time,
    widgets::{Tone, badge, empty, select_field, text_field},
};

use super::page;
use crate::{
    inbox::{Error, Inbox},
    item::{Item, Sentiment, Status},
    query::{Filter, Page},
    triage::{MAX_NOTE, NoteChange},
};

const PAGE: u8 = 25;

/// The fields of the page's own form, as they were typed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Search {
    query: Option<String>,
    status: Option<String>,
    sentiment: Option<String>,
    tool_name: Option<String>,
    since: Option<String>,
    cursor: Option<String>,
}

#[derive(Deserialize)]
struct Triage {
    status: Status,
    note: Option<String>,
}

pub(super) async fn show(
    State(inbox): State<Arc<Inbox>>,
    Extension(caller): Extension<Caller>,
    Extension(frame): Extension<Frame>,
    RawQuery(query): RawQuery,
) -> Result<Markup, Problem> {
    let query = query.unwrap_or_default();
    let (search, filter): (Search, Filter) =
        (web::read_form(query.as_bytes())?, web::read_form(query.as_bytes())?);
    let found = async {
        inbox
            .search(
                &filter.select(&caller, &[], inbox.database.dialect())?,
                search.cursor.as_deref(),
                PAGE,
            )
            .await
    };
    let results = match found.await {
        Ok(found) => {
            results(&frame, &search, &found, caller.may_use(crate::BLUEPRINT.namespace, false))
        }
        Err(Error::Refused(advice)) => {
            html! { p.notice.bad role="alert" { (advice.replace('`', "\"")) } }
        }
        Err(failure) => return Err(failure.into()),
    };
    let content = html! {
        form.card.fields role="search" action=(frame.url("/inbox")) {
            .wide { (text_field("Search", "query", search.query.as_deref(), "Words in the text, analysis or note")) }
            (select_field("Status", "status", Some("Any"), Status::VARIANTS, search.status.as_deref()))
            (select_field("Sentiment", "sentiment", Some("Any"), Sentiment::VARIANTS, search.sentiment.as_deref()))
            (text_field("Tool", "tool_name", search.tool_name.as_deref(), ""))
            (text_field("Since (UTC)", "since", search.since.as_deref(), "7d, 2026-03-01"))
            button { "Search" }
        }
        (results)
    };
    Ok(page(&frame, "/inbox", &content))
}

/// The query is that of the page to go back to.
pub(super) async fn triage(
    State(inbox): State<Arc<Inbox>>,
    Extension(caller): Extension<Caller>,
    Extension(frame): Extension<Frame>,
    Path(id): Path<String>,
    RawQuery(query): RawQuery,
    form: Bytes,
) -> Result<Redirect, Problem> {
    let (Triage { status, note }, search): (_, Search) =
        (web::read_form(&form)?, web::read_form(query.unwrap_or_default().as_bytes())?);
    if note.as_ref().is_some_and(|note| note.chars().count() > MAX_NOTE) {
        return Err(Problem::bad_input(format!(
            "Go back and shorten the note to {MAX_NOTE} characters."
        )));
    }
    let item = inbox
        .update(
            &caller,
            &id,
            Some(status),
            note.as_deref().map_or(NoteChange::Clear, NoteChange::Set),
        )
        .await?;
    Ok(Redirect::to(&format!(
        "{}#item-{}",
        web::with_query(&frame.url("/inbox"), &search),
        item.id
    )))
}

fn results(frame: &Frame, search: &Search, found: &Page, may_triage: bool) -> Markup {
    let link = |path: &str, cursor| {
        web::with_query(&frame.url(path), &Search { cursor, ..search.clone() })
    };
    html! {
        @if found.items.is_empty() && *search == Search::default() {
            (empty("The inbox is empty", html! { "Agents send feedback with the tool " code { "feedback_send_feedback" } "." }))
        } @else if found.items.is_empty() {
            (empty("Nothing matches", html! { a href=(frame.url("/inbox")) { "Clear the search" } }))
        } @else {
            .spread { small { "Newest first" } a.button href=(link("/export.csv", None)) download { "Export all matches as CSV" } }
            @for item in &found.items {
                article.card id={ "item-" (item.id) } {
                    (report(item))
                    @if may_triage { (triage_form(frame, item, &link(&format!("/inbox/{}", item.id), search.cursor.clone()))) }
                }
            }
            @if found.next_cursor.is_some() { .actions { a.button href=(link("/inbox", found.next_cursor.clone())) { "Older" } } }
        }
    }
}

fn report(item: &Item) -> Markup {
    let analysis = item.analysis.as_ref().map(|stored| &stored.analysis);
    let sentiment = match analysis.map(|analysis| analysis.sentiment) {
        Some(Sentiment::Positive) => badge("positive", Tone::Good),
        Some(Sentiment::Negative) => badge("negative", Tone::Bad),
        Some(Sentiment::Neutral) => badge("neutral", Tone::Plain),
        None => badge(&format!("analysis_{}", item.analysis_status.as_ref()), Tone::Plain),
    };
    html! {
        .spread {
            .tags {
                (sentiment)
                (badge(item.status.as_ref(), if item.status == Status::New { Tone::Waiting } else { Tone::Plain }))
                @if let Some(tool) = &item.tool_name { code { bdi { (tool) } } }
            }
            small {
                bdi { (item.user_name.as_ref().unwrap_or(&item.user)) }
                @if let Some(client) = &item.client { ", through " bdi { (client) } }
                " · " (time(item.created_at.as_millisecond()))
            }
        }
        p.prose dir="auto" { (item.feedback) }
        @if let Some(context) = &item.context { p.prose.muted { "Context: " bdi { (context) } } }
        @if let Some(error) = &item.analysis_error { p.notice.waiting { "The analysis failed. " (error) } }
        @if let Some(analysis) = analysis {
            @for improvement in &analysis.suggested_improvements { p.muted { "Suggested: " bdi { (improvement) } } }
            .tags { @for theme in &analysis.key_themes { bdi.tag { (theme) } } }
        }
        @if let Some(note) = &item.note { p.notice.prose dir="auto" { (note) } }
    }
}

fn triage_form(frame: &Frame, item: &Item, action: &str) -> Markup {
    html! {
        details {
            summary { "Triage" }
            form.fields method="post" action=(action) {
                (frame.csrf_field())
                (select_field("Status", "status", None, Status::VARIANTS, Some(item.status.as_ref())))
                label.wide { "Note, which the sender can read" textarea name="note" rows="1" maxlength=(MAX_NOTE) { (item.note.as_deref().unwrap_or_default()) } }
                button { "Save" }
            }
        }
    }
}
