//! The inbox page, which searches and lists feedback.

use axum::{
    Extension,
    extract::{RawQuery, State},
};
use identity::Caller;
use maud::{Markup, html};
use store::Database;
use strum::VariantNames;
use web::{
    Frame, Problem,
    widgets::{empty, select_field, text_field},
};

use super::{item_view::item_view, layout::page, search_form::SearchForm, triage};
use crate::{
    error::Error,
    inbox::NAMESPACE,
    item::{Sentiment, Status},
    query::{self, Filter, Page},
};

const PAGE_SIZE: u8 = 25;

pub(super) async fn show(
    State(database): State<Database>,
    Extension(caller): Extension<Caller>,
    Extension(frame): Extension<Frame>,
    RawQuery(query): RawQuery,
) -> Result<Markup, Problem> {
    let query = query.unwrap_or_default();
    let search: SearchForm = web::read_form(query.as_bytes())?;
    let filter: Filter = web::read_form(query.as_bytes())?;
    let found = async {
        let selection = filter.select(&caller, &[], database.dialect())?;
        query::search(&database, &selection, search.cursor.as_deref(), PAGE_SIZE).await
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
    let may_triage = caller.may_use(NAMESPACE, false);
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
