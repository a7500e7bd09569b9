//! Removing credentials from text before it is stored or shown to a model.

use std::sync::LazyLock;

use regex::{Captures, Match, Regex};

const MASK: &str = "[redacted]";

/// Patterns for text that is a credential by its form alone. The group `secret` is masked, or else
/// the whole match.
const SECRET_PATTERNS: &[&str] = &[
    r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$)",
    r"eyJ[\w-]{6,}\.[\w-]{6,}(?:\.[\w-]*){0,3}",
    // Keys that their vendors made recognisable, also right after an escape such as `\n` or `%3D`.
    concat!(
        r"(?:\b|\\[nrt]|%[0-9A-F]{2})(?<secret>(?:AKIA|ASIA)[A-Z0-9]{16}\b|SG\.[\w-]{16,}\.[\w-]{16,}",
        r"|(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|[sr]k_(?:live|test)_|whsec_)[\w-]{10,}",
        r"|(?:AIza|GOCSPX-|ya29\.|pypi-Ag|sk-|wai-|xai-)[\w-]{16,}",
        r"|(?:npm_|hf_|gsk_|shpat_|dop_v1_|lin_api_)[A-Za-z0-9]{20,})",
    ),
    r"(?:hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks)/(?<secret>[\w/-]+)",
    // In a URL. A "password" that is digits up to a slash is a port.
    r#"://[^\s:/@]*:(?<secret>[0-9]*[^\s/"'0-9][^\s"']*|[0-9]+)@"#,
    r"://(?<secret>[\w-]{20,})@",
    r#"(?i)[?&][\w-]*(?:token|secret|password|api_?key)=(?<secret>[^\s&"']+)"#,
    r#"(?i)[?&](?:sig|signature|x-amz-signature|key|code)=(?<secret>[^\s&"']{12,})"#,
    r#"(?i)authorization\\?["']?\s*[:=]\s*\\?["']?(?:bearer|basic|token|apikey) +(?<secret>[\w.~+/=-]+)"#,
    r#"(?i)\bcookie["']?:\s*["']?(?<secret>[\w.-]+=[^\s;"']+(?:; *[\w.-]+=[^\s;"']+)*)"#,
    r#"\bcurl\b[^\n]*? (?:-u|--user) +["']?[^\s:]+:(?<secret>[^\s"']+)"#,
    r"\bmysql\w* (?:[^\n]*? )?-p(?<secret>\S+)",
];

