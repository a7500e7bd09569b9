//! What the HTTP status of an upstream's reply means.

use std::time::Duration;

use axum::http::response::Parts;
use bytes::Bytes;
use serde_json::Value;
use tokio::time::Instant;

use crate::upstream::{Fault, message::Reply};

const LONGEST_WAIT: Duration = Duration::from_hours(31 * 24);
/// The longest body that is searched for an explanation. Anything longer is a page.
const MAX_EXPLANATION_BYTES: usize = 16 << 10;
/// Where JSON-RPC servers, and the proxies in front of them, put their words.
const MESSAGE_POINTERS: [&str; 5] =
    ["/error/message", "/error_description", "/message", "/detail", "/error"];

/// The messages in a reply that is no event stream.
pub(super) fn replies_in(parts: &Parts, body: &Bytes) -> Result<Vec<Reply>, Fault> {
    let status = parts.status;
    if status.is_success() {
        return Ok(Reply::parse_batch(body.clone()));
    }
    let retry_at =
        || service::retry_after(&parts.headers).map(|wait| Instant::now() + wait.min(LONGEST_WAIT));
    match (status.as_u16(), Reply::parse(body.clone())) {
        (400 | 404 | 500, Some(Reply::Answer { id, mut answer })) if id.get() != "null" => {
            answer.status = status;
            Ok(vec![Reply::Answer { id, answer }])
        }
        // Our own servers, before they have keys. A proxy's 503 may come after the call has run.
        (503, Some(Reply::Answer { answer, .. })) if answer.error_code() == Some(503) => {
            Err(Fault::Unavailable(format!("it answered HTTP {status}")))
        }
        (429, _) => Err(Fault::RateLimited { retry_at: retry_at(), message: explanation(body) }),
        // Only these say that the request was not acted on. A proxy's 408 or 499 does not.
        (301 | 302 | 307 | 308 | 400..=407 | 410..=415 | 421 | 422 | 426 | 431, _) => {
            Err(Fault::Rejected(status))
        }
        _ => Err(Fault::Failed { status, retry_at: retry_at() }),
    }
}

/// The server's own words in a refusal, on one line.
fn explanation(body: &[u8]) -> Option<Box<str>> {
    let text = str::from_utf8(body).ok().filter(|text| text.len() <= MAX_EXPLANATION_BYTES)?;
    let json = serde_json::from_str::<Value>(text).ok();
    let text = match &json {
        Some(json) => {
            MESSAGE_POINTERS.iter().find_map(|pointer| json.pointer(pointer)?.as_str())?
        }
        None => text,
    };
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    (!line.is_empty() && !line.starts_with('<')).then(|| format!("{line:.300}").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusals_words_are_found_in_json_or_text_but_not_in_a_page() {
        for (body, expected) in [
            (r#"{"jsonrpc":"2.0","id":1,"error":{"code":1,"message":"Spent."}}"#, Some("Spent.")),
            (r#"{"error":"too_many","message":"Spent."}"#, Some("Spent.")),
            (r#"{"error":"Spent."}"#, Some("Spent.")),
            ("Quota\r\n spent.\n", Some("Quota spent.")),
            (r#"{"limit":5}"#, None),
            ("<html><h1>429</h1></html>", None),
            ("", None),
        ] {
            assert_eq!(explanation(body.as_bytes()).as_deref(), expected, "{body}");
        }
    }
}
