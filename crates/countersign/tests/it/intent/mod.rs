//! The intent server through the gateway.

mod both;
mod documents;
mod embedded;
mod exchange;
mod fit;
mod introductions;
mod matching;
mod model;
mod protocol;

use std::time::Duration;

use serde_json::{Value, json};
use testkit::{Client, Era, FakeModel, ModelReply, Reply, Sandbox, Stack, index::FakeIndex};

use crate::PROGRAM;

/// An input that is too long to be saved word for word.
const LONG: &str = "We finished the prototype last spring, and now that the grant has come through there is a lot that we cannot do alone.";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Backend {
    Embedded,
    Protocol,
}

/// A gateway with the intent server on one backend, a fake Index Network and a fake model. People
/// sign in at Index Network's OAuth service, whichever backend runs.
struct TestBed {
    backend: Backend,
    stack: Stack,
    index: FakeIndex,
    model: FakeModel,
}

/// One person's client, which calls the intent tools without their prefix.
struct UserClient(Client);

impl TestBed {
    async fn start(backend: Backend, settings: &[(&str, &str)]) -> Self {
        let (index, model) = (
            FakeIndex::start().await,
            FakeModel::start([ModelReply::status(500, json!({}))]).await,
        );
        let mut sandbox = match backend {
            Backend::Embedded => Sandbox::new(&[
                ("LLM_BASE_URL", &model.server.url("/v1")),
                ("INTENT_LLM_MODEL", "m"),
            ]),
            Backend::Protocol => Sandbox::new(&[("PROTOCOL_API_URL", &index.url("/api"))]),
        };
        for (name, value) in settings {
            sandbox.set(name, value);
        }
        model.answer("verdict", |_| {
            ModelReply::json(json!({ "reason": "They fit.", "fit": "possible" }))
        });
        Self {
            backend,
            stack: Stack::start(PROGRAM, sandbox, &index.issuer_table()).await,
            index,
            model,
        }
    }

    /// The embedded backend with no model.
    async fn bare() -> Self {
        Self::start(Backend::Embedded, &[("INTENT_LLM_MODEL", "")]).await
    }

    async fn both(settings: &[(&str, &str)]) -> [Self; 2] {
        [
            Self::start(Backend::Embedded, settings).await,
            Self::start(Backend::Protocol, settings).await,
        ]
    }

    fn user(&self, subject: &str) -> UserClient {
        self.user_with(subject, json!({}))
    }

    fn user_with(&self, subject: &str, claims: Value) -> UserClient {
        UserClient(Client::new(
            &self.stack.url("/mcp"),
            Some(&self.index.token(subject, claims)),
            Era::Modern,
        ))
    }

    /// Makes the backend's model find `intents`, after `seconds`.
    fn set_model_intents(&self, intents: &[&str], seconds: u64) {
        let time = Duration::from_secs(seconds);
        let found: Vec<_> = intents
            .iter()
            .map(|intent| json!({ "intent": intent, "type": "explicit", "confidence": 0.9 }))
            .collect();
        self.model
            .answer("intents", move |_| ModelReply::json(json!({ "intents": found })).after(time));
        let mut network = self.index.network();
        (network.inferred, network.inference_time) =
            (intents.iter().map(|&intent| intent.into()).collect(), time);
    }

    /// Returns true if the model has been asked to find intents in a text.
    fn has_extracted(&self) -> bool {
        let name = "/response_format/json_schema/name";
        self.model.requests().iter().any(|(_, request)| request.pointer(name).unwrap() == "intents")
    }

    /// Returns the last text that the backend's model was given.
    fn last_model_input(&self) -> String {
        if self.backend == Backend::Embedded {
            let requests = self.model.requests().into_iter().map(|(_, request)| request);
            let last = requests
                .rev()
                .find(|request| request["response_format"]["json_schema"]["name"] == "intents")
                .unwrap();
            return FakeModel::question(&last).to_owned();
        }
        let network = self.index.network();
        network.files.iter().fold(network.payloads.last().unwrap().clone(), |all, (name, text)| {
            format!("{all}\n\n=== {name} ===\n{text}")
        })
    }
}

impl UserClient {
    async fn call(&self, tool: &str, arguments: Value) -> Reply {
        self.0.call(&format!("intent_{tool}"), arguments).await
    }

    /// Saves a short text, and returns its id.
    async fn save(&self, text: &str) -> Value {
        let id = self.call("extract_intent", json!({ "fullInputText": text })).await.structured()["intents"][0]["id"].clone();
        assert!(id.is_string(), "`{text}` was not saved");
        id
    }

    async fn payloads(&self, arguments: Value) -> Value {
        pluck(&self.call("list_intents", arguments).await.structured()["intents"], "payload")
    }

    async fn matched_subjects(&self, filter: Value) -> Value {
        pluck(&self.call("discover_matches", filter).await.structured()["matches"], "subject")
    }
}

/// Returns `field` of each entry in `list`.
fn pluck(list: &Value, field: &str) -> Value {
    list.as_array()
        .unwrap_or_else(|| panic!("{list}"))
        .iter()
        .map(|entry| entry[field].clone())
        .collect()
}
