//! The list of a person's conversations, with its search and its pages.

use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use store::Owner;
use web::Frame;

use crate::{conversation::ConversationSummary, storage::Conversations};

const PAGE: u8 = 50;

/// Which conversations are listed. It stays in the address as the person opens them.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ListQuery {
    search: Option<String>,
    /// How many pages of newer ones are skipped.
    page: Option<u16>,
}

/// Renders the list. `open` is the id of the conversation that the page shows.
pub(super) async fn render(
    conversations: &Conversations,
    owner: &Owner,
    frame: &Frame,
    query: &ListQuery,
    open: Option<&str>,
) -> store::Result<Markup> {
    let page = query.page.unwrap_or_default();
    let offset = u32::from(page) * u32::from(PAGE);
    let mut listed =
        conversations.list(owner, query.search.as_deref(), offset, u32::from(PAGE) + 1).await?;
    let older = page.checked_add(1).filter(|_| listed.len() > PAGE.into());
    listed.truncate(PAGE.into());

    let path_of = |id: &str| frame.url(&format!("/c/{id}"));
    let here = open.map_or_else(|| frame.url("/"), path_of);
    let to_page =
        |page| web::with_query(&here, &ListQuery { page: Some(page), ..query.clone() }) + "#list";
    Ok(html! {
        nav.conversations aria-label="Conversations" {
            a.button href=(frame.url("/")) { "New chat" }
            details #list open {
                summary { "Conversations" }
                form role="search" action={ (here) "#list" } {
                    input type="search" name="search" value=[&query.search] placeholder="Search" aria-label="Search conversations";
                }
                @for ConversationSummary { id, title, .. } in &listed {
                    a.clipped href=(web::with_query(&path_of(id), query)) aria-current=[(open == Some(id)).then_some("page")] { bdi { (title) } }
                }
                @if listed.is_empty() && *query != ListQuery::default() { p.muted { "Nothing matches." } }
                .spread {
                    @if let Some(newer) = page.checked_sub(1) { a href=(to_page(newer)) { "Newer" } }
                    @if let Some(older) = older { a href=(to_page(older)) { "Older" } }
                }
            }
        }
    })
}
