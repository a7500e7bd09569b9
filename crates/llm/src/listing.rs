//! Finding the models on a server that can chat.

use futures::future::join_all;
use serde_json::{Value, json};

use crate::{ModelError, ModelServer, endpoint::Route};

/// Parts of the names of models that cannot chat, for a server that does not say what each can do.
const NOT_FOR_CHAT: [&str; 11] = [
    "embed",
    "bge-",
    "e5-",
    "gte-",
    "minilm",
    "rerank",
    "whisper",
    "tts",
    "dall-e",
    "moderation",
    "transcribe",
];

/// What a model is good for here, best first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Ability {
    Tools,
    Chat,
    NoChat,
}

impl ModelServer {
    /// Lists the names of the server's models that can chat. Those known to call tools come first.
    pub async fn chat_models(&self) -> Result<Vec<String>, ModelError> {
        let reply = self.get(Route::Models).await?;
        let (list, key) = if self.is_ollama() { ("models", "name") } else { ("data", "id") };
        let entries = reply.get(list).and_then(Value::as_array).into_iter().flatten();
        let names = entries.filter_map(|entry| entry.get(key)?.as_str());
        let mut models =
            join_all(names.map(async |name| (self.ability_of(name).await, name))).await;
        models.retain(|(ability, _)| *ability != Ability::NoChat);
        models.sort_by(|(a, _), (b, _)| a.cmp(b));
        Ok(models.into_iter().map(|(_, name)| name.to_owned()).collect())
    }

    async fn ability_of(&self, model: &str) -> Ability {
        let details = if self.is_ollama() {
            self.post(Route::Details, &json!({ "model": model })).await.ok()
        } else {
            None
        };
        match details.as_ref().and_then(|details| details.get("capabilities")?.as_array()) {
            Some(able) if !able.contains(&"completion".into()) => Ability::NoChat,
            Some(able) if able.contains(&"tools".into()) => Ability::Tools,
            None if NOT_FOR_CHAT.iter().any(|part| model.to_lowercase().contains(part)) => {
                Ability::NoChat
            }
            _ => Ability::Chat,
        }
    }
}
