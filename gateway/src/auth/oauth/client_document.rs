//! Client ID metadata documents: a client whose id is the URL of its own description.

use std::time::Duration;

use bytes::Bytes;
use fetch::{FetchError, Fetcher};
use reqwest::StatusCode;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use store::{Database, Json, Rows, Sql, Timestamp};
use url::Url;

use crate::config::RedirectUri;

const FETCHER: Fetcher = Fetcher {
    accept: "application/json",
    max_bytes: 16 << 10,
    max_redirects: 0,
    deadline: Duration::from_secs(5),
};
const MAX_ID_BYTES: usize = 500;
/// How long a copy stands in for a document that cannot be fetched.
const COPY_LIFETIME: Duration = Duration::from_hours(24 * 90);
/// The most copies that are kept of documents whose clients have no grant.
const MAX_UNUSED_COPIES: i64 = 200;

#[derive(Serialize, Deserialize)]
pub(super) struct Document {
    client_id: String,
    pub(super) client_name: Option<String>,
    redirect_uris: Vec<String>,
    token_endpoint_auth_method: Option<String>,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
}

impl Document {
    /// Returns the redirect URIs that the gateway accepts. A client may list others too.
    pub(super) fn redirect_uris(&self) -> Vec<RedirectUri> {
        self.redirect_uris.iter().filter_map(|uri| uri.clone().try_into().ok()).collect()
    }
}

/// Returns the document's URL if the client id is one: HTTPS, with a path, and in normal form.
pub(super) fn location(id: &str) -> Option<Url> {
    service::parse_http_url(id).ok().filter(|url| {
        url.scheme() == "https"
            && url.as_str() == id
            && url.path() != "/"
            && url.fragment().is_none()
            && id.len() <= MAX_ID_BYTES
    })
}

/// Fetches and checks a document. The error is shown to the person who is connecting the client.
pub(super) async fn load(database: &Database, url: &Url) -> Result<Document, String> {
    let fetched = FETCHER.get(url).await.map(|response| response.body);
    fresh_or_copy(database, url, fetched).await.map_err(|why| {
        format!(
            "The client's description at `{url}` cannot be used: {why}. If the gateway cannot reach it, \
             the operator can set `client_documents = false` in `[oauth]`, so that hosts register \
             themselves, or add this client to `[[oauth.clients]]` with that URL as its `client_id`."
        )
    })
}

/// Keeps a good document, and falls back on the last one unless its host has withdrawn it.
async fn fresh_or_copy(
    database: &Database,
    url: &Url,
    fetched: Result<Bytes, FetchError>,
) -> Result<Document, String> {
    let is_withdrawn = match &fetched {
        // A page that is no JSON is a filter's or a proxy's.
        Ok(body) => serde_json::from_slice::<IgnoredAny>(body).is_ok(),
        Err(error) => matches!(error, FetchError::Status(StatusCode::NOT_FOUND | StatusCode::GONE)),
    };
    let error = match fetched.map_err(|error| error.to_string()).and_then(|body| parse(url, &body))
    {
        Ok(document) => {
            if let Err(error) = keep_copy(database, url, &document).await {
                tracing::warn!(%error, "cannot store a client's document");
            }
            return Ok(document);
        }
        Err(error) if is_withdrawn => {
            let delete = Sql::new("DELETE FROM client_documents WHERE url = ?").bind(url.as_str());
            let _ = database.write(delete).await;
            return Err(error);
        }
        Err(error) => error,
    };
    let select = Sql::new("SELECT document FROM client_documents WHERE url = ? AND fetched_at > ?")
        .bind(url.as_str())
        .bind(Timestamp::now() - COPY_LIFETIME);
    let copy = database.read(select).await.and_then(|rows| rows.optional_scalar());
    let Ok(Some(Json(document))) = copy else { return Err(error) };
    tracing::warn!(%url, "using the last good copy of a client's document, because {error}");
    Ok(document)
}

