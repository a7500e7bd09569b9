//! Encoding values for JSON columns.

use serde::Serialize;
use store::Param;

/// Encodes `value` as the text of a JSON column.
pub(crate) fn to_param(value: &impl Serialize) -> store::Result<Param> {
    let json = serde_json::to_string(value).map_err(|error| store::Error::Encode(error.into()))?;
    Ok(json.as_str().into())
}

/// Stores a `Duration` as whole milliseconds, for `#[serde(with)]`.
pub(crate) mod millis {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer, ser::Error};

    pub(crate) fn serialize<S: Serializer>(
        duration: &Duration,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(duration.as_millis().try_into().map_err(S::Error::custom)?)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Duration, D::Error> {
        u64::deserialize(deserializer).map(Duration::from_millis)
    }
}
