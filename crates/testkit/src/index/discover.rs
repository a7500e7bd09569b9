//! `/discover/new` and `/discover/filter`.

use axum::{
    Extension, Json,
    extract::{Multipart, State},
    response::Response,
};
use serde_json::{Value, json};

use super::{Shared, User, error, invalid, reply};

const TYPES: [(&str, &str); 7] = [
    (".txt", "text/plain"),
    (".md", "text/markdown"),
    (".csv", "text/csv"),
    (".tsv", "text/tab-separated-values"),
    (".json", "application/json"),
    (".html", "text/html"),
    (".xml", "application/xml"),
];

pub(super) async fn new(
    State(network): State<Shared>,
    Extension(user): Extension<User>,
    mut form: Multipart,
) -> Response {
    let (mut payload, mut files) = (String::new(), Vec::new());
    while let Some(field) = form.next_field().await.unwrap() {
        match (field.name(), field.file_name().map(str::to_owned)) {
            (Some("payload"), None) => payload = field.text().await.unwrap(),
            (Some("files"), Some(name))
                if files.len() < 10
                    && TYPES.iter().any(|(end, kind)| {
                        name.ends_with(end) && field.content_type() == Some(kind)
                    }) =>
            {
                files.push((name, field.text().await.unwrap()));
            }
            _ => {
                return reply(
                    500,
                    json!({ "error": "Something went wrong!", "message": "Internal server error" }),
                );
            }
        }
    }
    if payload.is_empty() && files.is_empty() {
        return error(400, "Must provide either files or payload text");
    }
    let link = |word: &str| {
        Some(word.split_at(word.find("http://").or(word.find("https://"))?).1.to_owned())
    };
    let links: Vec<_> = payload.split_whitespace().filter_map(link).collect();
    let is_short = payload.encode_utf16().count() < 100 && files.is_empty() && links.is_empty();

    // It goes on, and writes, after its client has given up.
    let work = tokio::spawn(async move {
        let time = network.lock().unwrap().inference_time;
        tokio::time::sleep(time).await;
        let mut network = network.lock().unwrap();
        let found =
            if is_short { vec![payload.trim().to_owned()] } else { network.inferred.clone() };
        let intents: Vec<_> = found.iter().map(|text| network.add(&user, text, false)).collect();
        let answer = json!({ "success": true, "intents": intents, "filesProcessed": files.len(), "linksProcessed": links.len(),
            "intentsGenerated": intents.len(), "actions": [{ "type": "create" }] });
        network.payloads.push(payload);
        network.files.extend(files);
        network.crawled.extend(links);
        answer
    });
    reply(200, work.await.unwrap())
}

/// Two intents match if they share a long word.
pub(super) async fn filter(
    State(network): State<Shared>,
    Extension(user): Extension<User>,
    Json(body): Json<Value>,
) -> Response {
    let is_uuid = |id: &Value| id.as_str().is_some_and(|id| uuid::Uuid::try_parse(id).is_ok());
    let is_wrong = |(name, value): &(&String, &Value)| {
        value.is_null()
            || (["intentIds", "indexIds"].contains(&name.as_str())
                && !value.as_array().unwrap().iter().all(is_uuid))
    };
    if let Some((name, _)) = body.as_object().unwrap().iter().find(is_wrong) {
        return invalid(name);
    }
    let (mut network, page) = (network.lock().unwrap(), body["page"].as_u64().unwrap_or(1));
    let (is_late, filled) = (network.lag > 0, network.empty_pages + 1);
    network.lag = network.lag.saturating_sub(1);
    let is_chosen =
        |list: &str, id: &Value| body[list].as_array().is_none_or(|ids| ids.contains(id));
    let open = network.intents.iter().filter(|intent| {
        intent["indexed"] == true
            && intent["isIncognito"] == false
            && intent["archivedAt"].is_null()
    });
    let (own, others): (Vec<_>, Vec<_>) = open.partition(|intent| intent["userId"] == user.0);

    let result = |theirs: &&Value| {
        let (text, name) =
            (theirs["payload"].as_str().unwrap(), theirs["userId"].as_str().unwrap());
        let shares = |own: &&&Value| {
            own["payload"]
                .as_str()
                .unwrap()
                .split(' ')
                .any(|word| word.len() > 5 && text.contains(word))
        };
        let own = own
            .iter()
            .filter(|own| is_chosen("intentIds", &own["id"]))
            .find(shares)
            .filter(|_| is_chosen("userIds", &theirs["userId"]))?;
        let intent = json!({ "id": own["id"], "payload": own["payload"], "summary": null, "createdAt": "2025-11-07T10:00:00" });
        Some(json!({
            "user": { "id": name, "name": name.to_uppercase(), "email": format!("{name}@example.org"), "avatar": null, "intro": text },
            "totalStake": "140", "bucket": 1, "mostRecentIntentDate": "2025-11-07T10:00:00.000Z",
            "intents": [{ "intent": intent, "totalStake": 140, "reasonings": [format!("They wrote: {text}")] }],
        }))
    };
    let results: Vec<_> =
        others.iter().filter(|_| !is_late && page == filled).filter_map(result).collect();
    reply(
        200,
        json!({ "results": results, "pagination": { "page": page, "hasNext": !is_late && page < filled, "hasPrev": page > 1 }, "filters": {} }),
    )
}
