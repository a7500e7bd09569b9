//! Reading a typed answer out of a model's text.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// An answer that a model can be asked for.
pub trait Structured: DeserializeOwned {
    /// The schema's name, in letters, digits and `_`.
    const NAME: &'static str;

    /// Returns a schema that strict servers accept: every property required, no other properties,
    /// and no `$ref`, `format`, `pattern` or bounds.
    fn schema() -> Value;

    /// Makes the checks that types cannot. Servers ignore bounds, and some ignore the whole schema.
    /// The error is shown to the model, so that it can correct its answer.
    fn validate(&self) -> Result<(), String> {
        Ok(())
    }
}

/// Parses and validates the first JSON object in `text`, so a code fence, a preamble or thinking
/// around it does no harm.
pub(crate) fn parse<T: Structured>(text: &str) -> Result<T, String> {
    // Some templates open the thinking themselves, so only its end is in the text.
    let thinking = text.rsplit_once("</think>").filter(|_| !text.trim_start().starts_with('{'));
    let text = thinking.map_or(text, |(_, answer)| answer);
    let json =
        text.find('{').and_then(|start| text.get(start..)).ok_or("it holds no JSON object")?;
    if wire::has_more_values(json.as_bytes(), wire::JSON_VALUES) {
        return Err(format!("it has more than {} values", wire::JSON_VALUES));
    }
    let answer = T::deserialize(&mut serde_json::Deserializer::from_str(json))
        .map_err(|error| format!("{:.200}", error.to_string()))?;
    answer.validate()?;
    Ok(answer)
}

/// Makes a parse error safe to log. serde quotes the model's words, which may be a user's.
pub(crate) fn without_quotes(error: &str) -> String {
    let quotes = error.starts_with("invalid") || error.starts_with("unknown");
    match error.rsplit_once(", expected ") {
        Some((_, wanted)) if quotes => format!("a field is not {wanted}"),
        _ if quotes => "a field has the wrong type".to_owned(),
        _ => error.to_owned(),
    }
}
