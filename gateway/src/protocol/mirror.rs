//! The headers that repeat parts of a modern request's body.
//!
//! Decisions are made on the body alone. Incoming headers must agree with it, and outgoing ones are
//! made afresh from the body that is sent.

use std::borrow::Cow;

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;
use wire::{RawJson, RpcError};

use super::Headers;

const PARAMETER_PREFIX: &str = "mcp-param-";

/// An argument that its schema marks with `x-mcp-header`.
#[derive(Debug)]
pub(crate) struct Mirrored {
    header: HeaderName,
    path: Vec<String>,
}

pub(crate) fn find_mirrored(schema: &Value) -> Vec<Mirrored> {
    let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
    properties
        .flat_map(|(name, property)| {
            let mut found = find_mirrored(property);
            let header = property.get("x-mcp-header").and_then(Value::as_str);
            let header =
                header.and_then(|header| format!("{PARAMETER_PREFIX}{header}").parse().ok());
            found.extend(header.map(|header| Mirrored { header, path: Vec::new() }));
            for mirrored in &mut found {
                mirrored.path.insert(0, name.clone());
            }
            found
        })
        .collect()
}

/// Requires `header` to be sent once and say `expected`, or to be absent with it.
pub(crate) fn check(
    headers: &HeaderMap,
    header: &HeaderName,
    expected: Option<&str>,
) -> Result<(), RpcError> {
    agree(headers, header, |sent| sent == expected)
}

pub(crate) fn check_parameters(
    headers: &HeaderMap,
    mirrored: &[Mirrored],
    arguments: Option<&RawJson>,
) -> Result<(), RpcError> {
    mirrored.iter().try_for_each(|Mirrored { header, path }| {
        let value = arguments.and_then(|arguments| scalar_at(arguments, path));
        agree(headers, header, |sent| match (sent, &value) {
            (Some(sent), Some(Scalar::Number(number))) => {
                sent == number || sent.parse::<i128>().is_ok_and(|sent| sent.to_string() == *number)
            }
            (sent, value) => sent == value.as_ref().map(Scalar::text),
        })
    })
}

fn agree(
    headers: &HeaderMap,
    header: &HeaderName,
    fits: impl Fn(Option<&str>) -> bool,
) -> Result<(), RpcError> {
    let mut values = headers.get_all(header).into_iter();
    let agrees = match (values.next(), values.next()) {
        (None, _) => fits(None),
        (Some(value), None) => decode(value).is_some_and(|value| fits(Some(&value))),
        _ => false,
    };
    agrees.then_some(()).ok_or_else(|| {
        let message = format!("The header `{header}` is missing, malformed or unlike the body.");
        RpcError::bad_request(RpcError::HEADER_MISMATCH, message)
    })
}

/// The `Mcp-Param-*` headers for `arguments`, and those in `passed` that the schema does not explain.
pub(crate) fn parameters(
    mirrored: &[Mirrored],
    arguments: Option<&RawJson>,
    passed: Option<&HeaderMap>,
) -> Headers {
    let unknown = passed.into_iter().flatten().filter(|(name, _)| {
        name.as_str().starts_with(PARAMETER_PREFIX)
            && mirrored.iter().all(|known| known.header != **name)
    });
    let known = mirrored.iter().filter_map(|Mirrored { header, path }| {
        Some((header.clone(), encode(scalar_at(arguments?, path)?.text())))
    });
    unknown.map(|(name, value)| (name.clone(), value.clone())).chain(known).collect()
}

enum Scalar {
    Number(String),
    Other(String),
}

impl Scalar {
    fn text(&self) -> &str {
        let (Self::Number(text) | Self::Other(text)) = self;
        text
    }
}

fn scalar_at(value: &RawJson, path: &[String]) -> Option<Scalar> {
    if let [name, rest @ ..] = path {
        return scalar_at(value.object()?.get(name)?, rest);
    }
    match value.get() {
        flag @ ("true" | "false") => Some(Scalar::Other(flag.to_owned())),
        number if number.parse::<f64>().is_ok() => {
            Some(Scalar::Number(number.strip_suffix(".0").unwrap_or(number).to_owned()))
        }
        _ => value.text().map(|text| Scalar::Other(text.into_owned())),
    }
}

fn wrapped(text: &str) -> Option<&str> {
    text.strip_prefix("=?base64?")?.strip_suffix("?=")
}

pub(crate) fn encode(text: &str) -> HeaderValue {
    let plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && wrapped(text).is_none();
    let value = if plain {
        text.to_owned()
    } else {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
    };
    value.try_into().unwrap_or(HeaderValue::from_static(""))
}

fn decode(value: &HeaderValue) -> Option<Cow<'_, str>> {
    let text = value.to_str().ok()?;
    match wrapped(text) {
        Some(encoded) => {
            String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok().map(Cow::Owned)
        }
        None => Some(text.into()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(testkit::seeded())]

        #[test]
        fn any_text_survives_a_header(text in r"(?s)( |=\?base64\?)?.{0,12}(\?=|\t)?") {
            let value = encode(&text);
            prop_assert_eq!(decode(&value), Some(text.as_str().into()));
            prop_assert_eq!(value.to_str().unwrap().trim(), value.to_str().unwrap());
        }
    }
}
