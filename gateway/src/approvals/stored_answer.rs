//! The stored form of an approved call's answer: an object with either `result` or `error`.

use axum::http::StatusCode;
use wire::{RawObject, raw};

use crate::upstream::Answer;

pub(super) fn encode_answer(answer: &Answer) -> String {
    match &answer.body {
        Ok(result) => format!(r#"{{"result":{}}}"#, raw(result)),
        Err(error) => format!(r#"{{"error":{}}}"#, raw(error)),
    }
}

/// Reads what [`encode_answer`] wrote. `None` for anything else.
pub(super) fn decode_answer(stored: String) -> Option<Answer> {
    let mut stored = RawObject::parse(stored)?;
    let body = match stored.take_object("result") {
        Some(result) => Ok(result),
        None => Err(stored.take_object("error")?),
    };
    Some(Answer { status: StatusCode::OK, body, envelope: RawObject::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_answer_is_not_read_as_an_empty_error() {
        for stored in [r#"{"result":{"a":1}}"#, r#"{"error":{"code":1}}"#] {
            assert_eq!(encode_answer(&decode_answer(stored.into()).unwrap()), stored);
        }
        for damaged in ["", "{}", r#"{"result":1}"#] {
            assert!(decode_answer(damaged.into()).is_none(), "{damaged}");
        }
    }
}
