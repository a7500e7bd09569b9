//! How an answered call is recorded.

use crate::{audit::Outcome, upstream::Answer};

pub(crate) fn outcome_of(answer: &Answer) -> Outcome {
    match &answer.body {
        Err(_) => Outcome::Error,
        Ok(_) if answer.needs_input() => Outcome::InputRequired,
        Ok(result) if result.get("isError").is_some_and(|flag| flag.get() == "true") => {
            Outcome::ToolError
        }
        Ok(_) => Outcome::Ok,
    }
}
