use llm::{Model, ModelError, Prompt, Structured};
use serde::Deserialize;
use serde_json::{Value, json};
use testkit::FakeModel;

#[derive(Debug, PartialEq, Deserialize)]
pub(crate) struct Guess {
    pub(crate) confidence: f64,
}

impl Structured for Guess {
    const NAME: &str = "guess";

    fn schema() -> Value {
        json!({ "type": "object", "properties": { "confidence": { "type": "number" } },
            "required": ["confidence"], "additionalProperties": false })
    }

    fn validate(&self) -> Result<(), String> {
        if self.confidence <= 1.0 { Ok(()) } else { Err("too sure".into()) }
    }
}

/// `setting` names the API.
pub(crate) fn model(fake: &FakeModel, setting: &str) -> Model {
    named(fake, setting, "m")
}

pub(crate) fn named(fake: &FakeModel, setting: &str, name: &str) -> Model {
    let url = fake.server.url(if setting == "WORKFLOWAI_API_URL" { "/workflowai" } else { "" });
    let settings = [
        (setting, &*url),
        ("LLM_MODEL", name),
        ("LLM_API_KEY", "k1"),
        ("WORKFLOWAI_API_KEY", "k2"),
        ("LLM_TIMEOUT_SECONDS", "2"),
    ];
    Model::from_settings(&settings.into_iter().collect(), "UNUSED").unwrap().unwrap()
}

pub(crate) async fn ask(model: &Model) -> Result<f64, ModelError> {
    let metadata = [("agent_id".to_owned(), "a".into())].into_iter().collect();
    model
        .ask::<Guess>(&Prompt {
            system: "Guess.",
            user: "{{ text }}",
            metadata,
            ..Prompt::default()
        })
        .await
        .map(|guess| guess.confidence)
}
