//! A streamed reply to a conversation, with native tool calls where the model has them.

use std::collections::BTreeMap;

use reqwest::{Response, StatusCode, header::HeaderMap};
use serde_json::{Map, Value, json};

use crate::{
    Attachments, ModelError, ModelServer, attachments,
    error::Rejection,
    server::{self, transport_error},
};

const MAX_LINE_BYTES: usize = 1 << 20;
/// The size at which a reply is cut off.
const MAX_REPLY_BYTES: usize = 64 << 10;
/// The size of its attachments at which a reply is cut off. A model may reason at length.
const MAX_ATTACHED_BYTES: usize = 1 << 20;

/// A chat request.
pub struct Chat<'a> {
    pub model: &'a str,
    pub messages: &'a [Message],
    /// The tools for native calling, each as `{name, description, parameters}`.
    pub tools: &'a [Value],
    /// A JSON schema that the reply must fit.
    pub schema: Option<&'a Value>,
    pub temperature: f64,
    /// The size of the context window. Only Ollama is told it.
    pub context_tokens: usize,
    /// The longest reply. Only Ollama is told it.
    pub reply_tokens: usize,
}

/// One message of a conversation.
#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    System(String),
    User(String),
    /// A message from the model. Each of its calls must be followed by that call's result.
    Assistant {
        text: String,
        calls: Vec<ToolCall>,
    },
    Result {
        call: ToolCall,
        text: String,
    },
}

/// A native tool call.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolCall {
    /// The id that pairs a call with its result. The caller chooses it, and it is empty in a reply.
    /// Some servers accept only nine letters and digits.
    pub id: String,
    pub name: String,
    /// The arguments as the model wrote them, which may not be valid JSON.
    pub arguments: String,
    pub attachments: Box<Attachments>,
}

/// A reply as it arrives. Dropping it stops the model.
pub struct Reply<'a> {
    pub text: String,
    /// Whether a limit, rather than the model, ended the reply.
    pub is_cut_off: bool,
    calls: BTreeMap<u64, ToolCall>,
    /// The attachments of the message as a whole.
    attached: Map<String, Value>,
    attached_bytes: usize,
    model: &'a str,
    server: &'a ModelServer,
    /// The response that is being read, or `None` once it has ended.
    response: Option<Response>,
    /// The bytes of a line that is not yet complete.
    buffer: Vec<u8>,
    has_finished: bool,
}

impl ModelServer {
    /// Sends a chat request. Call [`Reply::advance`] to read the reply.
    pub async fn chat<'a>(&'a self, chat: &Chat<'a>) -> Result<Reply<'a>, ModelError> {
        self.start(chat.model, &chat.request(self.is_ollama())).await
    }

    /// Sends a chat request that has a schema, and returns the whole text of the reply.
    pub async fn chat_for_json(&self, chat: &Chat<'_>) -> Result<String, ModelError> {
        let read = |request| async move {
            let mut reply = self.start(chat.model, &request).await?;
            while reply.advance().await? {}
            Ok(reply.text)
        };
        self.with_thinking_if_empty(chat.model, chat.request(self.is_ollama()), read).await
    }

    async fn start<'a>(
        &'a self,
        model: &'a str,
        request: &Map<String, Value>,
    ) -> Result<Reply<'a>, ModelError> {
        let response = self.complete(model, request).await?;
        let is_unstreamed = response
            .headers()
            .get("content-type")
            .is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
        let mut reply = Reply {
            text: String::new(),
            is_cut_off: false,
            calls: BTreeMap::new(),
            attached: Map::new(),
            attached_bytes: 0,
            model,
            server: self,
            response: None,
            buffer: Vec::new(),
            has_finished: false,
        };
        if is_unstreamed {
            reply.apply_chunk(
                &server::read(response)
                    .await?
                    .map_err(|rejection| self.log_rejection(&rejection))?,
            );
        } else {
            reply.response = Some(response);
        }
        Ok(reply)
    }
}

impl Chat<'_> {
    fn request(&self, is_ollama: bool) -> Map<String, Value> {
        let tools: Vec<_> =
            self.tools.iter().map(|tool| json!({ "type": "function", "function": tool })).collect();
        let common = [
            ("model", json!(self.model)),
            (
                "messages",
                self.messages.iter().map(|message| message.encode(self.model, is_ollama)).collect(),
            ),
            ("tools", (!tools.is_empty()).then_some(tools).into()),
            ("stream", true.into()),
        ];
        let own = if is_ollama {
            let options = json!({ "temperature": self.temperature, "num_ctx": self.context_tokens, "num_predict": self.reply_tokens });
            // Without the last two it drops the start of a long prompt, and says nothing.
            vec![
                ("format", json!(self.schema)),
                ("options", options),
                ("think", false.into()),
                ("truncate", false.into()),
                ("shift", false.into()),
            ]
        } else {
            let format = self.schema.map(|schema| json!({ "type": "json_schema", "json_schema": { "name": "reply", "schema": schema } }));
            vec![("response_format", format.into()), ("temperature", self.temperature.into())]
        };
        let fields = common.into_iter().chain(own).filter(|(_, value)| !value.is_null());
        fields.map(|(name, value)| (name.to_owned(), value)).collect()
    }
}

