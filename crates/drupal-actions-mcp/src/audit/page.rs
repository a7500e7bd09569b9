//! The page that shows the audit rows.

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::{RawQuery, State},
    routing::get,
};
use identity::Caller;
use maud::{Markup, html};
use web::{
    Frame, Problem,
    widgets::{Tone, badge, empty, heading},
};

use crate::{audit::AuditRow, editor::Editor};

pub(crate) const TITLE: &str = "Drupal";
const PAGE: u8 = 100;

pub(crate) fn router(editor: Arc<Editor>) -> Router {
    Router::new().route("/", get(show)).with_state(editor)
}

async fn show(
    State(editor): State<Arc<Editor>>,
    Extension(caller): Extension<Caller>,
    Extension(frame): Extension<Frame>,
    RawQuery(query): RawQuery,
) -> Result<Markup, Problem> {
    let rows = editor
        .audit_rows(&caller, query.as_deref().and_then(|query| query.strip_prefix("before=")), PAGE)
        .await?;
    let content = html! {
        (heading(TITLE, &format!("What agents have done at {}.", editor.drupal.config.base_url)))
        @if rows.is_empty() {
            (empty("Nothing has been done yet", "Ask your agent to draft an announcement or an event."))
        } @else {
            table {
                thead { tr { th { "Time" } th { "Drupal user" } th { "Action" } th { "Outcome" } } }
                tbody { @for row in &rows { (line(row)) } }
            }
        }
        @if let Some(last) = rows.get(usize::from(PAGE) - 1) { .actions { a.button href=(frame.url(&format!("/?before={}", last.id))) { "Older" } } }
    };
    Ok(frame.page(TITLE, &content))
}

fn line(row: &AuditRow) -> Markup {
    let tone = match &*row.outcome {
        "done" => Tone::Good,
        "ok" | "previewed" | "repeated" => Tone::Plain,
        "started" => Tone::Waiting,
        _ => Tone::Bad,
    };
    html! {
        tr {
            td.muted { (web::time(row.time.as_millis())) }
            td {
                bdi { (row.acting_user.as_deref().unwrap_or("Unknown")) }
                @if row.acting_user.as_ref() != Some(&row.subject) { small { bdi { (row.subject) } } }
            }
            td.main { code { (row.action) } @for text in row.entity.iter().chain(&row.detail) { small { bdi { (text) } } } }
            td { (badge(&row.outcome, tone)) }
        }
    }
}
