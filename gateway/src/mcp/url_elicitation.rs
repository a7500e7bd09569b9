//! Having a client show one of the console's pages, in either era.

use serde_json::{Value, json};
use wire::{Message, RawObject, raw};

use crate::{
    limits::PersonKey,
    protocol::{Outbox, notification},
    state::client_sessions::ClientSessions,
    upstream::Answer,
};

/// A page to show, and why.
pub(super) struct UrlElicitation {
    /// Its key among a modern result's `inputRequests`.
    pub(super) key: &'static str,
    /// What the page is about, such as an approval's id.
    pub(super) id: String,
    pub(super) url: String,
    pub(super) message: String,
}

impl UrlElicitation {
    /// The result that asks a modern client, which then repeats its request with `<key>:<id>` as the
    /// `requestState`.
    pub(super) fn input_required(&self) -> Answer {
        let params = json!({ "mode": "url", "url": self.url, "message": self.message });
        let requests = json!({ self.key: { "method": "elicitation/create", "params": params } });
        Answer::of(RawObject::from([
            ("resultType", raw("input_required")),
            ("inputRequests", raw(&requests)),
            ("requestState", raw(&format!("{}:{}", self.key, self.id))),
        ]))
    }

    /// Asks a legacy client, and runs `waiting` unless the client declines first. It does not depend
    /// on the client's reply, which may reach another replica.
    pub(super) async fn ask_while<T>(
        &self,
        sessions: &ClientSessions,
        person: &PersonKey,
        outbox: &mut Outbox,
        waiting: impl Future<Output = T>,
    ) -> Option<T> {
        let id = uuid::Uuid::new_v4().to_string();
        let reply = sessions.answers.wait_for((person.clone(), id.clone()));
        let params = json!({ "mode": "url", "url": self.url, "message": self.message, "elicitationId": self.id });
        let request: Value =
            json!({ "jsonrpc": "2.0", "id": id, "method": "elicitation/create", "params": params });
        outbox.send(Message::Notification(request.to_string().into())).await;

        let declined = async {
            if is_accepted(reply.await.object("result")) {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            () = declined => None,
            outcome = waiting => Some(outcome),
        }
    }

    /// Tells a legacy client that the person has finished with the page.
    pub(super) async fn complete(&self, outbox: &mut Outbox) {
        let done = notification(
            "notifications/elicitation/complete",
            &json!({ "elicitationId": self.id }),
        );
        outbox.send(Message::Notification(done)).await;
    }
}

/// Reads a modern client's repeated request. Returns the elicitation's id, and whether the client
/// accepted it, which only says that the person is being shown the page.
pub(super) fn repeated(params: &RawObject, key: &str) -> Option<(String, bool)> {
    let state = params.text("requestState")?;
    let id = state.strip_prefix(key)?.strip_prefix(':')?;
    let response = params.object("inputResponses").and_then(|all| all.object(key));
    Some((id.to_owned(), is_accepted(response)))
}

fn is_accepted(response: Option<RawObject>) -> bool {
    response
        .is_some_and(|response| response.text("action").is_some_and(|action| action == "accept"))
}
