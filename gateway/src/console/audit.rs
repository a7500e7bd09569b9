//! The audit trail, as far as the user may see it.

use axum::extract::RawQuery;
use identity::{LOCAL_REALM, Visibility};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use strum::VariantNames;
use web::{
    Problem, time,
    widgets::{Tone, badge, empty, heading, select_field, text_field},
};
use wire::RawJson;

use super::SignedInUser;
use crate::audit::{self, AuditFilter, AuditRow, Outcome};

pub(super) const PATH: &str = "/console/audit";
const PAGE: u8 = 50;

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Query {
    tool: Option<String>,
    subject: Option<String>,
    outcome: Option<String>,
    rule: Option<String>,
    since: Option<String>,
    until: Option<String>,
    id: Option<String>,
    cursor: Option<String>,
}

pub(super) async fn list(RawQuery(query): RawQuery, user: SignedInUser) -> Result<Markup, Problem> {
    let query: Query = web::read_form(query.unwrap_or_default().as_bytes())?;
    let found = match query.filter() {
        Ok(filter) => {
            let database = &user.gateway.backends.database;
            Ok(audit::page(database, &filter, &user.person, query.cursor.as_deref(), PAGE).await?)
        }
        Err(advice) => Err(advice),
    };
    let lead = match user.person.visibility() {
        Visibility::Own => "Every call that was made for you, and what you did here.",
        Visibility::Organization => "Every call and decision in your organization.",
        Visibility::Everyone => "Every call, refusal and decision.",
    };
    let content = html! {
        (heading("Audit", lead))
        form.card.fields action=(PATH) {
            (text_field("Tool", "tool", query.tool.as_deref(), "wiki_*"))
            (text_field("Subject", "subject", query.subject.as_deref(), ""))
            (select_field("Outcome", "outcome", Some("Any"), Outcome::VARIANTS, query.outcome.as_deref()))
            (text_field("Rule", "rule", query.rule.as_deref(), "Its name, or line 12"))
            (text_field("Since (UTC)", "since", query.since.as_deref(), "2h, yesterday"))
            (text_field("Until (UTC)", "until", query.until.as_deref(), "2026-03-01"))
            (text_field("Request or approval", "id", query.id.as_deref(), "Its id"))
            button { "Filter" }
        }
        @match found {
            Err(advice) => p.notice.bad role="alert" { (advice.replace('`', "\"")) },
            Ok((rows, _)) if rows.is_empty() && query == Query::default() => (empty("Nothing has happened yet", "Calls appear here as soon as an agent makes them.")),
            Ok((rows, _)) if rows.is_empty() => (empty("Nothing matches", html! { a href=(PATH) { "Clear the filters" } })),
            Ok((rows, cursor)) => {
                table {
                    thead { tr { th { "Time" } th { "Who" } th { "What" } th { "Outcome" } } }
                    tbody { @for row in &rows { (line(row)) } }
                }
                @if cursor.is_some() { .actions { a.button href=(web::with_query(PATH, &Query { cursor, ..query })) { "Older" } } }
            }
        }
    };
    Ok(user.page("Audit", &content))
}

impl Query {
    fn filter(&self) -> Result<AuditFilter, String> {
        let period = |text: &Option<String>| text.as_deref().map(dates::parse_period).transpose();
        Ok(AuditFilter {
            subject: self.subject.clone(),
            // People type part of a name into a search box.
            tool: self
                .tool
                .as_ref()
                .map(|tool| if tool.contains('*') { tool.clone() } else { format!("*{tool}*") }),
            outcome: self
                .outcome
                .as_deref()
                .map(str::parse)
                .transpose()
                .map_err(|_| "Choose an outcome from the list.")?,
            rule: self.rule.clone(),
            request_id: self.id.clone(),
            since: period(&self.since)?.map(|period| period.start.into()),
            until: period(&self.until)?.map(|period| period.end.into()),
            ..AuditFilter::default()
        })
    }
}

fn line(row: &AuditRow) -> Markup {
    let tone = match row.outcome.parse() {
        Ok(Outcome::Ok) => Tone::Good,
        Ok(Outcome::ApprovalPending | Outcome::InputRequired | Outcome::NotConnected) => {
            Tone::Waiting
        }
        Ok(Outcome::Replayed | Outcome::Cancelled | Outcome::Expired) => Tone::Plain,
        _ => Tone::Bad,
    };
    let outcome = match (row.method.as_deref(), tone) {
        (Some("approval/approve"), Tone::Good) => badge("approved", Tone::Good),
        (Some("approval/deny"), Tone::Good) => badge("denied", Tone::Bad),
        _ => badge(&row.outcome, tone),
    };
    let method =
        row.method.as_deref().filter(|&method| method != "tools/call" && row.tool.is_some());
    let watched = row.watched();
    let facts = [
        ("Realm", row.realm.as_deref().filter(|&realm| realm != LOCAL_REALM)),
        ("Organization", row.org.as_deref()),
        ("Rule", row.rule.as_deref()),
        ("Watching", watched.as_deref()),
        ("Detail", row.detail.as_deref()),
        ("Arguments", row.arguments.as_ref().map(RawJson::get)),
        ("Digest", row.arguments_digest.as_deref()),
        ("Request", Some(&*row.request_id)),
    ];
    html! {
        tr {
            td.muted { (time(row.time)) }
            td { bdi { (row.subject.as_deref().unwrap_or("Unknown")) } @if let Some(client) = &row.client { small { bdi { (client) } } } }
            td.main {
                details {
                    summary { code { bdi { (row.tool.as_deref().or(row.method.as_deref()).unwrap_or("A request")) } } " " small { (method.unwrap_or_default()) } }
                    dl.facts {
                        @for (name, value) in facts { @if let Some(value) = value { dt { (name) } dd { (web::reveal(&format!("{value:.2000}"))) } } }
                        dt { "Took" } dd { (format!("{:.1} ms", row.duration_ms)) }
                        @if let Some(id) = row.approval.as_deref().and_then(|id| uuid::Uuid::try_parse(id).ok()) {
                            dt { "Approval" } dd { a href={ "/console/approvals/" (id) } { (id) } }
                        }
                    }
                }
            }
            td { (outcome) }
        }
    }
}
