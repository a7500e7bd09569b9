//! The overview page: sentiment over time, and the most mentioned themes and tools.

use axum::{
    Extension,
    extract::{RawQuery, State},
};
use identity::Caller;
use maud::{Markup, html};
use serde::Deserialize;
use store::{Database, Timestamp, visible_to};
use web::{Frame, Problem, widgets::empty};

use super::{
    chart,
    layout::{page, tabs},
};
use crate::query::{Interval, Summary, Tally, summarize};

/// Each range's name, its label, and the length and number of its bars.
const RANGES: [(&str, &str, Interval, i64); 4] = [
    ("day", "24 hours", Interval::Hour, 24),
    ("month", "30 days", Interval::Day, 30),
    ("quarter", "13 weeks", Interval::Week, 13),
    ("year", "12 months", Interval::Month, 12),
];
const RANKING_LENGTH: usize = 8;

#[derive(Deserialize)]
struct Query {
    range: Option<String>,
}

pub(super) async fn show(
    State(database): State<Database>,
    Extension(caller): Extension<Caller>,
    Extension(frame): Extension<Frame>,
    RawQuery(query): RawQuery,
) -> Result<Markup, Problem> {
    let Query { range } = web::read_form(query.unwrap_or_default().as_bytes())?;
    let [_, usual, ..] = RANGES;
    let (chosen, _, interval, count) =
        RANGES.into_iter().find(|(name, ..)| range.as_deref() == Some(name)).unwrap_or(usual);
    let now = Timestamp::now().to_jiff();
    let starts = interval.latest(count, now);
    let since = Timestamp::from(starts.first().copied().unwrap_or(now));
    let condition = visible_to(&caller).push("AND created_at >= ?").bind(since);
    let summary = summarize(&database, condition, interval).await?;

    let search = |key: &str, name: &str| {
        web::with_query(&frame.url("/inbox"), &[(key, name), ("since", &since.to_string())])
    };
    let content = html! {
        (tabs("Period", RANGES.map(|(name, label, ..)| (label, frame.url(&format!("/?range={name}")), name == chosen))))
        @if summary.total == 0 {
            (empty("No feedback in this period", html! { "Agents send it with the tool " code { "feedback_send_feedback" } ". Ask yours how its tools are working." }))
        } @else {
            (figures(&summary))
            section.card {
                .spread { h2 { "Sentiment over time" } (chart::legend()) }
                (chart::stacked_bars(&starts, interval, &summary.over_time))
            }
            .columns {
                (ranking("Top themes", &summary.by_theme, |name| search("query", name)))
                (ranking("Top tools", &summary.by_tool, |name| search("tool_name", name)))
            }
        }
    };
    Ok(page(&frame, "/", &content))
}

fn figures(summary: &Summary) -> Markup {
    let share =
        |count: i64| format!("{}%", (count * 100 + summary.total / 2) / summary.total.max(1));
    let untriaged =
        summary.by_status.iter().find(|tally| tally.name == "new").map_or(0, |tally| tally.count);
    let figures = [
        ("Reports", summary.total.to_string()),
        ("Positive", share(summary.by_sentiment.positive)),
        ("Negative", share(summary.by_sentiment.negative)),
        ("Not yet triaged", untriaged.to_string()),
    ];
    html! { dl.figures { @for (name, value) in figures { .card { dt { (name) } dd { (value) } } } } }
}

fn ranking(title: &str, tallies: &[Tally], link: impl Fn(&str) -> String) -> Markup {
    let most = tallies.first().map_or(1, |tally| tally.count);
    html! {
        section.card {
            h2 { (title) }
            ol.plain.ranking {
                @for tally in tallies.iter().take(RANKING_LENGTH) {
                    li {
                        a.clipped href=(link(&tally.name)) { bdi { (tally.name) } }
                        svg aria-hidden="true" { rect width=(chart::percent(tally.count, most)) height="100%" rx="4" {} }
                        span.end { (tally.count) }
                    }
                }
            }
            @if tallies.is_empty() { p.muted { "None were named." } }
        }
    }
}