impl Message {
    fn encode(&self, model: &str, is_ollama: bool) -> Value {
        // Another model would refuse fields that it does not know.
        let with = |mut json: Value, call: &ToolCall, part: fn(&Attachments) -> &Map<_, _>| {
            if let Some(fields) = json.as_object_mut().filter(|_| call.attachments.model == model) {
                fields.extend(part(&call.attachments).clone());
            }
            json
        };
        let encode_call = |call: &ToolCall| {
            let arguments = if is_ollama {
                serde_json::from_str(&call.arguments).unwrap_or(json!({}))
            } else {
                json!(call.arguments)
            };
            let json = json!({ "id": call.id, "type": "function", "function": { "name": call.name, "arguments": arguments } });
            with(json, call, |attached| &attached.call)
        };
        match self {
            Self::System(text) => json!({ "role": "system", "content": text }),
            Self::User(text) => json!({ "role": "user", "content": text }),
            Self::Assistant { text, calls } => match calls.first() {
                None => json!({ "role": "assistant", "content": text }),
                Some(first) => {
                    let calls: Value = calls.iter().map(encode_call).collect();
                    let json = json!({ "role": "assistant", "content": text, "tool_calls": calls });
                    with(json, first, |attached| &attached.message)
                }
            },
            Self::Result { call, text } if is_ollama => {
                json!({ "role": "tool", "tool_name": call.name, "content": text })
            }
            Self::Result { call, text } => {
                json!({ "role": "tool", "tool_call_id": call.id, "content": text })
            }
        }
    }
}

impl Reply<'_> {
    /// Reads the next chunk. Returns false at the end. This is cancel-safe.
    pub async fn advance(&mut self) -> Result<bool, ModelError> {
        let Some(response) = &mut self.response else { return Ok(false) };
        let chunk = response.chunk().await.map_err(|error| transport_error(&error))?;
        self.buffer.extend(chunk.as_deref().unwrap_or(b"\n"));
        while let Some(end) = self.buffer.iter().position(|&byte| byte == b'\n') {
            let line: Vec<_> = self.buffer.drain(..=end).collect();
            self.read_line(line.strip_prefix(b"data:").unwrap_or(&line).trim_ascii())?;
        }
        let size = self.text.len()
            + self
                .calls
                .values()
                .map(|call| call.name.len() + call.arguments.len() + 1)
                .sum::<usize>();
        if size > MAX_REPLY_BYTES
            || self.attached_bytes > MAX_ATTACHED_BYTES
            || self.buffer.len() > MAX_LINE_BYTES
        {
            (self.is_cut_off, self.response) = (true, None);
        } else if chunk.is_none() {
            self.response = None;
            return if self.has_finished { Ok(false) } else { Err(ModelError::CutOff) };
        }
        Ok(true)
    }

    /// Returns the native tool calls so far, each with all that must go back with it.
    pub fn calls(&self) -> Vec<ToolCall> {
        let mut calls: Vec<_> = self.calls.values().cloned().collect();
        // Of several calls Gemini signs only the first, and each may go back in a message of its own.
        let first = calls.first().map(|call| call.attachments.call.clone()).unwrap_or_default();
        for ToolCall { attachments, .. } in &mut calls {
            self.model.clone_into(&mut attachments.model);
            attachments.message.clone_from(&self.attached);
            if attachments.call.is_empty() {
                attachments.call.clone_from(&first);
            }
        }
        calls
    }

    /// Reads one line of the stream. Ollama sends a line of JSON, and the others an event whose
    /// data is one.
    fn read_line(&mut self, line: &[u8]) -> Result<(), ModelError> {
        self.has_finished |= line == b"[DONE]";
        if wire::has_more_values(line, wire::JSON_VALUES) {
            return Err(ModelError::BadAnswer(format!(
                "it has more than {} values",
                wire::JSON_VALUES
            )));
        }
        if let Ok(json @ Value::Object(_)) = serde_json::from_slice(line) {
            if let Some(rejection) = Rejection::find(StatusCode::OK, &HeaderMap::new(), &json) {
                return Err(self.server.log_rejection(&rejection));
            }
            self.apply_chunk(&json);
        }
        Ok(())
    }

    /// Adds the text, the calls and the finish reason that a chunk holds.
    fn apply_chunk(&mut self, json: &Value) {
        let choice = json.pointer("/choices/0").unwrap_or(json);
        if let Some(reason) =
            choice.get("finish_reason").or(choice.get("done_reason")).and_then(Value::as_str)
        {
            self.has_finished = true;
            self.is_cut_off |= matches!(reason, "length" | "content_filter");
        }
        self.has_finished |= choice.get("done") == Some(&true.into());
        let Some(delta) = choice.get("delta").or(choice.get("message")) else { return };
        self.text.extend(
            ["content", "refusal"].into_iter().filter_map(|name| delta.get(name)?.as_str()),
        );
        self.attached_bytes += attachments::gather(&mut self.attached, delta);
        for part in delta.get("tool_calls").and_then(Value::as_array).into_iter().flatten() {
            let name = part.pointer("/function/name").and_then(Value::as_str).unwrap_or_default();
            // Only a call's first part has its name. Indexes cannot be trusted: some servers give every call 0.
            let last = self.calls.keys().next_back().copied().unwrap_or_default();
            let place = match part.get("index").and_then(Value::as_u64) {
                Some(index) if name.is_empty() || !self.calls.contains_key(&index) => index,
                _ => last.saturating_add(u64::from(!name.is_empty())),
            };
            let call = self.calls.entry(place).or_default();
            call.name.push_str(name);
            self.attached_bytes += attachments::gather(&mut call.attachments.call, part);
            match part.pointer("/function/arguments") {
                Some(Value::String(fragment)) => call.arguments.push_str(fragment),
                Some(whole @ Value::Object(_)) => call.arguments = whole.to_string(),
                _ => {}
            }
        }
    }
}
