//! Forms and query strings.

use serde::{Serialize, de::DeserializeOwned};

use crate::Problem;

/// Reads a form or a query as browsers send them: a blank field is absent, and lines end in CRLF.
pub fn read_form<T: DeserializeOwned>(encoded: &[u8]) -> Result<T, Problem> {
    let unreadable = |error: &dyn std::error::Error| {
        Problem::bad_input(format!("A field cannot be read: {error:.200}. Go back and correct it."))
    };
    let mut filled = url::form_urlencoded::Serializer::new(String::new());
    for (name, value) in url::form_urlencoded::parse(encoded) {
        if !value.trim().is_empty() {
            filled.append_pair(&name, &value.trim().replace("\r\n", "\n"));
        }
    }
    serde_urlencoded::from_str(&filled.finish()).map_err(|error| unreadable(&error))
}

/// Appends the fields of `query` that are set to `path`, as a query string.
pub fn with_query(path: &str, query: &impl Serialize) -> String {
    match serde_urlencoded::to_string(query).unwrap_or_default().as_str() {
        "" => path.to_owned(),
        query => format!("{path}{}{query}", if path.contains('?') { '&' } else { '?' }),
    }
}
