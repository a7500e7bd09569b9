//! Client ID metadata documents: a client whose id is the URL of its own description.

use std::time::Duration;

use fetch::Fetcher;
use serde::Deserialize;
use url::Url;

use crate::config::RedirectUri;

const FETCHER: Fetcher = Fetcher {
    accept: "application/json",
    max_bytes: 16 << 10,
    max_redirects: 0,
    deadline: Duration::from_secs(5),
};
const MAX_ID_BYTES: usize = 500;

#[derive(Deserialize)]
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
pub(super) async fn fetch(url: &Url) -> Result<Document, String> {
    let fetched = FETCHER.get(url).await.map_err(|error| error.to_string());
    let outcome = fetched.and_then(|response| parse(url, &response.body));
    outcome.map_err(|why| format!("The client's description at `{url}` cannot be used: {why}."))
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
