//! Matching a resource's URI, which a server may read in more than one way.

use percent_encoding::percent_decode_str;
use url::Url;

use crate::config::Pattern;

/// Checks whether any reading of `uri` matches. This is for what takes access away.
pub(super) fn may_match(patterns: &[Pattern], uri: &str) -> bool {
    let matches = |form: &str| Pattern::any_matches(patterns, form);
    !patterns.is_empty() && (matches(uri) || normalized_forms(uri).iter().any(|form| matches(form)))
}

/// Checks whether `uri` matches as it is, and has no `..` that could lead elsewhere. This is for
/// what gives access.
pub(super) fn is_within(patterns: &[Pattern], uri: &str) -> bool {
    let is_all = |Pattern(pattern): &Pattern| pattern.pattern_chars() == ['*'];
    let climbs = || {
        // A URL parser drops tabs and line breaks, even between two dots.
        let decoded = percent_decode_str(uri).decode_utf8_lossy().replace(['\t', '\n', '\r'], "");
        decoded.split(['/', '\\', ':', '?', '#']).any(|segment| segment.trim() == "..")
    };
    patterns.iter().any(is_all) || (Pattern::any_matches(patterns, uri) && !climbs())
}

/// Lists what a server may take a URI to mean, once it has decoded it and resolved its path.
fn normalized_forms(uri: &str) -> Vec<String> {
    let decoded = percent_decode_str(uri).decode_utf8_lossy().into_owned();
    let resolved = [uri, &decoded].map(Url::parse).into_iter().flatten().flat_map(|mut url| {
        let as_parsed = url.to_string();
        let mut path = url.path().to_owned();
        while path.contains("//") {
            path = path.replace("//", "/");
        }
        url.set_path(path.strip_suffix('/').unwrap_or(&path));
        let _ = url.host_str().map(str::to_lowercase).map(|host| url.set_host(Some(&host)));
        url.set_query(None);
        url.set_fragment(None);
        [as_parsed, percent_decode_str(url.as_str()).decode_utf8_lossy().into_owned(), url.into()]
    });
    let mut forms: Vec<_> = resolved.collect();
    forms.push(decoded);
    forms
}