/// The pattern for a label, such as `**Password:**` or `"api_key" =>`, and the value after it.
const LABELLED_PATTERN: &str = r#"(?xi)
    (?: (?<password> pass(?:word|wd|phrase) | _pass | pwd )
      | secret | token | credentials? | (?:api|access|secret|private|account|signing|license) [\ _-]? key (?:_base)?
      | (?<weak> [_-]key | bearer | authorization ) )
    [*`"'\\\]]*
    (?: (?<equals> \s*(?:=>|:=|=) | > | ,\s*"value":) | (?<colon> \ *:) | \ (?:is|was)\b:? | \s )
    [*`\s]*
    (?: \\?" (?<double> (?:[^"\\\n]|\\[^"\n])+ ) \\?"
      | ' (?<single> [^'\n]+ ) '
      | (?<bare> [^\s"'`<]* [^\s"'`<.,;:)}*] ) )"#;

/// Words that people write after a label when they are not giving its value.
const NOT_VALUES: &str = "can cannot empty expired field include incorrect invalid is it missing \
    must none not null required should the too was wrong";

static SECRET_REGEXES: LazyLock<Vec<Regex>> =
    LazyLock::new(|| SECRET_PATTERNS.iter().copied().map(compile).collect());
static LABELLED_REGEX: LazyLock<Regex> = LazyLock::new(|| compile(LABELLED_PATTERN));

#[expect(clippy::expect_used, reason = "the patterns are fixed, and every test compiles them")]
fn compile(pattern: &str) -> Regex {
    // ASCII classes keep the automata small, and credentials are ASCII.
    let ascii = pattern.replace(r"\w", "[0-9A-Za-z_]").replace(r"\b", r"(?-u:\b)");
    Regex::new(&ascii).expect("a valid pattern")
}

/// Masks what looks like a credential. This is best effort: a bare password in a sentence looks
/// like any other word.
pub(crate) fn scrub(text: &str) -> String {
    let mut text = text.to_owned();
    for regex in SECRET_REGEXES.iter() {
        text =
            mask(&text, regex, |found| (found.name("secret").unwrap_or(found.get_match()), true));
    }
    mask(&text, &LABELLED_REGEX, |found| {
        let value = ["double", "single", "bare"].into_iter().find_map(|group| found.name(group));
        let value = value.unwrap_or(found.get_match());
        (value, is_secret(value.as_str(), found))
    })
}

/// Masks the secrets that `regex` finds. `find_secret` returns the part of a match that may be
/// secret, and whether it is.
fn mask<'t>(
    text: &'t str,
    regex: &Regex,
    find_secret: impl Fn(&Captures<'t>) -> (Match<'t>, bool),
) -> String {
    // Matches come in order and on character boundaries, so each `get` succeeds.
    let (mut masked, mut copied, mut from) = (String::new(), 0, 0);
    while let Some(found) = regex.captures_at(text, from) {
        match find_secret(&found) {
            (value, true) => {
                masked.extend([text.get(copied..value.start()).unwrap_or_default(), MASK]);
                (copied, from) = (value.end(), value.end());
            }
            // A harmless value may itself be the next label.
            (value, false) => from = value.start(),
        }
    }
    masked + text.get(copied..).unwrap_or_default()
}

fn is_secret(value: &str, found: &Captures) -> bool {
    let has = |group| found.name(group).is_some();
    let is_reference = value.starts_with(['$', '/', '~', '{', '[', '*'])
        || (value.contains('_') && value.chars().all(|c| c.is_ascii_uppercase() || c == '_'));
    if (is_reference && !looks_random(value))
        || value.starts_with(MASK)
        || NOT_VALUES.split(' ').any(|word| value.eq_ignore_ascii_case(word))
    {
        return false;
    }
    let assigned = has("equals") || (has("colon") && !has("bare"));
    looks_random(value)
        || (has("password") && (assigned || has("colon")))
        || (!has("weak") && assigned && value.len() >= 6)
}

/// Returns true for letters mixed with digits, other than a quantity such as `1200ms`.
fn looks_random(value: &str) -> bool {
    let unit = value.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    value.len() >= 6
        && unit.len() > 3
        && value.contains(|c: char| c.is_ascii_digit())
        && value.contains(char::is_alphabetic)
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
            (r"log\n{}", key("ghp_")),
            ("https://{}@git.example.org/a", key("")),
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
            (r#"{\"api_key\":\"{}\"}"#, "abcdef"),
            ("**Password:** {}", "Tr0ub4dor3"),
            ("`api_key`: `{}`.", "0f9a8b7c"),
            ("password => {}", "swordfish"),
            (r#"password := "{}""#, "swordfish"),
            ("PASSWORD={} next", "Tr0ub&4dor;x9"),
            ("signed in with password {}, twice", "Tr0ub4dor&3"),
            ("the token password is: {}", "Tr0ub4dor3"),
            ("I used API key {} today", "9f8a7b6c5d4e"),
            ("<password>{}</password>", "swordfish"),
            ("password:\n\t{}", "swordfish"),
            ("DB_PASS={}", "swordfish"),
            ("SECRET_KEY_BASE={}", "abcdefgh"),
            ("ENCRYPTION_KEY={}", "9f8a7b6c5d4e"),
            ("Authorization: {}", "9f8a7b6c5d4e"),
            (r#"{"name":"DB_PASSWORD","value":"{}"}"#, "swordfish"),
            ("postgres://app:{}@db", "ab/cd+Ef9"),
            ("mysql -u root -p{} shop", "swordfish"),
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
            "Unexpected token: '<' in JSON. Invalid token: ExpiredSignatureError. The token is URL-encoded",
            "Missing credentials: AWS_ACCESS_KEY_ID not set. Time to first token: 1200ms",
            r#"password: must be longer. pwd: /home/me TOKEN=$GITHUB_TOKEN credentials: "include" sort_key=created_at"#,
            "Error: invalid token: expired. password: required. max_tokens: 100000",
            "The password reset link at https://example.org:8443/a@b is a task-management-problem",
            "commit 9fceb02d0ae598e95dc970b74767f19372d61af8, id 0193c3a2-7f1e-7cc1-9d55-1f0e2a3b4c5d",
        ] {
            assert_eq!(scrub(text), text);
        }
    }

    proptest! {
        #![proptest_config(testkit::seeded())]

        #[test]
        fn text_around_a_secret_cannot_hide_it(before in "\\PC{0,40}", after in "\\PC{0,40}") {
            let scrubbed = scrub(&format!("{before}\npassword=Zq7xK9vW\n{after}"));
            prop_assert!(!scrubbed.contains("Zq7xK9vW"));
        }
    }
}
