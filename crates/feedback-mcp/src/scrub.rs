//! Removing credentials from text before it is stored or shown to a model.

use std::sync::LazyLock;

use regex::{Captures, Regex};

const MASK: &str = "[redacted]";

/// A name that announces a secret, such as `api_key`, `DB_PASSWORD` or `clientSecret`.
macro_rules! secret_name {
    () => {
        r"(?i:(?<strong>pass(?:word|wd|phrase)|pwd)|secret|token|credentials?|(?:api|access|secret|private|account|signing|license)[ _-]?key)"
    };
}

/// In each pattern the group `secret` is masked, or else the whole match. A match in the group
/// `maybe` is masked only if it does not read as an ordinary word.
const PATTERNS: &[&str] = &[
    r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$)",
    r"eyJ[\w-]{6,}\.[\w-]{6,}(?:\.[\w-]*){0,3}",
    // Keys that their vendors made recognisable.
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"\b(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|[sr]k_(?:live|test)_|whsec_|AIza|GOCSPX-|ya29\.|pypi-Ag)[\w-]{10,}",
    r"\b(?:npm_|hf_|gsk_|shpat_|dop_v1_|lin_api_)[A-Za-z0-9]{20,}",
    r"\b(?:sk|wai)-[\w-]{16,}",
    r"\bSG\.[\w-]{16,}\.[\w-]{16,}",
    r"(?:hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks)/(?<secret>[\w/-]+)",
    // Secrets that their surroundings give away.
    r#"://[^\s:/@]*:(?<secret>[^\s/"']+)@"#,
    r#"(?i)authorization\\?["']?\s*[:=]\s*\\?["']?(?:bearer|basic|token|apikey) +(?<secret>[\w.~+/=-]+)"#,
    r"(?i)\bbearer +(?<maybe>[\w.~+/=-]{8,})",
    r#"(?i)\bcookie["']?:\s*["']?(?<secret>[\w.-]+=[^\s;"']+(?:; *[\w.-]+=[^\s;"']+)*)"#,
    r#"(?i)[?&](?:sig|signature|x-amz-signature|key|code)=(?<secret>[^\s&"']{12,})"#,
    r#"\bcurl\b[^\n]*? (?:-u|--user) +["']?[^\s:]+:(?<secret>[^\s"']+)"#,
    concat!(
        secret_name!(),
        r#"\\?["']?\s*(?:=>|[:=])\s*\\?"(?<secret>(?:[^"\\\n]|\\[^"\n])+)\\?""#
    ),
    concat!(secret_name!(), r#"["']?\s*(?:=>|[:=])\s*'(?<secret>[^'\n]+)'"#),
    concat!(secret_name!(), r#"=(?<secret>[^\s&;"'=][^\s&;"']*)"#),
    concat!("--[a-z-]*", secret_name!(), r#" +["']?(?<maybe>[^\s"'-][^\s"']*)"#),
    concat!(secret_name!(), r#"(?:["']? *(?<colon>[:=]) *| (?:is|was) )["'`]?(?<maybe>[^\s"'`]+)"#),
];

/// What people write after "password:" when they are not giving one.
const NOT_PASSWORDS: [&str; 12] = [
    "empty",
    "expired",
    "incorrect",
    "invalid",
    "it",
    "missing",
    "none",
    "not",
    "null",
    "required",
    "the",
    "wrong",
];

#[expect(clippy::expect_used, reason = "the patterns are fixed, and every test compiles them")]
static RULES: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    // ASCII classes keep the automata small, and credentials are ASCII.
    let ascii = |pattern: &str| pattern.replace(r"\w", "[0-9A-Za-z_]").replace(r"\b", r"(?-u:\b)");
    PATTERNS.iter().map(|pattern| Regex::new(&ascii(pattern)).expect("a valid pattern")).collect()
});

/// Masks what looks like a credential. This is a net, not a guarantee: a bare password in a
/// sentence looks like any other word.
pub(crate) fn scrub(text: &str) -> String {
    RULES.iter().fold(text.to_owned(), |text, rule| rule.replace_all(&text, mask).into_owned())
}

fn mask(found: &Captures) -> String {
    let whole = found.get_match();
    let target = match found.name("maybe") {
        Some(word) if !is_secret(word.as_str(), found) => return whole.as_str().to_owned(),
        Some(word) => word,
        None => found.name("secret").unwrap_or(whole),
    };
    let mut masked = whole.as_str().to_owned();
    masked.replace_range(target.start() - whole.start()..target.end() - whole.start(), MASK);
    masked
}

fn is_secret(word: &str, found: &Captures) -> bool {
    let word = word.trim_end_matches(['.', ',', ';', ':', ')', '}', '!', '?']);
    if word.starts_with(MASK) || NOT_PASSWORDS.contains(&word.to_lowercase().as_str()) {
        return false;
    }
    let labelled_password = found.name("strong").is_some() && found.name("colon").is_some();
    let plain = |c: char| c.is_lowercase() || matches!(c, '-' | '_' | '\'');
    let reads_as_word = word.chars().skip(1).all(plain) || word.chars().all(char::is_uppercase);
    labelled_password || word.len() >= 20 || (word.len() >= 6 && !reads_as_word)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn credentials_are_masked_and_the_rest_is_kept() {
        // Built here, so that no line of this file looks like a real key to a secret scanner.
        let key = |prefix: &str| format!("{prefix}{}", "Ab3".repeat(12));
        let vendors = ["ghp_", "github_pat_", "xoxb-", "sk-", "sk-ant-", "sk_live_", "AIza", "hf_"];
        let mut cases: Vec<_> = vendors.map(|prefix| ("failed with {}, twice", key(prefix))).into();
        cases.extend([
            ("key {} leaked", format!("AKIA{}", "Z9".repeat(8))),
            ("got {} back", format!("{0}.{0}.c2ln", key("eyJ"))),
            (
                "see {} end",
                format!("-----BEGIN {0}-----\nMII\n-----END {0}-----", "RSA PRIVATE KEY"),
            ),
            ("cut off: {}", format!("-----BEGIN {}-----\nMII", "PRIVATE KEY")),
        ]);
        let by_context = [
            ("postgres://app:{}@db:5432/x", "p@ss"),
            ("-H 'Authorization: Basic {}'", "dXNlcjpwYXNz"),
            ("sent Bearer {} to it", "a1b2c3d4e5"),
            ("Cookie: {} failed", "sid=1; csrf=2"),
            ("https://hooks.slack.com/services/{} is down", "T0/B0/xyz"),
            ("curl -s -u admin:{} https://h", "swordfish"),
            (r#"{"clientSecret": "{}", "n": 1}"#, "two words"),
            (r#"{\"api_key\":\"{}\"}"#, "abc"),
            ("DB_PASSWORD={} ./run", "swordfish"),
            ("https://h/x?access_token={}&page=2", "abc"),
            ("aws_secret_access_key = {}", "wJal/K7MDENG+bPx"),
            ("Password: {}", "swordfish"),
            ("my password is {} and it fails", "hunter2"),
            ("x-api-key: {}", "0f9a8b7c"),
            ("run with --password {} next", "Tr0ub4dor"),
        ];
        cases.extend(by_context.map(|(text, secret)| (text, secret.to_owned())));
        for (text, secret) in cases {
            assert_eq!(scrub(&text.replacen("{}", &secret, 1)), text.replacen("{}", MASK, 1));
        }
    }

    #[test]
    fn talk_about_credentials_is_left_alone() {
        for text in [
            "The token is expired, and the password was rejected. Bearer authentication fails.",
            "Error: invalid token: expired. password: required. max_tokens: 100000",
            "The password reset link at https://example.org:8443/a@b is a task-management-problem",
            "commit 9fceb02d0ae598e95dc970b74767f19372d61af8, id 0193c3a2-7f1e-7cc1-9d55-1f0e2a3b4c5d",
        ] {
            assert_eq!(scrub(text), text);
        }
    }

    proptest! {
        #[test]
        fn text_around_a_secret_cannot_hide_it(before in "\\PC{0,40}", after in "\\PC{0,40}") {
            let scrubbed = scrub(&format!("{before}\npassword=Zq7xK9vW\n{after}"));
            prop_assert!(!scrubbed.contains("Zq7xK9vW"));
        }
    }
}