async fn keep_copy(database: &Database, url: &Url, document: &Document) -> store::Result<()> {
    let row = [
        ("url", url.as_str().into()),
        ("document", wire::raw(document).get().into()),
        ("fetched_at", Timestamp::now().into()),
    ];
    let replace = "ON CONFLICT (url) DO UPDATE SET document = excluded.document, fetched_at = excluded.fetched_at";
    database.write(Sql::insert("client_documents", row).push(replace)).await?;
    let make_room = Sql::new(
        "DELETE FROM client_documents WHERE url NOT IN (SELECT client_id FROM grants)",
    )
    .push("AND url NOT IN (SELECT url FROM client_documents ORDER BY fetched_at DESC LIMIT ?)");
    database.write(make_room.bind(MAX_UNUSED_COPIES)).await.map(drop)
}

fn parse(url: &Url, json: &[u8]) -> Result<Document, String> {
    let document: Document = serde_json::from_slice(json)
        .map_err(|_| "it is not JSON with `client_id` and `redirect_uris`".to_owned())?;
    if document.client_id != url.as_str() {
        return Err("its `client_id` is not its own URL".into());
    }
    // A client that promises to authenticate must not be taken without doing so.
    let method = document.token_endpoint_auth_method.as_deref().unwrap_or("none");
    if method != "none"
        && !document.token_endpoint_auth_methods_supported.iter().any(|other| other == "none")
    {
        return Err("it does not offer the authentication method `none`".into());
    }
    Ok(document)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const ID: &str = "https://app.example/client.json";

    #[test]
    fn an_id_is_a_plain_https_url_with_a_path() {
        assert!(location(ID).is_some());
        for id in [
            "http://a.example/c",
            "https://a.example",
            "https://a.example/",
            "https://a.example/x/../c",
            "https://u@a.example/c",
            "https://a.example/c#x",
            "app",
        ] {
            assert_eq!(location(id), None, "{id}");
        }
    }

    #[tokio::test]
    async fn the_last_good_document_stands_in_until_its_host_withdraws_it() {
        let storage = testkit::Storage::new();
        let database = crate::db::DATA.open(&storage.location()).await.unwrap();
        let good = json!({ "client_id": ID, "redirect_uris": [] }).to_string();
        let status = |code| Err(FetchError::Status(StatusCode::from_u16(code).unwrap()));
        for (fetched, is_usable) in [
            (Err(FetchError::NotPublic), false),
            (Ok(good.clone().into()), true),
            (Err(FetchError::NotPublic), true),
            (status(403), true),
            (Ok("<html>".into()), true),
            (status(404), false),
            (status(503), false),
            (Ok(good.into()), true),
            (Ok("{}".into()), false),
            (status(503), false),
        ] {
            let label = format!("{fetched:?}");
            assert_eq!(
                fresh_or_copy(&database, &ID.parse().unwrap(), fetched).await.is_ok(),
                is_usable,
                "{label}"
            );
        }
    }

    #[test]
    fn a_document_must_name_itself_and_work_without_a_secret() {
        let outcome = |changes: Value| {
            let mut document = json!({ "client_id": ID, "client_name": "App", "redirect_uris": ["https://app.example/cb", "javascript:x"] });
            document.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
            let document = parse(&ID.parse().unwrap(), document.to_string().as_bytes()).ok()?;
            Some((document.client_name.clone()?, document.redirect_uris().len()))
        };
        assert_eq!(outcome(json!({})), Some(("App".into(), 1)));
        assert_eq!(outcome(json!({ "client_id": "https://other.example/client.json" })), None);
        assert_eq!(outcome(json!({ "redirect_uris": "x" })), None);
        assert_eq!(outcome(json!({ "token_endpoint_auth_method": "private_key_jwt" })), None);
        let either = json!({ "token_endpoint_auth_method": "private_key_jwt", "token_endpoint_auth_methods_supported": ["none"] });
        assert!(outcome(either).is_some());
    }
}
