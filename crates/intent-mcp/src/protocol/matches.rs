//! `POST /discover/filter`, whose matches come late and whose pages may be empty.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    client::{Effect, UserClient},
    reply::list,
};
use crate::{
    backend::Filter,
    error::Result,
    intent::{Match, Matches},
    privacy::{public_name, without_emails},
};

const POLL_TIMEOUT: Duration = Duration::from_secs(5);
/// How long one poll goes on skipping empty pages.
const SKIP_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_EMPTY_PAGES: u16 = 20;

/// Returns a page of matches. The first page is polled until it is full or stops growing.
pub(super) async fn find(client: &UserClient, filter: &Filter) -> Result<Matches> {
    let (started, mut pause, mut unchanged) = (Instant::now(), Duration::from_millis(300), 0);
    let mut found = first_filled_page(client, filter).await?;
    let is_settled = |found: &Matches, unchanged| {
        filter.page.number() > 1
            || found.matches.len() >= filter.page.size().into()
            || (unchanged >= 2 && !found.matches.is_empty())
    };
    while !is_settled(&found, unchanged) && started.elapsed() + pause < POLL_TIMEOUT {
        tokio::time::sleep(pause).await;
        pause += Duration::from_millis(200);
        let Ok(mut newer) = first_filled_page(client, filter).await else { break };
        let known = found.matches.len();
        found.matches.retain(|old| newer.matches.iter().all(|new| new.subject != old.subject));
        newer.matches.append(&mut found.matches);
        (unchanged, found) = (if newer.matches.len() == known { unchanged + 1 } else { 0 }, newer);
    }
    found.matches.sort_by(|a, b| b.score.total_cmp(&a.score));
    if found.matches.is_empty() && found.next_page.is_none() {
        found.notes.push("No matches so far. Index Network finds them in the background, and only within a community that both people have joined. Try again in a minute.".into());
    }
    Ok(found)
}

async fn first_filled_page(client: &UserClient, filter: &Filter) -> Result<Matches> {
    let (started, first) = (Instant::now(), filter.page.number());
    let mut page = first;
    loop {
        let reply = client
            .json(Effect::Reads, Method::POST, "/discover/filter", Some(request(filter, page)))
            .await?;
        let matches: Vec<_> = list(&reply, "results").filter_map(read_match).collect();
        let next_page =
            (reply.pointer("/pagination/hasNext") == Some(&true.into())).then_some(page + 1);
        if !matches.is_empty()
            || next_page.is_none()
            || page - first == MAX_EMPTY_PAGES
            || started.elapsed() > SKIP_TIMEOUT
        {
            return Ok(Matches { matches, next_page, notes: Vec::new() });
        }
        page += 1;
    }
}

/// Builds the request's body. The server refuses a null, so what is not asked for is left out.
fn request(filter: &Filter, page: u16) -> Value {
    let members = [
        ("intentIds", json!(filter.intent_ids)),
        ("userIds", json!(filter.user_ids)),
        ("indexIds", json!(filter.index_ids)),
        ("sources", json!(filter.sources)),
        ("excludeDiscovered", json!(filter.exclude_discovered)),
        ("page", json!(page)),
        ("limit", json!(filter.page.size())),
    ];
    members.into_iter().filter(|(_, value)| !value.is_null() && *value != json!([])).collect()
}

fn read_match(result: &Value) -> Option<Match> {
    let text = |path| result.pointer(path).and_then(Value::as_str);
    let stake = result
        .get("totalStake")
        .and_then(|stake| stake.as_f64().or_else(|| stake.as_str()?.parse().ok()));
    let reasons: Vec<_> = list(result, "intents")
        .flat_map(|pair| list(pair, "reasonings"))
        .filter_map(Value::as_str)
        .collect();
    Some(Match {
        name: public_name(text("/user/name")),
        subject: text("/user/id")?.to_owned(),
        score: stake.filter(|stake| stake.is_finite()).unwrap_or_default(),
        fit: None,
        reason: without_emails(&reasons.join(" ")).chars().take(1000).collect(),
        about: text("/user/intro").map(|intro| without_emails(intro).chars().take(500).collect()),
        intent_ids: list(result, "intents")
            .filter_map(|pair| Some(pair.pointer("/intent/id")?.as_str()?.to_owned()))
            .collect(),
    })
}
