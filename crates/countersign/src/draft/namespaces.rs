//! Making a namespace from any name.

use countersign_gateway::is_namespace;

use crate::servers::BUILT_IN;

const MAX_LENGTH: usize = 24;

/// Lists the namespaces that a server called `name` may have, best first: its letters and digits,
/// and then those with 2, 3 and so on.
pub(super) fn candidates(name: &str) -> impl Iterator<Item = String> {
    let mut stem = deunicode::deunicode(name).to_ascii_lowercase();
    stem.retain(|c| c.is_ascii_alphanumeric());
    if stem.is_empty() {
        stem.push_str("server");
    }
    let suffixes = [String::new()].into_iter().chain((2..=u16::MAX).map(|n| n.to_string()));
    suffixes
        .map(move |suffix| format!("{stem:.0$}{suffix}", MAX_LENGTH - suffix.len()))
        .filter(|namespace| is_namespace(namespace) && !is_reserved(namespace))
}

/// Checks whether `name` belongs to the gateway or a built-in server. A table with a built-in
/// server's namespace would replace that server.
pub(crate) fn is_reserved(name: &str) -> bool {
    let is_name = |reserved: &str| name.eq_ignore_ascii_case(reserved);
    is_name("gateway") || BUILT_IN.iter().any(|server| is_name(server.namespace))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_gives_valid_namespaces() {
        for (name, expected) in [
            ("team-memory", ["teammemory", "teammemory2"]),
            ("notionApi", ["notionapi", "notionapi2"]),
            ("Büro", ["buro", "buro2"]),
            ("天气", ["tianqi", "tianqi2"]),
            ("--", ["server", "server2"]),
            ("Gateway", ["gateway2", "gateway3"]),
            ("slack", ["slack2", "slack3"]),
            (
                "abcdefghijklmnopqrstuvwxyz",
                ["abcdefghijklmnopqrstuvwx", "abcdefghijklmnopqrstuvw2"],
            ),
        ] {
            assert_eq!(candidates(name).take(2).collect::<Vec<_>>(), expected);
        }
    }
}
