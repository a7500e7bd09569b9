//! The Web API.

use std::collections::HashMap;

use axum::{
    Json,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{BOT, CHANNEL, Fault, Shared, Workspace, blocks};

/// Each with whether it is private.
const CHANNELS: [(&str, &str, bool); 7] = [
    ("C0GENERAL", "general", false),
    ("C0MORE", "more", false),
    (CHANNEL, "agents", false),
    ("C0SECRET", "secret", true),
    ("D0BOSS", "", true),
    ("D0ANN", "", true),
    ("D0BOB", "", true),
];
const USERS: [&str; 4] = ["ann", "bob", "boss", "app"];

struct Arguments(HashMap<String, String>);

impl Arguments {
    fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    /// Whether a message is between `oldest` and `latest`.
    fn spans(&self, message: &Value) -> bool {
        let ts = message["ts"].as_str().unwrap();
        let is_within = |bound: &str, is_inside: bool| {
            bound.is_empty() || is_inside || (ts == bound && self.get("inclusive") == "true")
        };
        let (oldest, latest) = (self.get("oldest"), self.get("latest"));
        is_within(oldest, ts > oldest) && is_within(latest, ts < latest)
    }
}

pub(super) async fn call(
    State(shared): State<Shared>,
    Path(method): Path<String>,
    headers: HeaderMap,
    body: String,
) -> Response {
    assert_eq!(headers["content-type"], "application/x-www-form-urlencoded");
    if shared.lock().unwrap().stalled
        && matches!(&*method, "conversations.history" | "conversations.replies")
    {
        return std::future::pending().await;
    }
    let (mut workspace, arguments) = (
        shared.lock().unwrap(),
        Arguments(url::form_urlencoded::parse(body.as_bytes()).into_owned().collect()),
    );
    let now = workspace.now();
    workspace.calls.push((method.clone(), now));
    let mut fault =
        workspace.faults.get_mut(&*method).and_then(std::collections::VecDeque::pop_front);
    match &mut workspace.quota {
        Some(0) if method == "conversations.replies" => fault = Some(Fault::RateLimited(60)),
        Some(left) if method == "conversations.replies" => *left -= 1,
        _ => {}
    }
    let token =
        if method == "apps.connections.open" { "Bearer xapp-test" } else { "Bearer xoxb-test" };
    let outcome = match fault {
        Some(Fault::RateLimited(seconds)) => {
            let body = Json(json!({ "ok": false, "error": "ratelimited" }));
            return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", seconds.to_string())], body)
                .into_response();
        }
        Some(Fault::Error(reply)) => return Json(reply).into_response(),
        _ if headers["authorization"] != token => Err("invalid_auth"),
        _ if method == "apps.connections.open" => {
            Ok(json!({ "url": format!("ws://{}/socket", headers["host"].to_str().unwrap()) }))
        }
        _ => workspace.perform(&method, &arguments),
    };
    if matches!(fault, Some(Fault::LostReply)) {
        return (StatusCode::BAD_GATEWAY, "<html>").into_response();
    }
    let mut reply = outcome.clone().unwrap_or_else(|error| json!({ "error": error }));
    reply["ok"] = outcome.is_ok().into();
    ([("x-oauth-scopes", workspace.scopes.clone())], Json(reply)).into_response()
}

impl Workspace {
    fn perform(&mut self, method: &str, arguments: &Arguments) -> Result<Value, &'static str> {
        let user = |wanted: &str| {
            let id = |name: &str| format!("U0{}", name.to_uppercase());
            let name = USERS
                .into_iter()
                .find(|name| id(name) == wanted || format!("{name}@example.org") == wanted)?;
            Some(
                json!({ "user": { "id": id(name), "name": name, "is_bot": name == "app", "profile": { "fields": [] } } }),
            )
        };
        let describe = |(id, name, private): (&str, &str, bool)| json!({ "id": id, "name": name, "is_private": private, "is_member": self.joined.iter().any(|own| own == id) });
        match method {
            "auth.test" => return Ok(json!({ "team": "Acme", "user_id": BOT, "bot_id": "B0BOT" })),
            "users.info" => return user(arguments.get("user")).ok_or("user_not_found"),
            "users.lookupByEmail" => return user(arguments.get("email")).ok_or("users_not_found"),
            "conversations.open" => {
                return Ok(
                    json!({ "channel": { "id": arguments.get("users").replacen('U', "D", 1) } }),
                );
            }
            "conversations.list" | "users.conversations" => {
                let listed = CHANNELS.into_iter().filter(|channel| !channel.2).map(describe);
                let listed = listed.filter(|channel| {
                    method == "conversations.list" || channel["is_member"] == true
                });
                return self.page("channels", listed.collect(), arguments);
            }
            _ => {}
        }

        // Only a post may name its channel.
        let wanted = arguments.get("channel");
        let is_named = |name: &str| {
            method == "chat.postMessage"
                && !name.is_empty()
                && wanted.trim_start_matches('#') == name
        };
        let known = CHANNELS.into_iter().find(|(id, name, _)| *id == wanted || is_named(name));
        let known = known.ok_or("channel_not_found")?;
        let channel = known.0;
        match method {
            "conversations.info" => Ok(json!({ "channel": describe(known) })),
            "conversations.join" if known.2 => Err("method_not_supported_for_channel_type"),
            "conversations.join" => {
                self.joined.push(channel.into());
                Ok(json!({}))
            }
            _ if !self.joined.iter().any(|own| own == channel) => Err("not_in_channel"),
            "conversations.history" => {
                let is_listed = |message: &Value| {
                    message["thread_ts"].is_null() || message["subtype"] == "thread_broadcast"
                };
                let listed = self
                    .in_channel(channel)
                    .filter(|message| is_listed(message) && arguments.spans(message));
                let mut listed = self.with_replies(listed.cloned().collect());
                // As Slack's older documentation has it, `oldest` alone pages forward.
                let is_forward =
                    !arguments.get("oldest").is_empty() && arguments.get("latest").is_empty();
                if !is_forward {
                    listed.reverse();
                }
                self.page("messages", listed, arguments)
            }
            "conversations.replies" => {
                let ts = arguments.get("ts");
                let parent = self.find(channel, ts).map_err(|_| "thread_not_found")?.clone();
                let replies = self
                    .in_channel(channel)
                    .filter(|message| message["thread_ts"] == ts && arguments.spans(message))
                    .cloned()
                    .collect();
                let mut page = self.page("messages", replies, arguments)?;
                page["messages"]
                    .as_array_mut()
                    .unwrap()
                    .splice(..0, self.with_replies(vec![parent]));
                Ok(page)
            }
            _ => self.write(method, channel, arguments),
        }
    }

    fn write(
        &mut self,
        method: &str,
        channel: &str,
        arguments: &Arguments,
    ) -> Result<Value, &'static str> {
        let text = arguments.get("text");
        match method {
            "chat.postMessage" | "chat.update" if text.is_empty() || text.contains("<!") => {
                Err("no_text")
            }
            // Unlike a post, an update is parsed as if a person had typed it, unless it says not to.
            "chat.update" if arguments.get("parse") != "none" => Err("would_be_parsed"),
            "chat.postMessage" | "chat.update"
                if [arguments.get("unfurl_links"), arguments.get("unfurl_media")]
                    != ["false"; 2] =>
            {
                Err("would_unfurl")
            }
            "chat.postMessage" => {
                let blocks = blocks::check(arguments.get("blocks"))?;
                let mut message = json!({ "channel": channel, "user": BOT, "bot_id": "B0BOT", "text": text, "blocks": blocks });
                if let Some(parent) = arguments.0.get("thread_ts") {
                    let is_parent = self
                        .find(channel, parent)
                        .is_ok_and(|parent| parent["thread_ts"].is_null());
                    message["thread_ts"] =
                        is_parent.then_some(&**parent).ok_or("cannot_reply_to_message")?.into();
                }
                Ok(json!({ "channel": channel, "ts": self.add(message)["ts"] }))
            }
            "chat.postEphemeral" if arguments.get("user").is_empty() => Err("user_not_in_channel"),
            "chat.postEphemeral" => {
                let blocks = blocks::check(arguments.get("blocks"))?;
                self.ephemeral
                    .push(json!({ "user": arguments.get("user"), "text": text, "blocks": blocks }));
                Ok(json!({}))
            }
            "chat.update" if text.chars().count() > 4000 => Err("msg_too_long"),
            "chat.update" => {
                let message = self.find(channel, arguments.get("ts"))?;
                (message["text"], message["blocks"]) =
                    (text.into(), blocks::check(arguments.get("blocks"))?);
                Ok(json!({}))
            }
            "chat.getPermalink" => Ok(
                json!({ "permalink": format!("https://acme.example/archives/{channel}/p{}", arguments.get("message_ts").replace('.', "")) }),
            ),
            "reactions.add" if arguments.get("name").contains(':') => Err("invalid_name"),
            "reactions.add" => self
                .react(BOT, channel, arguments.get("timestamp"), arguments.get("name"))
                .map(|()| json!({})),
            _ => Err("unknown_method"),
        }
    }

    fn in_channel<'a>(&'a self, channel: &'a str) -> impl Iterator<Item = &'a Value> {
        self.messages.iter().filter(move |message| message["channel"] == channel)
    }

    fn with_replies(&self, mut parents: Vec<Value>) -> Vec<Value> {
        let mut threads: HashMap<_, Vec<_>> = HashMap::new();
        for message in &self.messages {
            threads.entry(message["thread_ts"].as_str()).or_default().push(&message["ts"]);
        }
        for parent in &mut parents {
            if let Some(replies) = threads.get(&parent["ts"].as_str()) {
                let (count, latest) = (replies.len(), (*replies.last().unwrap()).clone());
                (parent["reply_count"], parent["latest_reply"], parent["thread_ts"]) =
                    (count.into(), latest, parent["ts"].clone());
            }
        }
        parents
    }

    /// A cursor names the next entry, so new ones do not shift it.
    fn page(
        &self,
        key: &str,
        all: Vec<Value>,
        arguments: &Arguments,
    ) -> Result<Value, &'static str> {
        let name =
            |entry: &Value| entry["ts"].as_str().or(entry["id"].as_str()).unwrap().to_owned();
        let start = arguments
            .0
            .get("cursor")
            .map_or(Some(0), |cursor| all.iter().position(|entry| name(entry) == *cursor));
        let start = start.ok_or("invalid_cursor")?;
        let end = all
            .len()
            .min(start + self.page_size.min(arguments.get("limit").parse().unwrap_or(100)));
        let next = all.get(end).map(name).unwrap_or_default();
        Ok(
            json!({ key: all[start..end], "has_more": end < all.len(), "response_metadata": { "next_cursor": next } }),
        )
    }
}
