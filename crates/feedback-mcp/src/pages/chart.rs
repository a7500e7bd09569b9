//! Charts as SVG. Positions are percentages, so they fit any width and their text keeps its size.

use jiff::Timestamp;
use maud::{Markup, html};

use crate::query::{Interval, Period};

/// The series' names, from the bottom of a bar to its top.
const SERIES: [&str; 4] = ["negative", "neutral", "positive", "unanalysed"];
/// The plot's edges, in percent of the drawing. The rest is for the labels.
const LEFT: f64 = 7.0;
const TOP: f64 = 4.0;
const BOTTOM: f64 = 88.0;

pub(super) fn legend() -> Markup {
    html! {
        small.tags {
            @for series in SERIES {
                span { svg width="10" height="10" aria-hidden="true" { rect class=(series) width="10" height="10" rx="2" {} } " " (web::label(series)) }
            }
        }
    }
}

/// Draws one bar for each of `starts`. A bar is empty if `periods` has no entry for it.
pub(super) fn stacked_bars(starts: &[Timestamp], interval: Interval, periods: &[Period]) -> Markup {
    // Even, so that the middle line has a whole number.
    let ceiling = (periods.iter().map(|period| period.total).max().unwrap_or(0).max(1) + 1) / 2 * 2;
    let y = |count: i64| BOTTOM - (BOTTOM - TOP) * ratio(count, ceiling);
    let slots = i64::try_from(starts.len()).unwrap_or(1);
    let x = |slot: i64, part: f64| {
        LEFT + (100.0 - LEFT) * (ratio(slot, slots) + part * ratio(1, slots))
    };
    let format = match interval {
        Interval::Hour => "%H:00 UTC",
        Interval::Day | Interval::Week => "%-d %b",
        Interval::Month => "%b %Y",
    };
    html! {
        svg.chart role="group" aria-label="Reports in each period, by sentiment" {
            @for count in [0, ceiling / 2, ceiling] {
                line x1=(css_percent(LEFT)) x2="100%" y1=(css_percent(y(count))) y2=(css_percent(y(count))) {}
                text x=(css_percent(LEFT - 1.0)) y=(css_percent(y(count))) dy="0.35em" text-anchor="end" { (count) }
            }
            @for (slot, start) in (0..).zip(starts) {
                @let label = start.strftime(format);
                @if slot == slots - 1 {
                    text x="100%" y="99%" text-anchor="end" { (label) }
                } @else if slot == 0 || slot == slots / 2 {
                    text x=(css_percent(x(slot, 0.15))) y="99%" { (label) }
                }
                @if let Some(period) = periods.iter().find(|period| period.start == *start) {
                    @let counts = &period.sentiments;
                    g role="img" {
                        title { (label) ": " (counts.positive) " positive, " (counts.neutral) " neutral, " (counts.negative) " negative" }
                        @for (series, below, count) in stack([counts.negative, counts.neutral, counts.positive, counts.unanalysed]) {
                            rect class=(series) x=(css_percent(x(slot, 0.15))) width=(css_percent(x(0, 0.7) - LEFT))
                                y=(css_percent(y(below + count))) height=(css_percent(BOTTOM - y(count))) {}
                        }
                    }
                }
            }
        }
    }
}

/// Formats `part` of `whole` as a CSS percentage.
pub(super) fn percent(part: i64, whole: i64) -> String {
    css_percent(100.0 * ratio(part, whole))
}

/// Returns each series that is not empty, with the total below it and its own count.
fn stack(counts: [i64; 4]) -> impl Iterator<Item = (&'static str, i64, i64)> {
    let layers = SERIES.into_iter().zip(counts).filter(|&(_, count)| count > 0);
    layers.scan(0, |total, (series, count)| {
        Some((series, std::mem::replace(total, *total + count), count))
    })
}

#[expect(clippy::cast_precision_loss, reason = "only for drawing")]
fn ratio(part: i64, whole: i64) -> f64 {
    part as f64 / whole.max(1) as f64
}

fn css_percent(percent: f64) -> String {
    format!("{percent:.2}%")
}
