//! What a server's URL says besides its address.

use anyhow::ensure;
use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use regex::regex;
use url::Url;

use super::{Http, Template, template::PLACEHOLDER};

/// Turns `user:password@`, which the gateway refuses in a URL, into the header that it stands for.
/// Returns a note if it did.
pub(super) fn move_userinfo_to_header(http: &mut Http) -> anyhow::Result<Option<String>> {
    let outline = http.url.outline();
    ensure!(
        !regex!(r"^\s*(?i:https?)://[^/?#@\[\x00]*:[^/?#@\x00]*[^/?#@\x00\d][^/?#@]*[/?#].*@")
            .is_match(&outline),
        "the password in its URL has a `/`, `?` or `#`; percent-encode it"
    );
    let found = regex!(r"^\s*(?i:https?)://([^/?#]*@)").captures(&outline);
    let Some(found) = found.and_then(|found| found.get(1)) else { return Ok(None) };
    let has_header = http.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"));
    ensure!(
        !has_header && !found.as_str().contains(PLACEHOLDER),
        "the URL has a user name or password; give them only in an `Authorization` header"
    );

    let userinfo = found.as_str().strip_suffix('@').unwrap_or_default();
    let (user, password) = userinfo.split_once(':').unwrap_or((userinfo, ""));
    let credentials: Vec<u8> = percent_decode_str(&format!("{user}:{password}")).collect();
    let header = format!("Basic {}", BASE64_STANDARD.encode(credentials));
    http.headers.insert("Authorization".to_owned(), Template::literal(&header));
    http.url.replace_text(found.range(), |_| Vec::new());
    Ok(Some("the URL's user name and password are sent in an `Authorization` header".to_owned()))
}

/// Checks whether `url` is an MCP endpoint of the gateway at `origin`.
pub(super) fn is_endpoint_of(url: &str, origin: &str) -> bool {
    let (Ok(url), Ok(origin)) = (Url::parse(url), Url::parse(origin)) else { return false };
    let is_same_host =
        url.host() == origin.host() || service::is_loopback(&url) && service::is_loopback(&origin);
    is_same_host
        && url.port_or_known_default() == origin.port_or_known_default()
        && url.path_segments().and_then(|mut path| path.next()) == Some("mcp")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gateway_is_known_by_any_loopback_name() {
        let is_own = |url| is_endpoint_of(url, "http://127.0.0.1:8700");
        assert!(is_own("http://localhost:8700/mcp") && is_own("http://[::1]:8700/mcp/wiki"));
        assert!(!is_own("http://localhost:8701/mcp") && !is_own("http://example.org:8700/mcp"));
        assert!(!is_own("http://localhost:8700/console") && !is_own("-y"));
    }
}
