//! Reading a typed answer out of a model's text.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// An answer that a model can be asked for.
pub trait Structured: DeserializeOwned {
    /// Letters, digits and `_`.
    const NAME: &'static str;

    /// A schema that strict servers take: every property required, no other properties, and no
    /// `$ref`, `format`, `pattern` or bounds.
    fn schema() -> Value;

    /// The checks that types cannot make. Servers ignore bounds, and some ignore the whole schema.
    /// The error is shown to the model, so that it can do better.
    fn validate(&self) -> Result<(), String>;
}

/// Takes the first JSON object, so a code fence, a preamble or thinking around it does no harm.
pub(crate) fn parse<T: Structured>(text: &str) -> Result<T, String> {
    let text = text.trim_start();
    let thinking = text.strip_prefix("<think>").and_then(|rest| rest.split_once("</think>"));
    let text = thinking.map_or(text, |(_, answer)| answer);
    let json =
        text.find('{').and_then(|start| text.get(start..)).ok_or("it holds no JSON object")?;
    let answer = T::deserialize(&mut serde_json::Deserializer::from_str(json))
        .map_err(|error| format!("{:.200}", error.to_string()))?;
    answer.validate()?;
    Ok(answer)
}
