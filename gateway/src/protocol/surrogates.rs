//! Repairing JSON strings that were cut in the middle of a character.

use std::borrow::Cow;

use wire::RawJson;

/// Applies [`wire::replace_lone_surrogates`] to a value.
pub(crate) fn without_lone_surrogates(json: &RawJson) -> RawJson {
    match wire::replace_lone_surrogates(json.get()) {
        Cow::Borrowed(_) => json.clone(),
        Cow::Owned(repaired) => RawJson::parse(repaired).unwrap_or_else(|_| json.clone()),
    }
}
