use std::sync::atomic::{AtomicU64, Ordering};

use reqwest::{
    RequestBuilder, StatusCode,
    header::{HeaderMap, HeaderName},
};
use serde_json::{Value, json};

use crate::PATIENCE;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Era {
    Legacy,
    Modern,
}

impl Era {
    pub const BOTH: [Self; 2] = [Self::Legacy, Self::Modern];
}

/// An MCP client that shows what is on the wire, and can be made to misbehave.
#[derive(Clone)]
pub struct Client {
    pub url: String,
    pub era: Era,
    pub http: reqwest::Client,
    headers: HeaderMap,
    capabilities: Value,
}

/// A whole response.
#[derive(Debug)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// The last message, as it was sent.
    pub text: String,
    pub message: Value,
    /// The messages before it.
    pub notifications: Vec<Value>,
}

/// A response that is read as it arrives.
pub struct Events {
    response: reqwest::Response,
    buffer: Vec<u8>,
}

impl Client {
    pub fn new(url: &str, token: Option<&str>, era: Era) -> Self {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE);
        let client = Self {
            url: url.into(),
            era,
            http: http.build().unwrap(),
            headers: HeaderMap::new(),
            capabilities: json!({}),
        };
        let version = if era == Era::Modern { "2026-07-28" } else { "2025-11-25" };
        client
            .with_header("content-type", "application/json")
            .with_header("accept", "application/json, text/event-stream")
            .with_header("mcp-protocol-version", version)
            .with_header(
                "authorization",
                &token.map(|token| format!("Bearer {token}")).unwrap_or_default(),
            )
    }

    /// An empty value removes the header.
    #[must_use]
    pub fn with_header(&self, name: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        match value {
            "" => client.headers.remove(name),
            _ => client.headers.insert(HeaderName::from_static(name), value.parse().unwrap()),
        };
        client
    }

    #[must_use]
    pub fn at(&self, url: &str) -> Self {
        Self { url: url.into(), ..self.clone() }
    }

    /// Declares capabilities as this era does: in a handshake, or in every request.
    pub async fn declaring(&self, capabilities: Value) -> Self {
        let client = Self { capabilities: capabilities.clone(), ..self.clone() };
        if self.era == Era::Modern {
            return client;
        }
        let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities,
            "clientInfo": { "name": "test-client", "version": "1" } });
        let reply = client.request("initialize", hello).await;
        client.with_header("mcp-session-id", reply.header("mcp-session-id"))
    }

    /// A request of this client's era.
    pub fn message(&self, method: &str, mut params: Value) -> Value {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        if self.era == Era::Modern {
            let meta = &mut params["_meta"];
            meta["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
            meta["io.modelcontextprotocol/clientCapabilities"] = self.capabilities.clone();
            meta["io.modelcontextprotocol/clientInfo"] =
                json!({ "name": "test-client", "version": "1" });
        }
        json!({ "jsonrpc": "2.0", "id": NEXT_ID.fetch_add(1, Ordering::Relaxed), "method": method, "params": params })
    }

    /// A POST of `body`, with the headers that mirror it unless they were set by hand.
    pub fn post(&self, body: impl ToString) -> RequestBuilder {
        let body = body.to_string();
        let message: Value = serde_json::from_str(&body).unwrap_or_default();
        let name = message["params"]["name"].as_str().or(message["params"]["uri"].as_str());
        let mut headers = self.headers.clone();
        for (header, value) in [("mcp-method", message["method"].as_str()), ("mcp-name", name)] {
            if let (Era::Modern, Some(value)) = (self.era, value) {
                headers.entry(header).or_insert(value.parse().unwrap());
            }
        }
        self.http.post(&self.url).headers(headers).body(body)
    }

    pub fn get(&self) -> RequestBuilder {
        self.http.get(&self.url).headers(self.headers.clone())
    }

    pub async fn send(&self, body: impl ToString) -> Reply {
        Reply::of(self.post(body)).await
    }

    pub async fn request(&self, method: &str, params: Value) -> Reply {
        self.send(self.message(method, params)).await
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Reply {
        self.request("tools/call", json!({ "name": tool, "arguments": arguments })).await
    }

    pub async fn tool_names(&self) -> Vec<String> {
        self.request("tools/list", json!({})).await.listed("tools", "name")
    }
}

impl Reply {
    pub async fn of(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status(), response.headers().clone());
        let body = response.text().await.unwrap();
        let mut texts: Vec<_> = match headers.get("content-type") {
            Some(kind) if kind == "text/event-stream" => {
                body.lines().filter_map(|line| line.strip_prefix("data: ")).collect()
            }
            _ => vec![&body],
        };
        let text = texts.pop().unwrap_or_default().to_owned();
        let notifications =
            texts.into_iter().map(|text| serde_json::from_str(text).unwrap()).collect();
        Self {
            status,
            headers,
            message: serde_json::from_str(&text).unwrap_or_default(),
            text,
            notifications,
        }
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The result of a request that must have succeeded.
    #[track_caller]
    pub fn result(&self) -> &Value {
        let result = &self.message["result"];
        assert!(self.status == 200 && result.is_object() && result["isError"] != true, "{self:?}");
        result
    }

    #[track_caller]
    pub fn structured(&self) -> Value {
        self.result()["structuredContent"].clone()
    }

    #[track_caller]
    pub fn content(&self) -> &str {
        self.result()["content"][0]["text"].as_str().unwrap()
    }

    /// The text of a call that must have failed in the way that a model can read.
    #[track_caller]
    pub fn tool_error(&self) -> &str {
        let result = &self.message["result"];
        assert!(self.status == 200 && result["isError"] == true, "{self:?}");
        assert_eq!(result.get("structuredContent"), None);
        result["content"][0]["text"].as_str().unwrap()
    }

    /// Whether a failure is marked as one that may have taken effect.
    #[track_caller]
    pub fn is_outcome_unknown(&self) -> bool {
        let facts = self.message.pointer("/result/_meta").or(self.message.pointer("/error/data"));
        let facts = facts.unwrap_or_else(|| panic!("{self:?}"));
        assert!(facts["countersign/request_id"].is_string(), "{self:?}");
        facts["countersign/outcome"] == "unknown"
    }

    /// The HTTP status and JSON-RPC code of a request that must have been refused.
    #[track_caller]
    pub fn refusal(&self) -> (u16, i64) {
        let code = self.message["error"]["code"].as_i64();
        (self.status.as_u16(), code.unwrap_or_else(|| panic!("{self:?}")))
    }

    #[track_caller]
    pub fn listed(&self, list: &str, key: &str) -> Vec<String> {
        let entries = self.result()[list].as_array().unwrap();
        entries.iter().map(|entry| entry[key].as_str().unwrap().to_owned()).collect()
    }
}

impl Events {
    pub async fn open(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream", "{response:?}");
        Self { response, buffer: Vec::new() }
    }

    /// `None` when the stream has ended.
    pub async fn next(&mut self) -> Option<Value> {
        loop {
            while let Some(end) = self.buffer.iter().position(|&byte| byte == b'\n') {
                let line: Vec<_> = self.buffer.drain(..=end).collect();
                if let Some(data) = line.strip_prefix(b"data: ") {
                    return Some(serde_json::from_slice(data).unwrap());
                }
            }
            self.buffer.extend(self.response.chunk().await.unwrap()?);
        }
    }
}
