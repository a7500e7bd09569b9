//! Searching feedback.

use std::sync::Arc;

use axum::{
    Extension,
    extract::{RawQuery, State},
};
use identity::Caller;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use strum::VariantNames;
use web::{
    Frame, Problem, time,
    widgets::{Tone, badge, empty, select_field, text_field},
};

use super::{page, triage};
use crate::{
    inbox::{Error, Inbox},
    item::{Item, Sentiment, Status},
    query::{Filter, Page},
};

const PAGE_SIZE: u8 = 25;

/// The fields of the page's own form, as they were typed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct SearchForm {
    query: Option<String>,
    status: Option<String>,
    sentiment: Option<String>,
    tool_name: Option<String>,
    since: Option<String>,
    cursor: Option<String>,
}

pub(super) async fn show(
    State(inbox): State<Arc<Inbox>>,
    Extension(caller): Extension<Caller>,
    Extension(frame): Extension<Frame>,
    RawQuery(query): RawQuery,
) -> Result<Markup, Problem> {
    let query = query.unwrap_or_default();
    let (search, filter): (SearchForm, Filter) =
        (web::read_form(query.as_bytes())?, web::read_form(query.as_bytes())?);
    let found = async {
        inbox
            .search(
                &filter.select(&caller, &[], inbox.database.dialect())?,
                search.cursor.as_deref(),
                PAGE_SIZE,
            )
            .await
    };
    let results = match found.await {
        Ok(found) => results(&frame, &caller, &search, &found),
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

fn results(frame: &Frame, caller: &Caller, search: &SearchForm, found: &Page) -> Markup {
    let may_triage = caller.may_use(crate::BLUEPRINT.namespace, false);
    let link = |path: &str, cursor| {
        web::with_query(&frame.url(path), &SearchForm { cursor, ..search.clone() })
    };
    html! {
        @if found.items.is_empty() && *search == SearchForm::default() {
            (empty("The inbox is empty", html! { "Agents send feedback with the tool " code { "feedback_send_feedback" } "." }))
        } @else if found.items.is_empty() {
            (empty("Nothing matches", html! { a href=(frame.url("/inbox")) { "Clear the search" } }))
        } @else {
            .spread { small { "Newest first" } a.button href=(link("/export.csv", None)) download { "Export all matches as CSV" } }
            @for item in &found.items {
                article.card id={ "item-" (item.id) } {
                    (item_view(item))
                    @if may_triage { (triage::form(frame, caller, item, &link(&format!("/inbox/{}", item.id), search.cursor.clone()))) }
                }
            }
            @if found.next_cursor.is_some() { .actions { a.button href=(link("/inbox", found.next_cursor.clone())) { "Older" } } }
        }
    }
}

pub(super) fn item_view(item: &Item) -> Markup {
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
        @if let Some((author, at)) = item.note_author.as_ref().zip(item.noted_at) {
            p { small { "Noted by " bdi { (author) } " · " (time(at.as_millisecond())) } }
        }
    }
}
