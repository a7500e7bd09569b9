//! Rendering one item.

use maud::{Markup, html};
use web::{
    time,
    widgets::{Tone, badge},
};

use crate::item::{Item, Sentiment, Status};

/// Renders an item with its sender, analysis and note.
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
                " · " (time(item.created_at))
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
            p { small { "Noted by " bdi { (author) } " · " (time(at)) } }
        }
    }
}
