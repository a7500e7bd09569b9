//! Sending a submission to Index Network.

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    client::{Effect, UserClient},
    form,
    reply::{intent_in, list, read_intent},
};
use crate::{
    error::Result,
    intent::{Extraction, Intent, Status},
    submission::{SHORT_INPUT, Submission},
};

/// Sends a submission by the route that suits it, and reads what was saved.
pub(super) async fn submit(client: &UserClient, mut submission: Submission) -> Result<Extraction> {
    let is_plain =
        submission.input.encode_utf16().count() < SHORT_INPUT && !submission.input.contains("://");
    if !submission.stated.is_empty() {
        return store_stated(client, &submission).await;
    }
    if submission.is_verbatim && (submission.incognito || !is_plain) {
        let intent = store(client, &submission.input, submission.incognito).await?;
        return Ok(Extraction::new(Status::Done, vec![intent], Vec::new(), submission.notes));
    }
    let (form, length) = form::form(&mut submission);
    let reply = client.form("/discover/new", form, length).await?;
    if !reply.get("intents").is_some_and(Value::is_array) {
        return Err(Effect::Writes.failure("Index Network's answer lists no intents."));
    }
    let (intents, mut notes): (Vec<_>, _) = (
        list(&reply, "intents").filter_map(|json| read_intent(json, None)).collect(),
        submission.notes,
    );
    for (kind, done) in [("update", "changed"), ("expire", "archived")] {
        let count = list(&reply, "actions")
            .filter(|action| action.get("type").is_some_and(|own| own == kind))
            .count();
        notes.extend((count > 0).then(|| {
            format!("Index Network also {done} {count} of the person's earlier intents.")
        }));
    }
    if intents.is_empty()
        && list(&reply, "actions")
            .all(|action| action.get("type").is_some_and(|kind| kind == "create"))
    {
        notes.push("Index Network gives this same answer when its own model fails.".into());
    }
    let count =
        |name| reply.get(name).and_then(|count| usize::deserialize(count).ok()).unwrap_or_default();
    let extraction = Extraction::new(Status::Done, intents, Vec::new(), notes);
    Ok(Extraction {
        files_processed: count("filesProcessed"),
        links_processed: count("linksProcessed"),
        ..extraction
    })
}

/// Uses the only route that stores any text as it is, or keeps it private.
async fn store(client: &UserClient, payload: &str, incognito: bool) -> Result<Intent> {
    let request = json!({ "payload": payload, "isIncognito": incognito });
    let reply = client.json(Effect::Writes, Method::POST, "/intents", Some(request)).await?;
    intent_in(&reply, Effect::Writes, None)
}

/// Stores the caller's own intents one by one, and stops at the first failure.
async fn store_stated(client: &UserClient, submission: &Submission) -> Result<Extraction> {
    let (mut saved, mut notes) = (Vec::new(), Vec::new());
    for stated in &submission.stated {
        match store(client, &stated.payload, submission.incognito).await {
            Ok(intent) => saved.push(intent),
            Err(error) if saved.is_empty() => return Err(error),
            Err(error) => {
                notes.push(format!(
                    "Intent {} failed, and any after it were not sent: {error}",
                    saved.len() + 1
                ));
                break;
            }
        }
    }
    Ok(Extraction::new(Status::Done, saved, Vec::new(), notes))
}
