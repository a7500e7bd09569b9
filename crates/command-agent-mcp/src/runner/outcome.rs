//! How a run ended, in the form that is stored.

use serde_json::Value;

use crate::{
    command::{Outcome, Status},
    remote::ToolResult,
};

const MAX_RESULT_CHARS: usize = 100_000;
const MAX_LINKS: usize = 5;
const CHECK_FIRST: &str = "Check whether it took effect before you repeat it.";

pub(super) fn unknown_outcome(cause: &str) -> Outcome {
    Outcome::new(Status::OutcomeUnknown, format!("{cause} (outcome unknown). {CHECK_FIRST}"))
}

/// Converts a tool's result to the form that is stored.
pub(super) fn outcome_of(ToolResult { is_error, text, structured, meta }: ToolResult) -> Outcome {
    let is_unknown = meta.get(wire::OUTCOME_META).is_some_and(|is| is == wire::OUTCOME_UNKNOWN);
    let status = match is_error {
        _ if is_unknown => Status::OutcomeUnknown,
        true => Status::Error,
        false => Status::Completed,
    };
    let text = match &structured {
        Some(structured) if text.is_empty() => structured.to_string(),
        _ => text,
    };

    let members = structured.as_ref().and_then(Value::as_object).into_iter().flatten();
    let short_strings: Vec<_> = members
        .filter_map(|(name, value)| Some((name, value.as_str().filter(|text| text.len() < 2000)?)))
        .collect();
    let is_url =
        |text: &str| !text.contains(char::is_whitespace) && service::parse_http_url(text).is_ok();
    Outcome {
        status,
        is_structured: structured.is_some() && serde_json::from_str(&text).ok() == structured,
        confirmation: short_strings
            .iter()
            .find(|(name, _)| *name == "confirmation" && !is_error)
            .map(|(_, token)| (*token).to_owned()),
        links: short_strings
            .iter()
            .filter(|(_, text)| is_url(text))
            .take(MAX_LINKS)
            .map(|&(name, url)| (format!("{name:.60}"), url.to_owned()))
            .collect(),
        text: truncate_result(text),
    }
}

fn truncate_result(text: String) -> String {
    match text.chars().count().checked_sub(MAX_RESULT_CHARS) {
        Some(more @ 1..) => {
            let kept: String = text.chars().take(MAX_RESULT_CHARS).collect();
            format!("{kept}\n[{more} more characters were not kept.]")
        }
        _ => text,
    }
}
