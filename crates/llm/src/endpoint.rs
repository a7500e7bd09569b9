//! Reading the model server's address and key from the settings.

use std::time::Duration;

use anyhow::Context;
use reqwest::header::HeaderValue;
use secrecy::ExposeSecret;
use service::Settings;
use url::Url;

const OLLAMA_PORT: u16 = 11434;

/// The API that a server speaks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Api {
    OpenAi,
    /// OpenAI's API, on the only server that takes `metadata` without side effects.
    WorkflowAi,
    Ollama,
}

#[derive(Clone, Copy)]
pub(crate) enum Route {
    Chat,
    Embeddings,
    Models,
    /// Ollama's description of one model.
    Details,
}

#[derive(Debug)]
pub(crate) struct Endpoint {
    pub(crate) api: Api,
    pub(crate) chat_url: Url,
    pub(crate) authorization: Option<HeaderValue>,
    pub(crate) timeout: Duration,
}

impl Endpoint {
    pub(crate) fn from_settings(settings: &Settings) -> anyhow::Result<Option<Self>> {
        let (api, chat_url, key_name) = if let Some(base) = settings.url("LLM_BASE_URL")? {
            (Api::OpenAi, openai_chat_url(base), "LLM_API_KEY")
        } else if let Some(mut base) = settings.url("WORKFLOWAI_API_URL")? {
            let root = base.path().trim_end_matches('/').trim_end_matches("/v1");
            base.set_path(&format!("{root}/v1/chat/completions"));
            (Api::WorkflowAi, base, "WORKFLOWAI_API_KEY")
        } else if let Some(host) = settings.text("OLLAMA_HOST") {
            (Api::Ollama, ollama_chat_url(host).context("`OLLAMA_HOST`")?, "LLM_API_KEY")
        } else {
            return Ok(None);
        };
        let seconds = settings.number("LLM_TIMEOUT_SECONDS", 1..=3600)?.unwrap_or(180);
        Ok(Some(Self {
            api,
            chat_url,
            authorization: bearer(settings, key_name)?,
            timeout: Duration::from_secs(seconds.into()),
        }))
    }

    pub(crate) fn url(&self, route: Route) -> Url {
        let last = match (route, self.api) {
            (Route::Chat, _) => return self.chat_url.clone(),
            (Route::Embeddings, Api::Ollama) => "embed",
            (Route::Embeddings, _) => "embeddings",
            (Route::Details, _) => "show",
            (Route::Models, Api::Ollama) => "tags",
            (Route::Models, _) => "models",
        };
        let (mut url, path) = (self.chat_url.clone(), self.chat_url.path());
        url.set_path(&format!(
            "{}/{last}",
            path.trim_end_matches("/completions").trim_end_matches("/chat")
        ));
        url
    }

    /// Redacts the API key from `text`. A server that refuses a key may quote it.
    pub(crate) fn without_key(&self, text: &str) -> String {
        let header = self.authorization.as_ref().and_then(|value| value.to_str().ok());
        let key = header.and_then(|header| header.strip_prefix("Bearer "));
        key.map_or(text.to_owned(), |key| text.replace(key, "[the key]"))
    }
}

fn bearer(settings: &Settings, name: &str) -> anyhow::Result<Option<HeaderValue>> {
    let Some(key) = settings.secret(name)? else { return Ok(None) };
    let mut value = HeaderValue::try_from(format!("Bearer {}", key.expose_secret()))
        .with_context(|| format!("`{name}` must be one line of plain text"))?;
    value.set_sensitive(true);
    Ok(Some(value))
}

/// Derives the chat URL from what people paste: the bare host, the `/v1` base or the whole URL.
fn openai_chat_url(mut base: Url) -> Url {
    let root = match base.path().trim_end_matches('/').trim_end_matches("/chat/completions") {
        "" if !base.path().contains("chat") => "/v1",
        root => root,
    };
    base.set_path(&format!("{root}/chat/completions"));
    base
}

/// Reads the address as Ollama does: the scheme, host and port may each be left out.
fn ollama_chat_url(host: &str) -> anyhow::Result<Url> {
    let mut url = if host.contains("://") {
        service::parse_http_url(host)?
    } else {
        let (authority, path) = host.split_once('/').unwrap_or((host, ""));
        let authority = match authority.rsplit_once(':') {
            _ if authority.parse::<std::net::Ipv6Addr>().is_ok() => {
                format!("[{authority}]:{OLLAMA_PORT}")
            }
            Some(("", port)) => format!("127.0.0.1:{port}"),
            Some((_, port)) if !port.ends_with(']') => authority.to_owned(),
            _ => format!("{authority}:{OLLAMA_PORT}"),
        };
        service::parse_http_url(&format!("http://{authority}/{path}"))?
    };
    // Where Ollama listens on every address, we reach it on loopback.
    if matches!(url.host_str(), Some("0.0.0.0" | "[::]")) {
        url.set_host(Some("127.0.0.1"))?;
    }
    let root = url.path().trim_end_matches('/').trim_end_matches("/v1");
    url.set_path(&format!("{root}/api/chat"));
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoint(pairs: &[(&str, &str)]) -> anyhow::Result<Option<Endpoint>> {
        Endpoint::from_settings(&pairs.iter().copied().collect())
    }

    #[test]
    fn addresses_work_as_people_write_them() {
        for (name, value, expected) in [
            ("LLM_BASE_URL", "https://h/v1", "https://h/v1/chat/completions"),
            ("LLM_BASE_URL", "https://h/api/v1/", "https://h/api/v1/chat/completions"),
            ("LLM_BASE_URL", "http://h:8080", "http://h:8080/v1/chat/completions"),
            ("LLM_BASE_URL", "https://h/chat/completions", "https://h/chat/completions"),
            ("WORKFLOWAI_API_URL", "https://h/", "https://h/v1/chat/completions"),
            ("WORKFLOWAI_API_URL", "https://h/v1", "https://h/v1/chat/completions"),
            ("OLLAMA_HOST", "box", "http://box:11434/api/chat"),
            ("OLLAMA_HOST", "0.0.0.0:7000", "http://127.0.0.1:7000/api/chat"),
            ("OLLAMA_HOST", ":7000", "http://127.0.0.1:7000/api/chat"),
            ("OLLAMA_HOST", "::1", "http://[::1]:11434/api/chat"),
            ("OLLAMA_HOST", "[::1]", "http://[::1]:11434/api/chat"),
            ("OLLAMA_HOST", "https://box/ollama/", "https://box/ollama/api/chat"),
        ] {
            let found = endpoint(&[(name, value)]).unwrap().unwrap();
            assert_eq!(found.chat_url.as_str(), expected);
        }
    }
}
